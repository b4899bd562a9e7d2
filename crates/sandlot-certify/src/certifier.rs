//! Runs the steps that play episodes side by side, and holds the episodes that they share.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use futures_util::future::LocalBoxFuture;
use futures_util::stream::FuturesOrdered;
use futures_util::{FutureExt, StreamExt};
use sandlot_base::error::Result;
use sandlot_base::text;
use sandlot_run::engine::Image;
use sandlot_run::episode::{Control, Record};
use sandlot_run::plan::LlmSpec;
use sandlot_run::profile::GameProfile;
use tokio::sync::OnceCell;
use tokio_util::task::TaskTracker;

use crate::purpose::Purpose;
use crate::smoke::{self, SmokeStep};
use crate::statics::Statics;
use crate::step_list::StepList;
use crate::trials::{NotRun, Trial, Trials};
use crate::{EARLIER_FAILURE, Finding, Settings, Step, StepId, fixtures};

const SECOND_EPISODE: &str = "second-episode";

type PendingStep<'a> = LocalBoxFuture<'a, Result<Step, NotRun>>;

pub struct Certifier<'a> {
    pub settings: &'a Settings,
    pub statics: &'a Statics<'a>,
    pub images: &'a [Arc<Image>],
    pub fixtures: fixtures::Snapshots,
    pub trials: Trials<'a>,
    /// For the episodes of `coworld`'s steps, which only the budget stops.
    pub essentials: Control,
    /// For ours, which would only repeat a failure of the smoke episode, slowly.
    pub extras: Control,
    /// It keeps the smoke episode's calls to models, so that the second gets the same answers.
    pub smoke_relay: Option<LlmSpec>,
    pub smoke: OnceCell<Result<Trial, NotRun>>,
    pub second_episode: OnceCell<Result<Trial, NotRun>>,
}

