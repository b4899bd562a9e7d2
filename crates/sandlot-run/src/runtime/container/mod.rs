//! Programs as containers, through the Engine API.

use std::collections::HashMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use bollard::container::{AttachContainerResults, LogOutput};
use bollard::models::{
    ContainerCreateBody, ContainerInspectResponse, DeviceRequest, HostConfig, HostConfigLogConfig,
    Mount, MountType, PortBinding,
};
use bollard::query_parameters::{
    AttachContainerOptions, ContainerArchiveInfoOptions, CreateContainerOptions,
    RemoveContainerOptions, WaitContainerOptions,
};
use futures_util::future::join_all;
use futures_util::{Stream, StreamExt};
use sandlot_base::error::Result;
use sandlot_manifest::Limits;
use tokio_util::task::TaskTracker;

use super::network::{Network, labels};
use super::{
    Ending, Folder, LaunchError, LogWriter, Port, ProgramRun, Running, Trust, Watcher, reclaim,
};
use crate::engine::{ELSEWHERE_HINT, Engine, Image, explain, failed, status_of};

const MOST_PROCESSES: i64 = 1024;
/// How long the engine gets to kill a container, and to hand over the last of its output.
pub const ENGINE_PATIENCE: Duration = Duration::from_secs(30);
const DEFAULT_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

pub struct Container<'a> {
    pub engine: &'a Engine,
    pub network: &'a Network,
    pub image: &'a Image,
    pub run: &'a [String],
    pub limits: &'a Limits,
}

