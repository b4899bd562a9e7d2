//! The one way to run episodes. Batches, certifications and leagues all hand their plans to an
//! [`Executor`], which knows the runtimes and the rule for retries, and nothing of who asked.

mod job_count;
mod pods;
mod queue;
mod retry;
mod reuse;
mod sharing;
mod single;
mod threads;

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures_util::future::join_all;
use job_count::JobCount;
use pods::ClusterBatch;
pub use pods::work as work_in_a_pod;
use queue::Queue;
pub use queue::{OnFinished, Work};
pub use retry::Retry;
use sandlot_base::error::{Error, Result};
use serde::{Deserialize, Serialize};
use sharing::Sharing;
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::engine::Engine;
use crate::episode::play::{Episode, Played};
use crate::episode::{Control, Record, Scratch};
use crate::plan::{Host, Plan, Runtime};
use crate::runtime::cluster::{PodHost, Target};
use crate::runtime::{Lane, SupervisorFiles};

/// How an [`Executor`] works.
pub struct Settings {
    /// How many episodes it plays at once.
    pub jobs: usize,
    /// How far [`Executor::play_all`] may raise that, if the episodes leave the processors idle.
    pub most_jobs: usize,
    /// Which episodes' files [`Work::keep_files`] is given.
    pub keep: Keep,
    /// Whether [`Executor::play_all`] lets one process play many episodes.
    pub shares: bool,
    /// When an episode is played again.
    pub retry: Retry,
    /// Where plans for Kubernetes are played.
    pub cluster: Target,
}

/// Which episodes keep their files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Keep {
    /// Every one.
    All,
    /// Those that failed.
    Failed,
    /// None.
    None,
}

/// Whether an episode may have containers that earlier ones have used.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Containers {
    /// It may, if the executor reuses any.
    MayBeReused,
    /// It gets new ones.
    Fresh,
}

/// Plays episodes on the runtime of the plans that it was opened with. Call [`Executor::close`]
/// at the end, since that removes its networks and its reused containers.
pub struct Executor {
    settings: Settings,
    engine: Option<Engine>,
    cluster: Option<ClusterBatch>,
    pod_host: Option<Arc<PodHost>>,
    /// With it, containers are reused.
    supervisor: Option<Arc<SupervisorFiles>>,
    /// See [`Self::hurry`].
    is_hurried: bool,
    idle_lanes: Mutex<Vec<Lane>>,
    /// One permit for each job.
    turns: Semaphore,
}

impl Settings {
    /// For plans that run on this machine, with all files kept.
    pub fn local(jobs: usize, retry: Retry) -> Self {
        Self {
            jobs,
            most_jobs: jobs,
            keep: Keep::All,
            shares: false,
            retry,
            cluster: Target::default(),
        }
    }
}

impl Keep {
    fn keeps(self, record: &Record) -> bool {
        match self {
            Self::All => true,
            Self::Failed => record.failure.is_some(),
            Self::None => false,
        }
    }
}

impl Executor {
    /// Starts nothing yet, but finds out whether a cluster will take the work. `plans` have one
    /// runtime, and between them hold every program that will be played.
    pub async fn open(plans: &[Plan], settings: Settings) -> Result<Self> {
        let first = plans.first();
        let mut cluster = None;
        if first.is_some_and(|plan| plan.runtime == Runtime::Kubernetes && plan.pods().is_none()) {
            cluster = Some(ClusterBatch::prepare(plans, settings.keep, &settings.cluster).await?);
        }
        Ok(Self {
            engine: first.and_then(|plan| plan.engine.clone()),
            cluster,
            pod_host: first.and_then(Plan::pods).cloned(),
            supervisor: None,
            is_hurried: false,
            idle_lanes: Mutex::default(),
            turns: Semaphore::new(settings.most_jobs),
            settings,
        })
    }

    /// From now on it keeps containers up between episodes, where that can be done. Their shared
    /// folders go into `scratch`, which has to outlive the executor.
    pub async fn reuse_containers(
        &mut self,
        plan: &Plan,
        scratch: &Scratch,
        control: &Control,
    ) -> Result<()> {
        self.supervisor = plan.supervisor(scratch, control).await?;
        Ok(())
    }

    /// Whether a container may serve several episodes. In a pod it always does.
    pub fn is_reusing_containers(&self) -> bool {
        self.supervisor.is_some() || self.cluster.is_some()
    }

    /// Plays all of `work`, on any runtime, unless `control` stops it. Working files go into
    /// `folder`. An error means that not even a failure can be recorded, as on a full disk.
    /// Gives the most jobs that it had at once.
    pub async fn play_all(
        &self,
        work: &dyn Work,
        folder: &Path,
        control: &Control,
        on_finished: OnFinished<'_>,
    ) -> Result<usize> {
        let queue = Queue::new(work, &self.settings, folder, control, on_finished);
        let left = usize::try_from(work.left()).unwrap_or(usize::MAX);
        let jobs = self.settings.jobs.min(left).max(1);
        match (&self.cluster, &work.plans().first().game) {
            (Some(cluster), _) => cluster.play(&queue, jobs).await.map(|()| jobs),
            (None, Host::Embedded(_)) => threads::play(&queue, jobs).map(|()| jobs),
            (None, Host::Launched(_)) => {
                let most = self.settings.most_jobs.min(left).max(jobs);
                let (count, sharing) = (
                    JobCount::new(jobs..=most, work.left()),
                    Sharing::new(self, &queue),
                );
                let job = async |job| {
                    let played = self.play_from(&queue, job, &count, &sharing).await;
                    count.close();
                    played.inspect_err(|_| queue.control.stop.cancel())
                };
                let played: Result<()> = join_all((0..most).map(job)).await.into_iter().collect();
                played.map(|()| count.peak())
            }
        }
    }

