//! A batch on Kubernetes. The Job keeps pods up; we hand each its episodes, and take the files
//! back, over an exec through the API server.

mod calls;
mod dispatch;
mod inbox;
mod link;
mod messages;
mod roles;
mod worker;

use std::time::Duration;

use dispatch::Dispatch;
use sandlot_base::error::{Error, Result};
use sandlot_base::json;
pub use worker::work;

use super::Keep;
use super::queue::Queue;
use crate::plan::{Plan, Portable};
use crate::runtime::cluster::{Cluster, Layout, OWN_NAME, Role, Target};

const SPARE_FILES: u64 = 256;

/// A batch that its cluster can take, as far as that shows before anything is started.
pub struct ClusterBatch {
    cluster: Cluster,
    layout: Layout,
    /// The first line for each worker.
    brief: String,
    patience: Duration,
}

impl ClusterBatch {
    pub async fn prepare(plans: &[Plan], keep: Keep, target: &Target) -> Result<Self> {
        plans.iter().try_for_each(check_ports)?;
        let (portable, secrets) = Portable::pack(plans)?;
        let cluster = Cluster::connect(target).await?;
        let own_image = target
            .own_image(&plans[0].source.installation.binary)
            .await?;
        let role = |role: roles::Role| Role {
            image: match &*role.image.name {
                OWN_NAME => own_image.clone(),
                _ => target.names_of(role.image),
            },
            container: role.container,
            label: role.label.to_owned(),
            limits: role.limits,
            folder: role.folder,
            duty: role.plans as f64 / plans.len() as f64,
            preloads: role.image.preload().is_some(),
        };
        let roles = roles::of(plans).into_iter().map(role).collect();
        let brief = json::compact(&messages::WorkerRequest::Brief {
            plans: portable.into(),
            keep,
        }) + "\n";
        let layout = Layout {
            own_image,
            roles,
            secrets,
        };
        Ok(Self {
            cluster,
            layout,
            brief,
            patience: target.patience,
        })
    }

    pub(super) async fn play(&self, queue: &Queue<'_>, pods: usize) -> Result<()> {
        // Each pod takes a connection, and a file while its episode is written.
        sandlot_io::files::allow_open_files(2 * pods as u64 + SPARE_FILES);
        let job = self
            .cluster
            .start(&self.layout, pods, self.patience)
            .await?;
        queue
            .control
            .note(format!("started the Job {} in {}", job.name, self.cluster));
        let played = Dispatch::new(self, queue, &job).play().await;
        if let Err(error) = job.delete().await {
            queue
                .control
                .warn(format!("{error}; its deadline will end it"));
        }
        played
    }
}

/// A pod's containers share their ports.
fn check_ports(plan: &Plan) -> Result<()> {
    let mut taken = vec![crate::episode::play::GAME_PORT];
    for (slot, seat) in plan.seats.iter().enumerate() {
        let Some(startup) = seat.launch().and_then(|launch| launch.startup.as_ref()) else {
            continue;
        };
        if taken.contains(&startup.port) {
            let (player, port) = (plan.describe(slot), startup.port);
            return Err(Error::input(format!(
                "{player} cannot have its startup.port {port} in a pod"
            ))
            .cause("the game or another slot listens there, and a pod has one network")
            .hint("give each player a port of its own, or use `--runtime docker`"));
        }
        taken.push(startup.port);
    }
    Ok(())
}
