//! `check` and `certify`: whether a game is fit to host.

mod commissioner;
mod drills;
mod fixtures;
mod hidden;
mod hurry;
mod images;
mod ledger;
mod player;
mod purpose;
mod recording;
pub mod report;
mod secrecy;
mod smoke;
mod snapshots;
mod sources;
mod statics;
mod step;
mod trials;
mod variants;
mod viewer;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use fixtures::Snapshots;
use futures_util::future::LocalBoxFuture;
use futures_util::stream::FuturesOrdered;
use futures_util::{FutureExt, StreamExt};
use ledger::Ledger;
pub use player::STEPS as PLAYER_STEPS;
use purpose::Purpose;
use sandlot_base::error::{Kind, Result};
use sandlot_base::text;
use sandlot_io::files;
use sandlot_run::batch::{SingleFolder, jobs};
use sandlot_run::engine::Image;
use sandlot_run::episode::{Control, Origin, Record, Scratch, Source, UncheckedManifest};
use sandlot_run::plan::{EngineCache, EpisodeSpec, Plan, PlayerSpec, Runtime};
use sandlot_run::profile::GameProfile;
use smoke::SmokeStep;
use statics::Statics;
pub use statics::check;
pub use step::{Finding, Status, Step, Verdict};
use tokio::sync::OnceCell;
use tokio_util::task::TaskTracker;
use trials::{NotRun, Trial, Trials};

pub const REPORT_FILE: &str = "certification_report.html";
const EARLIER_FAILURE: &str = "an earlier step failed";
const SECOND_EPISODE: &str = "second-episode";

/// `coworld`'s ten, and then ours.
pub const STEPS: [&str; 16] = [
    "matriculate",
    "source-resolves",
    "images-reachable",
    "fixture-conforms",
    "smoke-episode",
    "results-conform",
    "replay-present",
    "replay-loadable",
    "players-run",
    "supporting-roles",
    "snapshots",
    "determinism",
    "variants",
    "drills",
    "hidden-information",
    "public-safe",
];
/// What `coworld` certifies must not fail on these, unless the user asks for that.
const ADVISORY: &[&str] = STEPS.split_at(11).1;

pub struct Settings {
    pub spec: EpisodeSpec,
    /// A policy to certify, in place of the game.
    pub player: Option<PlayerSpec>,
    pub output: PathBuf,
    pub fixtures: Option<PathBuf>,
    pub update_snapshots: bool,
    pub check_sources: bool,
    pub strict: bool,
    /// Steps whose skipping is a failure.
    pub required: Vec<String>,
    /// If there are any, the others run only where these need them.
    pub only: Vec<String>,
    /// For all episodes together.
    pub budget: Duration,
    pub jobs: Option<usize>,
    /// For all of a game's episodes but the smoke episode.
    pub reuse_containers: bool,
}

impl Settings {
    pub fn steps(&self) -> &'static [&'static str] {
        if self.player.is_some() {
            &PLAYER_STEPS
        } else {
            &STEPS
        }
    }

    fn runs(&self, id: &str) -> bool {
        let is_needed_by = |chosen: &str| match id {
            "matriculate" | "connects" => true,
            "images-reachable" => {
                !["matriculate", "source-resolves", "fixture-conforms"].contains(&chosen)
            }
            "smoke-episode" | "results-conform" => {
                chosen != "supporting-roles"
                    && STEPS
                        .iter()
                        .skip_while(|&&step| step != id)
                        .any(|&step| step == chosen)
            }
            "replay-present" => chosen == "replay-loadable",
            _ => false,
        };
        self.only.is_empty()
            || self
                .only
                .iter()
                .any(|chosen| chosen == id || is_needed_by(chosen))
    }

    /// Most of these episodes only wait, so more fit than in a batch. A prompt game's are over
    /// so soon that a further lane's containers cost more than they save, and its processes nothing.
    fn jobs(&self, plan: &Plan) -> usize {
        let usual = jobs::default(plan).min(4);
        let is_prompt = plan.source.profile.is_prompt;
        self.jobs.unwrap_or(match plan.runtime {
            _ if jobs::needs_the_machine_alone(plan) => 1,
            Runtime::Docker if is_prompt => usual.max(2),
            _ if is_prompt => 4 * usual,
            _ => 2 * usual,
        })
    }
}

