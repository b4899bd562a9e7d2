//! `xp-request`.

use std::path::PathBuf;

use clap::{Args, Subcommand, ValueEnum};
use sandlot_base::error::{Error, Result};
use sandlot_base::json;
use sandlot_hub::client::Query;
use sandlot_io::files;
use serde::Serialize;
use serde_json::{Value, json};

use super::downloads::DownloadFiles;
use super::episodes::EPISODES;
use super::showing::{self, Columns};
use super::watch::Watch;
use super::{Common, Paging};
use crate::cli::{Exit, terminal};

const ROUTE: &str = "experience-requests";
const REQUESTS: Columns = &[
    ("id", &["/id"]),
    ("title", &["/title"]),
    ("game", &["/coworld_name", "/coworld_version"]),
    ("status", &["/status"]),
    ("episodes", &["/episode_count"]),
    ("completed", &["/completed_count"]),
    ("failed", &["/failed_count"]),
    ("created", &["/created_at"]),
];
const REQUEST: Columns = &[
    ("Request", &["/id"]),
    ("Title", &["/title"]),
    ("Game", &["/coworld_name", "/coworld_version"]),
    ("Variant", &["/variant_id"]),
    ("Status", &["/status"]),
    ("Episodes", &["/episode_count"]),
    ("Error", &["/error"]),
    ("Page", &["/page_url"]),
];
const EXAMPLES: &str = r#"Examples:
  sandlot xp-request create request.json
  sandlot xp-request watch xreq_7
  sandlot xp-request download xreq_7 -d evidence

A request names a league or a game, and a player for each slot:
  {"target": {"league_id": "spring"}, "num_episodes": 20,
   "roster": [{"player": {"policy_ref": "mine:v4"}}, {"player": {"top_n": 3}}]}"#;

#[derive(Subcommand)]
#[command(after_help = EXAMPLES)]
pub enum Request {
    /// Ask for episodes
    #[command(after_help = "Example:\n  sandlot xp-request create request.json")]
    Create(Create),
    /// List your requests
    #[command(after_help = "Example:\n  sandlot xp-request list")]
    List(List),
    /// Show a request and its episodes
    #[command(after_help = "Example:\n  sandlot xp-request get xreq_7")]
    Get(One),
    /// List the episodes of some requests
    #[command(after_help = "Example:\n  sandlot xp-request episodes xreq_7 --view results")]
    Episodes(Episodes),
    /// Follow requests to their end. Exits 2 unless all episodes completed, and 3 at --timeout
    #[command(after_help = "Example:\n  sandlot xp-request watch xreq_7 --view results")]
    Watch(Watch),
    /// Download episodes' files. Exits 2 if any is still to come, or has expired
    #[command(after_help = "Example:\n  sandlot xp-request download xreq_7 -d evidence")]
    Download(DownloadFiles),
    /// Cancel the episodes that have not begun
    #[command(after_help = "Example:\n  sandlot xp-request cancel xreq_7")]
    Cancel(One),
}

#[derive(Args)]
pub struct Create {
    /// The request, as JSON; `-` is the standard input
    #[arg(value_name = "FILE")]
    body: PathBuf,
    /// In place of the file's
    #[arg(long)]
    title: Option<String>,
    /// In place of the file's
    #[arg(long)]
    description: Option<String>,
    #[command(flatten)]
    common: Common,
}

#[derive(Args)]
pub struct List {
    // A hub lists only the caller's own.
    #[arg(long, hide = true)]
    mine: bool,
    #[command(flatten)]
    paging: Paging,
    #[command(flatten)]
    common: Common,
}

#[derive(Args)]
pub struct One {
    /// Its xreq_ id
    id: String,
    #[command(flatten)]
    common: Common,
}

#[derive(Clone, Copy, ValueEnum, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum View {
    Progress,
    Results,
}

