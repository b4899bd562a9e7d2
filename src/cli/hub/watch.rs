//! `xp-request watch`.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use indicatif::ProgressBar;
use sandlot_base::error::{Error, Kind, Result};
use sandlot_base::{json, text};
use sandlot_hub::client::{Client, Query};
use sandlot_hub::jobs::Status;
use serde::Deserialize;
use serde_json::Value;

use super::requests::View;
use super::{Server, showing};
use crate::cli::flags::at_least_a_second;
use crate::cli::{Exit, terminal};

const WAIT_SECONDS: u32 = 25;

#[derive(Args)]
pub struct Watch {
    /// Their xreq_ ids
    #[arg(required = true)]
    ids: Vec<String>,
    /// `results` adds the players and the scores
    #[arg(long, value_enum, default_value = "progress")]
    view: View,
    /// How long to wait
    #[arg(long, value_name = "SECONDS", default_value = "3600", value_parser = at_least_a_second)]
    timeout: Duration,
    /// Print each answer of the hub's as a line of JSON
    #[arg(long, overrides_with = "no_jsonl")]
    jsonl: bool,
    #[command(flatten)]
    server: Server,
    // Taken for `coworld`'s sake. On our hub an episode's files are there when it ends, and a watch
    // that starts afresh costs one call.
    #[arg(long, hide = true, value_parser = ["execution", "evidence"])]
    until: Option<String>,
    #[arg(long, hide = true)]
    include: Vec<String>,
    #[arg(long, hide = true)]
    checkpoint: Option<PathBuf>,
    #[arg(long, hide = true, alias = "no-reset")]
    reset: bool,
    #[arg(long, hide = true)]
    no_jsonl: bool,
}

#[derive(Deserialize)]
struct Changes {
    batches: Vec<Batch>,
    entries: Vec<Entry>,
    next_cursor: String,
    has_more: bool,
    poll_after_seconds: u64,
}

#[derive(Deserialize)]
struct Batch {
    status: Status,
    episode_count: u64,
}

#[derive(Deserialize)]
struct Entry {
    id: String,
    episode: Value,
}

impl Watch {
    pub async fn run(self) -> Result<Exit> {
        let (client, bar) = (self.server.client()?, showing::episode_bar(0));
        let followed = tokio::time::timeout(self.timeout, self.follow(&client, &bar)).await;
        bar.finish_and_clear();
        let ended = match followed {
            Ok(Err(error)) if error.kind == Kind::Input => {
                return Err(Error {
                    kind: Kind::Usage,
                    ..error
                });
            }
            Ok(ended) => ended?,
            Err(_) => {
                let waited = text::duration(self.timeout);
                return Err(
                    Error::machine(format!("they have not ended after {waited}"))
                        .hint("the hub goes on; watch again"),
                );
            }
        };
        let mut counts = BTreeMap::<String, usize>::new();
        ended
            .values()
            .for_each(|&status| *counts.entry(json::word(status)).or_default() += 1);
        let is_well = ended.values().all(|&status| status == Status::Completed);
        let tally = text::list(
            counts
                .iter()
                .map(|(status, count)| format!("{count} {status}")),
        );
        terminal::talk(&terminal::line(
            if is_well {
                terminal::GREEN
            } else {
                terminal::RED
            },
            "Ended:",
            &tally,
        ));
        Ok(if is_well {
            Exit::Success
        } else {
            Exit::INCOMPLETE
        })
    }

    /// Gives how each episode ended.
    async fn follow(&self, client: &Client, bar: &ProgressBar) -> Result<HashMap<String, Status>> {
        let route = ["episode-requests", "changes"];
        let query = Query::default()
            .with("ids", &self.ids)
            .with("view", [json::word(self.view)]);
        let mut page = client.get(&route, &query).await?;
        let mut ended = HashMap::new();
        loop {
            let unreadable = |why| Error::machine("the hub's answer cannot be read").cause(why);
            let changes: Changes = json::typed(&page).map_err(unreadable)?;
            if self.jsonl {
                bar.suspend(|| terminal::json_line(&page));
            }
            for Entry { id, episode } in changes.entries {
                let status: Status = json::typed(&episode["status"]).map_err(unreadable)?;
                if status.has_ended() && ended.insert(id, status).is_none() && !self.jsonl {
                    bar.suspend(|| terminal::data(&line(&episode)));
                }
            }
            bar.set_length(
                changes
                    .batches
                    .iter()
                    .map(|batch| batch.episode_count)
                    .sum(),
            );
            bar.set_position(ended.len() as u64);
            if !changes.has_more && changes.batches.iter().all(|batch| batch.status.has_ended()) {
                return Ok(ended);
            }
            tokio::time::sleep(Duration::from_secs(changes.poll_after_seconds)).await;
            let query = query
                .clone()
                .with("cursor", [changes.next_cursor])
                .with("wait_seconds", [WAIT_SECONDS]);
            page = client
                .patiently(async || client.get(&route, &query).await)
                .await?;
        }
    }
}

fn line(episode: &Value) -> String {
    let fields = [
        "id",
        "status",
        "error_type",
        "participants",
        "scores_by_slot",
        "error",
    ]
    .map(|name| showing::text(&episode[name]));
    let fields: Vec<_> = fields
        .into_iter()
        .filter(|field| !field.is_empty())
        .collect();
    format!("{}\n", text::printable(&fields.join("  ")))
}
