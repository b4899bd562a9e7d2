//! The executor's loop. Each lane takes the next task, has it played, and deals with a setback.

use std::cell::{Cell, RefCell};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use sandlot_base::error::{Error, Kind as ErrorKind, Result};
use sandlot_run::episode::Control;
use sandlot_run::store::Store;
use serde_json::json;

use super::episodes::{self, Episode};
use super::stage::Stages;
use super::turns::{Share, Turns};
use super::{Job, Kind, Status, expiry, tables};
use crate::llm_budgets::OpenBudgets;
use crate::uploads::{Blobs, Uploads};
use crate::web::{Answer, Problem};
use crate::{Feature, Hub, leagues};

/// How soon it notices what `admin` has written, and that a pause is over.
const IDLE: Duration = Duration::from_millis(250);
const WAIT_FOR_THE_MACHINE: Duration = Duration::from_secs(10);
/// Networks and images stay this long after the last episode, since more often follow.
const STAY_READY: Duration = Duration::from_secs(2);

/// Episodes that are played together and count together: a league's pair, or else one.
#[derive(Clone)]
pub struct Task {
    pub job: Job,
    pub episodes: Vec<Episode>,
}

impl Task {
    fn first_episode(&self) -> i64 {
        self.episodes.first().map_or(0, |episode| episode.id)
    }
}

/// Why a task was not played to its end.
pub enum Setback {
    /// The engine, the cluster or the disk is missing, and no task would do better.
    Machine(String),
    /// The host failed it.
    Fault(String),
    /// It can never be played. This text is for whoever sees the job.
    Refused(String),
    /// Nobody needs it any more.
    Unwanted,
    /// The hub is stopping.
    CutOff,
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        match error.kind {
            _ if error.is_disk_full => Self::Machine(error.to_string()),
            ErrorKind::Machine => Self::Fault(error.to_string()),
            ErrorKind::Input | ErrorKind::Usage => Self::Refused(error.to_string()),
        }
    }
}

impl From<Problem> for Setback {
    /// Only the store gives these.
    fn from(problem: Problem) -> Self {
        Self::Machine(problem.to_string())
    }
}

pub struct Worker<'a> {
    pub hub: &'a Hub,
    pub blobs: &'a Blobs,
    /// For reading. Changes go through the hub.
    pub store: Store,
    pub control: Control,
    pub folder: PathBuf,
    pub llm_budgets: OpenBudgets,
    pub stages: Stages,
    turns: RefCell<Turns>,
    /// Held by the one lane that is looking for a task.
    looking: tokio::sync::Mutex<()>,
    /// When the last task ended, until what it left is cleared away.
    last_task: Cell<Option<Instant>>,
}

/// Runs until the hub stops, on a thread of its own, since episodes block on files.
pub fn work(uploads: &Feature<Uploads>) -> Result<()> {
    let hub = &uploads.hub;
    // A hub whose executor has died must not look healthy.
    let _stops_the_hub = hub.stop.drop_guard_ref();
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    let runtime = runtime.map_err(|error| Error::machine("cannot start").cause(error))?;
    let shared_with_pods = hub
        .settings
        .terms
        .cluster
        .as_ref()
        .map(|it| &it.volume_path);
    let worker = Worker {
        hub,
        blobs: &uploads.blobs,
        store: hub.connect()?,
        control: Control::quiet(&hub.stop),
        folder: match shared_with_pods {
            Some(volume) => volume.join(format!("work-{}", hub.links.hub_id())),
            None => hub.folder.join("work"),
        },
        llm_budgets: OpenBudgets::default(),
        stages: Stages::default(),
        turns: RefCell::default(),
        looking: Default::default(),
        last_task: Cell::default(),
    };
    let _ = std::fs::remove_dir_all(&worker.folder);
    runtime.block_on(async {
        let lanes = join_all((0..hub.settings.jobs).map(|_| worker.lane()));
        tokio::join!(lanes, expiry::run(hub.clone()));
        worker.clear_away().await;
    });
    runtime.shutdown_background();
    Ok(())
}

