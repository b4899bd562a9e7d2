//! `episodes`, `episode-results`, `episode-stats`, `replays` and `replay-open`.

use std::path::PathBuf;

use clap::Args;
use sandlot_base::error::{Error, Result};
use sandlot_base::text::{count, printable};
use sandlot_hub::client::{Client, Query};
use sandlot_io::files;
use serde_json::{Value, json};

use super::showing::{self, Columns, text};
use super::{Common, Paging, Server, policy_id};
use crate::cli::flags::Browser;
use crate::cli::{Exit, terminal};

const ROUTE: &str = "episode-requests";
pub const EPISODES: Columns = &[
    ("id", &["/id"]),
    ("status", &["/status"]),
    ("of", &["/round_id"]),
    ("players", &["/participants"]),
    ("scores", &["/scores_by_slot"]),
    ("failure", &["/error_type"]),
];
const SUMMARIES: Columns = &[
    ("id", &["/id"]),
    ("status", &["/status"]),
    ("round", &["/round_id"]),
    ("request", &["/experience_request_id"]),
    ("failure", &["/error_type"]),
    ("created", &["/created_at"]),
];
const EPISODE: Columns = &[
    ("Episode", &["/id"]),
    ("Status", &["/status"]),
    ("Request", &["/experience_request_id"]),
    ("Round", &["/round_id"]),
    ("Game", &["/coworld_id"]),
    ("Seed", &["/seed"]),
    ("Players", &["/participants"]),
    ("Scores", &["/scores_by_slot"]),
    ("Failure", &["/error_type"]),
    ("Error", &["/error"]),
    ("Replay", &["/replay_url"]),
];

// Whose episodes.
#[derive(Args)]
struct Filter {
    /// Those of this round
    #[arg(long, short, value_name = "ID")]
    round: Option<String>,
    /// Those of NAME[:vN] of yours, or of anyone's version by its UUID
    #[arg(long, short)]
    policy: Option<String>,
    #[command(flatten)]
    paging: Paging,
}

#[derive(Args)]
#[command(after_help = "Example:\n  sandlot episodes --policy mine:v4")]
pub struct Episodes {
    /// The ereq_ id of one to show
    id: Option<String>,
    /// Only those that have a replay
    #[arg(long)]
    with_replay: bool,
    #[command(flatten)]
    filter: Filter,
    #[command(flatten)]
    common: Common,
}

#[derive(Args)]
#[command(after_help = "Example:\n  sandlot replays --policy mine:v4 -o replays")]
pub struct Replays {
    /// Save them here, each as ID.replay
    #[arg(long, short = 'o', value_name = "DIR")]
    download_dir: Option<PathBuf>,
    #[command(flatten)]
    filter: Filter,
    #[command(flatten)]
    common: Common,
}

#[derive(Args)]
#[command(after_help = "Example:\n  sandlot episode-results ereq_12")]
pub struct EpisodeResults {
    /// Its ereq_ id
    id: String,
    /// Save them here
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    server: Server,
}

#[derive(Args)]
#[command(after_help = "Example:\n  sandlot episode-stats ereq_12")]
pub struct EpisodeStats {
    /// Its ereq_ id
    id: String,
    #[command(flatten)]
    common: Common,
}

#[derive(Args)]
#[command(after_help = "Example:\n  sandlot replay-open ereq_12")]
pub struct ReplayOpen {
    /// Its ereq_ id
    id: String,
    #[command(flatten)]
    browser: Browser,
    #[command(flatten)]
    server: Server,
    // Taken for `coworld`'s sake: a replay is always shown by the hub.
    #[arg(long, hide = true)]
    hosted: bool,
    #[arg(long, hide = true)]
    timeout_seconds: Option<f64>,
}

