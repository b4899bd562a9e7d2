//! Starting a hub, adding its features, and serving until it is told to stop.

use std::fs::File;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::time::Duration;

use maud::Markup;
use sandlot_base::error::{AtPath, Error, Result};
use sandlot_io::{files, http};
use sandlot_relay::Usd;
use sandlot_run::plan::LlmSpec;
use sandlot_run::registry::Installation;
use sandlot_run::store::Store;
use serde_json::json;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::web::{self, Api, Routes};
use crate::{Feature, Hub, episodes, games, jobs, leagues, requests, site, uploads};

/// Where a hub listens unless it is told otherwise.
pub const USUAL_ADDRESS: &str = "127.0.0.1:8080";
const ADDRESS_FILE: &str = "address";
/// How long requests that are under way get once the hub is told to stop.
const LAST_REQUESTS: Duration = Duration::from_secs(5);

/// How a hub is run.
pub struct Settings {
    /// What runs the games.
    pub installation: Installation,
    /// Where it listens.
    pub listen: SocketAddr,
    /// Where users reach the hub, if that is not where it listens.
    pub public_url: Option<url::Url>,
    /// A proxy of the operator's says who each client is.
    pub is_behind_a_proxy: bool,
    /// Requests a second for each client, or 0 for any number.
    pub rate_limit: u32,
    /// Bytes of uploads for each user.
    pub quota: u64,
    /// Episodes at once.
    pub jobs: usize,
    /// Where and how they are played, and how long their files are kept.
    pub terms: jobs::Terms,
    /// The relay for episodes' calls to language models.
    pub llm: Option<LlmSpec>,
    /// What a user's policies may spend through it, unless that user has a budget of their own.
    pub llm_user_budget: Usd,
    /// Takes one line of JSON.
    pub log: fn(&str),
}

/// A hub that has its store and its port, and takes no requests yet.
pub struct Server {
    hub: Hub,
    listener: TcpListener,
    address: SocketAddr,
    routes: Routes,
    front_page: site::FrontPage,
    /// Keeps a second hub off this store.
    _folder_lock: File,
}

impl Server {
    /// Takes the store and the port. The hub will serve until `stop` is cancelled.
    pub async fn open(store: Store, settings: Settings, stop: CancellationToken) -> Result<Self> {
        let folder = folder_of(&store);
        files::create_dir(&folder)?;
        let folder_lock = File::open(&folder).at("open", &folder)?;
        if folder_lock.try_lock().is_err() {
            return Err(
                Error::input(format!("another hub is serving {}", store.path.display()))
                    .hint("stop it, or set SANDLOT_HOME to another folder"),
            );
        }
        store.allow_concurrent_reads()?;
        // On a full disk this fails, which leaves the manifests of the release before.
        let _ = store.change(|| games::tables::add_bundled(&store, settings.installation.games));
        let (listener, address) = http::listen(settings.listen).await?;
        // A hub on a full disk must still start, so that its users can free some room.
        let _ = write_address(&folder, &settings, address);
        Ok(Self {
            hub: Hub::new(store, settings, stop)?,
            listener,
            address,
            routes: Routes::default(),
            front_page: site::FrontPage::default(),
            _folder_lock: folder_lock,
        })
    }

    /// What its features share.
    pub fn hub(&self) -> &Hub {
        &self.hub
    }

    /// Lets a feature put its tables in order, in one transaction, before any request comes.
    pub fn repair(&self, work: impl FnOnce(&Store) -> Result<()>) -> Result<()> {
        let store = self.hub.connect()?;
        store.change(|| work(&store))
    }

    /// Adds a feature's routes.
    pub fn add<State: Send + Sync + 'static>(&mut self, feature: Feature<State>, api: Api<State>) {
        self.routes.add(feature, api);
    }

    /// Adds a card to the front page, below those about leagues.
    pub fn add_to_front_page(&mut self, card: Markup) {
        self.front_page.cards.push(card);
    }

    /// Adds its own features, and serves. `ready` is told the address once requests are taken.
    pub async fn run(mut self, ready: impl FnOnce(SocketAddr)) -> Result<()> {
        let hub = self.hub;
        let uploads = uploads::open(&hub)?;
        self.routes
            .add(Feature::new(&hub, self.front_page), site::routes());
        self.routes.add(uploads.clone(), uploads::routes());
        self.routes.add(
            Feature::new(&hub, leagues::Boards::default()),
            leagues::routes(),
        );
        self.routes.add(uploads.clone(), games::routes());
        self.routes.add(Feature::new(&hub, ()), episodes::routes());
        self.routes.add(Feature::new(&hub, ()), requests::routes());
        let router = self.routes.finish(&hub);
        let worker = tokio::task::spawn_blocking(move || jobs::work(&uploads));

        ready(self.address);
        hub.log(
            "started",
            json!({"address": self.address, "version": env!("CARGO_PKG_VERSION")}),
        );
        web::accept(&hub, self.listener, router).await;

        hub.tasks.close();
        let last_requests = tokio::time::timeout(LAST_REQUESTS, hub.tasks.wait());
        let (_, worked) = tokio::join!(last_requests, worker);
        hub.log("stopped", json!({}));
        worked.map_err(|error| Error::machine("the executor stopped").cause(error))?
    }
}

pub(crate) fn folder_of(store: &Store) -> PathBuf {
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
    let address = match &settings.public_url {
        Some(url) => url.origin().ascii_serialization(),
        None => format!("http://{listening}"),
    };
    files::write_atomic(&folder.join(ADDRESS_FILE), address.as_bytes())
}
