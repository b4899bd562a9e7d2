//! Plays a task of a request or a round, and makes its episodes count.

use sandlot_base::error::{Error, Result};
use sandlot_run::episode::play::{self, Played};
use sandlot_run::episode::{ErrorType, Failure, Party, Record};
use sandlot_run::executor::Containers;
use sandlot_run::plan::{EpisodeSpec, Plan, Runtime};
use sandlot_run::store::Store;
use serde_json::json;

use super::episodes::{self, Ended, Episode, Outcome};
use super::stage::Stage;
use super::worker::{Setback, Task, Worker};
use super::{Job, Kind, certifying, files, tables};
use crate::web::Answer;
use crate::{blocking, games, leagues};

const THE_HUBS_FAULT: &str =
    "the hub could not run it, which may be the hub's fault; ask its operator, and try again";

impl Worker<'_> {
    pub async fn play(&self, task: &Task) -> Result<(), Setback> {
        let job = &task.job;
        let pairing = match job.kind {
            Kind::Round => {
                Some(leagues::pairing_of(&self.store, &task.episodes)?.ok_or(Setback::Unwanted)?)
            }
            _ => None,
        };
        if job.kind == Kind::Request {
            self.check_rivals(task)?;
        }
        let stage = self.stage(&job.game)?;
        let (mut seed, mut records, mut ended) = (None, Vec::new(), Vec::new());
        for episode in &task.episodes {
            let plan = self.plan(job, &stage, episode).await?;
            let index = if pairing.is_some() {
                0
            } else {
                (episode.number - 1) / job.spec.episodes_per_seed.max(1)
            };
            // A pair shares the seed that was drawn for its first episode.
            let seed = *seed.get_or_insert(plan.seeds.nth(index, &job.spec.seed_key));
            let to_play = play::Episode {
                plan: &plan,
                number: episode.number,
                seed,
            };
            let executor = self.executor(&plan).await?;
            let played = executor.play(to_play, Containers::Fresh, &self.folder, &self.control);
            let Played {
                record, scratch, ..
            } = played.await?;
            let record = record.ok_or(Setback::CutOff)?;
            match record.failure.as_deref() {
                Some(failure) if failure.party == Party::Host => {
                    return Err(Error::machine(&failure.message)
                        .causes(&failure.causes)
                        .into());
                }
                Some(failure) if failure.party != Party::Player && pairing.is_some() => {
                    self.hub.log("game_fault", json!({"league": job.league, "error": failure.message, "log": failure.log_tail}));
                }
                _ => {}
            }
            let (slots, kind, failure) = (plan.seats.len(), job.kind, record.failure.clone());
            let pack = move || {
                Ok(files::pack(
                    &scratch.kept(),
                    slots,
                    kind,
                    failure.as_deref(),
                ))
            };
            ended.push(Ended {
                id: episode.id,
                outcome: Outcome::of(&record),
                record: job.spec.keeps_records.then(|| for_a_comparison(&record)),
                files: blocking(pack).await?,
            });
            records.push(record);
        }

        let (task, hub) = (task.clone(), self.hub.clone());
        let count = move |store: &Store| {
            ended
                .iter()
                .try_for_each(|it| episodes::finish(store, it, hub.settings.quota))?;
            if let Some(pairing) = pairing {
                leagues::count_pair(store, &hub, pairing, &task.episodes, &records)?;
            }
            Ok(())
        };
        Ok(self.hub.write(count).await?)
    }

    /// A rival's version runs with its owner's secrets, so it plays only while it is in a league.
    fn check_rivals(&self, task: &Task) -> Result<()> {
        let seats = task.episodes.iter().flat_map(|episode| &episode.seats);
        for rival in seats.filter(|seat| seat.owner.is_some() && seat.owner != task.job.owner) {
            if !leagues::is_in_play(&self.store, rival.policy.as_deref().unwrap_or_default())? {
                return Err(Error::input(format!(
                    "{} is no longer in play",
                    rival.label
                )));
            }
        }
        Ok(())
    }

    async fn plan(&self, job: &Job, stage: &Stage, episode: &Episode) -> Result<Plan, Setback> {
        let players: Result<_> = episode
            .seats
            .iter()
            .map(|seat| stage.player(seat))
            .collect();
        let mut spec = EpisodeSpec {
            players: players?,
            draws_its_seed: job.kind == Kind::Round,
            ..job.spec.confined()
        };
        spec.options.measures_luck = job.kind == Kind::Round || job.spec.keeps_records;
        let plan = async |spec| {
            Plan::new(
                stage.source.clone(),
                spec,
                &stage.engine_cache,
                &self.control,
            )
            .await
        };
        // Where all of the code is ours, function calls give the same replay as containers do.
        let is_all_ours = stage.game.origin == games::Origin::Bundled
            && episode.seats.iter().all(|seat| seat.policy.is_none());
        if is_all_ours
            && let Ok(plan) = plan(EpisodeSpec {
                runtime: Some(Runtime::Embedded),
                ..spec.clone()
            })
            .await
        {
            return Ok(plan);
        }
        Ok(plan(self.in_containers(spec, job, stage, &episode.seats).await?).await?)
    }

    /// Fails a task's episodes for good. With no reason given, the fault may be the hub's.
    pub async fn give_up(&self, task: &Task, why: Option<String>) -> Answer<()> {
        let (task, is_the_hubs_fault) = (task.clone(), why.is_none());
        let why = why.unwrap_or(THE_HUBS_FAULT.to_owned());
        let fail = move |store: &Store| {
            for episode in &task.episodes {
                let mut record = Record {
                    episode: episode.number,
                    ..Record::default()
                };
                record.fail(Failure {
                    party: Party::Host,
                    ..Failure::of_game(ErrorType::PlatformError, &why)
                });
                let (outcome, record) = (
                    Outcome::of(&record),
                    Some(record).filter(|_| task.job.spec.keeps_records),
                );
                episodes::finish(
                    store,
                    &Ended {
                        id: episode.id,
                        outcome,
                        record,
                        files: Vec::new(),
                    },
                    0,
                )?;
            }
            tables::note_error(store, task.job.id, &why)?;
            let report = games::Report {
                checks: vec![leagues::Check::failed(why)],
                is_the_hubs_fault,
            };
            Ok(certifying::settle(store, &task.job, false, &report)?)
        };
        self.hub.write(fail).await
    }
}

/// Without what would show a rival's command, log or spending.
fn for_a_comparison(record: &Record) -> Record {
    let public = |failure: &Failure| Failure {
        party: failure.party,
        slot: failure.slot,
        phase: failure.phase,
        ..Failure::of_game(failure.error_type, &failure.message)
    };
    Record {
        failure: record.failure.as_deref().map(public).map(Box::new),
        llm: None,
        ..record.clone()
    }
}