impl Container<'_> {
    pub async fn launch(
        &self,
        job: ProgramRun<'_>,
        watchers: &TaskTracker,
    ) -> Result<Running, LaunchError> {
        let (id, streams, addresses) = self.start(&job, self.body(&job)).await?;
        let (running, watcher) = Running::new(job.name, Some(id.clone()), addresses);
        let watched = Watched {
            engine: self.engine.clone(),
            id,
            folder: job.folder,
            memory: self.limits.memory,
        };
        watchers.spawn(watched.watch(drain(streams.output, job.stdout, job.stderr), watcher));
        Ok(running)
    }

    /// Gives the container's id, its streams and the addresses of its ports, or leaves nothing.
    pub async fn start(
        &self,
        job: &ProgramRun<'_>,
        body: ContainerCreateBody,
    ) -> Result<(String, AttachContainerResults, Vec<SocketAddr>), LaunchError> {
        let (api, stdin) = (&self.engine.api, body.open_stdin == Some(true));
        let options = CreateContainerOptions {
            name: Some(job.name.clone()),
            ..Default::default()
        };
        let id = api
            .create_container(Some(options), body)
            .await
            .map_err(refusal)?
            .id;
        let start = async {
            let options = AttachContainerOptions {
                stream: true,
                stdin,
                stdout: true,
                stderr: true,
                ..Default::default()
            };
            let streams = api.attach_container(&id, Some(options)).await?;
            api.start_container(&id, None).await?;
            let started = if job.ports.is_empty() {
                None
            } else {
                Some(self.engine.container(&id).await?)
            };
            let addresses = job
                .ports
                .iter()
                .map(|&port| self.address(port, started.as_ref()?));
            Ok((
                streams,
                addresses.collect::<Option<_>>().unwrap_or_default(),
            ))
        };
        match start.await {
            Ok((streams, addresses)) => Ok((id, streams, addresses)),
            Err(error) => {
                remove(self.engine, &id).await;
                Err(refusal(error))
            }
        }
    }

    /// The port of 127.0.0.1 to publish `port` on, unless we can reach the container itself.
    fn published(&self, port: Port) -> Option<u16> {
        port.loopback
            .or(self.network.our_address.is_none().then_some(0))
            .filter(|_| !self.network.is_closed)
    }

    fn address(&self, port: Port, started: &ContainerInspectResponse) -> Option<SocketAddr> {
        let settings = started.network_settings.as_ref()?;
        if self.published(port).is_none() {
            let ip = settings
                .networks
                .as_ref()?
                .values()
                .next()?
                .ip_address
                .as_ref()?;
            return Some(SocketAddr::new(ip.parse().ok()?, port.inside));
        }
        let binding = settings
            .ports
            .as_ref()?
            .get(&format!("{}/tcp", port.inside))?
            .as_ref()?
            .first()?;
        Some(
            (
                Ipv4Addr::LOCALHOST,
                binding.host_port.as_ref()?.parse().ok()?,
            )
                .into(),
        )
    }

    pub fn body(&self, job: &ProgramRun) -> ContainerCreateBody {
        let binding = |&port: &Port| {
            let host_port = Some(self.published(port)?)
                .filter(|&n| n > 0)
                .map(|n| n.to_string());
            let binding = PortBinding {
                host_ip: Some(Ipv4Addr::LOCALHOST.to_string()),
                host_port,
            };
            Some((format!("{}/tcp", port.inside), Some(vec![binding])))
        };
        let bindings: HashMap<_, _> = job.ports.iter().filter_map(binding).collect();
        let (memory, is_a_stranger) = (
            i64::try_from(self.limits.memory).ok(),
            job.trust == Trust::Stranger,
        );
        let in_memory = job.folders_in_memory();
        let gpu = DeviceRequest {
            count: Some(1),
            capabilities: Some(vec![vec!["gpu".into()]]),
            ..Default::default()
        };
        // Another's image may need its own user; what that leaves behind is reclaimed.
        let runs_as_us = self.image.is_ours && !self.engine.features.remaps_users;
        let user = format!(
            "{}:{}",
            rustix::process::getuid().as_raw(),
            rustix::process::getgid().as_raw()
        );
        let cores = self.limits.cores.min(self.engine.cores as f64);
        let mut body = ContainerCreateBody {
            image: Some(self.image.id.clone()),
            entrypoint: self.run.first().map(|program| vec![program.clone()]),
            cmd: self.run.get(1..).map(<[String]>::to_vec),
            env: Some(
                job.env
                    .iter()
                    .map(|(name, value)| format!("{name}={value}"))
                    .collect(),
            ),
            user: runs_as_us.then_some(user),
            labels: Some(labels()),
            exposed_ports: Some(bindings.keys().cloned().collect()),
            host_config: Some(HostConfig {
                network_mode: Some(self.network.name.clone()),
                port_bindings: Some(bindings),
                readonly_rootfs: Some(!in_memory.is_empty()),
                tmpfs: (!in_memory.is_empty()).then(|| {
                    let options = |path: &&str| (path.to_string(), "exec,mode=1777".to_owned());
                    in_memory.iter().map(options).collect()
                }),
                nano_cpus: self
                    .engine
                    .features
                    .limits_cpu
                    .then_some((cores * 1e9) as i64),
                memory,
                memory_swap: memory,
                pids_limit: Some(MOST_PROCESSES),
                device_requests: self.limits.gpu.then(|| vec![gpu]),
                cap_drop: Some(vec![
                    if job.trust == Trust::Usual {
                        "NET_RAW"
                    } else {
                        "ALL"
                    }
                    .to_owned(),
                ]),
                security_opt: Some(vec!["no-new-privileges".to_owned()]),
                // We read the output as it comes; the engine's own copy would have no cap.
                log_config: Some(HostConfigLogConfig {
                    typ: Some("none".to_owned()),
                    config: None,
                }),
                ..Default::default()
            }),
            ..Default::default()
        };
        if !is_a_stranger {
            self.mount(&job.folder, &mut body);
        }
        body
    }

    pub fn mount(&self, folder: &Folder, body: &mut ContainerCreateBody) {
        let (host, source) = (
            body.host_config.get_or_insert_default(),
            folder.host.display(),
        );
        // Only the older form of a mount can ask for a label. It takes no path with a colon, and
        // creates a missing folder instead of failing, so it is used only where it is needed.
        if self.engine.features.has_selinux {
            let access = if folder.read_only { "ro" } else { "rw" };
            host.binds
                .get_or_insert_default()
                .push(format!("{source}:{}:{access},z", folder.inside));
            return;
        }
        host.mounts.get_or_insert_default().push(Mount {
            typ: Some(MountType::BIND),
            source: Some(source.to_string()),
            target: Some(folder.inside.to_owned()),
            read_only: Some(folder.read_only),
            ..Default::default()
        });
    }
}

/// Sorts an engine's refusal by whose fault it is.
fn refusal(error: bollard::errors::Error) -> LaunchError {
    let why = explain(&error);
    let of_the_image = [
        "exec: ",
        "executable file",
        "o command specified",
        "unable to find user",
        "chdir to cwd",
    ];
    if let Some(start) = of_the_image.iter().find_map(|words| why.find(words)) {
        let start = why[..start].rfind(": ").map_or(0, |colon| colon + 2);
        return LaunchError::Program(why[start..].trim_end_matches(": unknown").to_owned());
    }
    let error = failed("start a container")(error);
    let says = |phrases: [&str; 2]| phrases.iter().any(|phrase| why.contains(phrase));
    LaunchError::Host(if says(["bind source path", "ounts denied"]) {
        error.hint(format!(
            "give -o a folder that the engine shares, or {ELSEWHERE_HINT}"
        ))
    } else if says(["invalid volume specification", "incorrect volume format"]) {
        error.hint("with SELinux, give -o a folder that has no colon in its path")
    } else {
        error
    })
}

