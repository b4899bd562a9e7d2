//! Giving work to each pod that comes up, and saying what is wrong when none does.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use sandlot_base::error::{Error, Result};
use sandlot_base::text;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, interval_at};

use super::{ClusterBatch, link};
use crate::episode::{Failure, Phase, Record, Scratch};
use crate::executor::queue::Queue;
use crate::runtime::cluster::{KubernetesJob, Obstacle, Pods};

/// How often a batch with no pod at work looks for the reason.
const INQUIRY: Duration = Duration::from_secs(2);

pub struct Dispatch<'a, 'r> {
    pub cluster_batch: &'a ClusterBatch,
    pub queue: &'a Queue<'r>,
    pub job: &'a KubernetesJob,
    pub pods: watch::Sender<Pods>,
    /// Tells idle pods that an episode has come back.
    pub returned: Notify,
    /// When a worker last spoke, or else when we began.
    pub last_report: Cell<Instant>,
    again: RefCell<BTreeSet<u64>>,
    losses: RefCell<HashMap<u64, u32>>,
    left: Cell<u64>,
    has_played: Cell<bool>,
    /// The latest thing that stood in the way, and all that the user has been told of.
    setback: RefCell<Option<Error>>,
    told: RefCell<HashSet<String>>,
}

impl<'a, 'r> Dispatch<'a, 'r> {
    pub fn new(
        cluster_batch: &'a ClusterBatch,
        queue: &'a Queue<'r>,
        job: &'a KubernetesJob,
    ) -> Self {
        Self {
            cluster_batch,
            queue,
            job,
            pods: watch::Sender::default(),
            returned: Notify::new(),
            last_report: Cell::new(Instant::now()),
            again: RefCell::default(),
            losses: RefCell::default(),
            left: Cell::new(queue.work.left()),
            has_played: Cell::new(false),
            setback: RefCell::default(),
            told: RefCell::default(),
        }
    }

    pub async fn play(&self) -> Result<()> {
        tokio::select! {
            () = self.queue.control.stop.cancelled() => Ok(()),
            gone = self.job.renew() => Err(gone),
            never = self.job.watch(&self.pods, |away| self.warn(away)) => match never {},
            error = self.serve_pods() => Err(error),
            error = self.watch_for_a_stall() => Err(error),
        }
    }

    async fn serve_pods(&self) -> Error {
        let (mut changes, mut served) = (self.pods.subscribe(), HashSet::new());
        let mut links = FuturesUnordered::new();
        loop {
            {
                let pods = changes.borrow_and_update();
                served.retain(|name| pods.contains_key(name));
                for (name, pod) in pods.iter() {
                    if pod.is_ready && served.insert(name.clone()) {
                        links.push(link::serve(self, name.clone()));
                    } else if let Some(obstacle) = &pod.obstacle {
                        // A cluster may grow, and an image that has played can be had.
                        let may_pass =
                            self.has_played.get() || matches!(obstacle, Obstacle::Unschedulable(_));
                        match self.explain(obstacle) {
                            error if may_pass => self.warn(error),
                            error => return error,
                        }
                    }
                }
            }
            tokio::select! {
                _ = changes.changed() => {}
                Some(served) = links.next() => if let Err(error) = served { return error },
            }
        }
    }

    fn explain(&self, obstacle: &Obstacle) -> Error {
        let layout = &self.cluster_batch.layout;
        let image = |container| match layout.role(container) {
            Some(role) => (
                &role.image,
                format!("{} of {}", role.image.remote, role.label),
            ),
            None => (
                &layout.own_image,
                format!("{} of sandlot", layout.own_image.remote),
            ),
        };
        match obstacle {
            Obstacle::Unschedulable(why) => Error::machine("a pod cannot be scheduled")
                .cause(why)
                .hint("lower --jobs or the manifest's resources.requests, or add nodes"),
            Obstacle::Unpullable { container, why } => {
                let (names, image) = image(container);
                Error::input(format!("the cluster cannot pull the image {image}"))
                    .cause(why)
                    .hint(names.hint())
            }
            Obstacle::Unstartable { container, why } => Error::machine(format!(
                "the cluster cannot start the image {}",
                image(container).1
            ))
            .cause(why)
            .hint("check that it is built for the nodes' platform"),
        }
    }

    /// Returns once no worker has spoken for too long.
    async fn watch_for_a_stall(&self) -> Error {
        let mut inquiries = interval_at(Instant::now() + INQUIRY, INQUIRY);
        inquiries.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        loop {
            inquiries.tick().await;
            let idle = self.last_report.get().elapsed();
            let first_pod = self.pods.borrow().keys().next().cloned();
            if first_pod.is_none()
                && let Some(why) = self.job.complaint(&self.job.name).await
            {
                self.warn(Error::machine("the Job cannot create a pod").cause(why));
            }
            if idle > self.cluster_batch.patience {
                let mut why = self.setback.take();
                if let (None, Some(pod)) = (&why, first_pod) {
                    why = self.job.complaint(&pod).await.map(Error::machine);
                }
                let hint = why.as_ref().and_then(|why| why.hint.as_ref());
                let hint = hint.map(|hint| format!("{hint}; ")).unwrap_or_default();
                let waited = text::duration(self.cluster_batch.patience);
                return Error::machine(format!("no pod has played for {waited}"))
                    .causes(why)
                    .hint(hint + "--resume goes on, and --cluster-timeout-seconds waits longer");
            }
        }
    }

    /// Each kind of setback is told once.
    pub fn warn(&self, setback: Error) {
        if self.told.borrow_mut().insert(setback.message.clone()) {
            self.queue.control.warn(setback.to_string());
        }
        self.setback.replace(Some(setback));
    }

    pub fn next_episode(&self) -> Option<u64> {
        self.again
            .borrow_mut()
            .pop_first()
            .or_else(|| self.queue.next_episode())
    }

    /// An episode is with one pod at a time, and comes back either here or to `give_back`.
    pub fn finish(&self, mut record: Record, scratch: Option<&Scratch>) -> Result<()> {
        if let Some(failure) = &mut record.failure {
            failure.repeat = self
                .queue
                .work
                .plans()
                .of_episode(record.episode)
                .repeat_command(record.seed);
        }
        self.losses.borrow_mut().remove(&record.episode);
        self.queue.finish(record, scratch)?;
        self.has_played.set(true);
        self.setback.take();
        self.left.update(|left| left.saturating_sub(1));
        if self.left.get() == 0 {
            self.queue.control.stop.cancel();
        }
        Ok(())
    }

    pub fn give_back(&self, numbers: impl IntoIterator<Item = u64>) {
        self.again.borrow_mut().extend(numbers);
        self.returned.notify_waiters();
    }

    /// The host failed an episode, which is played again unless that keeps happening.
    pub fn lose(&self, number: u64, why: Error) -> Result<()> {
        let losses = *self
            .losses
            .borrow_mut()
            .entry(number)
            .and_modify(|n| *n += 1)
            .or_insert(1);
        let reason = why.to_string();
        let failure = Failure {
            phase: Phase::Play,
            ..Failure::of_host(why.cause(format!("it was tried {losses} times")))
        };
        if self.queue.settings.retry.plays_again(&failure, losses) {
            self.queue
                .control
                .note(format!("episode {number} will be played again: {reason}"));
            self.give_back([number]);
            return Ok(());
        }
        let mut record = Record {
            episode: number,
            seed: self.queue.work.seed_of(number),
            ..Record::default()
        };
        record.fail(failure);
        self.finish(record, Some(&self.queue.scratch()?))
    }
}
