//! Turns a request from Python into the specs that the command's own verbs make.

use std::cell::RefCell;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anstream::adapter::strip_str;
use sandlot_base::error::{Error, Result};
use sandlot_base::{json, text};
use sandlot_certify::{Settings, Step, StepId};
use sandlot_core::referee::seconds;
use sandlot_io::files;
use sandlot_run::batch::Batch;
use sandlot_run::contest::compare::{ComparisonSpec, SprtSpec};
use sandlot_run::contest::comparison::Comparison;
use sandlot_run::episode::{Control, Event, Source, UncheckedManifest};
use sandlot_run::plan::{EngineCache, EpisodeSpec, Options, Plan, Runtime, Variable};
use sandlot_run::registry::Installation;
use sandlot_run::rules::{Project, RulesSpec};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::link::{Link, Meter};
use super::messages::{Compare, Outcome, Player, Request, Task};
use super::notebook;
use crate::cli::contest::{compare, words};
use crate::cli::progress::Progress;
use crate::cli::relay::RelayFlags;
use crate::cli::{bridge, certify, report, steps};

struct Work<'a> {
    installation: &'a Installation,
    request: &'a Request,
    spec: EpisodeSpec,
    control: Control,
    progress: Arc<Progress>,
    meter: Arc<Mutex<Meter>>,
}

pub async fn perform(
    installation: &Installation,
    request: Request,
    link: Link,
    stop: CancellationToken,
) -> Result<Value> {
    let work = Work::new(installation, &request, link, stop)?;
    let mut outcome = match &request.task {
        Task::Run { players, episodes } => work.run(players, *episodes).await?,
        Task::Compare(task) => work.compare(task).await?,
        Task::Certify {
            player,
            strict,
            only,
        } => work.certify(player.as_ref(), *strict, only).await?,
        Task::Describe => {
            let source = work.open().await?;
            let name = match source.origin.rules() {
                Some(_) => source.manifest.game.name.clone(),
                None => bridge::bundled(&source)?.name.to_owned(),
            };
            let config = bridge::config_for_training(source, work.spec).await?;
            return Ok(json!({"game": name, "config": config}));
        }
    };
    outcome.text = strip_str(&outcome.text).to_string();
    Ok(json::value(&outcome))
}