impl Worker<'_> {
    async fn lane(&self) {
        while let Some((task, share)) = self.next_task().await {
            let began = Instant::now();
            // On the heap, since these futures are large.
            let done = match task.job.kind {
                Kind::Request | Kind::Round => Box::pin(self.play(&task)).await,
                Kind::GameCertification | Kind::EntrantCertification => {
                    Box::pin(self.certify(&task)).await
                }
            };
            // Work that failed, or that the hub's end cut off, may have cost something too.
            let saved = self.llm_budgets.save(self.hub).await;
            let settled = match done {
                Ok(()) => {
                    self.turns.borrow_mut().note_success(task.first_episode());
                    Ok(())
                }
                Err(setback) => self.deal_with(setback, &task).await,
            };
            self.note(saved.and(settled));
            let _ = self.hub.changed_jobs.send(task.job.id);
            self.turns.borrow_mut().end(&share, began.elapsed());
            self.last_task.set(Some(Instant::now()));
            self.hub.new_work.notify_one();
        }
    }

    /// `None` once the hub is stopping.
    async fn next_task(&self) -> Option<(Task, Share)> {
        let _looking = self.looking.lock().await;
        while !self.hub.stop.is_cancelled() {
            let pause = match self.claim().await {
                Ok(Some(claimed)) => return Some(claimed),
                Ok(None) => IDLE,
                Err(problem) => {
                    self.note(Err(problem));
                    WAIT_FOR_THE_MACHINE
                }
            };
            let is_idle = self.turns.borrow().is_idle();
            if is_idle
                && self
                    .last_task
                    .get()
                    .is_some_and(|last| last.elapsed() > STAY_READY)
            {
                self.last_task.set(None);
                self.clear_away().await;
            }
            let woken = tokio::time::timeout(pause, self.hub.new_work.notified());
            self.hub.stop.run_until_cancelled(woken).await;
        }
        None
    }

    async fn claim(&self) -> Answer<Option<(Task, Share)>> {
        // With no task under way, these were cut off by a kill, or their end could not be stored.
        if self.turns.borrow().is_idle() {
            for job in tables::running(&self.store)? {
                self.hub
                    .write(move |store| Ok(tables::restart(store, job)?))
                    .await?;
            }
        }
        // A league in trouble must not hold up the rest.
        self.note(leagues::queue_what_is_due(self.hub, &self.store).await);

        let waiting = tables::waiting(&self.store)?;
        let Some((next, share)) = self.turns.borrow_mut().take(&waiting, Instant::now()) else {
            return Ok(None);
        };
        let (id, count) = (next.id, if next.kind == Kind::Round { 2 } else { 1 });
        let begin = move |store: &Store| {
            let episodes = episodes::begin(store, id, count)?;
            // It may have been cancelled meanwhile.
            let job = tables::find(store, id)?.filter(|_| !episodes.is_empty());
            Ok(job.map(|job| Task { job, episodes }))
        };
        let task = self.hub.write(begin).await;
        if let Ok(Some(task)) = task {
            let _ = self.hub.changed_jobs.send(id);
            return Ok(Some((task, share)));
        }
        self.turns.borrow_mut().end(&share, Duration::ZERO);
        if let Err(problem) = task {
            // A job that cannot be begun must not hold up the rest.
            self.turns
                .borrow_mut()
                .pause(id, Instant::now() + WAIT_FOR_THE_MACHINE);
            self.note(Err(problem));
        }
        Ok(None)
    }

    async fn deal_with(&self, setback: Setback, task: &Task) -> Answer<()> {
        let (job, now) = (task.job.id, Instant::now());
        let status = match setback {
            _ if self.hub.stop.is_cancelled() => Status::Pending,
            Setback::CutOff => Status::Pending,
            Setback::Unwanted => Status::Cancelled,
            Setback::Refused(why) => {
                self.hub.log("refused", json!({"job": job, "error": why}));
                return self.give_up(task, Some(self.without_our_paths(&why))).await;
            }
            Setback::Machine(why) => {
                self.hub
                    .log("leagues_waiting", json!({"job": job, "error": why}));
                self.turns
                    .borrow_mut()
                    .pause(job, now + WAIT_FOR_THE_MACHINE);
                self.stages.forget().await;
                Status::Pending
            }
            Setback::Fault(why) => {
                let pause = self
                    .turns
                    .borrow_mut()
                    .note_fault(job, task.first_episode(), now);
                let again = pause.map(|pause| pause.as_secs());
                self.hub.log(
                    "host_fault",
                    json!({"job": job, "error": why, "again_in_seconds": again}),
                );
                self.stages.forget().await;
                if pause.is_none() {
                    return self.give_up(task, None).await;
                }
                Status::Pending
            }
        };
        let ids: Vec<_> = task.episodes.iter().map(|episode| episode.id).collect();
        let leave = move |store: &Store| {
            ids.iter()
                .try_for_each(|&id| Ok(episodes::leave(store, id, status)?))
        };
        self.hub.write(leave).await
    }

    /// A library's message, for a user, who is told nothing of where the hub keeps its files.
    pub fn without_our_paths(&self, message: &str) -> String {
        let hide =
            |message: String, folder: &PathBuf| message.replace(&*folder.to_string_lossy(), "…");
        [&self.folder, &self.hub.folder]
            .into_iter()
            .fold(message.to_owned(), hide)
    }

    fn note(&self, done: Answer<()>) {
        if let Err(problem) = done {
            self.hub
                .log("host_fault", json!({"error": problem.to_string()}));
        }
    }
}
