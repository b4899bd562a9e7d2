//! `compare` between policies on a hub, which plays the episodes.

use std::path::Path;
use std::time::{Duration, Instant};

use sandlot_base::error::{Error, Result};
use sandlot_base::json;
use sandlot_hub::client::{Client, NewComparison, Query};
use sandlot_hub::games::usual_variant;
use sandlot_io::files;
use sandlot_manifest::{Manifest, Mode};
use sandlot_run::batch::{RunInfo, Stop};
use sandlot_run::contest::comparison::Comparison;
use sandlot_run::contest::elsewhere::DelegatedComparison;
use sandlot_run::episode::UncheckedManifest;
use sandlot_run::plan::{EpisodeSpec, PlayerSpec, Runtime};
use sandlot_run::store::{PolicyName, Store};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::Compare;
use crate::cli::contest::words;
use crate::cli::{Exit, hub, signals, terminal};

const TIME_BETWEEN_LOOKS: Duration = Duration::from_millis(200);

impl Compare {
    /// The hub that is to play it, if any is.
    pub(super) fn hub(&self) -> Option<String> {
        let setup = &self.contest.setup;
        let server = hub::chosen_server(setup.server.as_deref())
            .filter(|_| setup.runtime.chosen().is_none())?;
        let name = self.a.strip_prefix("policy:")?;
        // `--server` also names where a cow_ manifest is, for policies that are stored here.
        let is_asked_for = setup.server.is_some() && !self.manifest.starts_with("cow_");
        let is_stored_here = || {
            Store::existing()
                .and_then(|store| store.find(&PolicyName::parse(name)?))
                .is_ok()
        };
        (is_asked_for || !is_stored_here()).then_some(server)
    }

    pub(super) async fn run_on(&self, server: &str) -> Result<Exit> {
        let (client, stop) = (Client::new(server)?, signals::stop_token()?);
        let (new, delegated) = self.plan_for(&client).await?;
        let request = client.begin_comparison(&new).await?;
        let (id, page) = (hub::text(&request["id"]), hub::text(&request["page_url"]));
        terminal::talk(&terminal::line(
            terminal::GREEN,
            "Playing",
            &format!("{id} on the hub: {page}"),
        ));

        let followed = follow(&client, &id, delegated, &stop).await;
        // After a decision or an interruption, the rest would only keep the hub busy.
        let cancelled = client
            .ask(&["experience-requests", &id, "cancel"], &json!({}))
            .await;
        let mut comparison = followed?;
        if let Err(error) = cancelled {
            terminal::talk(&terminal::warning(&format!(
                "{error}; `sandlot xp-request cancel {id}` stops the rest"
            )));
        }
        comparison.run_info.output = id.clone();
        if let Some(folder) = &self.contest.output.output_dir {
            files::create_dir(folder)?;
            files::write_atomic(
                &folder.join("summary.json"),
                json::pretty(&comparison).as_bytes(),
            )?;
        }
        if self.contest.output.json {
            terminal::json(&comparison);
        } else {
            // A request's episodes have their ids in a row.
            let first = hub::text(&request["episodes"][0]["id"]);
            let first = first.trim_start_matches("ereq_").parse::<u64>().ok();
            let worst = first.zip(comparison.worst_losses.first());
            let watch = worst.map(|(first, loss)| {
                format!(
                    "sandlot replay-open ereq_{} --server {server}",
                    first + loss.episode - 1
                )
            });
            terminal::data(&words::screen(&comparison, watch, &page));
        }
        Ok(if stop.is_cancelled() {
            Exit::Interrupted
        } else {
            self.conclude(&comparison)
        })
    }

