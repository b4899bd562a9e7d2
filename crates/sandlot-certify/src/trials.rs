//! The episodes that steps play: a few at a time, with the evidence kept when one goes wrong.

use std::path::{Path, PathBuf};
use std::time::Duration;

use sandlot_base::error::{Error, Kind};
use sandlot_base::{json, text};
use sandlot_core::referee::replay::SIZE_LIMIT;
use sandlot_io::files;
use sandlot_run::engine::Engine;
use sandlot_run::episode::play::{Episode, Played, Seen};
use sandlot_run::episode::{Control, Failure, Party, Record, Scratch, Source, names};
use sandlot_run::executor::{self, Containers, Executor, Retry};
use sandlot_run::plan::{EngineCache, EpisodeSpec, Plan};
use sandlot_run::runtime::sweep::{Whose, tidy};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::purpose::Purpose;
use crate::step::{Evidence, Finding, HOST_FAULT, Step};

/// A hiccup of the engine must not fail a game.
const RETRY: Retry = Retry {
    attempts: 3,
    includes_unknown: true,
};

pub struct Trials<'a> {
    /// The smoke episode's plan, which the others vary.
    pub plan: &'a Plan,
    pub spec: &'a EpisodeSpec,
    pub engine_cache: &'a EngineCache,
    /// Holds what will be in `output` at the end.
    pub evidence: &'a Scratch,
    pub output: &'a Path,
    pub executor: Executor,
}

/// An episode that came to an end, well or not.
pub struct Trial {
    pub record: Record,
    pub scratch: Scratch,
    pub seen: Seen,
    pub repeat: String,
}

#[derive(Clone)]
pub enum NotRun {
    /// It could not be planned on this runtime, or the machine failed.
    Error(Error),
    CutOff,
}

impl From<Error> for NotRun {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

impl From<NotRun> for Step {
    fn from(not_run: NotRun) -> Self {
        match not_run {
            NotRun::Error(error) if error.kind == Kind::Machine => {
                Self::fail(HOST_FAULT, vec![error.into()])
            }
            NotRun::Error(error) => Self::unfinished(error.to_string()),
            NotRun::CutOff => {
                Self::unfinished("the time budget ran out; --budget-seconds raises it")
            }
        }
    }
}

impl<'a> Trials<'a> {
    pub async fn new(
        plan: &'a Plan,
        spec: &'a EpisodeSpec,
        engine_cache: &'a EngineCache,
        evidence: &'a Scratch,
        output: &'a Path,
        jobs: usize,
    ) -> Result<Self, Error> {
        let settings = executor::Settings::local(jobs, RETRY);
        let executor = Executor::open(std::slice::from_ref(plan), settings).await?;
        Ok(Self {
            plan,
            spec,
            engine_cache,
            evidence,
            output,
            executor,
        })
    }

    pub fn source(&self) -> &Source {
        &self.plan.source
    }

    /// What the user asked for, set up for one purpose.
    pub fn spec(&self, purpose: Purpose) -> EpisodeSpec {
        purpose.applied_to(self.spec)
    }

    pub async fn play(&self, spec: EpisodeSpec, control: &Control) -> Result<Trial, NotRun> {
        self.attempt(spec, Containers::MayBeReused, control).await
    }

    /// In containers that no other episode has used.
    pub async fn play_afresh(&self, spec: EpisodeSpec, control: &Control) -> Result<Trial, NotRun> {
        self.attempt(spec, Containers::Fresh, control).await
    }

    async fn attempt(
        &self,
        spec: EpisodeSpec,
        containers: Containers,
        control: &Control,
    ) -> Result<Trial, NotRun> {
        let plan = Plan::new(self.plan.source.clone(), spec, self.engine_cache, control).await?;
        let episode = Episode {
            plan: &plan,
            number: 1,
            seed: plan.seeds.fixed(),
        };
        let Played {
            record,
            scratch,
            seen,
        } = self
            .executor
            .play(episode, containers, self.output, control)
            .await?;
        let record = record.ok_or(NotRun::CutOff)?;
        if let Some(failure) = &record.failure
            && failure.party == Party::Host
        {
            let mut error = Error::machine(&failure.message).causes(&failure.causes);
            error.hint.clone_from(&failure.hint);
            return Err(error.into());
        }
        Ok(Trial {
            record,
            scratch,
            seen,
            repeat: plan.repeat_command(episode.seed),
        })
    }

