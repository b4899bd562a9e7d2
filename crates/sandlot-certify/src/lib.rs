//! Says whether a game is fit to host, or a policy fit to play. [`check`] reads a manifest, and
//! [`certify`] also plays episodes, with one small unit for each [`StepId`]. It asks the executor
//! for episodes, and knows nothing of blame or of the terminal.
//!
//! ```
//! use sandlot_certify::{Status, check};
//! use sandlot_run::episode::UncheckedManifest;
//! use sandlot_run::registry::Installation;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> sandlot_base::error::Result<()> {
//! # let template = concat!(
//! #     env!("CARGO_MANIFEST_DIR"),
//! #     "/../../starter-game/raw/coworld_manifest_template.json"
//! # );
//! let installation = Installation { games: Default::default(), binary: "sandlot".into() };
//! let steps = check(&UncheckedManifest::find(&installation, template, None).await?);
//! assert_eq!((steps[0].id, steps[0].status), ("matriculate", Status::Pass));
//! # Ok(())
//! # }
//! ```

#![deny(missing_docs)]

mod certifier;
mod commissioner;
mod drills;
mod fixtures;
mod hidden;
mod images;
mod player;
mod purpose;
mod recording;
pub mod report;
mod rules;
mod secrecy;
mod short_deadlines;
mod smoke;
mod snapshots;
mod sources;
mod statics;
mod step;
mod step_id;
mod step_list;
mod trials;
mod variants;
mod viewer;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use certifier::{Certifier, out_of_budget};
use fixtures::Snapshots;
use purpose::Purpose;
use sandlot_base::error::{Kind, Result};
use sandlot_io::files;
use sandlot_run::batch::{SingleFolder, jobs};
use sandlot_run::episode::{Control, Record, Scratch, Source, UncheckedManifest};
use sandlot_run::plan::{EngineCache, EpisodeSpec, Plan, PlayerSpec, Runtime};
use sandlot_run::profile;
use statics::Statics;
pub use statics::check;
pub use step::{Evidence, Finding, Status, Step, Verdict};
pub use step_id::StepId;
use step_list::StepList;
use tokio::sync::OnceCell;
use trials::{NotRun, Trials};

/// The report's name in the output folder.
pub const REPORT_FILE: &str = "certification_report.html";
const EARLIER_FAILURE: &str = "an earlier step failed";

/// What is certified, and how.
pub struct Settings {
    /// What every episode starts from.
    pub spec: EpisodeSpec,
    /// A policy to certify, in place of the game.
    pub player: Option<PlayerSpec>,
    /// The folder for the report and the episodes' files.
    pub output: PathBuf,
    /// The folder of snapshot fixtures, if it is not the usual one.
    pub fixtures: Option<PathBuf>,
    /// Write what the game does now into the fixtures.
    pub update_snapshots: bool,
    /// Ask whether each `source_url` exists.
    pub check_sources: bool,
    /// Fail on warnings, and on steps that could not finish.
    pub strict: bool,
    /// Steps whose skipping is a failure.
    pub required: Vec<StepId>,
    /// If there are any, the others run only where these need them.
    pub only: Vec<StepId>,
    /// For all episodes together.
    pub budget: Duration,
    /// How many episodes to play at once, if not the usual number.
    pub jobs: Option<usize>,
    /// For all of a game's episodes but the smoke episode.
    pub reuse_containers: bool,
}

