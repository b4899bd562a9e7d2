//! The flags of `--runtime kubernetes`, and the verbs that its pods run.

use std::path::Path;
use std::time::Duration;

use clap::{Args, Subcommand};
use sandlot_base::error::Result;
use sandlot_run::engine::Reference;
use sandlot_run::executor::work_in_a_pod;
use sandlot_run::runtime::SupervisorFiles;
use sandlot_run::runtime::cluster::Target;

use super::Exit;
use super::flags::at_least_a_second;

// Which cluster.
#[derive(Args, Default)]
pub struct ClusterChoice {
    /// The kubeconfig's context [default: the current one, else the pod's own account]
    #[arg(long, value_name = "NAME", help_heading = "Kubernetes")]
    context: Option<String>,
    /// The namespace [default: the context's]
    #[arg(long, value_name = "NAME", help_heading = "Kubernetes")]
    namespace: Option<String>,
}

impl ClusterChoice {
    pub fn is_given(&self) -> bool {
        self.context.is_some() || self.namespace.is_some()
    }

    pub fn target(&self) -> Target {
        let (context, namespace) = (self.context.clone(), self.namespace.clone());
        Target {
            context,
            namespace,
            ..Target::default()
        }
    }
}

#[derive(Args, Default)]
pub struct ClusterFlags {
    #[command(flatten)]
    choice: ClusterChoice,
    /// Where the cluster finds the images that name no registry, such as registry.example/team
    #[arg(long, value_name = "PREFIX", help_heading = "Kubernetes")]
    registry: Option<String>,
    /// What the cluster calls one image; `sandlot` stands for sandlot's own
    #[arg(long, value_name = "LOCAL=REMOTE", value_parser = renaming, help_heading = "Kubernetes")]
    map_image: Vec<(String, String)>,
    /// How long to wait while no pod plays, and how long the Job outlives a killed run [default: 300]
    #[arg(long, value_name = "SECONDS", value_parser = at_least_a_second, help_heading = "Kubernetes")]
    cluster_timeout_seconds: Option<Duration>,
}

impl ClusterFlags {
    pub fn target(&self) -> Target {
        let usual = self.choice.target();
        Target {
            registry: self.registry.clone(),
            renamed: self.map_image.clone(),
            patience: self.cluster_timeout_seconds.unwrap_or(usual.patience),
            ..usual
        }
    }
}

fn renaming(word: &str) -> Result<(String, String), &'static str> {
    let names = word
        .split_once('=')
        .filter(|(_, remote)| Reference::parse(remote.trim()).is_some());
    let (local, remote) = names.ok_or("write it like bot:dev=registry.example/team/bot:7")?;
    Ok((local.trim().to_owned(), remote.trim().to_owned()))
}

#[derive(Subcommand)]
pub enum Pod {
    /// Put the supervisor where the other containers find it
    Unpack,
    /// Play the episodes that come on the standard input
    Work,
}

impl Pod {
    pub async fn run(self) -> Result<Exit> {
        let installation = super::installation()?;
        match self {
            Self::Unpack => {
                SupervisorFiles::copy_binary(
                    &installation.binary,
                    Path::new(SupervisorFiles::INSIDE),
                )
                .await?
            }
            Self::Work => work_in_a_pod(&installation).await?,
        }
        Ok(Exit::Success)
    }
}