impl Certifier<'_> {
    /// The steps from the smoke episode on, side by side.
    pub async fn run(&self, step_list: &mut StepList<'_>) {
        use StepId::*;
        let steps: [(StepId, PendingStep); 13] = [
            (
                SmokeEpisode,
                self.smoke_step(SmokeStep::Episode).boxed_local(),
            ),
            (
                ResultsConform,
                self.smoke_step(SmokeStep::Results).boxed_local(),
            ),
            (
                ReplayPresent,
                self.smoke_step(SmokeStep::ReplayPresent).boxed_local(),
            ),
            (
                ReplayLoadable,
                self.smoke_step(SmokeStep::ReplayLoadable).boxed_local(),
            ),
            (PlayersRun, self.players_run().boxed_local()),
            (SupportingRoles, self.supporting_roles().boxed_local()),
            (Snapshots, self.snapshots().boxed_local()),
            (Determinism, self.determinism().boxed_local()),
            (Variants, self.variants().boxed_local()),
            (Drills, self.drills().boxed_local()),
            (HiddenInformation, self.hidden_information().boxed_local()),
            (PublicSafe, self.public_safe().boxed_local()),
            (Rules, self.rules().boxed_local()),
        ];
        let began = Instant::now();
        let other_steps = &TaskTracker::new();
        let mut running = FuturesOrdered::new();
        for (id, step) in steps {
            if !self.settings.runs(id) {
                continue;
            }
            let is_running = (id != Drills).then(|| other_steps.token());
            running.push_back(async move {
                // Drills can take long, so they wait until they can starve no other step of the budget.
                if id == Drills && !self.profile().is_prompt {
                    other_steps.wait().await;
                }
                let outcome = step.await;
                let seconds = began.elapsed().as_secs_f64();
                drop(is_running);
                (
                    id,
                    Step {
                        seconds,
                        ..self.judge(id, outcome).await
                    },
                )
            });
        }
        other_steps.close();
        while let Some((id, step)) = running.next().await {
            step_list.add(id, step);
        }
    }

    /// What to report of a step. After a failed smoke episode, most would only repeat that failure.
    async fn judge(&self, id: StepId, outcome: Result<Step, NotRun>) -> Step {
        use StepId::*;
        let stands_alone = match id {
            SmokeEpisode | SupportingRoles | Rules => true,
            ResultsConform | ReplayPresent | ReplayLoadable | PlayersRun => outcome.is_ok(),
            PublicSafe => outcome.as_ref().is_ok_and(|step| !step.findings.is_empty()),
            _ => false,
        };
        if !stands_alone && !self.smoke_passed().await {
            return Step::skip(EARLIER_FAILURE);
        }
        match (outcome, id) {
            (Ok(step), _) => step,
            (Err(NotRun::CutOff), SmokeEpisode | SupportingRoles | Snapshots) => {
                out_of_budget(self.settings)
            }
            (Err(not_run), _) => not_run.into(),
        }
    }

    pub async fn smoke(&self) -> Result<&Trial, NotRun> {
        let play = async || {
            let mut spec = self.trials.spec(Purpose::Smoke);
            spec.llm.clone_from(&self.smoke_relay);
            let trial = self.trials.play(spec, &self.essentials).await;
            if !is_playable(trial.as_ref().ok()) {
                self.extras.stop.cancel();
            }
            trial
        };
        self.smoke
            .get_or_init(play)
            .await
            .as_ref()
            .map_err(NotRun::clone)
    }

    pub async fn smoke_passed(&self) -> bool {
        is_playable(self.smoke().await.ok())
    }

    /// The smoke episode once more, with a spectator who stays.
    pub async fn second_episode(&self) -> Result<&Trial, NotRun> {
        let play = async || {
            let mut spec = self.trials.spec(Purpose::Watched);
            if let Some(llm) = &self.smoke_relay {
                self.smoke().await?;
                spec.llm = Some(llm.branch(llm.relay.kept_calls()));
            }
            if self.profile().is_reproducible {
                return self.trials.play(spec, &self.extras).await;
            }
            // Dice that are seeded from the clock show only if the clock has moved on.
            self.smoke().await?;
            let now = SystemTime::now()
                .duration_since(UNIX_EPOCH)
                .unwrap_or_default();
            tokio::time::sleep(Duration::from_secs(now.as_secs() + 1) - now).await;
            self.trials.play_afresh(spec, &self.extras).await
        };
        self.second_episode
            .get_or_init(play)
            .await
            .as_ref()
            .map_err(NotRun::clone)
    }

    pub fn profile(&self) -> GameProfile {
        self.trials.source().profile
    }

    pub fn second_episode_folder(&self) -> PathBuf {
        self.trials.output.join("steps").join(SECOND_EPISODE)
    }

    /// Moves the files of the episodes that several steps have read.
    pub fn gather_evidence(&self, step_list: &StepList) -> Result<Option<Record>> {
        let is_cited = step_list.has_findings(StepId::Determinism)
            || step_list.has_findings(StepId::PublicSafe);
        if let Some(Ok(second)) = self.second_episode.get().filter(|_| is_cited) {
            self.trials.keep(second, SECOND_EPISODE);
        }
        let Some(Ok(smoke)) = self.smoke.get() else {
            return Ok(None);
        };
        self.trials.evidence.adopt_all(&smoke.scratch.kept())?;
        Ok(Some(smoke.record.clone()))
    }
}

/// Whether the smoke episode came to valid results, so that more episodes can tell something new.
fn is_playable(smoke: Option<&Trial>) -> bool {
    smoke.is_some_and(|trial| {
        trial
            .record
            .failure
            .as_ref()
            .is_none_or(|failure| smoke::stage_of(failure.error_type) > SmokeStep::Results)
    })
}

pub fn out_of_budget(settings: &Settings) -> Step {
    let limit = text::duration(settings.budget);
    Step::fail(
        "episode_timeout",
        vec![Finding::new(format!(
            "the budget of {limit} ran out during this step; --budget-seconds raises it"
        ))],
    )
}
