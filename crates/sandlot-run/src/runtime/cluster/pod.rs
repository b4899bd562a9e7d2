//! Inside a pod: the worker's lines to the supervisors in the containers beside it.
//!
//! Each line is a Unix socket in a folder that only the two ends have, and takes one connection.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use futures_util::future::try_join_all;
use sandlot_base::error::{AtPath, Error, Result};
use sandlot_io::files;
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::oneshot;

use crate::runtime::reuse::supervisor::SOCKET_FILE;
use crate::runtime::reuse::{Keeper, SupervisedContainer};
use crate::runtime::{Ending, Lane, ReusableContainer};

pub(crate) const WORKER: &str = "worker";
pub(crate) const SCRATCH: &str = "/scratch";
pub(super) const SECRETS: &str = "/secrets";
pub(super) const SECRETS_FILE: &str = "secrets.json";
const CONNECT_PATIENCE: Duration = Duration::from_secs(20);

pub(super) fn files_of(container: &str) -> String {
    format!("/roles/{container}/files")
}

pub(super) fn line_of(container: &str) -> String {
    format!("/roles/{container}/line")
}

/// None if the batch has none.
pub fn secrets() -> Vec<String> {
    let text = files::read_text(&Path::new(SECRETS).join(SECRETS_FILE)).unwrap_or_default();
    serde_json::from_str(&text).unwrap_or_default()
}

/// Connects to these containers. Each of them, and so the pod, ends when its line is dropped.
pub async fn connect(containers: &[String]) -> Result<Vec<UnixStream>> {
    let listeners = containers
        .iter()
        .map(|name| listen(Path::new(&line_of(name))));
    let accept = async |(listener, name): (UnixListener, &String)| match tokio::time::timeout(
        CONNECT_PATIENCE,
        listener.accept(),
    )
    .await
    {
        Ok(Ok((line, _))) => Ok(line),
        _ => Err(Error::machine(format!(
            "the supervisor in {name} does not answer"
        ))),
    };
    try_join_all(
        listeners
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .zip(containers)
            .map(accept),
    )
    .await
}

/// The socket appears only once it listens, since a refusal tells a supervisor to exit.
fn listen(folder: &Path) -> Result<UnixListener> {
    let (early, path) = (folder.join("early"), folder.join(SOCKET_FILE));
    let listener = UnixListener::bind(&early).at("listen on", &early)?;
    std::fs::set_permissions(&early, PermissionsExt::from_mode(0o777))
        .and_then(|()| std::fs::hard_link(&early, &path))
        .at("listen on", &path)?;
    Ok(listener)
}

/// One of the pod's containers.
pub struct PodContainer {
    pub container: String,
    /// What [`Lane::reusable`] will be asked for.
    pub key: String,
    pub line: UnixStream,
    pub memory: u64,
    /// How the container itself ended. Only the cluster knows that.
    pub ending: oneshot::Receiver<Ending>,
}

pub fn lane(neighbours: impl Iterator<Item = PodContainer>) -> Lane {
    let reusable = |PodContainer {
                        container,
                        key,
                        line,
                        memory,
                        ending,
                    }| {
        let supervised =
            SupervisedContainer::over(line, container.clone(), memory, Keeper::Pod(ending));
        (
            key,
            ReusableContainer::new(
                container.clone(),
                files_of(&container).into(),
                Some(supervised),
            ),
        )
    };
    Lane::in_a_pod(neighbours.map(reusable).collect())
}
