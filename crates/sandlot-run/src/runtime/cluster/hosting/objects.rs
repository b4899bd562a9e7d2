//! An episode's network policy, and each program's pod and secret, as the API takes them.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Pod, Secret};
use k8s_openapi::api::networking::v1::NetworkPolicy;
use sandlot_base::error::{Error, Result};
use sandlot_base::json;
use sandlot_manifest::Limits;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::super::spec::amounts;
use super::{EpisodeNetwork, PodHost};
use crate::engine::Image;
use crate::runtime::{ProgramRun, Trust};

pub const HUB_LABEL: &str = "sandlot.hub";
const EPISODE_LABEL: &str = "sandlot.episode";
/// A pod ends after this long even if its hub never comes back.
const LONGEST_LIFE_SECONDS: u32 = 24 * 3600;
/// Not the internet: the cluster's own networks, and a cloud's metadata service.
const PRIVATE_NETWORKS: [&str; 5] = [
    "10.0.0.0/8",
    "100.64.0.0/10",
    "169.254.0.0/16",
    "172.16.0.0/12",
    "192.168.0.0/16",
];

fn object<T: DeserializeOwned>(value: Value) -> Result<T> {
    json::typed(&value).map_err(Error::machine)
}

impl PodHost {
    pub(super) fn network_policy(&self, name: &str, is_closed: bool) -> Result<NetworkPolicy> {
        let ip = self.settings.our_ip;
        let episode = json!({"matchLabels": {EPISODE_LABEL: name}});
        let hub = format!("{ip}/{}", if ip.is_ipv4() { 32 } else { 128 });
        let peers = json!([{"podSelector": episode}, {"ipBlock": {"cidr": hub}}]);
        let mut egress = vec![json!({"to": peers})];
        if !is_closed {
            egress.push(json!({"ports": [{"protocol": "UDP", "port": 53}, {"protocol": "TCP", "port": 53}]}));
            egress.push(
                json!({"to": [{"ipBlock": {"cidr": "0.0.0.0/0", "except": PRIVATE_NETWORKS}}]}),
            );
        }
        object(json!({
            "metadata": {"name": name, "labels": {HUB_LABEL: self.hub_id}},
            "spec": {
                "podSelector": episode,
                "policyTypes": ["Ingress", "Egress"],
                "ingress": [{"from": peers}],
                "egress": egress,
            },
        }))
    }

    fn metadata(&self, job: &ProgramRun, network: &EpisodeNetwork) -> Value {
        json!({
            "name": job.name,
            "labels": {HUB_LABEL: self.hub_id, EPISODE_LABEL: network.name},
            "ownerReferences": [{
                "apiVersion": "networking.k8s.io/v1",
                "kind": "NetworkPolicy",
                "name": network.name,
                "uid": network.uid,
            }],
        })
    }

    /// All of a program's variables, since they hold its token and its secrets.
    pub(super) fn secret(&self, job: &ProgramRun, network: &EpisodeNetwork) -> Result<Secret> {
        let variables: BTreeMap<_, _> = job.env.iter().cloned().collect();
        object(
            json!({"metadata": self.metadata(job, network), "immutable": true, "stringData": variables}),
        )
    }

    pub(super) fn pod(
        &self,
        job: &ProgramRun,
        (image, run, limits): (&Image, &[String], &Limits),
        network: &EpisodeNetwork,
    ) -> Result<Pod> {
        let (volumes, mounts) = self.volumes(job)?;
        let (pull_name, pull_policy) = match (self.pull_name)(&image.name) {
            Some(uploaded) => (uploaded, "IfNotPresent"),
            None => {
                let names = self.settings.target.names(&image.name);
                (names.remote.clone(), names.pull_policy())
            }
        };
        // Kubernetes would replace `$(NAME)` in a command, and reads `$$` as `$`.
        let command: Vec<_> = run.iter().map(|word| word.replace('$', "$$")).collect();
        let container = json!({
            "name": "program",
            "image": pull_name,
            "imagePullPolicy": pull_policy,
            "command": command,
            "envFrom": [{"secretRef": {"name": job.name}}],
            "volumeMounts": mounts,
            "resources": {
                "requests": amounts(limits.expected_cores, limits.expected_memory),
                "limits": amounts(limits.cores, limits.memory),
            },
            "securityContext": {
                "allowPrivilegeEscalation": false,
                "capabilities": {"drop": ["ALL"]},
                "readOnlyRootFilesystem": !job.folders_in_memory().is_empty(),
            },
        });
        object(json!({
            "metadata": self.metadata(job, network),
            "spec": {
                "restartPolicy": "Never",
                "activeDeadlineSeconds": LONGEST_LIFE_SECONDS,
                "terminationGracePeriodSeconds": 1,
                "automountServiceAccountToken": false,
                "enableServiceLinks": false,
                "nodeSelector": {"kubernetes.io/os": "linux"},
                "securityContext": {"seccompProfile": {"type": "RuntimeDefault"}},
                "containers": [container],
                "volumes": volumes,
            },
        }))
    }

    /// A program's volumes, and their mounts. Of the hub's volume it sees only its own folder.
    fn volumes(&self, job: &ProgramRun) -> Result<(Vec<Value>, Vec<Value>)> {
        let (mut volumes, mut mounts) = (Vec::new(), Vec::new());
        for (index, path) in job.folders_in_memory().into_iter().enumerate() {
            let name = format!("memory-{index}");
            volumes.push(json!({"name": name, "emptyDir": {"medium": "Memory"}}));
            mounts.push(json!({"name": name, "mountPath": path}));
        }
        if job.trust != Trust::Stranger {
            let (folder, root) = (&job.folder, &self.settings.volume_path);
            let part = folder.host.strip_prefix(root).map_err(|_| {
                Error::machine(format!(
                    "{} is not in the volume at {}",
                    folder.host.display(),
                    root.display()
                ))
            })?;
            let claim = json!({"claimName": self.settings.volume_claim});
            volumes.push(json!({"name": "shared", "persistentVolumeClaim": claim}));
            mounts.push(json!({
                "name": "shared",
                "mountPath": folder.inside,
                "subPath": part.to_string_lossy(),
                "readOnly": folder.read_only,
            }));
        }
        Ok((volumes, mounts))
    }
}