/// Runs every step, and writes the smoke episode's files and the report to the output folder.
pub async fn certify(
    unchecked: &UncheckedManifest,
    settings: &Settings,
    control: &Control,
    show: &dyn Fn(&Step),
) -> Result<Verdict> {
    let began = Instant::now();
    let statics = match unchecked.built() {
        Err(error) if serde_json::from_str::<serde::de::IgnoredAny>(&unchecked.text).is_ok() => {
            return Err(error);
        }
        document => document.map(|document| Statics {
            unchecked,
            document,
        }),
    };
    let slots = statics
        .as_ref()
        .ok()
        .and_then(|statics| statics.document["certification"]["players"].as_array())
        .map_or(0, Vec::len);
    let folder = SingleFolder::open(&settings.output, slots, control)?;
    let evidence = Scratch::create(folder.root())?;
    let mut ledger = Ledger::new(settings, show);
    let mut record = None;
    match &statics {
        _ if let Some(player) = &settings.player => {
            examine_player(
                unchecked,
                player,
                &mut ledger,
                &evidence,
                folder.root(),
                control,
            )
            .await?
        }
        Ok(statics) => {
            record = examine(statics, &mut ledger, &evidence, folder.root(), control).await?
        }
        Err(error) => ledger.add(Step::fail(statics::INVALID, vec![error.clone().into()])),
    }
    ledger.skip_the_rest();
    let subject = settings
        .player
        .as_ref()
        .map_or(unchecked.given.clone(), |player| {
            format!("{player} on {}", unchecked.given)
        });
    let verdict = Verdict::new(&subject, ledger.steps, began.elapsed().as_secs_f64());
    let verdict = Verdict {
        partial: !settings.only.is_empty(),
        ..verdict
    };
    files::write_atomic(
        &evidence.kept().join(REPORT_FILE),
        report::html(&verdict).as_bytes(),
    )?;
    folder.publish(&evidence, record.unwrap_or_default())?;
    Ok(verdict)
}

/// Adds steps until one fails that the rest depend on. Gives the smoke episode's record.
async fn examine(
    statics: &Statics<'_>,
    ledger: &mut Ledger<'_>,
    evidence: &Scratch,
    output: &Path,
    control: &Control,
) -> Result<Option<Record>> {
    let (settings, unchecked, engine_cache) =
        (ledger.settings, statics.unchecked, EngineCache::default());
    let (step, manifest) = statics.matriculate(|problems| statics.package_files(false, problems));
    ledger.add(step);
    let Some(manifest) = manifest else {
        return Ok(None);
    };
    let checks_sources = settings.check_sources && settings.runs("source-resolves");
    ledger.add(sources::source_resolves(&manifest, checks_sources).await);

    let source = Arc::new(Source::of(manifest, unchecked));
    let spec = &settings.spec;
    let by_default = !matches!(source.origin, Origin::Bundled)
        && spec.runtime.is_none()
        && engine_cache.engine().await.is_ok();
    let (step, images) = match by_default || spec.runtime == Some(Runtime::Docker) {
        true if settings.runs("images-reachable") => {
            images::reachable(&source, &engine_cache, control).await?
        }
        _ => (Step::skip("this runtime uses no images"), Vec::new()),
    };
    let has_images = step.status != Status::Fail;
    ledger.add(step);
    if !has_images {
        return Ok(None);
    }
    ledger.add(Step::pass(
        "the fixture and every variant satisfy config_schema",
    ));
    if ledger.is_complete() {
        return Ok(None);
    }

    let unusable_schema = statics.findings(|problems| {
        drop(sandlot_manifest::results_schema(
            &statics.document,
            problems,
        ))
    });
    if !unusable_schema.is_empty() {
        ledger.add(Step::skip("no results could satisfy results_schema"));
        ledger.add(Step::fail("results_malformed", unusable_schema));
        return Ok(None);
    }
    let plan = match Plan::new(
        source.clone(),
        Purpose::Smoke.applied_to(spec),
        &engine_cache,
        control,
    )
    .await
    {
        Ok(plan) => plan,
        Err(error) if error.kind == Kind::Machine => return Err(error),
        Err(error) => {
            ledger.add(Step::fail(
                if source.manifest.is_game_hosted() {
                    "players_missing"
                } else {
                    "step_failed"
                },
                vec![error.into()],
            ));
            return Ok(None);
        }
    };
    let budget = control.stop.child_token();
    let mut trials = Trials::new(
        &plan,
        spec,
        &engine_cache,
        evidence,
        output,
        settings.jobs(&plan),
    )
    .await?;
    if settings.reuse_containers {
        trials
            .executor
            .reuse_containers(&plan, evidence, control)
            .await?;
    }
    let certifier = Certifier {
        settings,
        statics,
        images: &images,
        fixtures: Snapshots::find(&source, settings.fixtures.as_deref()),
        trials,
        essentials: Control::quiet(&budget),
        extras: Control::quiet(&budget.child_token()),
        smoke: OnceCell::new(),
        second_episode: OnceCell::new(),
    };
    certifier
        .trials
        .within(settings.budget, &budget, certifier.run(ledger))
        .await;
    certifier.gather_evidence(&ledger.steps)
}

