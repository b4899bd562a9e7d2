//! A batch's Job, from its creation to its deletion.

use std::convert::Infallible;
use std::time::Duration;

use futures_util::StreamExt;
use k8s_openapi::api::batch::v1 as batch;
use k8s_openapi::api::core::v1::{Event, Pod, Secret};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use kube::api::{
    AttachParams, AttachedProcess, DeleteParams, ListParams, Patch, WatchEvent, WatchParams,
};
use kube::{Api, ResourceExt};
use sandlot_base::error::{Error, Result, root_cause};
use sandlot_base::json;
use sandlot_io::random;
use serde_json::json;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use super::pod::{SECRETS_FILE, WORKER};
use super::{CALL_PATIENCE, Cluster, Layout, PodState, Pods, Refusal, call};

const RETRY: Duration = Duration::from_secs(1);
/// The server ends each watch after this long, so one that lasts longer has lost its connection.
const WATCH: Duration = Duration::from_secs(60);
const STREAM_BUFFER: usize = 256 << 10;

/// A batch's Job on a cluster.
pub struct KubernetesJob {
    /// Its name there.
    pub name: String,
    cluster: Cluster,
    jobs: Api<batch::Job>,
    pods: Api<Pod>,
    created: Instant,
    patience: Duration,
}

impl Cluster {
    /// The Job lives for `patience`, and for that long after each renewal.
    pub async fn start(
        &self,
        layout: &Layout,
        pods: usize,
        patience: Duration,
    ) -> Result<KubernetesJob> {
        let job = KubernetesJob {
            name: format!("sandlot-{}", random::id()?),
            cluster: self.clone(),
            jobs: Api::default_namespaced(self.client.clone()),
            pods: Api::default_namespaced(self.client.clone()),
            created: Instant::now(),
            patience,
        };
        let wanted = layout.job(&job.name, pods, patience)?;
        let created = call(job.jobs.create(&Default::default(), &wanted)).await;
        let uid = created.map_err(self.failed("create a Job"))?.uid();
        if layout.secrets.is_empty() {
            return Ok(job);
        }
        let owner = OwnerReference {
            api_version: "batch/v1".to_owned(),
            kind: "Job".to_owned(),
            name: job.name.clone(),
            uid: uid.unwrap_or_default(),
            ..OwnerReference::default()
        };
        let secret = Secret {
            metadata: ObjectMeta {
                name: Some(job.name.clone()),
                owner_references: Some(vec![owner]),
                ..ObjectMeta::default()
            },
            immutable: Some(true),
            string_data: Some([(SECRETS_FILE.to_owned(), json::compact(&layout.secrets))].into()),
            ..Secret::default()
        };
        let secrets = Api::default_namespaced(self.client.clone());
        if let Err(refusal) = call(secrets.create(&Default::default(), &secret)).await {
            let _ = job.delete().await;
            return Err(self.failed("create a Secret")(refusal));
        }
        Ok(job)
    }
}

impl KubernetesJob {
    /// Keeps moving its deadline on, so that it ends by itself only if we are killed. Returns
    /// once it is gone.
    pub async fn renew(&self) -> Error {
        let mut pause = self.patience / 10;
        loop {
            sleep(pause).await;
            let deadline = (self.created.elapsed() + self.patience).as_secs();
            let patch = Patch::Merge(json!({"spec": {"activeDeadlineSeconds": deadline}}));
            pause = match call(self.jobs.patch(&self.name, &Default::default(), &patch)).await {
                Ok(_) => self.patience / 10,
                Err(Refusal {
                    is_not_found: false,
                    ..
                }) => RETRY,
                Err(_) => {
                    return Error::machine(format!("the Job {} was deleted", self.name))
                        .hint("--resume finishes the batch");
                }
            };
        }
    }

    /// Keeps `known` up to date. `is_away` is told why, each time that the server cannot be asked.
    pub async fn watch(&self, known: &watch::Sender<Pods>, is_away: impl Fn(Error)) -> Infallible {
        let label = format!("job-name={}", self.name);
        // With bookmarks, the server needs a feature that older versions of etcd lack.
        let ours = WatchParams::default().labels(&label).disable_bookmarks();
        let ours = ours.timeout(WATCH.as_secs() as u32);
        let failed = |why| {
            is_away(self.cluster.failed("watch the pods")(Refusal {
                is_not_found: false,
                why,
            }))
        };
        loop {
            // From version 0, a watch begins with every pod as it is now.
            match call(self.pods.watch(&ours, "0")).await {
                Ok(events) => {
                    let apply = events.for_each(async |event| match event {
                        Ok(WatchEvent::Added(pod) | WatchEvent::Modified(pod)) => {
                            update(known, pod.name_any(), PodState::of(&pod));
                        }
                        Ok(WatchEvent::Deleted(pod)) => update(known, pod.name_any(), None),
                        Ok(WatchEvent::Bookmark(_)) => {}
                        Ok(WatchEvent::Error(status)) => failed(status.message),
                        Err(error) => failed(root_cause(&error)),
                    });
                    let _ = timeout(WATCH + CALL_PATIENCE, apply).await;
                }
                Err(refusal) => failed(refusal.why),
            }
            sleep(RETRY).await;
        }
    }

    /// Why the Job, or the pod of this name, is not getting on, if an event says.
    pub async fn complaint(&self, name: &str) -> Option<String> {
        let events = Api::<Event>::default_namespaced(self.cluster.client.clone());
        let about =
            ListParams::default().fields(&format!("involvedObject.name={name},type=Warning"));
        call(events.list(&about)).await.ok()?.items.pop()?.message
    }

    /// Starts the worker in a pod.
    pub async fn enter(&self, pod: &str) -> Result<AttachedProcess, String> {
        let streams = AttachParams::default()
            .container(WORKER)
            .stdin(true)
            .max_stdin_buf_size(STREAM_BUFFER)
            .max_stdout_buf_size(STREAM_BUFFER);
        let entered = call(self.pods.exec(pod, ["sandlot", "pod", "work"], &streams)).await;
        entered.map_err(|refusal| refusal.why)
    }

    /// Its pods and its Secret go with it.
    pub async fn delete(self) -> Result<()> {
        match call(self.jobs.delete(&self.name, &DeleteParams::background())).await {
            Ok(_)
            | Err(Refusal {
                is_not_found: true, ..
            }) => Ok(()),
            Err(refusal) => Err(self.cluster.failed(&format!("delete {}", self.name))(
                refusal,
            )),
        }
    }
}

fn update(known: &watch::Sender<Pods>, name: String, state: Option<PodState>) {
    known.send_if_modified(|pods| match state {
        Some(state) => pods.insert(name, state.clone()) != Some(state),
        None => pods.remove(&name).is_some(),
    });
}
