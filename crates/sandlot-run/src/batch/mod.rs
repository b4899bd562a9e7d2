//! Many episodes: in parallel, each counted once, and resumable.

mod clearing;
mod folder;
mod identity;
pub mod jobs;
mod journal;
mod marker;
mod run;
mod schedule;
pub(crate) mod sources;
mod stored;
mod summary;

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::Instant;

use folder::OutputFolder;
pub(super) use folder::SUMMARY_FILE;
pub use folder::SingleFolder;
use identity::Edits;
pub(super) use identity::modified;
pub(super) use journal::FILE as JOURNAL_FILE;
pub(super) use marker::FILE as MARKER_FILE;
pub use marker::FORMAT;
use marker::Marker;
use sandlot_base::error::Result;
use sandlot_base::json;
use sandlot_io::files;
use sandlot_relay::Usage;
pub use schedule::Schedule;
use serde::Serialize;
pub use stored::StoredBatch;
pub use summary::{LatencyFigures, Summary, is_zero};

use crate::episode::{Control, Event, Record};
use crate::executor::{self, Executor, Keep, Retry};
use crate::plan::{Host, Plan, Plans, Runtime};
use crate::runtime::cluster::Target;

/// Pods come and go for reasons that have nothing to do with the episode in them.
const IN_PODS: Retry = Retry {
    attempts: 5,
    includes_unknown: false,
};

/// How many episodes are played, how, and where their files go.
#[derive(Clone)]
pub struct Batch {
    /// How many to play, those of an earlier run included.
    pub episodes: u64,
    /// How many at once, if not what the machine has room for.
    pub jobs: Option<usize>,
    /// The output folder, as an absolute path.
    pub output: PathBuf,
    /// Which episodes keep their files.
    pub keep: Keep,
    /// Play only what an earlier run into `output` did not finish.
    pub resume: bool,
    /// Keep containers up between episodes.
    pub reuse_containers: bool,
    /// Let one process play many episodes, where the programs accept that.
    pub shares: bool,
    /// Let a single episode start under supervisors, and leave its containers to be removed later.
    pub may_hurry: bool,
    /// The run stops at one more than this.
    pub max_fallbacks: Option<u64>,
    /// Where plans for Kubernetes are played.
    pub cluster: Target,
}

/// Is given every finished episode, in no set order, and may say that it has seen enough.
pub type Tally<'a> = &'a mut dyn FnMut(&Record) -> ControlFlow<()>;

/// How a batch was run.
#[derive(Clone, Debug, Default, Serialize)]
pub struct RunInfo {
    /// The most episodes, or sets of shared processes, that ran at once.
    pub jobs: usize,
    /// More jobs than the machine has cores or memory for, so deadlines may have been unfair.
    pub oversubscribed: bool,
    /// Whether containers served several episodes.
    pub reused_containers: bool,
    /// How many of this run's episodes shared their processes with others.
    #[serde(skip_serializing_if = "is_zero")]
    pub shared_episodes: u64,
    /// Why it ended early, if it did.
    pub stopped: Option<Stop>,
    /// Files of the game's or the players' that changed while the batch ran.
    #[serde(skip_serializing_if = "Edits::is_empty")]
    pub edited: Edits,
    /// All calls to language models that this run made, those of episodes that do not count too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub llm_total: Option<Usage>,
    /// How long it took.
    pub seconds: f64,
    /// The output folder.
    pub output: String,
}

/// Why a batch ended before its tally was satisfied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    /// Its caller stopped it.
    Interrupted,
    /// It had more fallbacks than [`Batch::max_fallbacks`].
    MaxFallbacks,
    /// The host failed several episodes in a row.
    HostFailures,
    /// Its budget for calls to language models is used up, or cannot be kept.
    LlmBudget,
}

impl Batch {
    /// One episode in fresh containers, with its files kept.
    pub fn single(output: PathBuf) -> Self {
        Self {
            episodes: 1,
            jobs: None,
            output,
            keep: Keep::All,
            resume: false,
            reuse_containers: false,
            shares: true,
            may_hurry: false,
            max_fallbacks: None,
            cluster: Target::default(),
        }
    }