#[derive(Args)]
pub struct Episodes {
    /// Of requests, or of episodes
    #[arg(required = true)]
    ids: Vec<String>,
    /// `results` adds the players and the scores
    #[arg(long, value_enum, default_value = "progress")]
    view: View,
    /// Only those with this status
    #[arg(long)]
    status: Vec<String>,
    /// Print every part of the list, each as a line of JSON
    #[arg(long, conflicts_with_all = ["json", "cursor"], overrides_with = "no_jsonl")]
    jsonl: bool,
    #[arg(long, hide = true)]
    no_jsonl: bool,
    #[command(flatten)]
    paging: Paging,
    #[command(flatten)]
    common: Common,
}

impl Request {
    pub async fn run(self) -> Result<Exit> {
        match self {
            Self::Create(verb) => verb.run().await,
            Self::List(List { paging, common, .. }) => {
                let page = common
                    .server
                    .client()?
                    .page(&[ROUTE], &paging.query().with("mine", [true]))
                    .await?;
                common.page(&page, REQUESTS)
            }
            Self::Get(One { id, common }) => {
                let request = common
                    .server
                    .client()?
                    .get(&[ROUTE, &id], &Query::default())
                    .await?;
                common.print(&request, || {
                    showing::facts(&request, REQUEST);
                    terminal::data("\n");
                    showing::table(&request["episodes"], EPISODES);
                })
            }
            Self::Cancel(One { id, common }) => {
                let request = common
                    .server
                    .client()?
                    .ask(&[ROUTE, &id, "cancel"], &json!({}))
                    .await?;
                common.record(
                    &request,
                    &[
                        ("Request", &["/id"]),
                        ("Cancelled", &["/cancelled_count"]),
                        ("Still running", &["/running_count"]),
                    ],
                )
            }
            Self::Episodes(verb) => verb.run().await,
            Self::Watch(verb) => verb.run().await,
            Self::Download(verb) => verb.run().await,
        }
    }
}

impl Create {
    async fn run(self) -> Result<Exit> {
        let (name, path) = match self.body.to_string_lossy() {
            name if name == "-" => ("the standard input".into(), "/dev/stdin".as_ref()),
            name => (name, &*self.body),
        };
        let mut body: Value = json::parse(&name, &files::read_text(path)?)?;
        let fields = body.as_object_mut();
        let fields = fields.ok_or_else(|| {
            Error::input(format!("{name} must hold a JSON object"))
                .hint("`sandlot xp-request --help` shows one")
        })?;
        for (key, value) in [("title", &self.title), ("description", &self.description)] {
            fields.extend(value.as_deref().map(|text| (key.to_owned(), text.into())));
        }
        let request = self.common.server.client()?.ask(&[ROUTE], &body).await?;
        self.common.print(&request, || {
            showing::facts(&request, REQUEST);
            terminal::talk(&terminal::note(&format!(
                "`sandlot xp-request watch {}` follows it",
                showing::text(&request["id"])
            )));
        })
    }
}

impl Episodes {
    async fn run(self) -> Result<Exit> {
        let (client, route) = (self.common.server.client()?, ["episode-requests"]);
        let query = self
            .paging
            .query()
            .with("ids", &self.ids)
            .with("view", [json::word(self.view)])
            .with("status", &self.status);
        let mut unavailable = Value::Null;
        if self.jsonl {
            let print = async |mut page: Value| {
                terminal::json_line(&page);
                unavailable = page["unavailable_ids"].take();
                Ok(())
            };
            client.each_page(&route, &query, print).await?;
        } else {
            let mut page = client.page(&route, &query).await?;
            self.common.page(&page, EPISODES)?;
            unavailable = page["unavailable_ids"].take();
        }
        Ok(if report_unavailable(&unavailable) {
            Exit::INCOMPLETE
        } else {
            Exit::Success
        })
    }
}

/// Says whether there were any.
pub fn report_unavailable(ids: &Value) -> bool {
    let ids = showing::text(ids);
    if !ids.is_empty() {
        terminal::talk(&terminal::warning(&format!(
            "the hub has no {ids} that you may see"
        )));
    }
    !ids.is_empty()
}