async fn examine_player(
    unchecked: &UncheckedManifest,
    player: &PlayerSpec,
    ledger: &mut Ledger<'_>,
    evidence: &Scratch,
    output: &Path,
    control: &Control,
) -> Result<()> {
    let (settings, engine_cache, source) = (
        ledger.settings,
        EngineCache::default(),
        Arc::new(Source::read(unchecked)?),
    );
    let bundled = settings.spec.bundled_players(&source.manifest)?;
    let plan = Plan::new(
        source,
        player::seated(&settings.spec, &bundled, player, 0),
        &engine_cache,
        control,
    )
    .await?;
    // Reply times mean little on a crowded machine.
    let trials = Trials::new(
        &plan,
        &settings.spec,
        &engine_cache,
        evidence,
        output,
        settings.jobs.unwrap_or_else(|| jobs::default(&plan)),
    )
    .await?;
    let budget = Control::quiet(&control.stop.child_token());
    match trials
        .within(
            settings.budget,
            &budget.stop,
            player::examine(&trials, &bundled, &budget),
        )
        .await
    {
        Ok(steps) => steps.into_iter().for_each(|step| ledger.add(step)),
        Err(NotRun::CutOff) => ledger.add(out_of_budget(settings)),
        Err(NotRun::Error(error)) => return Err(error),
    }
    Ok(())
}

fn out_of_budget(settings: &Settings) -> Step {
    let limit = text::duration(settings.budget);
    Step::fail(
        "episode_timeout",
        vec![Finding::new(format!(
            "the budget of {limit} ran out during this step; --budget-seconds raises it"
        ))],
    )
}

struct Certifier<'a> {
    settings: &'a Settings,
    statics: &'a Statics<'a>,
    images: &'a [Arc<Image>],
    fixtures: Snapshots,
    trials: Trials<'a>,
    /// For the episodes of `coworld`'s steps, which only the budget stops.
    essentials: Control,
    /// For ours, which would only repeat a failure of the smoke episode, slowly.
    extras: Control,
    smoke: OnceCell<Result<Trial, NotRun>>,
    second_episode: OnceCell<Result<Trial, NotRun>>,
}

impl Certifier<'_> {
    /// The steps from the smoke episode on, side by side.
    async fn run(&self, ledger: &mut Ledger<'_>) {
        let steps: [LocalBoxFuture<Result<Step, NotRun>>; 12] = [
            self.smoke_stage(SmokeStep::Episode).boxed_local(),
            self.smoke_stage(SmokeStep::Results).boxed_local(),
            self.smoke_stage(SmokeStep::ReplayPresent).boxed_local(),
            self.smoke_stage(SmokeStep::ReplayLoadable).boxed_local(),
            self.players_run().boxed_local(),
            self.supporting_roles().boxed_local(),
            self.snapshots().boxed_local(),
            self.determinism().boxed_local(),
            self.variants().boxed_local(),
            self.drills().boxed_local(),
            self.hidden_information().boxed_local(),
            self.public_safe().boxed_local(),
        ];
        let began = Instant::now();
        // Drills can take long, so they wait until no other step can be starved of the budget.
        let cheap_steps = TaskTracker::new();
        let steps = STEPS[4..].iter().copied().zip(steps);
        let steps: Vec<_> = steps
            .map(|(id, step)| (id, step, (id != "drills").then(|| cheap_steps.token())))
            .collect();
        cheap_steps.close();
        let settle = async |(id, step, is_cheap): (
            &str,
            LocalBoxFuture<Result<Step, NotRun>>,
            Option<_>,
        )| {
            if !self.settings.runs(id) {
                return Step::skip("it was not asked for");
            } else if is_cheap.is_none() && !self.profile().is_prompt {
                cheap_steps.wait().await;
            }
            let (step, seconds) = (step.await, began.elapsed().as_secs_f64());
            drop(is_cheap);
            let is_essential = ["smoke-episode", "supporting-roles"].contains(&id);
            let has_findings = step.as_ref().is_ok_and(|step| !step.findings.is_empty());
            let stands_alone = is_essential
                || STEPS[5..=8].contains(&id) && step.is_ok()
                || id == "public-safe" && has_findings;
            let step = match step {
                _ if !stands_alone && !self.smoke_passed().await => Step::skip(EARLIER_FAILURE),
                Err(NotRun::CutOff) if is_essential || id == "snapshots" => {
                    out_of_budget(self.settings)
                }
                step => step.unwrap_or_else(Step::from),
            };
            Step { seconds, ..step }
        };
        let mut steps: FuturesOrdered<_> = steps.into_iter().map(settle).collect();
        while let Some(step) = steps.next().await {
            ledger.add(step);
        }
    }

    async fn smoke(&self) -> Result<&Trial, NotRun> {
        let play = async || {
            let trial = self
                .trials
                .play(self.trials.spec(Purpose::Smoke), &self.essentials)
                .await;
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

    async fn smoke_passed(&self) -> bool {
        is_playable(self.smoke().await.ok())
    }

    /// The smoke episode once more, with a spectator who stays.
    async fn second_episode(&self) -> Result<&Trial, NotRun> {
        let play = async || {
            let spec = self.trials.spec(Purpose::Watched);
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

    fn profile(&self) -> GameProfile {
        self.trials.source().profile
    }

    fn second_episode_folder(&self) -> PathBuf {
        self.trials.output.join("steps").join(SECOND_EPISODE)
    }

    /// Moves the files of the episodes that several steps have read.
    fn gather_evidence(&self, steps: &[Step]) -> Result<Option<Record>> {
        let is_cited = steps.iter().any(|step| {
            ["determinism", "public-safe"].contains(&step.id) && !step.findings.is_empty()
        });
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
