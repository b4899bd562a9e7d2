//! The steps that `coworld` draws from its one episode, and the last of ours that reads it.

use futures_util::future::join_all;

use super::Certifier;
use super::step::{Finding, Step};
use super::trials::{NotRun, explain};
use crate::episode::plan::Runtime;
use crate::episode::{ErrorType, names};
use crate::manifest::Role;
use crate::util::{json, text};

/// The smoke episode's steps, in the order in which it passes them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stage {
    Episode,
    Results,
    ReplayPresent,
    ReplayLoadable,
}

pub(super) fn stage_of(error_type: ErrorType) -> Stage {
    match error_type {
        ErrorType::ResultsMissing | ErrorType::ResultsMalformed => Stage::Results,
        ErrorType::ReplayMissing => Stage::ReplayPresent,
        ErrorType::ReplayUnloadable => Stage::ReplayLoadable,
        _ => Stage::Episode,
    }
}

impl Certifier<'_> {
    pub(super) async fn smoke_stage(&self, stage: Stage) -> Result<Step, NotRun> {
        let (plan, trial) = (self.trials.plan, self.smoke().await?);
        if let Some(failure) =
            trial.record.failure.as_ref().filter(|failure| stage_of(failure.error_type) <= stage)
        {
            return Ok(match stage_of(failure.error_type) == stage {
                true => Step::fail(failure.error_type, vec![explain(failure, self.trials.output)]),
                false => Step::skip(super::EARLIER_FAILURE),
            });
        }
        Ok(match stage {
            Stage::Episode => {
                let seed =
                    trial.record.seed.map(|seed| format!(", seed {seed}")).unwrap_or_default();
                let players = text::list(plan.seats.iter().map(|seat| &seat.label));
                Step::pass(format!(
                    "played {}{seed}, with {} ({})",
                    plan.config_name,
                    text::shorten(&players, 80),
                    plan.runtime
                ))
            }
            Stage::Results => Step::pass("results.json satisfies results_schema"),
            Stage::ReplayPresent => Step::pass("the game wrote a replay"),
            Stage::ReplayLoadable if plan.runtime == Runtime::Embedded => {
                Step::pass("playing it again gives its results")
            }
            Stage::ReplayLoadable if plan.source.manifest.game.replay_viewer.is_some() => {
                Step::pass("a viewer bundle shows it; the bundle itself is not run")
            }
            Stage::ReplayLoadable => Step::pass("the game served it in replay mode"),
        })
    }

    pub(super) async fn players_run(&self) -> Result<Step, NotRun> {
        let mut findings =
            self.statics.findings(|problems| self.statics.unseated_players(problems));
        if findings.is_empty() && !self.smoke_passed().await {
            return Ok(Step::skip(super::EARLIER_FAILURE));
        }
        if self.trials.source().manifest.is_game_hosted() {
            let trial = self.smoke().await?;
            let logs = (0..self.trials.plan.seats.len()).map(names::player_log);
            let unreadable = logs
                .filter(|log| trial.file(log).is_none_or(|bytes| str::from_utf8(&bytes).is_err()));
            findings.extend(unreadable.map(|log| {
                Finding::new(format!("the game must write {log}, as UTF-8, before its results"))
            }));
        }
        Ok(Step::unless(findings, "players_missing", "every bundled player played"))
    }

    pub(super) async fn supporting_roles(&self) -> Result<Step, NotRun> {
        let document = &self.trials.source().manifest.document;
        let reporters = self.statics.findings(|problems| self.statics.reporters(problems));
        if !reporters.is_empty() {
            return Ok(Step::fail("reporter_failed", reporters));
        }
        let commissioners: Vec<Role> = json::typed(&document["commissioner"]).unwrap_or_default();
        let (runtime, chosen) = (self.trials.plan.runtime, self.trials.order.runtime);
        let can_run = |role: &Role| {
            runtime == Runtime::Docker
                || chosen == Some(Runtime::Process) && !role.runnable.run.is_empty()
        };
        if let Some(role) = commissioners.iter().find(|role| !can_run(role)) {
            return Ok(Step::skip(format!("the commissioner {} needs --runtime docker", role.id)));
        }
        let probed = join_all(commissioners.iter().map(|role| self.probe_commissioner(role))).await;
        let findings =
            probed.into_iter().filter_map(Result::transpose).collect::<Result<_, _>>()?;
        let count = |role: &str| document[role].as_array().map_or(0, Vec::len);
        let others = ["grader", "diagnoser", "optimizer"].map(count).iter().sum::<usize>();
        let summary = match (commissioners.len(), count("reporter"), others) {
            (0, 0, 0) => "none is declared".to_owned(),
            (probed, read, others) => format!(
                "{} probed, {} read, and {} that only a host runs",
                text::count(probed, "commissioner"),
                text::count(read, "reporter"),
                text::count(others, "role")
            ),
        };
        Ok(Step::unless(findings, "commissioner_protocol_failed", summary))
    }

    pub(super) async fn public_safe(&self) -> Result<Step, NotRun> {
        let mut findings = self.statics.findings(|problems| self.statics.keys(problems));
        let mut places = vec!["the manifest".to_owned()];
        if let Some(engine) = self.trials.engine() {
            places.push(text::count(self.images.len(), "image"));
            for image in self.images {
                let fix =
                    "revoke the key, and rebuild without it: a later layer does not remove it";
                findings.extend(engine.keys_in(image, &Default::default()).await?.iter().map(
                    |place| Finding::new(format!("the image {}: {place}; {fix}", image.name)),
                ));
            }
        }
        let trial = match self.second_episode().await {
            Err(_) if !findings.is_empty() => return Ok(Step::fail(EXPOSED, findings)),
            trial => trial?,
        };
        let tokens = trial.tokens();
        for (place, content) in
            [("the replay", trial.replay()), ("the spectator feed", trial.seen.feed.clone())]
        {
            let Some(content) = content else { continue };
            places.push(place.to_owned());
            if let Some(slot) = tokens
                .iter()
                .position(|token| memchr::memmem::find(&content, token.as_bytes()).is_some())
            {
                findings.push(Finding::new(format!("{place} holds the token of slot {slot}; leave `tokens` out of whatever the game shows")));
            }
        }
        let unseen = if self.trials.engine().is_none() {
            "; no image was looked at on this runtime"
        } else {
            ""
        };
        Ok(Step::unless(
            findings,
            EXPOSED,
            format!("no key or token in {}{unseen}", text::list(places)),
        ))
    }
}

const EXPOSED: &str = "secret_exposed";