impl Filter {
    async fn page(&self, client: &Client, needs_a_replay: bool) -> Result<Value> {
        let policy = policy_id(client, self.policy.as_ref()).await?;
        let route = match (&self.round, &policy) {
            (Some(round), _) => ["rounds", round, ROUTE],
            (None, Some(policy)) => ["policy-versions", policy, ROUTE],
            (None, None) => {
                return Err(Error::usage("whose episodes are wanted?").hint(
                    "give --policy or --round; `sandlot xp-request episodes ID` lists a request's",
                ));
            }
        };
        let mut page = client.page(&route, &self.paging.query()).await?;
        let has_the_policy = |row: &Value| {
            let mut seated = row["policy_version_ids"].as_array().into_iter().flatten();
            policy
                .as_ref()
                .is_none_or(|policy| seated.any(|id| id == policy))
        };
        if let Some(rows) = page["entries"].as_array_mut() {
            rows.retain(|row| {
                has_the_policy(row) && (!needs_a_replay || row["replay_url"].is_string())
            });
        }
        Ok(page)
    }
}

impl Episodes {
    pub async fn run(self) -> Result<Exit> {
        let client = self.common.server.client()?;
        match &self.id {
            Some(id) => self
                .common
                .record(&client.get(&[ROUTE, id], &Query::default()).await?, EPISODE),
            None => self.common.page(
                &self.filter.page(&client, self.with_replay).await?,
                SUMMARIES,
            ),
        }
    }
}

impl Replays {
    pub async fn run(self) -> Result<Exit> {
        let client = self.common.server.client()?;
        let mut page = self.filter.page(&client, true).await?;
        let Some(folder) = &self.download_dir else {
            return self
                .common
                .page(&page, &[("id", &["/id"]), ("replay", &["/replay_url"])]);
        };
        files::create_dir(folder)?;
        let mut rows = page["entries"].take();
        for row in rows.as_array_mut().into_iter().flatten() {
            let id = text(&row["id"]);
            let path = folder.join(files::safe_name(&id) + ".replay");
            files::write_atomic(
                &path,
                &client.file(&[ROUTE, &id, "artifacts", "replay"]).await?,
            )?;
            *row = json!({"episode_request_id": id, "status": row["status"], "coworld_id": row["coworld_id"], "local_path": path.to_string_lossy()});
        }
        files::write_atomic(
            &folder.join("index.json"),
            sandlot_base::json::pretty(&rows).as_bytes(),
        )?;
        if let Some(cursor) = page["next_cursor"].as_str() {
            terminal::talk(&terminal::note(&format!(
                "there are more: --cursor {cursor}"
            )));
        }
        let saved = format!(
            "{} in {}",
            count(rows.as_array().map_or(0, Vec::len), "replay"),
            folder.display()
        );
        self.common.print(&rows, || {
            terminal::talk(&terminal::line(terminal::GREEN, "Saved", &saved))
        })
    }
}

impl EpisodeResults {
    pub async fn run(self) -> Result<Exit> {
        let results = self
            .server
            .client()?
            .file(&[ROUTE, &self.id, "artifacts", "results"])
            .await?;
        showing::deliver(&results, self.output.as_deref())
    }
}

impl EpisodeStats {
    pub async fn run(self) -> Result<Exit> {
        let stats = self
            .common
            .server
            .client()?
            .get(&[ROUTE, &self.id, "episode-stats"], &Query::default())
            .await?;
        self.common.print(&stats, || {
            showing::facts(&stats, &[("Game", &["/game_stats"])]);
            showing::table(
                &stats["policy_stats"],
                &[
                    ("slot", &["/position"]),
                    ("policy", &["/policy_name", "/policy_version"]),
                    ("score", &["/avg_reward"]),
                    ("metrics", &["/avg_metrics"]),
                ],
            );
        })
    }
}

impl ReplayOpen {
    pub async fn run(self) -> Result<Exit> {
        let client = self.server.client()?;
        let episode = client.get(&[ROUTE, &self.id], &Query::default()).await?;
        let wanted = json!({"coworld_id": episode["coworld_id"], "episode_id": episode["episode_id"], "replay_uri": episode["replay_url"]});
        let link = text(
            &client
                .ask(&["coworlds", "replays", "session"], &wanted)
                .await?["viewer_url"],
        );
        terminal::verbatim(&format!("{}\n", printable(&link)));
        // Anything else could have the system open a file or a program.
        if link.starts_with("https://") || link.starts_with("http://") {
            self.browser.open(&link);
        }
        Ok(Exit::Success)
    }
}
