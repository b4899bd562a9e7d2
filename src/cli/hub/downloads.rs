//! `xp-request download` and `episode-logs`.

use std::path::{Path, PathBuf};

use clap::Args;
use futures_util::{StreamExt, TryStreamExt, stream};
use sandlot_base::error::{Error, Result};
use sandlot_base::{json, text};
use sandlot_hub::client::{Client, ListedFile, Query, Receipt};
use sandlot_io::files;
use serde_json::Value;

use super::requests::report_unavailable;
use super::{Server, showing};
use crate::cli::{Exit, terminal};

const CATEGORIES: [&str; 8] = [
    "results",
    "replay",
    "events",
    "error_info",
    "game_logs",
    "player_logs",
    "player_artifact",
    "llm_calls",
];
const RECEIPTS_FILE: &str = "manifest.jsonl";
const USUAL_CONCURRENCY: u8 = 4;

#[derive(Args)]
pub struct DownloadFiles {
    /// Of requests, or of episodes
    #[arg(required = true)]
    ids: Vec<String>,
    /// Which files; repeat it for more [default: all but llm_calls]
    #[arg(long, value_parser = CATEGORIES)]
    include: Vec<String>,
    /// It gets a folder for each episode, and a list in manifest.jsonl
    #[arg(long, short, value_name = "DIR", default_value = "episodes")]
    directory: PathBuf,
    /// Only this slot's files, of those that belong to a slot
    #[arg(long, value_name = "SLOT")]
    agent: Vec<usize>,
    /// How many files to fetch at once
    #[arg(long, value_name = "N", default_value_t = USUAL_CONCURRENCY, value_parser = clap::value_parser!(u8).range(1..=32))]
    concurrency: u8,
    #[command(flatten)]
    server: Server,
}

#[derive(Args)]
#[command(
    after_help = "With no flag, it lists the slots whose files are yours.\n\nExample:\n  sandlot episode-logs ereq_12 --agent 0"
)]
pub struct EpisodeLogs {
    /// Its ereq_ id
    id: String,
    /// List the slots whose files are yours
    #[arg(long, conflicts_with_all = ["game", "download_dir"])]
    list: bool,
    /// The game's log
    #[arg(long, conflicts_with_all = ["agent", "artifact"])]
    game: bool,
    /// The log of your policy in this slot
    #[arg(long, value_name = "SLOT")]
    agent: Option<usize>,
    /// The file that it left, in place of its log
    #[arg(long)]
    artifact: bool,
    /// Save them all here
    #[arg(long, short, value_name = "DIR", conflicts_with = "output")]
    download_dir: Option<PathBuf>,
    /// Save the one here
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    // A hub gives only the caller's own.
    #[arg(long, hide = true)]
    mine: bool,
    #[command(flatten)]
    server: Server,
}

/// Saves every file that the query lists, under the name that it is given, and says how that went.
async fn save_all(
    client: &Client,
    query: &Query,
    folder: &Path,
    at_once: u8,
    name_of: impl Fn(&ListedFile) -> PathBuf,
) -> Result<(Vec<Receipt>, Exit)> {
    let (mut receipts, mut unavailable) = (Vec::<Receipt>::new(), Value::Null);
    let save_page = async |mut page: Value| {
        let listed: Vec<ListedFile> = json::typed(&page["entries"]).map_err(Error::machine)?;
        let saving = stream::iter(listed).map(|file| {
            let name = name_of(&file);
            client.save(file, folder, name)
        });
        receipts.extend(
            saving
                .buffered(at_once.into())
                .try_collect::<Vec<_>>()
                .await?,
        );
        unavailable = page["unavailable_ids"].take();
        Ok(())
    };
    client
        .each_page(&["episode-requests", "download-manifest"], query, save_page)
        .await?;

    let saved = receipts
        .iter()
        .filter(|receipt| receipt.path.is_some())
        .count();
    terminal::talk(&terminal::line(
        terminal::GREEN,
        "Saved",
        &format!("{} in {}", text::count(saved, "file"), folder.display()),
    ));
    for (state, words) in [
        ("pending", "still to come"),
        ("unavailable", "no longer kept"),
    ] {
        let count = receipts
            .iter()
            .filter(|receipt| receipt.file.state == state)
            .count();
        if count > 0 {
            terminal::talk(&terminal::warning(&format!(
                "{words}: {}",
                text::count(count, "file")
            )));
        }
    }
    let is_whole = !report_unavailable(&unavailable) && !receipts.iter().any(Receipt::is_missing);
    Ok((
        receipts,
        if is_whole {
            Exit::Success
        } else {
            Exit::INCOMPLETE
        },
    ))
}