fn locked(meter: &Mutex<Meter>) -> MutexGuard<'_, Meter> {
    meter.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<'a> Work<'a> {
    fn new(
        installation: &'a Installation,
        request: &'a Request,
        link: Link,
        stop: CancellationToken,
    ) -> Result<Self> {
        let usual = Options::default();
        let mut spec = EpisodeSpec {
            variant: request.variant.clone(),
            settings: request.config.clone().into_iter().collect(),
            seed: request.seed,
            seeds_needed: 1,
            runtime: request.runtime,
            variables: Variable::read_all(&request.env, &[], &request.secret_env)?,
            caller: Some(Arc::new(link)),
            options: Options {
                timeout: request.timeout_seconds.map_or(usual.timeout, seconds),
                ..usual
            },
            ..EpisodeSpec::default()
        };
        RelayFlags::parse(&request.llm)?.add_to(&mut spec)?;
        let (progress, meter) = (Arc::new(Progress::default()), Arc::default());
        let (shown, measured) = (progress.clone(), Arc::clone(&meter));
        let observer = Arc::new(move |event: Event| {
            if let Event::Finished(_) = event {
                locked(&measured).advance(1);
            }
            shown.show(event);
        });
        Ok(Self {
            installation,
            request,
            spec,
            control: Control { stop, observer },
            progress,
            meter,
        })
    }

    async fn open(&self) -> Result<Arc<Source>> {
        Ok(Source::read(&self.find().await?)?.into())
    }

    async fn find(&self) -> Result<UncheckedManifest> {
        let Request { runtime, game, .. } = self.request;
        match self
            .request
            .socket
            .as_ref()
            .filter(|_| self.request.holds_the_game)
        {
            Some(socket) => {
                let project = Project::of(RulesSpec::Caller(socket.into()));
                UncheckedManifest::of_rules(self.installation, project, game).await
            }
            None => UncheckedManifest::find_for(self.installation, *runtime, game, None).await,
        }
    }

    /// Plans for the embedded runtime if that can play it and no other is asked for.
    async fn plan<T>(
        &self,
        source: &Source,
        plan: impl AsyncFn(EpisodeSpec) -> Result<T>,
    ) -> Result<T> {
        let embedded = EpisodeSpec {
            runtime: Some(Runtime::Embedded),
            ..self.spec.clone()
        };
        if self.spec.runtime.is_none()
            && self.spec.llm.is_none()
            && source.origin.needs_no_engine()
            && let Ok(planned) = plan(embedded).await
        {
            return Ok(planned);
        }
        plan(self.spec.clone()).await
    }

    /// Python calls its functions on one thread, so a second episode would only miss deadlines.
    fn jobs(&self) -> Option<usize> {
        let has_functions = self.request.socket.is_some();
        has_functions.then_some(1).or(self.request.jobs)
    }

    fn begin(&self, source: &Source, episodes: u64, reuse_containers: bool) -> Result<Batch> {
        let output = match &self.request.output_dir {
            Some(folder) => folder.clone(),
            None => new_folder_in(&source.default_output())?,
        };
        let batch = Batch {
            episodes,
            jobs: self.jobs(),
            keep: self.request.keep,
            reuse_containers,
            shares: self.request.sharing,
            ..Batch::single(files::absolute(&output)?)
        };
        self.progress.begin_unseen(episodes, batch.output.clone());
        self.expect(episodes, "episodes");
        Ok(batch)
    }

    fn expect(&self, total: u64, what: &str) {
        let mut meter = locked(&self.meter);
        (meter.total, meter.words) = (total, what.to_owned());
        meter.advance(0);
    }

    async fn run(&self, players: &[Player], episodes: u64) -> Result<Outcome> {
        let source = self.open().await?;
        let plan = self.plan(&source, async |spec| {
            let spec = EpisodeSpec {
                players: players.iter().map(Player::spec).collect::<Result<_>>()?,
                seeds_needed: episodes,
                ..spec
            };
            Plan::new(source.clone(), spec, &EngineCache::default(), &self.control).await
        });
        let plan = plan.await?;
        let batch = self.begin(&source, episodes, false)?;
        let summary = batch.run(&plan, &self.control).await?;
        Ok(Outcome {
            fields: json::value(&summary),
            text: report::summary(&plan, &summary),
            html: notebook::summary(&summary),
            seatings: vec![plan.labels()],
        })
    }

    async fn compare(&self, task: &Compare) -> Result<Outcome> {
        let source = self.open().await?;
        let planned = self.plan(&source, async |spec| {
            let spec = ComparisonSpec {
                a: task.a.spec()?,
                b: task.b.spec()?,
                episode: EpisodeSpec {
                    variant: spec.variant.or(source.default_variant()),
                    metric: task.metric.clone(),
                    options: Options {
                        measures_luck: !task.plain,
                        ..spec.options
                    },
                    ..spec
                },
                rounds: Some(task.pairs),
                minimize: task.minimize,
                gap_to_forecast: task.estimate,
                sprt: task.sprt.map(|hypotheses| SprtSpec {
                    hypotheses,
                    is_logistic: false,
                    alpha: compare::USUAL_ERROR_RATE,
                    beta: compare::USUAL_ERROR_RATE,
                }),
                team: task.team.clone(),
                opponent: task.opponent.as_ref().map(Player::spec).transpose()?,
                slots: Vec::new(),
                by_rank: false,
            };
            spec.plan(&source, &self.control).await
        });
        let planned = planned.await?;
        let batch = self.begin(&source, planned.episodes(), true)?;
        let show_estimate = |so_far: &Comparison| {
            let mut meter = locked(&self.meter);
            if meter.is_due() {
                meter.words = format!("episodes{}", words::live(so_far));
            }
        };
        let game = &self.request.game;
        let (comparison, text) =
            compare::play(&planned, &batch, game, &self.control, show_estimate).await?;
        let seatings = 1..=planned.plans.count() as u64;
        let seatings = seatings.map(|episode| planned.plans.of_episode(episode).labels());
        Ok(Outcome {
            fields: json::value(&comparison),
            text,
            html: notebook::comparison(&comparison),
            seatings: seatings.collect(),
        })
    }

    async fn certify(
        &self,
        player: Option<&Player>,
        strict: bool,
        only: &[String],
    ) -> Result<Outcome> {
        let unchecked = self.find().await?;
        let only = only.iter().map(|name| step_named(name));
        let only = only.collect::<Result<Vec<_>>>()?;
        let timeout = self.request.timeout_seconds;
        let mut spec = self.spec.clone();
        spec.options.timeout = timeout.map_or(certify::USUAL_TIMEOUT, seconds);
        let settings = Settings {
            player: player.map(Player::spec).transpose()?,
            output: certify::output_folder(self.request.output_dir.as_deref())?,
            fixtures: None,
            update_snapshots: false,
            check_sources: false,
            strict,
            required: only.clone(),
            only,
            budget: spec.options.timeout * certify::WAITS_IN_A_BUDGET,
            reuse_containers: true,
            jobs: self.jobs(),
            spec,
        };
        certify::check(&settings)?;
        self.expect(settings.steps().len() as u64, "steps");
        let text = RefCell::new(String::new());
        let show = |step: &Step| {
            text.borrow_mut().push_str(&steps::in_words(step));
            locked(&self.meter).advance(1);
        };
        let verdict = sandlot_certify::certify(&unchecked, &settings, &self.control, &show).await?;
        let facts = certify::facts(&verdict, &settings.output);
        Ok(Outcome {
            fields: steps::document(&verdict, &facts),
            text: text.into_inner()
                + &steps::conclusion(&verdict, certify::words(&verdict), &facts),
            html: notebook::certification(&verdict),
            seatings: Vec::new(),
        })
    }
}

fn step_named(name: &str) -> Result<StepId> {
    StepId::named(name).ok_or_else(|| {
        let names: Vec<_> = StepId::all().map(StepId::name).collect();
        Error::input(format!("there is no step `{name}`")).hint(text::choose_from(name, &names))
    })
}

/// A result in a notebook reads its folder later, so the next call must not replace that.
fn new_folder_in(parent: &Path) -> Result<PathBuf> {
    files::create_dir(parent)?;
    let mut number = 1u64;
    loop {
        let folder = parent.join(format!("run-{number:04}"));
        match std::fs::create_dir(&folder) {
            Ok(()) => return Ok(folder),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => number += 1,
            Err(error) => return Err(Error::io("create", &folder, &error)),
        }
    }
}
