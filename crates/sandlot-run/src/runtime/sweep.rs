//! Removing what dead runs left behind.

use std::collections::HashMap;
use std::path::Path;
use std::process::Stdio;

use bollard::query_parameters::{ListContainersOptions, ListImagesOptions, ListNetworksOptions};
use futures_util::future::join_all;
use rustix::process::{Pid, Signal, getpgid, getpid, kill_process, kill_process_group};
use sandlot_base::error::Result;

use super::{container, hold, owner};
use crate::engine::{Engine, failed};

/// Whose things to look for.
#[derive(Clone, Copy)]
pub enum Whose {
    /// Those of runs whose process has gone.
    DeadRuns,
    /// Those of this process.
    ThisRun,
    /// Also runs that are alive, or that were started where we cannot see them.
    Anyone,
}

impl Whose {
    fn covers(self, run: &str) -> bool {
        match self {
            Self::DeadRuns => owner::is_dead(run),
            Self::ThisRun => run == *owner::THIS_RUN,
            Self::Anyone => true,
        }
    }
}

/// What runs have left in an engine.
#[derive(Default)]
pub struct Leftovers {
    /// Their names.
    pub containers: Vec<String>,
    /// Their names.
    pub networks: Vec<String>,
    /// Those by which runs hold their images.
    pub tags: Vec<String>,
}

impl Leftovers {
    /// Asks the engine.
    pub async fn find(engine: &Engine, whose: Whose) -> Result<Self> {
        let filters = Some(HashMap::from([(
            "label".to_owned(),
            vec![owner::LABEL.to_owned()],
        )]));
        let options = ListContainersOptions {
            all: true,
            filters: filters.clone(),
            ..Default::default()
        };
        let (containers, networks, tags) = tokio::try_join!(
            engine.containers(options),
            engine
                .api
                .list_networks(Some(ListNetworksOptions { filters })),
            held_tags(engine, whose),
        )
        .map_err(failed("list what sandlot has made"))?;
        let covered = |labels: Option<HashMap<String, String>>, id: Option<String>| {
            id.filter(|_| {
                labels.is_some_and(|l| l.get(owner::LABEL).is_some_and(|run| whose.covers(run)))
            })
        };
        Ok(Self {
            containers: containers
                .into_iter()
                .filter_map(|c| covered(c.labels, c.id))
                .collect(),
            networks: networks
                .into_iter()
                .filter_map(|n| covered(n.labels, n.id))
                .collect(),
            tags,
        })
    }

    /// The names of both kinds.
    pub fn all(&self) -> impl Iterator<Item = &String> {
        self.containers
            .iter()
            .chain(&self.networks)
            .chain(&self.tags)
    }

    /// Starts `sandlot`, to remove all of this after this process has gone on. If
    /// that is killed, the next run sweeps them away.
    pub(crate) fn remove_in_the_background(&self, sandlot: &Path) -> std::io::Result<()> {
        let containers = self.containers.iter().map(|it| format!("--container={it}"));
        let networks = self.networks.iter().map(|it| format!("--network={it}"));
        let tags = self.tags.iter().map(|it| format!("--tag={it}"));
        tokio::process::Command::new(sandlot)
            .arg("remove")
            .args(containers.chain(networks).chain(tags))
            // Whoever reads our output must not wait for it, and a Ctrl-C is not meant for it.
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .map(drop)
    }

    /// Another run may be removing the same things, so look again to learn what stayed.
    pub async fn remove(&self, engine: &Engine) {
        join_all(
            self.containers
                .iter()
                .map(|id| container::remove(engine, id)),
        )
        .await;
        join_all(self.networks.iter().map(|id| engine.api.remove_network(id))).await;
        join_all(self.tags.iter().map(|tag| engine.untag(tag))).await;
    }
}

async fn held_tags(engine: &Engine, whose: Whose) -> Result<Vec<String>, bollard::errors::Error> {
    // This run may have more to play, and lets its images go by itself.
    if matches!(whose, Whose::ThisRun) {
        return Ok(Vec::new());
    }
    let filters = HashMap::from([("reference".to_owned(), vec![hold::REPOSITORY.to_owned()])]);
    let options = ListImagesOptions {
        filters: Some(filters),
        ..Default::default()
    };
    let images = engine.api.list_images(Some(options)).await?;
    let tags = images.into_iter().flat_map(|image| image.repo_tags);
    Ok(tags
        .filter(|tag| hold::holder(tag).is_some_and(|run| whose.covers(run)))
        .collect())
}

/// Processes that carry a run's mark. Only Linux shows another process's environment.
pub fn processes(whose: Whose) -> Vec<Pid> {
    let prefix = format!("{}=", owner::VARIABLE);
    let marked = |entry: std::fs::DirEntry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let environment = std::fs::read(entry.path().join("environ")).ok()?;
        let run = environment
            .split(|&byte| byte == 0)
            .find_map(|pair| pair.strip_prefix(prefix.as_bytes()))?;
        (pid != getpid() && whose.covers(str::from_utf8(run).ok()?)).then_some(pid)
    };
    std::fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(marked)
        .collect()
}

/// Kills processes that dead runs left.
pub fn kill(processes: &[Pid]) {
    for &pid in processes {
        // Its group holds the children that dropped the mark.
        if getpgid(Some(pid)) == Ok(pid) {
            let _ = kill_process_group(pid, Signal::KILL);
        }
        let _ = kill_process(pid, Signal::KILL);
    }
}

/// Does all of the above, and never fails the run that it is part of.
pub async fn tidy(engine: Option<&Engine>, whose: Whose) {
    kill(&processes(whose));
    if let Some(engine) = engine
        && let Ok(leftovers) = Leftovers::find(engine, whose).await
    {
        leftovers.remove(engine).await;
    }
}
