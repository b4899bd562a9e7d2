//! What all features share: the store, the log, the rate limits and the order to stop.

use std::ops::Deref;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use sandlot_base::error::{Error, Result};
use sandlot_run::store::Store;
use serde_json::{Value, json};
use tokio::sync::{Notify, Semaphore, broadcast};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::links::Links;
use crate::web::{Answer, Guard, Problem};
use crate::{Settings, folder_of};

const READERS: usize = 4;
const COMPUTERS: usize = 2;

/// A handle on what all features share. A handler may take it as an argument.
#[derive(Clone)]
pub struct Hub(Arc<Shared>);

/// What a [`Hub`] points to.
pub struct Shared {
    /// As the operator gave them.
    pub settings: Settings,
    /// Is cancelled when the hub is to end.
    pub stop: CancellationToken,
    /// What must end before the hub does.
    pub tasks: TaskTracker,
    /// The rate limits.
    pub guard: Guard,
    /// `hub/` beside the store.
    pub(crate) folder: PathBuf,
    pub(crate) links: Links,
    /// Carries the id of each job in which an episode's status has changed.
    pub(crate) changed_jobs: broadcast::Sender<i64>,
    /// A change wakes many watchers at once. They read one at a time, so others need not wait for all.
    pub(crate) watchers_turn: Semaphore,
    /// Wakes the executor, which would otherwise find new work a moment later.
    pub(crate) new_work: Notify,
    /// The folder of the store.
    home: PathBuf,
    /// One, so that writers queue here and do not sleep on SQLite's lock.
    writer: Arc<tokio::sync::Mutex<Store>>,
    idle_readers: Mutex<Vec<Store>>,
    reading: Arc<Semaphore>,
    computing: Arc<Semaphore>,
}

/// One feature's own state, with the hub that it is part of. The feature's handlers may take it as
/// an argument, and those of other features cannot.
pub struct Feature<State> {
    /// What all features share.
    pub hub: Hub,
    state: Arc<State>,
}

impl<State> Feature<State> {
    /// Joins `state` to `hub`.
    pub fn new(hub: &Hub, state: State) -> Self {
        Self {
            hub: hub.clone(),
            state: Arc::new(state),
        }
    }
}

// A derive would ask for `State: Clone`.
impl<State> Clone for Feature<State> {
    fn clone(&self) -> Self {
        Self {
            hub: self.hub.clone(),
            state: self.state.clone(),
        }
    }
}

impl<State> Deref for Feature<State> {
    type Target = State;

    fn deref(&self) -> &State {
        &self.state
    }
}

impl Deref for Hub {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

impl Hub {
    pub(crate) fn new(store: Store, settings: Settings, stop: CancellationToken) -> Result<Self> {
        Ok(Self(Arc::new(Shared {
            links: Links::of(&store)?,
            changed_jobs: broadcast::Sender::new(1024),
            watchers_turn: Semaphore::new(1),
            new_work: Notify::new(),
            guard: Guard::new(&settings),
            settings,
            stop,
            tasks: TaskTracker::new(),
            folder: folder_of(&store),
            home: store.path.with_file_name(""),
            writer: Arc::new(store.into()),
            idle_readers: Mutex::default(),
            reading: Arc::new(Semaphore::new(READERS)),
            computing: Arc::new(Semaphore::new(COMPUTERS)),
        })))
    }

    /// Writes a line of the operator's log. `fields` is a JSON object.
    pub fn log(&self, event: &str, fields: Value) {
        let time = humantime::format_rfc3339_millis(SystemTime::now()).to_string();
        let mut line = json!({"time": time, "event": event});
        for (key, value) in fields.as_object().into_iter().flatten() {
            line[key] = value.clone();
        }
        (self.settings.log)(&line.to_string());
    }

    /// For work of several steps that must not stop half-way when its client leaves.
    pub async fn run_to_completion<T: Send + 'static>(
        &self,
        work: impl Future<Output = Answer<T>> + Send + 'static,
    ) -> Answer<T> {
        joined(self.tasks.spawn(work)).await
    }

    /// A further connection to the store.
    pub(crate) fn connect(&self) -> Result<Store> {
        Store::at(&self.home)
    }

    /// Reads from the store, beside other readers and the writer.
    pub async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Store) -> Answer<T> + Send + 'static,
    ) -> Answer<T> {
        let turn = self.reading.clone().acquire_owned().await;
        let hub = self.clone();
        blocking(move || {
            let _turn = turn;
            let idle = lock(&hub.idle_readers).pop();
            let store = idle.map_or_else(|| hub.connect(), Ok)?;
            let done = work(&store);
            lock(&hub.idle_readers).push(store);
            done
        })
        .await
    }

    /// For work that takes a core for a while, so that it takes only a few.
    pub async fn compute<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Answer<T> + Send + 'static,
    ) -> Answer<T> {
        let turn = self.computing.clone().acquire_owned().await;
        blocking(move || {
            let _turn = turn;
            work()
        })
        .await
    }

    /// One transaction, which is on disk when this returns. Once begun, it ends even if its caller
    /// has gone.
    pub async fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Store) -> Answer<T> + Send + 'static,
    ) -> Answer<T> {
        let store = self.writer.clone().lock_owned().await;
        blocking(move || store.change(|| work(&store))).await
    }
}

/// Locks a mutex even if it is poisoned. No lock of the hub guards anything that a panic could
/// leave half done.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Does `work` on a thread that may block. A panic in it becomes an error.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Answer<T> + Send + 'static,
) -> Answer<T> {
    joined(tokio::task::spawn_blocking(work)).await
}

async fn joined<T>(task: tokio::task::JoinHandle<Answer<T>>) -> Answer<T> {
    task.await
        .unwrap_or_else(|error| Err(Problem::from(Error::machine(error.to_string()))))
}
