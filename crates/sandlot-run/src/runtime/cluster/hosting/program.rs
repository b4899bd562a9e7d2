//! One program's pod, from its creation to its deletion.

use std::net::{IpAddr, SocketAddr};
use std::pin::pin;
use std::time::Duration;

use futures_util::{AsyncReadExt, StreamExt};
use k8s_openapi::api::core::v1::{ContainerState, Pod};
use kube::Api;
use kube::api::{DeleteParams, LogParams, WatchEvent, WatchParams};
use sandlot_base::error::Error;
use sandlot_base::text;
use sandlot_manifest::Limits;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use super::super::{CALL_PATIENCE, Obstacle, PodState, call};
use super::{EpisodeNetwork, PodHost};
use crate::engine::Image;
use crate::runtime::{Ending, LaunchError, LogWriter, ProgramRun, Running, Watcher};

const RETRY: Duration = Duration::from_secs(1);
/// The server ends each watch after this long.
const WATCH: Duration = Duration::from_secs(60);

/// How far a pod has come.
#[derive(Clone)]
enum Stage {
    Waiting(Option<Obstacle>),
    Running(IpAddr),
    /// Its command could not be run, for this reason.
    Unstartable(String),
    Ended(Ending),
}

/// A pod, with the task that follows it.
struct WatchedPod {
    pods: Api<Pod>,
    name: String,
    stage: watch::Receiver<Stage>,
    _task: AbortOnDropHandle<()>,
}

impl PodHost {
    /// Returns once the program runs, or has already ended.
    pub(crate) async fn launch(
        &self,
        job: ProgramRun<'_>,
        container: (&Image, &[String], &Limits),
        network: &EpisodeNetwork,
        watchers: &TaskTracker,
    ) -> Result<Running, LaunchError> {
        let (secret, pod) = (
            self.secret(&job, network)?,
            self.pod(&job, container, network)?,
        );
        let secrets = Api::default_namespaced(self.cluster.client.clone());
        call(secrets.create(&Default::default(), &secret))
            .await
            .map_err(self.cluster.failed("create a Secret"))?;
        call(self.pods().create(&Default::default(), &pod))
            .await
            .map_err(self.cluster.failed("create a pod"))?;

        let mut pod = WatchedPod::new(self.pods(), job.name.clone(), container.2.memory);
        let ip = match self.await_start(&mut pod).await {
            Ok(ip) => ip,
            Err(error) => {
                pod.delete().await;
                return Err(error);
            }
        };
        let addresses = job
            .ports
            .iter()
            .filter_map(|port| Some(SocketAddr::new(ip?, port.inside)));
        let (running, watcher) = Running::new(job.name, None, addresses.collect());
        // A pod's two streams come as one.
        watchers.spawn(pod.follow(job.stdout, watcher));
        Ok(running)
    }

    /// Gives its address, unless it has ended already.
    async fn await_start(&self, pod: &mut WatchedPod) -> Result<Option<IpAddr>, LaunchError> {
        let patience = self.settings.target.patience;
        // A pod that no node takes may be taken when another episode ends.
        let is_settled = |stage: &Stage| {
            !matches!(
                stage,
                Stage::Waiting(None | Some(Obstacle::Unschedulable(_)))
            )
        };
        let settled = async { drop(pod.stage.wait_for(is_settled).await) };
        let _ = self
            .stop
            .run_until_cancelled(timeout(patience, settled))
            .await;
        let why = match pod.stage.borrow().clone() {
            Stage::Running(ip) => return Ok(Some(ip)),
            Stage::Ended(_) => return Ok(None),
            Stage::Unstartable(why) => return Err(LaunchError::Program(why)),
            Stage::Waiting(Some(
                Obstacle::Unschedulable(why)
                | Obstacle::Unpullable { why, .. }
                | Obstacle::Unstartable { why, .. },
            )) => why,
            Stage::Waiting(None) => format!("it did not start within {}", text::duration(patience)),
        };
        Err(
            Error::machine(format!("cannot start a pod in {}", self.cluster))
                .cause(why)
                .into(),
        )
    }
}