    /// Episodes of one plan, with their summary.
    pub async fn run(&self, plan: &Plan, control: &Control) -> Result<Summary> {
        let mut summary = Summary::new(plan, self.episodes);
        let plans = &Plans::Each(vec![plan.clone()]);
        let schedule = Schedule {
            plans,
            episodes_per_seed: 1,
            reports: &[],
        };
        let mut tally = |record: &Record| {
            summary.add(record);
            ControlFlow::Continue(())
        };
        summary.run_info = self.play(&schedule, control, &mut tally).await?;
        summary.finish();
        summary.run_info.save(&summary).map(|()| summary)
    }

    /// Plays the episodes of `schedule`, and gives each to `tally`.
    pub async fn play(
        &self,
        schedule: &Schedule<'_>,
        control: &Control,
        tally: Tally<'_>,
    ) -> Result<RunInfo> {
        let began = Instant::now();
        let plans = schedule.plans.samples();
        let least = |of: fn(&Plan) -> usize| plans.iter().map(of).min().unwrap_or(1);
        let first_jobs = self.jobs.unwrap_or_else(|| least(jobs::default)).max(1);
        // Before the folder is opened, so that a cluster that refuses us costs no earlier results.
        let most_jobs = self
            .jobs
            .unwrap_or_else(|| least(jobs::most))
            .max(first_jobs);
        let executor = self.executor(plans, first_jobs, most_jobs).await?;

        let mut finished = HashSet::new();
        let mut is_satisfied = false;
        let count_earlier = |record: &Record| {
            is_satisfied |= tally(record).is_break();
            finished.insert(record.episode);
        };
        let (folder, journal) = OutputFolder::open(
            &self.output,
            schedule,
            self.episodes,
            self.resume,
            control,
            count_earlier,
        )?;
        if self.resume {
            control.emit(Event::Resumed(finished.len() as u64));
        }

        let left = self.episodes.saturating_sub(finished.len() as u64);
        let jobs = first_jobs.min(left.try_into().unwrap_or(usize::MAX)).max(1);
        let capacity = least(jobs::capacity);
        if jobs > capacity && matches!(schedule.plans.first().game, Host::Launched(_)) {
            control.warn(format!(
                "--jobs {jobs} oversubscribes this machine, which has room for {capacity}; \
                 healthy players may miss deadlines"
            ));
        }
        let mut run_info = RunInfo {
            jobs,
            oversubscribed: jobs > capacity,
            output: folder.root.display().to_string(),
            ..RunInfo::default()
        };
        if !is_satisfied && left > 0 {
            let run = run::Run::new(self, schedule, &folder, &finished, control);
            run.play(executor, journal, tally, &mut run_info).await?;
        }
        if self.episodes > 1 {
            run_info.edited = folder.note_edits()?;
        }
        for name in run_info.edited.code.iter().chain(&run_info.edited.data) {
            control.warn(format!(
                "{name} changed during the run, so its episodes may not be of one experiment"
            ));
        }
        run_info.llm_total = schedule.plans.first().relay().map(|relay| relay.usage());
        if control.stop.is_cancelled() {
            run_info.stopped = Some(Stop::Interrupted);
        } else if left > 0
            && !is_satisfied
            && run_info.llm_total.is_some_and(|usage| usage.is_empty())
        {
            control.warn("no call reached the relay; a player gets its address with --use-llm, and a firewall can keep containers from it");
        }
        Ok(RunInfo {
            seconds: began.elapsed().as_micros() as f64 / 1e6,
            ..run_info
        })
    }

    async fn executor(&self, plans: &[Plan], jobs: usize, most_jobs: usize) -> Result<Executor> {
        let in_pods = plans.iter().any(|plan| plan.runtime == Runtime::Kubernetes);
        let settings = executor::Settings {
            jobs,
            most_jobs,
            keep: self.keep,
            shares: self.shares,
            // On this machine a failure of the host's is recorded, and `resume` plays it again.
            retry: if in_pods { IN_PODS } else { Retry::NEVER },
            cluster: self.cluster.clone(),
        };
        Executor::open(plans, settings).await
    }
}

impl RunInfo {
    /// Writes `summary.json`.
    pub fn save(&self, summary: &impl Serialize) -> Result<()> {
        self.write(SUMMARY_FILE, &json::pretty(summary))
    }

    /// `name` is one of the schedule's reports.
    pub fn write(&self, name: &str, content: &str) -> Result<()> {
        let folder = Path::new(&self.output);
        files::write_atomic(&folder.join(name), content.as_bytes())?;
        Marker::claim(folder, [name.to_owned()])
    }
}
