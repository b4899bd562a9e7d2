//! A Kubernetes cluster: reaching it, and running a Job of pods whose containers are reused.

mod hosting;
mod job;
pub(crate) mod pod;
mod proxy;
mod spec;
mod status;
mod target;

use std::time::Duration;

use futures_util::future::try_join_all;
pub(super) use hosting::EpisodeNetwork;
pub use hosting::{PodHost, PodSettings};
pub use job::KubernetesJob;
use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec,
};
use kube::config::KubeConfigOptions;
use kube::{Api, Client, Config};
use sandlot_base::error::{Error, Result, root_cause};
use sandlot_base::text;
use sandlot_io::http;
pub use spec::{Layout, Role};
pub use status::{Obstacle, PodState, Pods};
pub use target::{OWN_NAME, Target};

/// How long one call of the API may take.
const CALL_PATIENCE: Duration = Duration::from_secs(10);

/// Each API group, resource and verb that a batch uses. deploy/kubernetes/role.yaml grants these.
const PERMISSIONS: [(&str, &str, &str); 8] = [
    ("batch", "jobs", "create"),
    ("batch", "jobs", "patch"),
    ("batch", "jobs", "delete"),
    ("", "pods", "watch"),
    ("", "pods/exec", "get"),
    ("", "pods/exec", "create"),
    ("", "secrets", "create"),
    ("", "events", "list"),
];

/// A namespace in which we may do all that a batch needs.
#[derive(Clone)]
pub struct Cluster {
    client: Client,
    server: String,
}

impl Cluster {
    /// Connects, and checks that a batch would be allowed.
    pub async fn connect(target: &Target) -> Result<Self> {
        let cluster = Self::reach(target).await?;
        cluster
            .check_permissions(&PERMISSIONS, "role.yaml")
            .await
            .map(|()| cluster)
    }

    async fn reach(target: &Target) -> Result<Self> {
        http::choose_cryptography();
        let options = KubeConfigOptions {
            context: target.context.clone(),
            ..Default::default()
        };
        let unusable = |error: &dyn std::error::Error| {
            Error::input("there is no cluster to play on")
                .cause(error)
                .hint("set KUBECONFIG, or name one of `kubectl config get-contexts` with --context")
        };
        let mut config = match Config::from_kubeconfig(&options).await {
            Ok(config) => config,
            Err(error) => Config::incluster()
                .ok()
                .filter(|_| target.context.is_none())
                .ok_or_else(|| proxy::mistake(&error).unwrap_or_else(|| unusable(&error)))?,
        };
        proxy::follow_kubectl(&mut config);
        config.default_namespace = target.namespace.clone().unwrap_or(config.default_namespace);
        let server = text::without_logins(config.cluster_url.to_string().trim_end_matches('/'));
        let client = Client::try_from(config).map_err(|error| unusable(&error))?;
        Ok(Self { client, server })
    }

    /// `role_file` grants what is `needed`.
    async fn check_permissions(
        &self,
        needed: &[(&str, &str, &str)],
        role_file: &str,
    ) -> Result<()> {
        let reviews = Api::<SelfSubjectAccessReview>::all(self.client.clone());
        let lacking = async |(group, path, verb): (&str, &str, &str)| {
            let (resource, subresource) = path.split_once('/').unwrap_or((path, ""));
            let resource_attributes = Some(ResourceAttributes {
                namespace: Some(self.client.default_namespace().to_owned()),
                group: Some(group.to_owned()),
                resource: Some(resource.to_owned()),
                subresource: Some(subresource.to_owned()),
                verb: Some(verb.to_owned()),
                ..Default::default()
            });
            let spec = SelfSubjectAccessReviewSpec {
                resource_attributes,
                ..Default::default()
            };
            let review = SelfSubjectAccessReview {
                spec,
                ..Default::default()
            };
            let answer = call(reviews.create(&Default::default(), &review)).await?;
            let is_allowed = answer.status.is_some_and(|status| status.allowed);
            Ok((!is_allowed).then(|| format!("{verb} {path}")))
        };
        let lacking = try_join_all(needed.iter().copied().map(lacking)).await;
        let lacking: Vec<_> = lacking
            .map_err(self.failed("check our permissions"))?
            .into_iter()
            .flatten()
            .collect();
        if lacking.is_empty() {
            return Ok(());
        }
        Err(Error::machine(format!("a permission is missing in {self}"))
            .cause(format!("this account may not {}", text::list(lacking)))
            .hint(format!("have it bound to the Role in deploy/kubernetes/{role_file}, or give another --namespace")))
    }

    fn failed(&self, what: &str) -> impl FnOnce(Refusal) -> Error {
        move |refusal| {
            Error::machine(format!("cannot {what} in {self}"))
                .cause(refusal.why)
                .hint("`sandlot doctor --kubernetes` checks the cluster")
        }
    }
}

impl std::fmt::Display for Cluster {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "the namespace {} at {}",
            self.client.default_namespace(),
            self.server
        )
    }
}

/// A call that failed, in the server's own words if it answered.
struct Refusal {
    is_not_found: bool,
    why: String,
}

async fn call<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T, Refusal> {
    let (is_not_found, why) = match tokio::time::timeout(CALL_PATIENCE, request).await {
        Ok(Ok(answer)) => return Ok(answer),
        Ok(Err(kube::Error::Api(status))) => (status.code == 404, status.message),
        Ok(Err(error)) => (false, root_cause(&error)),
        Err(_) => (
            false,
            format!("no answer within {}", text::duration(CALL_PATIENCE)),
        ),
    };
    Err(Refusal { is_not_found, why })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shipped_role_grants_what_is_used_and_no_more() {
        let role: serde_json::Value =
            serde_saphyr::from_str(include_str!("../../../../../deploy/kubernetes/role.yaml"))
                .unwrap();
        let mut granted = Vec::new();
        for rule in role["rules"].as_array().unwrap() {
            let words = |key: &str| {
                rule[key]
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|w| w.as_str().unwrap())
            };
            for (group, resource) in
                words("apiGroups").flat_map(|g| words("resources").map(move |r| (g, r)))
            {
                granted.extend(words("verbs").map(|verb| (group, resource, verb)));
            }
        }
        assert_eq!(granted, PERMISSIONS);
    }
}
