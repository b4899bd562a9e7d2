//! Which cluster the user means, and what it calls their images.

use std::time::Duration;

use sandlot_base::error::{Error, Result};

use crate::engine::{Engine, Image, Reference};

/// Stands for the image of this very sandlot, whatever its tag.
pub const OWN_NAME: &str = "sandlot";

/// Which cluster, and what it calls the images.
#[derive(Clone)]
pub struct Target {
    /// The kubeconfig's context, if not the current one.
    pub context: Option<String>,
    /// The namespace, if not the context's.
    pub namespace: Option<String>,
    /// Goes before every image name that has no registry in it.
    pub registry: Option<String>,
    /// Local names, and the cluster's. These win over `registry`.
    pub renamed: Vec<(String, String)>,
    /// How long a batch waits with no pod playing, and how long its Job outlives it.
    pub patience: Duration,
}

impl Default for Target {
    fn default() -> Self {
        let patience = Duration::from_secs(300);
        Self {
            context: None,
            namespace: None,
            registry: None,
            renamed: Vec::new(),
            patience,
        }
    }
}

/// An image's name on this machine, and in the cluster.
#[derive(Clone, Debug, PartialEq)]
pub struct Names {
    pub local: String,
    pub remote: String,
    /// That of the copy on this machine, if there is one.
    pub architecture: Option<String>,
    /// The cluster can only have got it from this machine. Any other name may have more architectures.
    pub is_our_copy: bool,
}

impl Target {
    /// What the cluster calls an image of this machine's.
    pub fn names(&self, local: &str) -> Names {
        let has_registry = Reference::parse(local).is_some_and(|name| name.names_a_registry());
        let remote = match (self.renaming(local), &self.registry) {
            (Some(remote), _) => remote.to_owned(),
            (None, Some(registry)) if !has_registry => {
                format!("{}/{local}", registry.trim_end_matches('/'))
            }
            _ => local.to_owned(),
        };
        // With a path and no `--registry`, it is a name on Docker Hub.
        let is_our_copy = !has_registry
            && self.renaming(local).is_none()
            && (self.registry.is_some() || !local.contains('/'));
        Names {
            local: local.to_owned(),
            remote,
            architecture: None,
            is_our_copy,
        }
    }

    pub(crate) fn names_of(&self, image: &Image) -> Names {
        let architecture = image.platform.strip_prefix("linux/").map(str::to_owned);
        Names {
            architecture,
            ..self.names(&image.name)
        }
    }

    fn renaming(&self, local: &str) -> Option<&str> {
        self.renamed
            .iter()
            .rfind(|(name, _)| name == local)
            .map(|(_, remote)| &**remote)
    }

    /// Unless the user has named one, the image is made from this binary, for them to push.
    pub async fn own_image(&self, binary: &std::path::Path) -> Result<Names> {
        if self.renaming(OWN_NAME).is_some() {
            return Ok(self.names(OWN_NAME));
        }
        let made = async { Engine::connect().await?.own_image(binary).await }.await;
        made.map(|image| self.names_of(&image)).map_err(|error| {
            Error::input("the pods need an image of sandlot, and none can be made here")
                .cause(error.message)
                .hint(format!(
                    "name one of this version with --map-image {OWN_NAME}=IMAGE"
                ))
        })
    }
}

impl Names {
    /// A node may hold an older image under a tag that has since been pushed again. A name with
    /// no path can only have been loaded into the nodes by hand.
    pub fn pull_policy(&self) -> &'static str {
        let may_move = self.remote.contains('/') && !self.remote.contains('@');
        if may_move { "Always" } else { "IfNotPresent" }
    }

    /// What to do if the cluster cannot pull it.
    pub fn hint(&self) -> String {
        let Self { local, remote, .. } = self;
        match (local == remote, remote.contains('/')) {
            (true, false) => format!(
                "push {local} to a registry and name that with --registry or --map-image, or load it into the nodes"
            ),
            _ if local == remote || local == OWN_NAME => {
                "check its name, and the imagePullSecrets of the namespace's default service account".to_owned()
            }
            _ => format!("docker tag {local} {remote} && docker push {remote}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_renaming_beats_the_registry_which_leaves_full_names_alone() {
        let target = Target {
            registry: Some("r.example/team/".into()),
            renamed: vec![("old:1".into(), "loaded:2".into())],
            ..Target::default()
        };
        let remote = |local| {
            (
                target.names(local).remote,
                target.names(local).pull_policy(),
            )
        };
        assert_eq!(
            remote("bot:dev"),
            ("r.example/team/bot:dev".into(), "Always")
        );
        assert_eq!(remote("old:1"), ("loaded:2".into(), "IfNotPresent"));
        assert_eq!(
            remote("q.example/b@sha256:0"),
            ("q.example/b@sha256:0".into(), "IfNotPresent")
        );
    }
}
