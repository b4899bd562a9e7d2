//! Certifies an uploaded game, or a version that was submitted to a league.

use sandlot_base::error::{Error, Result};
use sandlot_certify as certify;
use sandlot_io::files as io;
use sandlot_run::episode::{ErrorType, Record, Scratch, names};
use sandlot_run::plan::EpisodeSpec;
use sandlot_run::store::Store;
use serde_json::json;

use super::episodes::{self, Ended, Outcome};
use super::worker::{Setback, Task, Worker};
use super::{Job, Kind, Spec, files};
use crate::blocking;
use crate::games::{self, Report, State};
use crate::leagues::{self, Check};

/// Most of a certification's episodes only wait, so two fit where one is usually played.
const EPISODES_AT_ONCE: usize = 2;

impl Worker<'_> {
    pub async fn certify(&self, task: &Task) -> Result<(), Setback> {
        let (job, terms) = (&task.job, &self.hub.settings.terms);
        let (stage, episode) = (
            self.stage(&job.game)?,
            task.episodes.first().ok_or(Setback::Unwanted)?,
        );
        let (spec, player) = match job.number {
            Some(entrant) => {
                let seat = leagues::pending_seat(&self.store, entrant)?.ok_or(Setback::Unwanted)?;
                let spec = EpisodeSpec {
                    draws_its_seed: true,
                    ..job.spec.confined()
                };
                let player = stage.player(&seat)?;
                (
                    self.in_containers(spec, job, &stage, &[seat]).await?,
                    Some(player),
                )
            }
            None => {
                let (timeout_seconds, allows_internet) =
                    (terms.timeout_seconds, terms.allows_internet);
                let spec = Spec {
                    timeout_seconds,
                    allows_internet,
                    ..Spec::default()
                }
                .confined();
                (self.in_containers(spec, job, &stage, &[]).await?, None)
            }
        };
        let scratch = Scratch::create(&self.folder)?;
        let settings = certify::Settings {
            // A supervisor would have to write into a stranger's container, which is read-only.
            reuse_containers: false,
            jobs: Some(EPISODES_AT_ONCE),
            ..leagues::certification(spec, player, scratch.beside("certification"))
        };
        let verdict = certify::certify(&stage.manifest, &settings, &self.control, &|_| {}).await?;
        if self.hub.stop.is_cancelled() {
            return Err(Setback::CutOff);
        }
        let mut checks: Vec<_> = verdict.steps.iter().map(Check::of).collect();
        for line in checks.iter_mut().flat_map(|check| &mut check.lines) {
            *line = self.without_our_paths(line);
        }
        if verdict.host_fault {
            return Err(Error::machine("the host failed during a certification")
                .causes(Check::causes(&checks))
                .into());
        }

        let (slots, kind, mut record) = (episode.seats.len(), job.kind, Record::default());
        if let Ok(results) = io::read_text(&settings.output.join(names::RESULTS)) {
            record.read_results(&results, slots);
        }
        let pack = move || {
            Ok(files::pack(
                &scratch.beside("certification"),
                slots,
                kind,
                None,
            ))
        };
        let error =
            Some(Vec::from_iter(Check::causes(&checks)).join("\n")).filter(|_| !verdict.passed);
        let error_type = error.as_ref().map(|_| match kind {
            Kind::GameCertification => ErrorType::GameContractViolation,
            _ => ErrorType::PlayerError,
        });
        let ended = Ended {
            id: episode.id,
            outcome: Outcome {
                error,
                error_type,
                ..Outcome::of(&record)
            },
            record: None,
            files: if kind == Kind::GameCertification {
                blocking(pack).await?
            } else {
                Vec::new()
            },
        };
        let (certified, room, passed) = (job.clone(), self.hub.settings.quota, verdict.passed);
        // `coworld` reads whether a version is canonical as soon as this episode has completed.
        let count = move |store: &Store| {
            episodes::finish(store, &ended, room)?;
            Ok(settle(
                store,
                &certified,
                passed,
                &Report {
                    checks,
                    is_the_hubs_fault: false,
                },
            )?)
        };
        self.hub.write(count).await?;
        let policy = settings.player.map(|player| player.to_string());
        self.hub.log(
            "certified",
            json!({"job": job.id, "game": job.game, "policy": policy, "passed": passed}),
        );
        Ok(())
    }
}

/// Stores the verdict of a job that is a certification. Call this within a change.
pub fn settle(store: &Store, job: &Job, passed: bool, report: &Report) -> Result<()> {
    match (job.kind, job.number) {
        (Kind::EntrantCertification, Some(entrant)) => {
            leagues::settle(store, entrant, &report.checks, passed)
        }
        (Kind::GameCertification, _) => {
            let Some(game) = games::tables::with_id(store, &job.game)? else {
                return Ok(());
            };
            games::tables::settle(
                store,
                &game,
                if passed {
                    State::Certified
                } else {
                    State::Failed
                },
                report,
            )?;
            leagues::follow_canonical(store, &game.name)
        }
        _ => Ok(()),
    }
}
