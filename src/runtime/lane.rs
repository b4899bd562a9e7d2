//! Where one episode after another runs. Containers of different lanes cannot reach each other.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use futures_util::future::join_all;
use tokio::sync::OnceCell;
use tokio_util::task::TaskTracker;

use super::container::{self, Container};
use super::network::Network;
use super::reuse::{self, Kit, Warm};
use super::{Job, LaunchError, Program, Running, Wiring, process};
use crate::engine::Engine;
use crate::util::error::{Error, Result};
use crate::util::random;

pub struct Lane {
    engine: Option<Engine>,
    network: OnceCell<Result<Network>>,
    default_bridge: OnceCell<Network>,
    /// With it, containers are reused.
    kit: Option<Arc<Kit>>,
    /// By the key of what it serves.
    berths: Mutex<HashMap<String, Berth>>,
    /// Removing a container that has exited need not hold up the next episode.
    watchers: TaskTracker,
}

/// The place of one reused container.
#[derive(Clone)]
pub struct Berth {
    pub name: String,
    /// Its shared folder, which whoever uses it must leave empty.
    pub folder: PathBuf,
    container: Arc<tokio::sync::Mutex<Option<Warm>>>,
}

impl Lane {
    pub fn new(engine: Option<Engine>, kit: Option<Arc<Kit>>) -> Self {
        Self {
            engine,
            kit,
            network: OnceCell::new(),
            default_bridge: OnceCell::new(),
            berths: Mutex::default(),
            watchers: TaskTracker::new(),
        }
    }

    /// The same berth for the same `key`, which must cover all that a container is made with, and
    /// whose code it runs. `None` if this lane uses fresh containers.
    pub fn berth(&self, role: &str, key: impl FnOnce() -> String) -> Result<Option<Berth>> {
        let Some(kit) = &self.kit else { return Ok(None) };
        let name = format!("sandlot-{role}-{}", random::id()?);
        let new = || Berth { folder: kit.root.join(&name), name, container: Arc::default() };
        Ok(Some(
            self.berths
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .entry(key())
                .or_insert_with(new)
                .clone(),
        ))
    }

    /// Await this to its end: a launch that is dropped half-way could leave a container behind.
    pub async fn launch(&self, job: Job<'_>) -> Result<Running, LaunchError> {
        let (image, run, limits) = match job.program {
            Program::Container { image, run, limits } => (image, run, limits),
            Program::Host { command, folder, inherited } => {
                return process::launch(job, command, folder.as_deref(), inherited, &self.watchers);
            }
        };
        let engine = self.engine.as_ref().ok_or_else(|| Error::machine("there is no engine"))?;
        let network = match job.wiring {
            // A lane serves one kind of plan, so its first job decides.
            Wiring::Lane | Wiring::ClosedLane => {
                let is_closed = job.wiring == Wiring::ClosedLane;
                let network = self
                    .network
                    .get_or_init(|| Network::create(engine, is_closed))
                    .await
                    .as_ref()
                    .map_err(Error::clone)?;
                if is_closed && !network.is_at_hand {
                    return Err(Error::machine("a network with no way out cannot be reached from here")
                        .cause("this engine keeps its containers in a virtual machine or a namespace of their own")
                        .hint("run the hub on Linux beside a plain engine, or give the league --allow-internet")
                        .into());
                }
                network
            }
            Wiring::DefaultBridge => {
                self.default_bridge.get_or_init(|| Network::find(engine, "bridge")).await
            }
            Wiring::None => {
                &Network { name: "none".to_owned(), is_at_hand: false, is_closed: true }
            }
        };
        let container = Container { engine, network, image, run, limits };
        match job.berth.zip(self.kit.as_ref()) {
            Some((berth, kit)) => {
                reuse::launch(
                    &container,
                    kit,
                    berth.container.clone().lock_owned().await,
                    job,
                    &self.watchers,
                )
                .await
            }
            None => container.launch(job, &self.watchers).await,
        }
    }

    /// Removes the reused containers, so that the next episode gets new ones.
    pub async fn retire(&self) {
        let berths =
            std::mem::take(&mut *self.berths.lock().unwrap_or_else(PoisonError::into_inner));
        let remove = async |berth: Berth| {
            if let Some((warm, engine)) =
                berth.container.lock().await.take().zip(self.engine.as_ref())
            {
                container::remove(engine, &warm.id).await;
            }
            let _ = std::fs::remove_dir_all(berth.folder);
        };
        join_all(berths.into_values().map(remove)).await;
    }

    /// Call this once every [`Running`] has been stopped.
    pub async fn close(self) {
        self.retire().await;
        self.watchers.close();
        let network = self.network.into_inner().and_then(Result::ok);
        let remove = async || match (&self.engine, &network) {
            (Some(engine), Some(network)) => engine.api.remove_network(&network.name).await.is_ok(),
            _ => true,
        };
        // Docker lets a network go while its stopped containers are being removed; not all do.
        if let (false, ()) = tokio::join!(remove(), self.watchers.wait()) {
            remove().await;
        }
    }
}
