//! The Job of a batch, as the API takes it.

use std::time::Duration;

use sandlot_base::error::{Error, Result};
use sandlot_manifest::Limits;
use serde_json::{Value, json};

use super::pod;
use super::pod::WORKER;
use super::target::Names;
use crate::runtime::SupervisorFiles;

/// Where a role's container finds its socket.
const LINE: &str = "/.sandlot-line";
/// Of the cores that an episode is expected to use, what the worker asks for.
const WORKER_SHARE: f64 = 0.05;
const ARCHITECTURE: &str = "kubernetes.io/arch";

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

    pub(super) fn job(&self, name: &str, parallelism: usize, patience: Duration) -> Result<Value> {
        let labels = json!({"app.kubernetes.io/name": "sandlot"});
        let own_volumes = ["kit", "scratch"].map(str::to_owned);
        let shared = self
            .roles
            .iter()
            .flat_map(|role| volumes_of(&role.container));
        let empty = own_volumes
            .into_iter()
            .chain(volumes_of(WORKER))
            .chain(shared);
        let mut volumes: Vec<_> = empty
            .map(|name| json!({"name": name, "emptyDir": {}}))
            .collect();
        if !self.secrets.is_empty() {
            volumes.push(json!({"name": "secrets", "secret": {"secretName": name}}));
        }
        let unpack = self.ours(
            "kit",
            &["pod", "unpack"],
            vec![mount("kit", SupervisorFiles::INSIDE, false)],
        );
        let containers = [self.worker()]
            .into_iter()
            .chain(self.roles.iter().map(Role::container));
        let (selector, affinity) = self.nodes()?;
        Ok(json!({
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
                        "nodeSelector": selector,
                        "affinity": affinity,
                        "securityContext": {"seccompProfile": {"type": "RuntimeDefault"}},
                        "initContainers": [unpack],
                        "containers": containers.collect::<Vec<_>>(),
                        "volumes": volumes,
                    },
                },
            },
        }))
    }

    /// The nodes that a pod must run on, and those that it should.
    fn nodes(&self) -> Result<(Value, Value)> {
        let images = [&self.own_image]
            .into_iter()
            .chain(self.roles.iter().map(|role| &role.image));
        let known = images.filter_map(|image| Some((image, image.architecture.as_deref()?)));
        let (certain, likely): (Vec<_>, Vec<_>) = known.partition(|(image, _)| image.is_our_copy);
        let mut selector = json!({"kubernetes.io/os": "linux"});
        let Some(&(first, architecture)) = certain.first() else {
            let preference = likely.first().map(|(_, architecture)| {
                let wish = json!({"key": ARCHITECTURE, "operator": "In", "values": [architecture]});
                let term = json!({"weight": 100, "preference": {"matchExpressions": [wish]}});
                json!({"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [term]}})
            });
            return Ok((selector, preference.into()));
        };
        if let Some((other, its)) = certain.iter().find(|(_, its)| *its != architecture) {
            return Err(Error::input("no node can run all of the batch's images")
                .cause(format!(
                    "{} is for {architecture}, and {} for {its}",
                    first.local, other.local
                ))
                .hint(
                    "build them for one platform, or name the cluster's own copy with --map-image",
                ));
        }
        selector[ARCHITECTURE] = architecture.into();
        Ok((selector, Value::Null))
    }

    /// Its first process only keeps the container up. The worker itself comes by exec, whose
    /// output, unlike a container's, goes to no log.
    fn worker(&self) -> Value {
        let mut mounts = vec![mount("scratch", pod::SCRATCH, false)];
        for container in self
            .roles
            .iter()
            .map(|role| &*role.container)
            .chain([WORKER])
        {
            let places = [pod::files_of(container), pod::line_of(container)];
            let both = volumes_of(container).into_iter().zip(places);
            mounts.extend(both.map(|(volume, place)| mount(&volume, &place, false)));
        }
        mounts.extend((!self.secrets.is_empty()).then(|| mount("secrets", pod::SECRETS, true)));
        let line = pod::line_of(WORKER);
        self.ours(
            WORKER,
            &["supervise", pod::SCRATCH, "--line", &line],
            mounts,
        )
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
        let no_preload = self
            .preloads
            .then(|| [json!({"name": "LD_PRELOAD", "value": ""})]);
        json!({
            "name": self.container,
            "image": self.image.remote,
            "imagePullPolicy": self.image.pull_policy(),
            "command": SupervisorFiles::COMMAND,
            "args": [self.folder, "--line", LINE],
            "env": no_preload,
            "volumeMounts": [
                mount("kit", SupervisorFiles::INSIDE, true),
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

#[cfg(test)]
mod tests {
    use sandlot_manifest::Resources;

    use super::*;
    use crate::engine::Image;
    use crate::runtime::cluster::Target;

    /// The pod for sandlot's image and a game's, each a name and its platform on this machine.
    fn pod(images: [(&str, &str); 2]) -> Result<Value> {
        let [own_image, image] = images.map(|(name, platform)| {
            Target::default().names_of(&Image {
                platform: platform.to_owned(),
                ..Image::unseen(name)
            })
        });
        let (container, label, limits) = (
            "game".into(),
            String::new(),
            Resources::default().limits("")?,
        );
        let game = Role {
            container,
            label,
            image,
            limits,
            folder: "/",
            duty: 1.0,
            preloads: false,
        };
        let layout = Layout {
            own_image,
            roles: vec![game],
            secrets: Vec::new(),
        };
        Ok(layout.job("job", 1, Duration::ZERO)?["spec"]["template"]["spec"].take())
    }

    #[test]
    fn a_pod_goes_to_nodes_that_can_run_its_images() {
        let (own, published) = (
            ("sandlot:1", "linux/arm64"),
            ("r.example/game", "linux/amd64"),
        );
        assert_eq!(
            pod([own, published]).unwrap()["nodeSelector"][ARCHITECTURE],
            "arm64"
        );

        let unsure = pod([("r.example/sandlot", ""), published]).unwrap();
        assert_eq!(unsure["nodeSelector"], json!({"kubernetes.io/os": "linux"}));
        assert!(
            unsure["affinity"]
                .to_string()
                .contains(r#""values":["amd64"]"#)
        );

        let error = pod([own, ("game:1", "linux/amd64")]).unwrap_err();
        assert_eq!(
            error.causes,
            ["sandlot:1 is for arm64, and game:1 for amd64"]
        );
    }

    #[test]
    fn the_shipped_policy_lets_names_be_looked_up_at_any_address() {
        let source = include_str!("../../../../../deploy/kubernetes/network-policy.yaml");
        let policy: Value = serde_saphyr::from_str(source).unwrap();
        let ports = ["UDP", "TCP"].map(|protocol| json!({"protocol": protocol, "port": 53}));
        assert_eq!(policy["spec"]["egress"][0], json!({"ports": ports}));
    }
}
