//! `serve`: one server for uploads, leagues and the games' own front doors.

pub mod accounts;
pub mod at_bat;
pub mod backup;
pub mod bot_arena;
pub mod client;
pub mod leagues;
pub mod payments;
mod site;
mod uploads;
mod web;

use std::fs::File;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use sandlot_base::error::{AtPath, Error, Result};
use sandlot_io::{files, http};
use sandlot_run::store::Store;
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use web::{Answer, Api, Problem};

pub const USUAL_ADDRESS: &str = "127.0.0.1:8080";
const ADDRESS_FILE: &str = "address";
const READERS: usize = 4;
const COMPUTERS: usize = 2;
/// How long requests that are under way get once the hub is told to stop.
const LAST_REQUESTS: Duration = Duration::from_secs(5);

pub struct Settings {
    /// What runs the leagues' games.
    pub installation: sandlot_run::registry::Installation,
    pub listen: SocketAddr,
    /// Where users reach the hub, if that is not where it listens.
    pub public_url: Option<url::Url>,
    /// A proxy of the operator's says who each client is.
    pub is_behind_a_proxy: bool,
    /// Requests a second for each client, or 0 for any number.
    pub rate_limit: u32,
    /// Bytes of uploads for each user.
    pub quota: u64,
    /// League pairs at once.
    pub jobs: usize,
    pub at_bat: at_bat::Settings,
    pub bot_arena: bot_arena::Settings,
    /// Takes one line of JSON.
    pub log: fn(&str),
}

#[derive(Clone)]
struct Hub(Arc<Shared>);

struct Shared {
    settings: Settings,
    /// `hub/` beside the store.
    folder: PathBuf,
    stop: CancellationToken,
    /// What must end before the hub does.
    tasks: TaskTracker,
    /// One, so that writers queue here and do not sleep on SQLite's lock.
    writer: Arc<tokio::sync::Mutex<Store>>,
    readers: Mutex<Vec<Store>>,
    reading: Arc<Semaphore>,
    guard: web::Guard,
    uploads: uploads::Uploads,
    boards: leagues::Boards,
    ballpark: at_bat::AtBatState,
    lobby: bot_arena::Lobby,
    computing: Arc<Semaphore>,
}

impl std::ops::Deref for Hub {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

fn folder_of(store: &Store) -> PathBuf {
    store.path.with_file_name("hub")
}

/// Where the hub on this store is reached, or was when it last ran.
pub fn address_of(store: &Store) -> Option<String> {
    files::read_text(&folder_of(store).join(ADDRESS_FILE)).ok()
}

/// Notes the hub's address for `admin`, which runs in another process.
fn write_address(folder: &Path, settings: &Settings, mut listening: SocketAddr) -> Result<()> {
    if listening.ip().is_unspecified() {
        listening.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    let public = settings
        .public_url
        .as_ref()
        .map(|url| url.origin().ascii_serialization());
    let address = public.unwrap_or(format!("http://{listening}"));
    files::write_atomic(&folder.join(ADDRESS_FILE), address.as_bytes())
}

/// No lock of the hub guards anything that a panic could leave half done.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Serves until `stop`. `ready` is told the address once requests are taken.
pub async fn serve(
    settings: Settings,
    stop: CancellationToken,
    ready: impl FnOnce(SocketAddr),
) -> Result<()> {
    let store = Store::local()?;
    let folder = folder_of(&store);
    files::create_dir(&folder)?;
    let claim = File::open(&folder).at("open", &folder)?;
    if claim.try_lock().is_err() {
        return Err(
            Error::input(format!("another hub is serving {}", store.path.display()))
                .hint("stop it, or set SANDLOT_HOME to another folder"),
        );
    }
    store.allow_concurrent_reads()?;
    let (listener, address) = http::listen(settings.listen).await?;
    // A hub on a full disk must still start, so that its users can free some room.
    let _ = write_address(&folder, &settings, address);
    let hub = Hub(Arc::new(Shared {
        guard: web::Guard::new(&settings),
        uploads: uploads::Uploads::new(&folder, settings.quota)?,
        boards: Default::default(),
        lobby: bot_arena::Lobby::open(&store, &settings.bot_arena)?,
        computing: Arc::new(Semaphore::new(COMPUTERS)),
        ballpark: at_bat::AtBatState::open(&store, settings.installation.games, &settings.at_bat)
            .await?,
        writer: Arc::new(store.into()),
        readers: Mutex::default(),
        reading: Arc::new(Semaphore::new(READERS)),
        tasks: TaskTracker::new(),
        settings,
        folder,
        stop,
    }));
    let api = Api::default()
        .with(at_bat::routes)
        .with(|api| bot_arena::routes(api, &hub))
        .with(site::routes)
        .with(uploads::routes)
        .with(leagues::routes);
    let router = api.finish(&hub);
    let worker = hub.clone();
    let worker = tokio::task::spawn_blocking(move || leagues::work(&worker));
    tokio::spawn(bot_arena::dispatch(hub.clone()));
    ready(address);
    hub.log("house", json!({"plays": hub.ballpark.house.policy, "no_model_because": hub.ballpark.house.no_model_because}));
    hub.log(
        "started",
        json!({"address": address, "version": env!("CARGO_PKG_VERSION")}),
    );
    web::accept(&hub, listener, router).await;
    hub.tasks.close();
    let (_, worked) = tokio::join!(
        tokio::time::timeout(LAST_REQUESTS, hub.tasks.wait()),
        worker
    );
    hub.log("stopped", json!({}));
    worked.map_err(|error| Error::machine("the leagues stopped").cause(error))?
}

impl Hub {
    fn log(&self, event: &str, fields: Value) {
        let time = humantime::format_rfc3339_millis(SystemTime::now()).to_string();
        let mut line = json!({"time": time, "event": event});
        fields
            .as_object()
            .into_iter()
            .flatten()
            .for_each(|(key, value)| line[key] = value.clone());
        (self.settings.log)(&line.to_string());
    }

    /// For work of several steps that must not stop half-way when its client leaves.
    async fn see_through<T: Send + 'static>(
        &self,
        work: impl Future<Output = Answer<T>> + Send + 'static,
    ) -> Answer<T> {
        joined(self.tasks.spawn(work)).await
    }

    async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Store) -> Answer<T> + Send + 'static,
    ) -> Answer<T> {
        let (hub, turn) = (self.clone(), self.reading.clone().acquire_owned().await);
        blocking(move || {
            let idle = lock(&hub.readers).pop();
            let store = idle.map_or_else(Store::local, Ok)?;
            let done = work(&store);
            lock(&hub.readers).push(store);
            drop(turn);
            done
        })
        .await
    }

    /// For work that takes a core for a while, so that it takes only a few.
    async fn compute<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Answer<T> + Send + 'static,
    ) -> Answer<T> {
        let turn = self.computing.clone().acquire_owned().await;
        blocking(move || (work(), drop(turn)).0).await
    }

    /// One transaction, which is on disk when this returns. Once begun, it ends even if its caller has gone.
    async fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Store) -> Answer<T> + Send + 'static,
    ) -> Answer<T> {
        let store = self.writer.clone().lock_owned().await;
        blocking(move || store.change(|| work(&store))).await
    }
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Answer<T> + Send + 'static,
) -> Answer<T> {
    joined(tokio::task::spawn_blocking(work)).await
}

async fn joined<T>(task: tokio::task::JoinHandle<Answer<T>>) -> Answer<T> {
    task.await
        .unwrap_or_else(|error| Err(Problem::from(Error::machine(error.to_string()))))
}