struct Watched {
    engine: Engine,
    id: String,
    folder: Folder,
    memory: u64,
}

impl Watched {
    async fn watch(self, drain: impl Future<Output = ()> + Send + 'static, watcher: Watcher) {
        let api = &self.engine.api;
        let mut draining = tokio::spawn(drain);
        let overdue = async {
            watcher.stop.cancelled().await;
            tokio::join!(
                api.kill_container(&self.id, None),
                tokio::time::sleep(ENGINE_PATIENCE)
            )
        };
        let ending = tokio::select! {
            ending = ended(&self.engine, &self.id, self.memory) => ending,
            _ = overdue => Ending::Lost("the engine did not kill it".to_owned()),
        };
        if tokio::time::timeout(ENGINE_PATIENCE, &mut draining)
            .await
            .is_err()
        {
            draining.abort();
            let _ = draining.await;
        }
        reclaim::reclaim(&self.engine, &self.id, &self.folder).await;
        watcher.report(ending);
        remove(&self.engine, &self.id).await;
    }
}

/// Waits for a container to stop. `memory` is its limit.
pub async fn ended(engine: &Engine, id: &str, memory: u64) -> Ending {
    loop {
        // A wait can also end because its request timed out, so the record decides.
        engine.api.wait_container(id, None).next().await;
        let state = match engine.container(id).await {
            Ok(container) => container.state.unwrap_or_default(),
            Err(error) => return Ending::Lost(explain(&error)),
        };
        match (state.running, state.exit_code.unwrap_or_default() as i32) {
            (Some(true), _) => tokio::time::sleep(Duration::from_millis(10)).await,
            (_, 1..) if state.oom_killed == Some(true) => {
                return Ending::OutOfMemory(memory);
            }
            (_, code) => return Ending::Status(code),
        }
    }
}

async fn drain<E>(
    mut output: impl Stream<Item = Result<LogOutput, E>> + Unpin,
    mut stdout: LogWriter,
    mut stderr: LogWriter,
) {
    while let Some(Ok(piece)) = output.next().await {
        match piece {
            LogOutput::StdErr { message } => stderr.write(&message),
            other => stdout.write(&other.into_bytes()),
        }
    }
}

pub async fn remove(engine: &Engine, id: &str) {
    let options = RemoveContainerOptions {
        force: true,
        v: true,
        link: false,
    };
    let removed = engine.api.remove_container(id, Some(options)).await;
    // Another run's sweep is at it, and its network can go only once that is done.
    if removed.is_err_and(|error| status_of(&error) == Some(409)) {
        let mut gone = engine.api.wait_container(
            id,
            Some(WaitContainerOptions {
                condition: "removed".to_owned(),
            }),
        );
        let _ = tokio::time::timeout(ENGINE_PATIENCE, gone.next()).await;
    }
}

/// A container that is never started, to look at an image's files through.
pub async fn create_idle(engine: &Engine, image: &Image) -> Result<String> {
    let body = ContainerCreateBody {
        image: Some(image.id.clone()),
        entrypoint: Some(vec!["none".to_owned()]),
        labels: Some(labels()),
        ..Default::default()
    };
    let created = engine
        .api
        .create_container(None::<CreateContainerOptions>, body)
        .await;
    Ok(created
        .map_err(failed(format!("look into {}", image.name)))?
        .id)
}

/// Whether `image` has `program`, looked up as it would be at the start.
pub async fn has_program(engine: &Engine, image: &Image, program: &str) -> Result<bool> {
    let id = create_idle(engine, image).await?;
    let path = image
        .env
        .iter()
        .find_map(|pair| pair.strip_prefix("PATH="))
        .unwrap_or(DEFAULT_PATH);
    let folders = if program.contains('/') {
        vec![&*image.workdir]
    } else {
        path.split(':').collect()
    };
    let exists = async |folder: &str| {
        let path = std::path::Path::new("/")
            .join(folder)
            .join(program)
            .display()
            .to_string();
        engine
            .api
            .get_container_archive_info(&id, Some(ContainerArchiveInfoOptions { path }))
            .await
            .is_ok()
    };
    let found = join_all(folders.into_iter().map(exists))
        .await
        .contains(&true);
    remove(engine, &id).await;
    Ok(found)
}

#[cfg(test)]
mod tests;
