//! Where one episode after another runs. Containers of different lanes cannot reach each other.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr};
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use futures_util::future::join_all;
use sandlot_base::error::{Error, Result};
use sandlot_io::random;
use sandlot_manifest::Limits;
use tokio::sync::OnceCell;
use tokio_util::task::TaskTracker;

use super::cluster::{EpisodeNetwork, PodHost};
use super::container::Container;
use super::network::Network;
use super::reuse::{SupervisedContainer, SupervisorFiles};
use super::sweep::Leftovers;
use super::{LaunchError, Program, ProgramRun, Running, Wiring, process, reuse};
use crate::engine::{Engine, Image};

/// Each episode that reuse spoils adds this to a lane's setbacks, and each that it does not takes one
/// off. So a program that crashes by chance now and then keeps the speed of reuse.
const SETBACK: u32 = 3;
const MOST_SETBACKS: u32 = 8;

static NO_NETWORK: LazyLock<Network> = LazyLock::new(|| Network {
    name: "none".to_owned(),
    our_address: None,
    is_closed: true,
});

/// The network and the reused containers of one job.
pub struct Lane {
    engine: Option<Engine>,
    network: OnceCell<Result<Network>>,
    default_bridge: OnceCell<Network>,
    /// With it, containers are reused.
    supervisor: Option<Arc<SupervisorFiles>>,
    /// While it is set, containers are fresh even with a supervisor.
    is_reuse_off: AtomicBool,
    setbacks: AtomicU32,
    /// Its containers are those of the pod that we are in, which cannot be replaced.
    is_a_pod: bool,
    /// With it, each container is a pod of its own.
    pod_host: Option<Arc<PodHost>>,
    episode_network: tokio::sync::Mutex<Option<Arc<EpisodeNetwork>>>,
    /// By the key of what it serves.
    containers: Mutex<HashMap<String, ReusableContainer>>,
    /// Removing a container that has exited need not hold up the next episode.
    watchers: TaskTracker,
}

/// The place of one reused container.
#[derive(Clone)]
pub struct ReusableContainer {
    /// The container's name.
    pub name: String,
    /// Its shared folder, which whoever uses it must leave empty.
    pub folder: PathBuf,
    container: Arc<tokio::sync::Mutex<Option<SupervisedContainer>>>,
}

impl ReusableContainer {
    pub(super) fn new(
        name: String,
        folder: PathBuf,
        container: Option<SupervisedContainer>,
    ) -> Self {
        Self {
            name,
            folder,
            container: Arc::new(container.into()),
        }
    }
}

impl Lane {
    /// With `supervisor`, it reuses containers. Nothing is made until it is needed.
    pub fn new(engine: Option<Engine>, supervisor: Option<Arc<SupervisorFiles>>) -> Self {
        Self {
            engine,
            supervisor,
            is_reuse_off: false.into(),
            setbacks: 0.into(),
            is_a_pod: false,
            pod_host: None,
            episode_network: Default::default(),
            network: OnceCell::new(),
            default_bridge: OnceCell::new(),
            containers: Mutex::default(),
            watchers: TaskTracker::new(),
        }
    }

    /// A lane whose containers are pods. Call [`Self::end_episode`] after each episode.
    pub(crate) fn on_pods(host: Arc<PodHost>) -> Self {
        Self {
            pod_host: Some(host),
            ..Self::new(None, None)
        }
    }

    /// Removes what only one episode may have.
    pub(crate) async fn end_episode(&self) {
        let network = self.episode_network.lock().await.take();
        if let Some((host, network)) = self.pod_host.as_ref().zip(network) {
            host.close_network(&network).await;
        }
    }

    async fn episode_network(&self, host: &PodHost, wiring: Wiring) -> Result<Arc<EpisodeNetwork>> {
        let mut network = self.episode_network.lock().await;
        if let Some(network) = &*network {
            return Ok(network.clone());
        }
        let opened = host.open_network(wiring != Wiring::Lane).await?;
        Ok(network.insert(Arc::new(opened)).clone())
    }

