//! The Job of a batch, as the API takes it.

use std::time::Duration;

use serde_json::{Value, json};

use super::pod::{self, WORKER};
use super::target::Names;
use crate::manifest::Limits;
use crate::runtime::Kit;

/// Where a role's container finds its socket.
const LINE: &str = "/.sandlot-line";
/// Of the cores that an episode is expected to use, what the worker asks for.
const WORKER_SHARE: f64 = 0.05;

/// The game, or one version of a policy: a container that serves nothing else.
pub struct Role {
    pub container: String,
    /// In the user's words.
    pub label: String,
    pub image: Names,
    pub limits: Limits,
    /// Where its program finds its shared folder.
    pub folder: &'static str,
    /// The part of the batch's episodes that it plays in.
    pub duty: f64,
    /// Its image sets LD_PRELOAD, which the supervisor must start without.
    pub preloads: bool,
}

/// What every pod of a batch holds.
pub struct Layout {
    pub own_image: Names,
    pub roles: Vec<Role>,
    /// Only the worker can read them. It hands each to the programs that it is for.
    pub secrets: Vec<String>,
}

impl Layout {
    pub fn role(&self, container: &str) -> Option<&Role> {
        self.roles.iter().find(|role| role.container == container)
    }

    pub(super) fn job(&self, name: &str, parallelism: usize, patience: Duration) -> Value {
        let labels = json!({"app.kubernetes.io/name": "sandlot"});
        let own_volumes = ["kit", "scratch"].map(str::to_owned);
        let shared = self.roles.iter().flat_map(|role| volumes_of(&role.container));
        let empty = own_volumes.into_iter().chain(volumes_of(WORKER)).chain(shared);
        let mut volumes: Vec<_> = empty.map(|name| json!({"name": name, "emptyDir": {}})).collect();
        if !self.secrets.is_empty() {
            volumes.push(json!({"name": "secrets", "secret": {"secretName": name}}));
        }
        let unpack = self.ours("kit", &["pod", "unpack"], vec![mount("kit", Kit::INSIDE, false)]);
        let containers = [self.worker()].into_iter().chain(self.roles.iter().map(Role::container));
        json!({
            "metadata": {"name": name, "labels": labels},
            "spec": {
                "parallelism": parallelism,
                // A pod that is used up succeeds, and is replaced with no back-off. We end the Job.
                "completions": i32::MAX,
                "backoffLimit": i32::MAX,
                "activeDeadlineSeconds": patience.as_secs(),
                "ttlSecondsAfterFinished": patience.as_secs().min(60),
                "template": {
                    "metadata": {"labels": labels},
                    "spec": {
                        // A supervisor that is started again finds its line closed, and exits 0.
                        "restartPolicy": "OnFailure",
                        "terminationGracePeriodSeconds": 1,
                        "automountServiceAccountToken": false,
                        "enableServiceLinks": false,
                        "nodeSelector": {"kubernetes.io/os": "linux"},
                        "securityContext": {"seccompProfile": {"type": "RuntimeDefault"}},
                        "initContainers": [unpack],
                        "containers": containers.collect::<Vec<_>>(),
                        "volumes": volumes,
                    },
                },
            },
        })
    }

    /// Its first process only keeps the container up. The worker itself comes by exec, whose
    /// output, unlike a container's, goes to no log.
    fn worker(&self) -> Value {
        let mut mounts = vec![mount("scratch", pod::SCRATCH, false)];
        for container in self.roles.iter().map(|role| &*role.container).chain([WORKER]) {
            let places = [pod::files_of(container), pod::line_of(container)];
            let both = volumes_of(container).into_iter().zip(places);
            mounts.extend(both.map(|(volume, place)| mount(&volume, &place, false)));
        }
        mounts.extend((!self.secrets.is_empty()).then(|| mount("secrets", pod::SECRETS, true)));
        let line = pod::line_of(WORKER);
        self.ours(WORKER, &["supervise", pod::SCRATCH, "--line", &line], mounts)
    }

    fn ours(&self, name: &str, arguments: &[&str], mounts: Vec<Value>) -> Value {
        let cores: f64 = self.roles.iter().map(Role::expected_cores).sum();
        json!({
            "name": name,
            "image": self.own_image.remote,
            "imagePullPolicy": self.own_image.pull_policy(),
            "command": ["sandlot"],
            "args": arguments,
            "volumeMounts": mounts,
            "resources": {
                "requests": {"cpu": millicores((cores * WORKER_SHARE).min(1.0)), "memory": "64Mi"},
                "limits": {"cpu": "1", "memory": "1Gi"},
            },
            "securityContext": confined("ALL"),
        })
    }
}

impl Role {
    /// Roles take turns, so the pod as a whole asks for what one episode uses.
    fn expected_cores(&self) -> f64 {
        self.limits.expected_cores * self.duty
    }

    fn container(&self) -> Value {
        let [files, line] = volumes_of(&self.container);
        let memory = (self.limits.expected_memory as f64 * self.duty) as u64;
        let mut limits =
            json!({"cpu": millicores(self.limits.cores), "memory": self.limits.memory.to_string()});
        if self.limits.gpu {
            limits["nvidia.com/gpu"] = "1".into();
        }
        let no_preload = self.preloads.then(|| [json!({"name": "LD_PRELOAD", "value": ""})]);
        json!({
            "name": self.container,
            "image": self.image.remote,
            "imagePullPolicy": self.image.pull_policy(),
            "command": Kit::COMMAND,
            "args": [self.folder, "--line", LINE],
            "env": no_preload,
            "volumeMounts": [
                mount("kit", Kit::INSIDE, true),
                mount(&files, self.folder, false),
                mount(&line, LINE, true),
            ],
            "resources": {
                "requests": {
                    "cpu": millicores(self.expected_cores() * (1.0 - WORKER_SHARE)),
                    "memory": memory.to_string(),
                },
                "limits": limits,
            },
            "securityContext": confined("NET_RAW"),
        })
    }
}

fn volumes_of(container: &str) -> [String; 2] {
    ["files", "line"].map(|kind| format!("{container}-{kind}"))
}

fn mount(volume: &str, place: &str, read_only: bool) -> Value {
    json!({"name": volume, "mountPath": place, "readOnly": read_only})
}

fn millicores(cores: f64) -> String {
    format!("{}m", ((cores * 1000.0) as u64).max(1))
}

fn confined(dropped: &str) -> Value {
    json!({"allowPrivilegeEscalation": false, "capabilities": {"drop": [dropped]}})
}