impl Settings {
    /// All the steps of this kind of certification, in the order in which they are shown.
    pub fn steps(&self) -> &'static [StepId] {
        match self.player {
            Some(_) => &StepId::FOR_A_PLAYER,
            None => &StepId::FOR_A_GAME,
        }
    }

    fn runs(&self, id: StepId) -> bool {
        let wants_it = |chosen: &StepId| *chosen == id || chosen.needs().contains(&id);
        self.only.is_empty() || self.only.iter().any(wants_it)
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
    let mut step_list = StepList::new(settings, show);
    if !matches!(&statics, Ok(statics) if profile::is_on_the_sdk(&statics.document)) {
        step_list.leave_out(StepId::Rules);
    }
    let mut record = None;
    match &statics {
        _ if let Some(player) = &settings.player => {
            examine_player(
                unchecked,
                player,
                &mut step_list,
                &evidence,
                folder.root(),
                control,
            )
            .await?
        }
        Ok(statics) => {
            record = examine(statics, &mut step_list, &evidence, folder.root(), control).await?
        }
        Err(error) => step_list.add(
            StepId::Matriculate,
            Step::fail(statics::INVALID, vec![error.clone().into()]),
        ),
    }
    step_list.skip_the_rest();
    let subject = settings
        .player
        .as_ref()
        .map_or(unchecked.given.clone(), |player| {
            format!("{player} on {}", unchecked.given)
        });
    let verdict = Verdict::new(&subject, step_list.steps, began.elapsed().as_secs_f64());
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
    step_list: &mut StepList<'_>,
    evidence: &Scratch,
    output: &Path,
    control: &Control,
) -> Result<Option<Record>> {
    let (settings, unchecked, engine_cache) = (
        step_list.settings,
        statics.unchecked,
        EngineCache::default(),
    );
    let (step, manifest) = statics.matriculate(|problems| statics.package_files(false, problems));
    step_list.add(StepId::Matriculate, step);
    let Some(manifest) = manifest else {
        return Ok(None);
    };
    let checks_sources = settings.check_sources && settings.runs(StepId::SourceResolves);
    step_list.add(
        StepId::SourceResolves,
        sources::source_resolves(&manifest, checks_sources).await,
    );

    let source = Arc::new(Source::of(manifest, unchecked));
    // Most steps compare episodes or hurry them, which a model's chance and slowness would spoil.
    let spec = &EpisodeSpec {
        llm: None,
        ..settings.spec.clone()
    };
    let by_default = !source.origin.needs_no_engine()
        && spec.runtime.is_none()
        && engine_cache.engine().await.is_ok();
    let (step, images) = match by_default || spec.runtime == Some(Runtime::Docker) {
        true if settings.runs(StepId::ImagesReachable) => {
            images::reachable(&source, &engine_cache, control).await?
        }
        _ => (Step::skip("this runtime uses no images"), Vec::new()),
    };
    let has_images = step.status != Status::Fail;
    step_list.add(StepId::ImagesReachable, step);
    if !has_images {
        return Ok(None);
    }
    // As in `coworld`, a config that does not satisfy the schema has failed `matriculate` already.
    step_list.add(
        StepId::FixtureConforms,
        Step::pass("matriculate found that the fixture and every variant satisfy config_schema"),
    );
    if step_list.is_complete() {
        return Ok(None);
    }

    let unusable_schema = statics.findings(|problems| {
        drop(sandlot_manifest::results_schema(
            &statics.document,
            problems,
        ))
    });
    if !unusable_schema.is_empty() {
        step_list.add(
            StepId::SmokeEpisode,
            Step::skip("no results could satisfy results_schema"),
        );
        step_list.add(
            StepId::ResultsConform,
            Step::fail("results_malformed", unusable_schema),
        );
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
            step_list.add(
                StepId::SmokeEpisode,
                Step::fail(
                    if source.manifest.is_game_hosted() {
                        "players_missing"
                    } else {
                        "step_failed"
                    },
                    vec![error.into()],
                ),
            );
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
    // The replay of a game on the SDK is verified by its rules, which then have no relay.
    let smoke_relay = settings
        .spec
        .llm
        .as_ref()
        .filter(|_| !source.profile.is_on_the_sdk);
    let smoke_relay = smoke_relay.map(|llm| llm.branch(Vec::new()));
    let certifier = Certifier {
        settings,
        statics,
        images: &images,
        fixtures: Snapshots::find(&source, settings.fixtures.as_deref()),
        trials,
        essentials: Control::quiet(&budget),
        extras: Control::quiet(&budget.child_token()),
        smoke_relay,
        smoke: OnceCell::new(),
        second_episode: OnceCell::new(),
    };
    certifier
        .trials
        .within(settings.budget, &budget, certifier.run(step_list))
        .await;
    certifier.gather_evidence(step_list)
}

async fn examine_player(
    unchecked: &UncheckedManifest,
    player: &PlayerSpec,
    step_list: &mut StepList<'_>,
    evidence: &Scratch,
    output: &Path,
    control: &Control,
) -> Result<()> {
    let (settings, engine_cache, source) = (
        step_list.settings,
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
        Ok(steps) => steps
            .into_iter()
            .for_each(|(id, step)| step_list.add(id, step)),
        Err(NotRun::CutOff) => step_list.add(StepId::Connects, out_of_budget(settings)),
        Err(NotRun::Error(error)) => return Err(error),
    }
    Ok(())
}
