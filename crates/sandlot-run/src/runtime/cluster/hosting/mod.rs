//! A hub's episodes on a cluster. Rivals' programs must not share a loopback, as a batch's do, so
//! each gets a pod of its own, and each episode a network policy that keeps the rest out.

mod objects;
mod program;

use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Arc;

use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::api::networking::v1::NetworkPolicy;
use kube::api::{DeleteParams, ListParams};
use kube::{Api, ResourceExt};
use sandlot_base::error::Result;
use sandlot_io::random;
use tokio_util::sync::CancellationToken;

use super::{Cluster, Target, call};

/// Each API group, resource and verb that a hub uses. deploy/kubernetes/hub-role.yaml grants these.
const PERMISSIONS: [(&str, &str, &str); 9] = [
    ("", "pods", "create"),
    ("", "pods", "watch"),
    ("", "pods", "delete"),
    ("", "pods", "deletecollection"),
    ("", "pods/log", "get"),
    ("", "secrets", "create"),
    ("networking.k8s.io", "networkpolicies", "create"),
    ("networking.k8s.io", "networkpolicies", "delete"),
    ("networking.k8s.io", "networkpolicies", "deletecollection"),
];

/// How a hub and its pods find each other.
#[derive(Clone)]
pub struct PodSettings {
    /// The cluster.
    pub target: Target,
    /// The PersistentVolumeClaim through which games share their files with the hub.
    pub volume_claim: String,
    /// Where the hub has that volume.
    pub volume_path: PathBuf,
    /// The address at which pods reach the hub, and from which it reaches them.
    pub our_ip: IpAddr,
}

/// Gives the name by which a cluster pulls an image from the hub, if the hub holds that image.
type PullName = Box<dyn Fn(&str) -> Option<String> + Send + Sync>;

/// A namespace in which a hub may start its programs.
pub struct PodHost {
    cluster: Cluster,
    settings: PodSettings,
    pull_name: PullName,
    /// Tells this hub's objects from another's, and stays the same when the hub is started again.
    hub_id: String,
    /// Ends the wait for a pod that is not starting.
    stop: CancellationToken,
}

/// The network policy of one episode. It owns that episode's pods and secrets.
pub struct EpisodeNetwork {
    name: String,
    uid: String,
}

impl PodHost {
    /// Connects, checks that the hub would be allowed, and removes what it left when it was killed.
    pub async fn connect(
        settings: PodSettings,
        hub_id: String,
        pull_name: PullName,
        stop: CancellationToken,
    ) -> Result<Arc<Self>> {
        let cluster = Cluster::reach(&settings.target).await?;
        cluster
            .check_permissions(&PERMISSIONS, "hub-role.yaml")
            .await?;
        let host = Self {
            cluster,
            settings,
            pull_name,
            hub_id,
            stop,
        };
        let ours = ListParams::default().labels(&format!("{}={}", objects::HUB_LABEL, host.hub_id));
        let at_once = DeleteParams::background().grace_period(0);
        let failed = || host.cluster.failed("remove what an earlier run left");
        // The pods go first, so that none runs without its policy.
        call(host.pods().delete_collection(&at_once, &ours))
            .await
            .map_err(failed())?;
        call(host.policies().delete_collection(&at_once, &ours))
            .await
            .map_err(failed())?;
        Ok(Arc::new(host))
    }

    pub(crate) fn our_ip(&self) -> IpAddr {
        self.settings.our_ip
    }

    pub(crate) async fn open_network(&self, is_closed: bool) -> Result<EpisodeNetwork> {
        let name = format!("sandlot-{}", random::id()?);
        let policy = self.network_policy(&name, is_closed)?;
        let created = call(self.policies().create(&Default::default(), &policy)).await;
        let created = created.map_err(self.cluster.failed("create a network policy"))?;
        Ok(EpisodeNetwork {
            name,
            uid: created.uid().unwrap_or_default(),
        })
    }

    /// Call this once its programs have ended. If it fails, the hub's next start removes the policy.
    pub(crate) async fn close_network(&self, network: &EpisodeNetwork) {
        let _ = call(
            self.policies()
                .delete(&network.name, &DeleteParams::background()),
        )
        .await;
    }

    fn pods(&self) -> Api<Pod> {
        Api::default_namespaced(self.cluster.client.clone())
    }

    fn policies(&self) -> Api<NetworkPolicy> {
        Api::default_namespaced(self.cluster.client.clone())
    }
}
