//! `clean`, and `remove`, to which a single episode leaves its containers.

use clap::Args;
use sandlot_base::error::{Error, Result};
use sandlot_base::text::count;
use sandlot_run::engine::Engine;
use sandlot_run::runtime::sweep;
use sandlot_run::runtime::sweep::{Leftovers, Whose};
use serde::Serialize;

use super::{Exit, terminal};

#[derive(Args)]
#[command(after_help = "Every run does this by itself as it starts.\n\nExample:\n  sandlot clean")]
pub struct Clean {
    /// Also the containers, networks and image tags of runs that are alive, or that ran in another container
    #[arg(long)]
    all: bool,
    /// Print the counts as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Args)]
pub struct Remove {
    #[arg(long)]
    container: Vec<String>,
    #[arg(long)]
    network: Vec<String>,
    #[arg(long)]
    tag: Vec<String>,
}

impl Remove {
    pub async fn run(self) -> Result<Exit> {
        let leftovers = Leftovers {
            containers: self.container,
            networks: self.network,
            tags: self.tag,
        };
        leftovers.remove(&Engine::connect().await?).await;
        Ok(Exit::Success)
    }
}

#[derive(Serialize)]
struct Removed {
    containers: usize,
    networks: usize,
    processes: usize,
    image_tags: usize,
}

impl Clean {
    pub async fn run(self) -> Result<Exit> {
        let processes = sweep::processes(Whose::DeadRuns);
        sweep::kill(&processes);
        let found = match Engine::connect().await {
            Ok(engine) => {
                remove(
                    &engine,
                    if self.all {
                        Whose::Anyone
                    } else {
                        Whose::DeadRuns
                    },
                )
                .await?
            }
            Err(error) => {
                terminal::talk(&terminal::note(&format!(
                    "{}, so only processes were looked for",
                    error.message
                )));
                Leftovers::default()
            }
        };
        let removed = Removed {
            containers: found.containers.len(),
            networks: found.networks.len(),
            processes: processes.len(),
            image_tags: found.tags.len(),
        };
        if self.json {
            terminal::json(&removed);
        } else {
            let Removed {
                containers,
                networks,
                processes,
                image_tags,
            } = removed;
            let (containers, networks) =
                (count(containers, "container"), count(networks, "network"));
            terminal::data(&format!(
                "Removed {containers}, {networks}, {} and {}\n",
                count(image_tags, "image tag"),
                count(processes, "program")
            ));
        }
        Ok(Exit::Success)
    }
}

async fn remove(engine: &Engine, whose: Whose) -> Result<Leftovers> {
    let found = Leftovers::find(engine, whose).await?;
    found.remove(engine).await;
    let left = Leftovers::find(engine, whose).await?;
    let stayed: Vec<_> = left
        .all()
        .filter(|&id| found.all().any(|old| old == id))
        .collect();
    match stayed.is_empty() {
        true => Ok(found),
        false => Err(Error::machine("the engine did not remove everything")
            .causes(stayed)
            .hint("try again, or restart the engine")),
    }
}
