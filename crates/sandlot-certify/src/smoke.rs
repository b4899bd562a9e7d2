//! The steps that `coworld` draws from its one episode.

use futures_util::future::join_all;
use sandlot_base::{json, text};
use sandlot_manifest::Role;
use sandlot_run::episode::{ErrorType, Presence, names};
use sandlot_run::plan::Runtime;

use crate::Certifier;
use crate::step::{Finding, Step};
use crate::trials::{NotRun, explain};

const PLAYERS_MISSING: &str = "players_missing";

/// The smoke episode's steps, in the order in which it passes them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum SmokeStep {
    Episode,
    Results,
    ReplayPresent,
    ReplayLoadable,
}

pub(super) fn stage_of(error_type: ErrorType) -> SmokeStep {
    match error_type {
        ErrorType::ResultsMissing | ErrorType::ResultsMalformed => SmokeStep::Results,
        ErrorType::ReplayMissing => SmokeStep::ReplayPresent,
        ErrorType::ReplayUnloadable => SmokeStep::ReplayLoadable,
        _ => SmokeStep::Episode,
    }
}

impl Certifier<'_> {
    pub(super) async fn smoke_step(&self, stage: SmokeStep) -> Result<Step, NotRun> {
        let (plan, trial) = (self.trials.plan, self.smoke().await?);
        if let Some(failure) = trial
            .record
            .failure
            .as_ref()
            .filter(|failure| stage_of(failure.error_type) <= stage)
        {
            return Ok(match stage_of(failure.error_type) == stage {
                true => Step::fail(
                    failure.error_type,
                    vec![explain(failure, self.trials.output)],
                ),
                false => Step::skip(super::EARLIER_FAILURE),
            });
        }
        Ok(match stage {
            SmokeStep::Episode => {
                let seed = trial
                    .record
                    .seed
                    .map(|seed| format!(", seed {seed}"))
                    .unwrap_or_default();
                let players = text::list(plan.seats.iter().map(|seat| &seat.label));
                Step::pass(format!(
                    "played {}{seed}, with {} ({})",
                    plan.config_name,
                    text::shorten(&players, 80),
                    plan.runtime
                ))
            }
            SmokeStep::Results => {
                let early = trial.seen.had_draft_results.then(|| {
                    "results.json was there before the game was over; a runner takes it as the end, so write it once, and last".to_owned()
                });
                let flaws = trial
                    .flaw_in_scores(plan.seats.len())
                    .into_iter()
                    .chain(early)
                    .map(Finding::new)
                    .collect();
                let summary = "results.json satisfies results_schema, with a score for each slot";
                Step::unless(flaws, &ErrorType::ResultsMalformed.to_string(), summary)
                    .at_worst_a_warning()
            }
            SmokeStep::ReplayPresent => Step::pass("the game wrote a replay"),
            SmokeStep::ReplayLoadable if plan.runtime == Runtime::Embedded => {
                Step::pass("playing it again gives its results")
            }
            SmokeStep::ReplayLoadable if plan.source.manifest.game.replay_viewer.is_some() => {
                self.viewer_bundle(trial).await?
            }
            SmokeStep::ReplayLoadable => Step::pass("the game served it in replay mode"),
        })
    }

    pub(super) async fn players_run(&self) -> Result<Step, NotRun> {
        let mut findings = self
            .statics
            .findings(|problems| self.statics.unseated_players(problems));
        if findings.is_empty() && !self.smoke_passed().await {
            return Ok(Step::skip(super::EARLIER_FAILURE));
        }
        if self.trials.source().manifest.is_game_hosted() {
            let trial = self.smoke().await?;
            let logs = (0..self.trials.plan.seats.len()).map(names::player_log);
            let unreadable = logs.filter(|log| {
                trial
                    .file(log)
                    .is_none_or(|bytes| str::from_utf8(&bytes).is_err())
            });
            findings.extend(unreadable.map(|log| {
                Finding::new(format!(
                    "the game must write {log}, as UTF-8, before its results"
                ))
            }));
        }
        if !findings.is_empty() {
            return Ok(Step::fail(PLAYERS_MISSING, findings));
        }
        match self.trials.plan.runtime {
            _ if self.trials.source().manifest.is_game_hosted() => Ok(Step::pass(
                "every bundled player had a slot, and the game wrote its log",
            )),
            Runtime::Embedded => Ok(Step::pass("every bundled player played")),
            _ => self.players_connected().await,
        }
    }

    /// `coworld` does not look at this, so at worst it warns.
    async fn players_connected(&self) -> Result<Step, NotRun> {
        let mut presence = &self.smoke().await?.seen.presence;
        // A fresh container does not show its connections, but a reused one does.
        if presence.contains(&None)
            && self.trials.executor.is_reusing_containers()
            && let Ok(second) = self.second_episode().await
            && second.record.failure.is_none()
        {
            presence = &second.seen.presence;
        }
        let those = |is: fn(Option<Presence>) -> bool| {
            (0..presence.len()).filter(move |&slot| is(presence[slot]))
        };
        let absent = those(|it| it.is_some_and(|it| it < Presence::Connected));
        let mut findings: Vec<_> = absent
            .map(|slot| {
                Finding::new(format!(
                    "{} never got into the game",
                    self.trials.plan.describe(slot)
                ))
            })
            .collect();
        let silent: Vec<_> = those(|it| it == Some(Presence::Silent)).collect();
        if silent.len() == presence.len() {
            findings.push(Finding::new(
                "every player connected, but none sent a message before the game ended",
            ));
        }
        let summary = match () {
            () if presence.contains(&None) => {
                "every bundled player was started and exited 0; its connection could not be seen"
                    .to_owned()
            }
            () if silent.is_empty() => "every bundled player connected".to_owned(),
            () => format!(
                "every bundled player connected; no message came from slot {}",
                text::shorten(&text::list(silent), 60)
            ),
        };
        Ok(Step::unless(findings, PLAYERS_MISSING, summary).at_worst_a_warning())
    }

    pub(super) async fn supporting_roles(&self) -> Result<Step, NotRun> {
        let document = &self.trials.source().manifest.document;
        let reporters = self
            .statics
            .findings(|problems| self.statics.reporters(problems));
        if !reporters.is_empty() {
            return Ok(Step::fail("reporter_failed", reporters));
        }
        let commissioners: Vec<Role> = json::typed(&document["commissioner"]).unwrap_or_default();
        let (runtime, chosen) = (self.trials.plan.runtime, self.trials.spec.runtime);
        let can_run = |role: &Role| {
            runtime == Runtime::Docker
                || chosen == Some(Runtime::Process) && !role.runnable.run.is_empty()
        };
        if let Some(role) = commissioners.iter().find(|role| !can_run(role)) {
            return Ok(Step::skip(format!(
                "the commissioner {} needs --runtime docker",
                role.id
            )));
        }
        let probed = join_all(
            commissioners
                .iter()
                .map(|role| self.probe_commissioner(role)),
        )
        .await;
        let findings = probed
            .into_iter()
            .filter_map(Result::transpose)
            .collect::<Result<_, _>>()?;
        let count = |role: &str| document[role].as_array().map_or(0, Vec::len);
        let others = ["grader", "diagnoser", "optimizer"]
            .map(count)
            .iter()
            .sum::<usize>();
        let summary = match (commissioners.len(), count("reporter"), others) {
            (0, 0, 0) => "none is declared".to_owned(),
            (probed, read, others) => format!(
                "{} probed, {} read, and {} that only a host runs",
                text::count(probed, "commissioner"),
                text::count(read, "reporter"),
                text::count(others, "role")
            ),
        };
        Ok(Step::unless(
            findings,
            "commissioner_protocol_failed",
            summary,
        ))
    }
}