    pub fn engine(&self) -> Option<&Engine> {
        self.plan.engine.as_ref()
    }

    /// Does `work`, cancels `budget` if it takes longer than `limit`, and cleans up after it.
    pub async fn within<T>(
        &self,
        limit: Duration,
        budget: &CancellationToken,
        work: impl Future<Output = T>,
    ) -> T {
        let budget = budget.clone();
        let timer = tokio::spawn(async move {
            tokio::time::sleep(limit).await;
            budget.cancel();
        });
        tidy(self.engine(), Whose::DeadRuns).await;
        let done = work.await;
        timer.abort();
        self.executor.close().await;
        // A hub plays other episodes meanwhile, and clears up by itself.
        if self.spec.hosting.is_none() {
            tidy(self.engine(), Whose::ThisRun).await;
        }
        done
    }

    /// Keeps a trial's files under `steps/`, and says where they will be.
    pub fn keep(&self, trial: &Trial, name: &str) -> PathBuf {
        let folder = Path::new("steps").join(files::safe_name(name));
        let _ = files::create_dir(&self.evidence.kept().join("steps"));
        let _ = std::fs::rename(trial.scratch.kept(), self.evidence.kept().join(&folder));
        self.output.join(folder)
    }

    /// A trial's failure, if it had one, with its files kept under `name`.
    pub fn failure(&self, trial: &Trial, name: &str) -> Option<Finding> {
        trial
            .record
            .failure
            .as_ref()
            .map(|failure| explain(failure, &self.keep(trial, name)))
    }
}

/// `folder` is where the episode's files will be.
pub fn explain(failure: &Failure, folder: &Path) -> Finding {
    let mut evidence: Vec<_> = failure.causes.iter().cloned().map(Evidence::Text).collect();
    if let Some(log) = &failure.log {
        evidence.push(Evidence::Log(folder.join(log)));
    }
    for line in &failure.log_tail {
        evidence.push(format!("  | {line}").into());
    }
    evidence.push(Evidence::Repeat(failure.repeat.clone()));
    if let Some(hint) = &failure.hint {
        evidence.push(format!("hint: {hint}").into());
    }
    Finding {
        evidence,
        ..Finding::new(format!(
            "{}: {} (phase: {})",
            failure.error_type, failure.message, failure.phase
        ))
    }
}

impl Trial {
    pub fn file(&self, name: &str) -> Option<Vec<u8>> {
        files::read(&self.scratch.kept().join(name), SIZE_LIMIT).ok()
    }

    pub fn tokens(&self) -> Vec<String> {
        let config = self
            .file(names::CONFIG)
            .and_then(|bytes| serde_json::from_slice::<Value>(&bytes).ok());
        config
            .and_then(|config| json::typed(&config["tokens"]).ok())
            .unwrap_or_default()
    }

    /// Why its valid results have no score that could count, if they have none.
    pub fn flaw_in_scores(&self, slots: usize) -> Option<String> {
        let text = files::decode(names::RESULTS, &self.file(names::RESULTS)?).ok()?;
        let results: Value = serde_json::from_str(&json::replace_non_finite(&text, "null")).ok()?;
        let flaw = match &results["scores"] {
            _ if self.record.scores.is_some() => return None,
            Value::Null => "results.scores is missing".to_owned(),
            Value::Array(scores) if scores.len() != slots => {
                format!(
                    "results.scores has {} for {}",
                    text::count(scores.len(), "score"),
                    text::count(slots, "slot")
                )
            }
            Value::Array(scores) => {
                let slot = scores
                    .iter()
                    .position(|score| !score.is_number())
                    .unwrap_or_default();
                format!("results.scores[{slot}] is NaN, infinite or no number")
            }
            other => format!("results.scores is {}, and not a list", json::brief(other)),
        };
        Some(format!(
            "{flaw}; an episode counts only with a finite number for each slot"
        ))
    }

    /// The replay, unpacked if it is compressed.
    pub fn replay(&self) -> Option<Vec<u8>> {
        self.file(names::REPLAY)
            .map(|bytes| files::decompressed(&bytes, SIZE_LIMIT).unwrap_or(bytes))
    }
}
