//! The Job of a batch, as the API takes it.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::api::batch::v1::{Job, JobSpec};
use k8s_openapi::api::core::v1::{
    Affinity, Capabilities, Container, EnvVar, NodeAffinity, NodeSelectorRequirement,
    NodeSelectorTerm, PodSecurityContext, PodSpec, PodTemplateSpec, PreferredSchedulingTerm,
    ResourceRequirements, SeccompProfile, SecretVolumeSource, SecurityContext, Volume, VolumeMount,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube::api::ObjectMeta;
use sandlot_base::error::{Error, Result};
use sandlot_manifest::Limits;

use super::pod;
use super::pod::WORKER;
use super::target::Names;
use crate::runtime::SupervisorFiles;

/// Where a role's container finds its socket.
const LINE: &str = "/.sandlot-line";
/// Of the cores that an episode is expected to use, what the worker asks for.
const WORKER_SHARE: f64 = 0.05;
/// The volume with the supervisor's files, and the container that fills it.
const SUPERVISOR: &str = "kit";
const ARCHITECTURE: &str = "kubernetes.io/arch";

/// The game, or one version of a policy: a container that serves nothing else.
pub struct Role {
    /// The container's name in the pod.
    pub container: String,
    /// In the user's words.
    pub label: String,
    /// Its image.
    pub image: Names,
    /// Its processor and memory.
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
    /// The image of sandlot itself.
    pub own_image: Names,
    /// The game, and then the players.
    pub roles: Vec<Role>,
    /// Only the worker can read them. It hands each to the programs that it is for.
    pub secrets: Vec<String>,
}

impl Layout {
    /// The role of the container that has this name.
    pub fn role(&self, container: &str) -> Option<&Role> {
        self.roles.iter().find(|role| role.container == container)
    }

    pub(super) fn job(&self, name: &str, parallelism: usize, patience: Duration) -> Result<Job> {
        let labelled = ObjectMeta {
            labels: Some([("app.kubernetes.io/name".to_owned(), "sandlot".to_owned())].into()),
            ..ObjectMeta::default()
        };
        let spec = JobSpec {
            parallelism: Some(parallelism.try_into().unwrap_or(i32::MAX)),
            // A pod that is used up succeeds, and is replaced with no back-off. We end the Job.
            completions: Some(i32::MAX),
            backoff_limit: Some(i32::MAX),
            active_deadline_seconds: Some(patience.as_secs() as i64),
            ttl_seconds_after_finished: Some(patience.as_secs().min(60) as i32),
            template: PodTemplateSpec {
                metadata: Some(labelled.clone()),
                spec: Some(self.pod(name)?),
            },
            ..JobSpec::default()
        };
        Ok(Job {
            metadata: ObjectMeta {
                name: Some(name.to_owned()),
                ..labelled
            },
            spec: Some(spec),
            status: None,
        })
    }

    /// The Secret has the name of the Job.
    fn pod(&self, job_name: &str) -> Result<PodSpec> {
        let unpack_mounts = vec![mount(SUPERVISOR, SupervisorFiles::INSIDE, false)];
        let unpack = self.our_container(SUPERVISOR, &["pod", "unpack"], unpack_mounts);
        let mut containers = vec![self.worker()];
        containers.extend(self.roles.iter().map(Role::container));

        let mut node_selector =
            BTreeMap::from([("kubernetes.io/os".to_owned(), "linux".to_owned())]);
        let mut affinity = None;
        match self.required_architecture()? {
            Some(required) => {
                drop(node_selector.insert(ARCHITECTURE.to_owned(), required.to_owned()))
            }
            None => {
                affinity = self
                    .architectures()
                    .next()
                    .map(|(_, likely)| prefer(likely))
            }
        }
        let seccomp = SeccompProfile {
            type_: "RuntimeDefault".to_owned(),
            localhost_profile: None,
        };
        Ok(PodSpec {
            // A supervisor that is started again finds its line closed, and exits 0.
            restart_policy: Some("OnFailure".to_owned()),
            termination_grace_period_seconds: Some(1),
            automount_service_account_token: Some(false),
            enable_service_links: Some(false),
            node_selector: Some(node_selector),
            affinity,
            security_context: Some(PodSecurityContext {
                seccomp_profile: Some(seccomp),
                ..PodSecurityContext::default()
            }),
            init_containers: Some(vec![unpack]),
            containers,
            volumes: Some(self.volumes(job_name)),
            ..PodSpec::default()
        })
    }

    fn volumes(&self, secret_name: &str) -> Vec<Volume> {
        let mut names = vec![SUPERVISOR.to_owned(), "scratch".to_owned()];
        names.extend(volumes_of(WORKER));
        names.extend(
            self.roles
                .iter()
                .flat_map(|role| volumes_of(&role.container)),
        );
        let empty = |name| Volume {
            name,
            empty_dir: Some(Default::default()),
            ..Volume::default()
        };
        let mut volumes: Vec<_> = names.into_iter().map(empty).collect();
        if !self.secrets.is_empty() {
            let secret = SecretVolumeSource {
                secret_name: Some(secret_name.to_owned()),
                ..SecretVolumeSource::default()
            };
            volumes.push(Volume {
                name: "secrets".to_owned(),
                secret: Some(secret),
                ..Volume::default()
            });
        }
        volumes
    }

    /// The images that this machine has, each with its architecture here.
    fn architectures(&self) -> impl Iterator<Item = (&Names, &str)> {
        std::iter::once(&self.own_image)
            .chain(self.roles.iter().map(|role| &role.image))
            .filter_map(|image| Some((image, image.architecture.as_deref()?)))
    }

    /// That of the images which the cluster gets as copies of this machine's. Any other may have
    /// been published for several.
    fn required_architecture(&self) -> Result<Option<&str>> {
        let mut copies = self.architectures().filter(|(image, _)| image.is_our_copy);
        let Some((first, architecture)) = copies.next() else {
            return Ok(None);
        };
        if let Some((other, its)) = copies.find(|(_, its)| *its != architecture) {
            return Err(Error::input("no node can run all of the batch's images")
                .cause(format!(
                    "{} is for {architecture}, and {} for {its}",
                    first.local, other.local
                ))
                .hint(
                    "build them for one platform, or name the cluster's own copy with --map-image",
                ));
        }
        Ok(Some(architecture))
    }

    /// Its first process only keeps the container up. The worker itself comes by exec, whose
    /// output, unlike a container's, goes to no log.
    fn worker(&self) -> Container {
        let mut mounts = vec![mount("scratch", pod::SCRATCH, false)];
        for container in self
            .roles
            .iter()
            .map(|role| &*role.container)
            .chain([WORKER])
        {
            let [files, line] = volumes_of(container);
            mounts.push(mount(&files, &pod::files_of(container), false));
            mounts.push(mount(&line, &pod::line_of(container), false));
        }
        if !self.secrets.is_empty() {
            mounts.push(mount("secrets", pod::SECRETS, true));
        }
        let line = pod::line_of(WORKER);
        self.our_container(
            WORKER,
            &["supervise", pod::SCRATCH, "--line", &line],
            mounts,
        )
    }

    fn our_container(&self, name: &str, arguments: &[&str], mounts: Vec<VolumeMount>) -> Container {
        let cores: f64 = self.roles.iter().map(Role::expected_cores).sum();
        Container {
            command: Some(words(&["sandlot"])),
            args: Some(words(arguments)),
            volume_mounts: Some(mounts),
            resources: Some(ResourceRequirements {
                requests: Some(amounts((cores * WORKER_SHARE).min(1.0), 64 << 20)),
                limits: Some(amounts(1.0, 1 << 30)),
                ..ResourceRequirements::default()
            }),
            ..confined_container(name, &self.own_image, "ALL")
        }
    }
}

impl Role {
    /// Roles take turns, so the pod as a whole asks for what one episode uses.
    fn expected_cores(&self) -> f64 {
        self.limits.expected_cores * self.duty
    }

    fn container(&self) -> Container {
        let [files, line] = volumes_of(&self.container);
        let memory = (self.limits.expected_memory as f64 * self.duty) as u64;
        let mut limits = amounts(self.limits.cores, self.limits.memory);
        if self.limits.gpu {
            limits.insert("nvidia.com/gpu".to_owned(), Quantity("1".to_owned()));
        }
        let no_preload = EnvVar {
            name: "LD_PRELOAD".to_owned(),
            value: Some(String::new()),
            value_from: None,
        };
        Container {
            command: Some(words(&SupervisorFiles::COMMAND)),
            args: Some(words(&[self.folder, "--line", LINE])),
            env: self.preloads.then(|| vec![no_preload]),
            volume_mounts: Some(vec![
                mount(SUPERVISOR, SupervisorFiles::INSIDE, true),
                mount(&files, self.folder, false),
                mount(&line, LINE, true),
            ]),
            resources: Some(ResourceRequirements {
                requests: Some(amounts(
                    self.expected_cores() * (1.0 - WORKER_SHARE),
                    memory,
                )),
                limits: Some(limits),
                ..ResourceRequirements::default()
            }),
            ..confined_container(&self.container, &self.image, "NET_RAW")
        }
    }
}

fn confined_container(name: &str, image: &Names, dropped_capability: &str) -> Container {
    Container {
        name: name.to_owned(),
        image: Some(image.remote.clone()),
        image_pull_policy: Some(image.pull_policy().to_owned()),
        security_context: Some(SecurityContext {
            allow_privilege_escalation: Some(false),
            capabilities: Some(Capabilities {
                drop: Some(words(&[dropped_capability])),
                add: None,
            }),
            ..SecurityContext::default()
        }),
        ..Container::default()
    }
}

/// Has the scheduler prefer nodes of this architecture.
fn prefer(architecture: &str) -> Affinity {
    let requirement = NodeSelectorRequirement {
        key: ARCHITECTURE.to_owned(),
        operator: "In".to_owned(),
        values: Some(words(&[architecture])),
    };
    let term = PreferredSchedulingTerm {
        weight: 100,
        preference: NodeSelectorTerm {
            match_expressions: Some(vec![requirement]),
            match_fields: None,
        },
    };
    Affinity {
        node_affinity: Some(NodeAffinity {
            preferred_during_scheduling_ignored_during_execution: Some(vec![term]),
            ..NodeAffinity::default()
        }),
        ..Affinity::default()
    }
}

fn volumes_of(container: &str) -> [String; 2] {
    ["files", "line"].map(|kind| format!("{container}-{kind}"))
}

fn mount(volume: &str, place: &str, read_only: bool) -> VolumeMount {
    VolumeMount {
        name: volume.to_owned(),
        mount_path: place.to_owned(),
        read_only: Some(read_only),
        ..VolumeMount::default()
    }
}

pub(super) fn amounts(cores: f64, memory: u64) -> BTreeMap<String, Quantity> {
    let millicores = ((cores * 1000.0) as u64).max(1);
    BTreeMap::from([
        ("cpu".to_owned(), Quantity(format!("{millicores}m"))),
        ("memory".to_owned(), Quantity(memory.to_string())),
    ])
}

fn words(words: &[&str]) -> Vec<String> {
    words.iter().map(|&word| word.to_owned()).collect()
}

#[cfg(test)]
mod tests {
    use sandlot_manifest::Resources;
    use serde_json::{Value, json};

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
        Ok(json!(layout.pod("job")?))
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