/// [`files::safe_name`] keeps the names that a hub gives as they are.
fn safe_names(file: &ListedFile) -> [String; 2] {
    [&file.episode_request_id, &file.filename].map(|name| files::safe_name(name))
}

impl DownloadFiles {
    pub async fn run(self) -> Result<Exit> {
        let query = Query::default()
            .with("ids", &self.ids)
            .with("include", &self.include)
            .with("agent", &self.agent);
        let name_of = |file: &ListedFile| safe_names(file).iter().collect();
        let (receipts, exit) = save_all(
            &self.server.client()?,
            &query,
            &self.directory,
            self.concurrency,
            name_of,
        )
        .await?;
        // As in `coworld`, the list grows with each download into a folder.
        let list = self.directory.join(RECEIPTS_FILE);
        let mut lines = std::fs::read(&list).unwrap_or_default();
        receipts
            .iter()
            .for_each(|receipt| lines.extend((json::compact(receipt) + "\n").bytes()));
        files::create_dir(&self.directory)?;
        files::write_atomic(&list, &lines)?;
        Ok(exit)
    }
}

impl EpisodeLogs {
    pub async fn run(self) -> Result<Exit> {
        let (client, id, output) = (self.server.client()?, &*self.id, self.output.as_deref());
        if let Some(folder) = &self.download_dir {
            return self.save_into(&client, folder).await;
        } else if self.game {
            return showing::deliver(
                &client
                    .file(&["episode-requests", id, "artifacts", "logs"])
                    .await?,
                output,
            );
        }
        let seats = client
            .get(
                &["episode-requests", id, "policy-artifacts"],
                &Query::default(),
            )
            .await?;
        let Some(slot) = self.agent.filter(|_| !self.list) else {
            showing::table(
                &seats,
                &[
                    ("slot", &["/position"]),
                    ("log", &["/has_log"]),
                    ("artifact", &["/has_artifact"]),
                ],
            );
            return Ok(Exit::Success);
        };
        let own = seats
            .as_array()
            .into_iter()
            .flatten()
            .find(|seat| seat["position"] == slot);
        let own = own.ok_or_else(|| {
            Error::input(format!("no policy of yours sat in slot {slot} of {id}"))
                .hint("--list shows your slots, and --game the game's log")
        })?;
        let (version, kind) = (
            showing::text(&own["policy_version_id"]),
            if self.artifact {
                "policy-artifact"
            } else {
                "policy-logs"
            },
        );
        let content = client
            .file(&["episode-requests", id, &version, kind, &slot.to_string()])
            .await?;
        let usual = self
            .artifact
            .then(|| PathBuf::from(format!("{}-policy_agent_{slot}.zip", files::safe_name(id))));
        showing::deliver(&content, output.or(usual.as_deref()))
    }

    async fn save_into(&self, client: &Client, folder: &Path) -> Result<Exit> {
        let include: &[&str] = match (self.game, self.artifact) {
            (true, _) => &["game_logs"],
            (_, true) => &["player_artifact"],
            _ => &["player_logs", "player_artifact"],
        };
        let query = Query::default()
            .with("ids", [&self.id])
            .with("include", include)
            .with("agent", self.agent);
        let name_of = |file: &ListedFile| {
            safe_names(file)
                .join("-")
                .replace("policy_artifact_", "policy_agent_")
                .into()
        };
        Ok(save_all(client, &query, folder, USUAL_CONCURRENCY, name_of)
            .await?
            .1)
    }
}