    pub(super) fn in_a_pod(containers: HashMap<String, ReusableContainer>) -> Self {
        Self {
            is_a_pod: true,
            containers: containers.into(),
            ..Self::new(None, None)
        }
    }

    /// Then every program has a reusable container, and all share one loopback.
    pub fn is_a_pod(&self) -> bool {
        self.is_a_pod
    }

    /// Whether it is a pod whose containers have been retired.
    pub fn is_spent(&self) -> bool {
        self.is_a_pod && self.containers().is_empty()
    }

    /// Turns reuse off or on again, for a lane that has retired its containers.
    pub fn set_reuse(&self, is_on: bool) {
        self.is_reuse_off.store(!is_on, Relaxed);
    }

    /// Notes how an episode in reused containers went, and says whether reuse is still worth it.
    pub fn note_reuse(&self, spoiled_it: bool) -> bool {
        let before = self.setbacks.load(Relaxed);
        let setbacks = if spoiled_it {
            before + SETBACK
        } else {
            before.saturating_sub(1)
        };
        self.setbacks.store(setbacks, Relaxed);
        setbacks <= MOST_SETBACKS
    }

    fn containers(&self) -> MutexGuard<'_, HashMap<String, ReusableContainer>> {
        self.containers
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// The same container for the same `key`, which must cover all that a container is made with, and
    /// whose code it runs. `None` if this lane uses fresh containers.
    pub fn reusable(&self, role: &str, key: String) -> Result<Option<ReusableContainer>> {
        let mut containers = self.containers();
        let is_needed = !containers.contains_key(&key) && !self.is_reuse_off.load(Relaxed);
        if let Some(supervisor) = self.supervisor.as_ref().filter(|_| is_needed) {
            let name = format!("sandlot-{role}-{}", random::id()?);
            containers.insert(
                key.clone(),
                ReusableContainer::new(name.clone(), supervisor.root.join(name), None),
            );
        }
        Ok(containers.get(&key).cloned())
    }

    /// Await this to its end: a launch that is dropped half-way could leave a container behind.
    pub async fn launch(&self, job: ProgramRun<'_>) -> Result<Running, LaunchError> {
        let (image, run, limits) = match job.program {
            Program::Container { image, run, limits } => (image, run, limits),
            Program::Host {
                command,
                folder,
                inherited,
            } => {
                return process::launch(job, command, folder.as_deref(), inherited, &self.watchers);
            }
        };
        if let Some(host) = &self.pod_host {
            let network = self.episode_network(host, job.wiring).await?;
            return host
                .launch(job, (image, run, limits), &network, &self.watchers)
                .await;
        }
        if let Some(reusable) = job.reusable {
            self.prepare(&job).await?;
            let supervised = reusable.container.clone().lock_owned().await;
            return reuse::launch(image, supervised, job, &self.watchers).await;
        }
        let container = self.container(job.wiring, (image, run, limits)).await?;
        container.launch(job, &self.watchers).await
    }

    /// Starts the job's reusable container, unless that is up. Await this to its end too.
    pub async fn prepare(&self, job: &ProgramRun<'_>) -> Result<(), LaunchError> {
        let (Program::Container { image, run, limits }, Some(reusable), Some(supervisor)) =
            (job.program, job.reusable, &self.supervisor)
        else {
            return Ok(());
        };
        let mut supervised = reusable.container.lock().await;
        if supervised.is_none() {
            let container = self.container(job.wiring, (image, run, limits)).await?;
            *supervised = Some(SupervisedContainer::create(&container, supervisor, job).await?);
        }
        Ok(())
    }