    /// The whole work of one job.
    async fn play_from(
        &self,
        queue: &Queue<'_>,
        job: usize,
        count: &JobCount,
        sharing: &Sharing<'_, '_>,
    ) -> Result<()> {
        loop {
            count.admit(job).await;
            let Some(number) = queue.next_episode() else {
                return Ok(());
            };
            let plan = &queue.work.plans().of_episode(number);
            if sharing.try_to_play(plan, number).await? {
                continue;
            }
            let played = self.play_and_count(queue, plan, number, count).await?;
            sharing.observe(number, &played);
            queue.conclude(number, played)?;
        }
    }

    /// Trouble beside further jobs may be their doing, so then the episode is played again without them.
    async fn play_and_count(
        &self,
        queue: &Queue<'_>,
        plan: &Plan,
        number: u64,
        count: &JobCount,
    ) -> Result<Played> {
        let could_be_crowded = count.can_rise();
        let played = self.play_one(queue, plan, number).await?;
        let Some(troubled) = played.record.as_ref().filter(|it| it.had_trouble()) else {
            count.count_an_episode();
            return Ok(played);
        };
        if count.give_up() {
            // Permits are given in order, so nothing more starts until the further jobs have ended.
            let further = (self.settings.most_jobs - self.settings.jobs) as u32;
            let permits = self.turns.acquire_many(further).await;
            permits.into_iter().for_each(SemaphorePermit::forget);
        }
        if !could_be_crowded || !count.has_risen() {
            return Ok(played);
        }
        queue.control.note(format!(
            "episode {number} had trouble beside further jobs, so it is played again without them"
        ));
        let mut again = self.play_one(queue, plan, number).await?;
        if let Some(record) = again.record.as_mut().filter(|it| it.failure.is_none()) {
            record.failed_under_reuse |= troubled.failure.is_some();
        }
        Ok(again)
    }

    async fn play_one(&self, queue: &Queue<'_>, plan: &Plan, number: u64) -> Result<Played> {
        let (episode, containers) = (queue.episode(plan, number), Containers::MayBeReused);
        self.play(episode, containers, queue.folder, &queue.control)
            .await
    }

    /// Plays one episode on this machine once a job is free, and tells all that was seen of it.
    pub async fn play(
        &self,
        episode: Episode<'_>,
        containers: Containers,
        folder: &Path,
        control: &Control,
    ) -> Result<Played> {
        if self.cluster.is_some() {
            return Err(
                Error::usage("an episode in a pod cannot be watched from here")
                    .hint("use `--runtime docker`, which plays the same"),
            );
        }
        let attempt = async |lane: &Lane| {
            if containers == Containers::Fresh {
                lane.retire().await;
            }
            // On the heap, since their futures are large, and would be part of every caller's.
            if self.is_hurried {
                return Box::pin(single::play_once(episode, lane, folder, control)).await;
            }
            Box::pin(reuse::play_and_confirm(episode, lane, folder, control)).await
        };
        let mut attempts = 0;
        loop {
            attempts += 1;
            let Some(played) = self.in_a_lane(control, &attempt).await else {
                return Ok(Played::cut_off(Scratch::create(folder)?));
            };
            let played = played?;
            match played
                .record
                .as_ref()
                .and_then(|record| record.failure.as_ref())
            {
                Some(failure) if self.settings.retry.plays_again(failure, attempts) => {}
                _ => return Ok(played),
            }
        }
    }

    /// Lends a lane to `work` once a job is free. Gives `None` if `control` stops it before that.
    pub async fn in_a_lane<T>(
        &self,
        control: &Control,
        work: impl AsyncFnOnce(&Lane) -> T,
    ) -> Option<T> {
        let _turn = control
            .stop
            .run_until_cancelled(self.turns.acquire())
            .await?;
        let idle = self.idle_lanes().pop();
        let lane = idle.unwrap_or_else(|| match &self.pod_host {
            Some(host) => Lane::on_pods(host.clone()),
            None => Lane::new(self.engine.clone(), self.supervisor.clone()),
        });
        let done = work(&lane).await;
        lane.end_episode().await;
        self.idle_lanes().push(lane);
        Some(done)
    }

    /// Removes the networks and the reused containers.
    pub async fn close(&self) {
        let lanes = std::mem::take(&mut *self.idle_lanes());
        join_all(lanes.into_iter().map(Lane::close)).await;
    }

    fn idle_lanes(&self) -> MutexGuard<'_, Vec<Lane>> {
        self.idle_lanes
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}