impl WatchedPod {
    /// `memory` is its limit.
    fn new(pods: Api<Pod>, name: String, memory: u64) -> Self {
        let (tell, stage) = watch::channel(Stage::Waiting(None));
        let own = WatchParams::default().fields(&format!("metadata.name={name}"));
        let (api, own) = (
            pods.clone(),
            own.disable_bookmarks().timeout(WATCH.as_secs() as u32),
        );
        let task = tokio::spawn(async move {
            let apply = async |event| {
                let new = match event {
                    Ok(WatchEvent::Added(pod) | WatchEvent::Modified(pod)) => {
                        Stage::of(&pod, memory)
                    }
                    Ok(WatchEvent::Deleted(_)) => {
                        Stage::Ended(Ending::Lost("its pod was deleted".to_owned()))
                    }
                    _ => return,
                };
                if !tell.borrow().has_ended() {
                    tell.send_replace(new);
                }
            };
            loop {
                // From version 0, a watch begins with the pod as it is now.
                if let Ok(events) = call(api.watch(&own, "0")).await {
                    let _ = timeout(WATCH + CALL_PATIENCE, events.for_each(apply)).await;
                }
                sleep(RETRY).await;
            }
        });
        Self {
            pods,
            name,
            stage,
            _task: AbortOnDropHandle::new(task),
        }
    }

    async fn follow(self, log: LogWriter, watcher: Watcher) {
        let copying = tokio::spawn(copy_log(self.pods.clone(), self.name.clone(), log));
        let (mut copying, mut stage) = (AbortOnDropHandle::new(copying), self.stage.clone());
        let mut ended = pin!(async move { drop(stage.wait_for(Stage::has_ended).await) });
        if watcher.stop.run_until_cancelled(&mut ended).await.is_none() {
            self.delete().await;
            let _ = timeout(CALL_PATIENCE, ended).await;
        }
        if timeout(CALL_PATIENCE, &mut copying).await.is_err() {
            copying.abort();
            let _ = copying.await;
        }
        let stage = self.stage.borrow().clone();
        watcher.report(match stage {
            Stage::Ended(Ending::Lost(_)) if watcher.stop.is_cancelled() => Ending::Signal(9),
            Stage::Ended(ending) => ending,
            _ => Ending::Lost("the cluster did not end it".to_owned()),
        });
        self.delete().await;
    }

    /// If this fails, the pod goes with its network policy.
    async fn delete(&self) {
        let _ = call(self.pods.delete(&self.name, &DeleteParams::background())).await;
    }
}

async fn copy_log(pods: Api<Pod>, name: String, mut log: LogWriter) {
    let to_its_end = LogParams {
        follow: true,
        ..LogParams::default()
    };
    let Ok(stream) = call(pods.log_stream(&name, &to_its_end)).await else {
        return log.write(b"[sandlot could not read this log from the cluster]\n");
    };
    let (mut stream, mut piece) = (pin!(stream), vec![0; 16 << 10]);
    while let Ok(size @ 1..) = stream.read(&mut piece).await {
        log.write(&piece[..size]);
    }
}

impl Stage {
    fn of(pod: &Pod, memory: u64) -> Self {
        let status = pod.status.clone().unwrap_or_default();
        let container = status.container_statuses.into_iter().flatten().next();
        let ContainerState {
            running,
            terminated,
            ..
        } = container.and_then(|it| it.state).unwrap_or_default();
        let mut conditions = status.conditions.iter().flatten();
        // An eviction or a deletion kills a sound program too.
        let was_taken =
            conditions.any(|it| it.type_ == "DisruptionTarget") || status.reason.is_some();
        if was_taken {
            return Self::Ended(Ending::Lost(
                status.message.unwrap_or("its pod was evicted".to_owned()),
            ));
        }
        if let Some(end) = terminated {
            return match end.reason.as_deref() {
                _ if pod.metadata.deletion_timestamp.is_some() => {
                    Self::Ended(Ending::Lost("its pod was deleted".to_owned()))
                }
                Some("StartError") => Self::Unstartable(end.message.unwrap_or_default()),
                Some("OOMKilled") => Self::Ended(Ending::OutOfMemory(memory)),
                _ => Self::Ended(Ending::Status(end.exit_code)),
            };
        }
        match running.and(status.pod_ip).and_then(|ip| ip.parse().ok()) {
            Some(ip) => Self::Running(ip),
            None => Self::Waiting(PodState::of(pod).and_then(|state| state.obstacle)),
        }
    }

    fn has_ended(&self) -> bool {
        matches!(self, Self::Ended(_) | Self::Unstartable(_))
    }
}