    async fn container<'a>(
        &'a self,
        wiring: Wiring,
        (image, run, limits): (&'a Image, &'a [String], &'a Limits),
    ) -> Result<Container<'a>> {
        let (engine, network) = self.network(wiring).await?;
        Ok(Container {
            engine,
            network,
            image,
            run,
            limits,
        })
    }

    /// Makes its network before a container needs that. If this fails, that container's start says why.
    pub(crate) async fn open_network(&self, wiring: Wiring) {
        let _ = self.network(wiring).await;
    }

    /// The same lane, which from now on runs its programs under `supervisor`.
    pub(crate) fn supervised_by(self, supervisor: Option<Arc<SupervisorFiles>>) -> Self {
        Self { supervisor, ..self }
    }

    async fn network(&self, wiring: Wiring) -> Result<(&Engine, &Network)> {
        let engine = self
            .engine
            .as_ref()
            .ok_or_else(|| Error::machine("there is no engine"))?;
        let network = match wiring {
            // A lane serves one kind of plan, so its first job decides.
            Wiring::Lane | Wiring::ClosedLane => {
                let is_closed = wiring == Wiring::ClosedLane;
                let network = self
                    .network
                    .get_or_init(|| Network::create(engine, is_closed))
                    .await
                    .as_ref()
                    .map_err(Error::clone)?;
                if is_closed && network.our_address.is_none() {
                    return Err(Error::machine("a network with no way out cannot be reached from here")
                        .cause("the network has no bridge on this machine, as with Podman, a rootless engine or one in a virtual machine")
                        .hint("run the hub on Linux beside Docker Engine, or give the league --allow-internet"));
                }
                network
            }
            Wiring::DefaultBridge => {
                self.default_bridge
                    .get_or_init(|| Network::find(engine, "bridge"))
                    .await
            }
            Wiring::None => &NO_NETWORK,
        };
        Ok((engine, network))
    }

    /// The address that we must listen on for `program` to reach us, and the host that it knows that as.
    pub async fn way_to_us(&self, program: &Program, wiring: Wiring) -> Result<(IpAddr, String)> {
        let loopback = IpAddr::from(Ipv4Addr::LOCALHOST);
        if self.is_a_pod || !program.is_container() {
            return Ok((loopback, loopback.to_string()));
        }
        if let Some(host) = &self.pod_host {
            return Ok((host.our_ip(), host.our_ip().to_string()));
        }
        Ok(match self.network(wiring).await?.1.our_address {
            Some(ip) => (ip.into(), ip.to_string()),
            // Docker Desktop leads this name from its virtual machine to our loopback.
            None => (loopback, "host.docker.internal".to_owned()),
        })
    }

    /// Removes the reused containers, so that the next episode gets new ones.
    pub async fn retire(&self) {
        let containers = std::mem::take(&mut *self.containers());
        let remove = async |reusable: ReusableContainer| {
            if let Some(supervised) = reusable.container.lock().await.take() {
                supervised.remove().await;
            }
            let _ = std::fs::remove_dir_all(reusable.folder);
        };
        join_all(containers.into_values().map(remove)).await;
    }

    /// What [`Self::close`] would remove, once its fresh containers have gone.
    pub(crate) async fn leftovers(&self) -> Leftovers {
        self.watchers.close();
        self.watchers.wait().await;
        let network = self.network.get().into_iter().flatten();
        Leftovers {
            containers: self
                .containers()
                .values()
                .map(|it| it.name.clone())
                .collect(),
            networks: network.map(|network| network.name.clone()).collect(),
            tags: Vec::new(),
        }
    }

    /// Call this once every [`Running`] has been stopped.
    pub async fn close(self) {
        self.watchers.close();
        let network = self.network.get().and_then(|made| made.as_ref().ok());
        let remove = async || match (&self.engine, &network) {
            (Some(engine), Some(network)) => engine.api.remove_network(&network.name).await.is_ok(),
            _ => true,
        };
        // A network can often go while containers are being removed: those that are not on it, and
        // with Docker those that have stopped.
        if let (false, (), ()) = tokio::join!(remove(), self.retire(), self.watchers.wait()) {
            remove().await;
        }
    }
}