    async fn plan_for(&self, client: &Client) -> Result<(NewComparison, DelegatedComparison)> {
        let mut name = self.manifest.clone();
        if Path::new(&name).exists() {
            let here = UncheckedManifest::find(&crate::cli::installation()?, &name, None).await;
            name = here
                .and_then(|it| it.built())
                .map_or(name, |it| hub::text(&it["game"]["name"]));
        }
        let game = client.get(&["coworlds", &name], &Query::default()).await?;
        let manifest = Manifest::from_value(game["manifest"].clone(), &name, "", Mode::Tolerant)?;
        let mut episode = self.contest.setup.episode.spec(&manifest.document)?;
        self.refuse_what_is_local(&episode)?;
        episode.variant = episode.variant.or(usual_variant(&manifest));
        episode.options.measures_luck = !self.contest.plain;
        let delegated = self.spec(episode.clone())?.delegate(&manifest)?;
        let lineups = delegated
            .lineups
            .iter()
            .map(|lineup| lineup.iter().map(reference).collect());
        let new = NewComparison {
            game: hub::text(&game["id"]),
            title: Some(format!("{} against {}", self.a, self.b).replace("policy:", "")),
            variant: episode.variant,
            settings: episode.settings,
            seed: episode.seed,
            metric: self.metric.clone(),
            lineups: lineups.collect::<Result<_>>()?,
            rounds: delegated.so_far.planned as usize,
        };
        Ok((new, delegated))
    }

    fn refuse_what_is_local(&self, episode: &EpisodeSpec) -> Result<()> {
        let (batch, output) = (&self.contest.batch, &self.contest.output);
        let flags = [
            (!episode.variables.is_empty(), "--env or --secret-env"),
            (!episode.run.is_empty(), "--run"),
            (episode.llm.is_some(), "a relay of yours"),
            (batch.resume, "--resume"),
            (output.max_fallbacks.is_some(), "--max-fallbacks"),
        ];
        if let Some((_, flag)) = flags.iter().find(|(is_given, _)| *is_given) {
            return Err(
                Error::usage(format!("a comparison on a hub cannot have {flag}"))
                    .hint("a version plays as it was uploaded"),
            );
        }
        match output
            .output_dir
            .as_ref()
            .filter(|folder| folder.join("batch.json").exists())
        {
            Some(folder) => Err(Error::input(format!("{} holds a batch", folder.display()))
                .hint("give -o another folder")),
            None => Ok(()),
        }
    }
}

/// What the hub calls a player.
fn reference(player: &PlayerSpec) -> Result<String> {
    match player {
        PlayerSpec::Stored(name) | PlayerSpec::Named(name) => Ok(name.clone()),
        local => Err(Error::usage(format!("a hub cannot play {local}"))
            .hint("`sandlot upload-policy` it, and write policy:NAME")),
    }
}

/// Takes the records as they come, until no more are needed.
async fn follow(
    client: &Client,
    id: &str,
    mut delegated: DelegatedComparison,
    stop: &CancellationToken,
) -> Result<Comparison> {
    let bar = hub::episode_bar(delegated.so_far.planned * delegated.lineups.len() as u64);
    let (began, mut runtime, mut run_info) = (Instant::now(), Runtime::Docker, RunInfo::default());
    let mut has_shown_a_failure = false;
    let taking = async {
        loop {
            let next = client.records(id, bar.position()).await?;
            (runtime, run_info.jobs) = (next.runtime, next.jobs);
            for record in &next.records {
                bar.inc(1);
                if let Some(failure) = record.failure.as_ref().filter(|_| !has_shown_a_failure) {
                    bar.suspend(|| {
                        terminal::talk(&terminal::warning(&format!(
                            "episode {}: {}",
                            record.episode, failure.message
                        )))
                    });
                    has_shown_a_failure = true;
                }
                if delegated.add(record).is_break() {
                    return Ok(());
                }
            }
            bar.set_message(words::live(&delegated.so_far));
            if next.is_at_the_end {
                return match bar.length().is_some_and(|planned| bar.position() < planned) {
                    true => Err(Error::input(format!("{id} was cancelled on the hub"))),
                    false => Ok(()),
                };
            } else if next.records.is_empty() {
                tokio::time::sleep(TIME_BETWEEN_LOOKS).await;
            }
        }
    };
    let taken = stop.run_until_cancelled(taking).await;
    bar.finish_and_clear();
    run_info.stopped = taken.transpose()?.is_none().then_some(Stop::Interrupted);
    run_info.seconds = began.elapsed().as_secs_f64();
    delegated.finish(runtime, run_info)
}
