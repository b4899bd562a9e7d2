//! `--reuse-containers`: a container stays up, and its supervisor starts a fresh process in it
//! for each episode.

mod kit;
pub mod supervisor;
mod wire;

use std::net::SocketAddr;
use std::pin::Pin;
use std::time::Duration;

use bollard::container::{AttachContainerResults, LogOutput};
use bytes::BytesMut;
use futures_util::StreamExt;
use tokio::io::AsyncWriteExt;
use tokio::sync::OwnedMutexGuard;
use tokio_util::task::TaskTracker;

pub use kit::Kit;

use super::container::{self, Container, ENGINE_PATIENCE};
use super::{Ending, Job, LaunchError, LogWriter, Running, Watcher};
use crate::engine::Engine;
use crate::util::error::Error;
use crate::util::{json, text};
use wire::{Kind, Order, Report};

/// A container whose supervisor is waiting for orders.
pub struct Warm {
    engine: Engine,
    pub id: String,
    addresses: Vec<SocketAddr>,
    memory: u64,
    input: Pin<Box<dyn tokio::io::AsyncWrite + Send>>,
    output:
        Pin<Box<dyn futures_util::Stream<Item = Result<LogOutput, bollard::errors::Error>> + Send>>,
    unread: BytesMut,
    /// What the supervisor or its loader complained of.
    complaints: Vec<u8>,
}

/// Starts `job` in `berth`'s container, which is made first if there is none.
pub async fn launch(
    container: &Container<'_>,
    kit: &Kit,
    mut berth: OwnedMutexGuard<Option<Warm>>,
    job: Job<'_>,
    watchers: &TaskTracker,
) -> Result<Running, LaunchError> {
    let warm = match &mut *berth {
        Some(warm) => warm,
        empty => empty.insert(Warm::create(container, kit, &job).await?),
    };
    // The supervisor was started without it, since it may be for another C library.
    let preload = container.image.env.iter().filter_map(|pair| pair.strip_prefix("LD_PRELOAD="));
    let env =
        preload.map(|value| ("LD_PRELOAD".to_owned(), value.to_owned())).chain(job.env).collect();
    warm.send(&Order::Start { command: job.program.command().to_vec(), env }).await;
    let mut logs = [job.stdout, job.stderr];
    match tokio::time::timeout(ENGINE_PATIENCE, warm.next_report(&mut logs)).await {
        Ok(Some(Report::Started)) => {}
        Ok(Some(Report::CannotStart(why))) => return Err(LaunchError::Program(why)),
        _ => {
            let said = String::from_utf8_lossy(&warm.complaints);
            let error = Error::machine(format!(
                "the supervisor in {} does not answer",
                container.image.name
            ));
            return Err(error
                .causes(said.lines().map(|line| text::shorten(line, 200)))
                .hint("--no-reuse-containers does without it")
                .into());
        }
    }
    let (running, watcher) = Running::new(job.name, Some(warm.id.clone()), warm.addresses.clone());
    watchers.spawn(watch(berth, logs, watcher));
    Ok(running)
}

async fn watch(
    mut berth: OwnedMutexGuard<Option<Warm>>,
    mut logs: [LogWriter; 2],
    watcher: Watcher,
) {
    let Some(warm) = &mut *berth else { return };
    let report = match watcher.stop.run_until_cancelled(warm.next_report(&mut logs)).await {
        Some(report) => report,
        None => {
            warm.send(&Order::Kill).await;
            tokio::time::timeout(ENGINE_PATIENCE, warm.next_report(&mut logs)).await.ok().flatten()
        }
    };
    drop(logs);
    let ending = match report {
        Some(Report::Ended { out_of_memory: true, .. }) => Ending::OutOfMemory(warm.memory),
        Some(Report::Ended { status, .. }) => Ending::Status(status),
        _ => {
            let ending = tokio::time::timeout(
                Duration::from_secs(5),
                container::ended(&warm.engine, &warm.id, warm.memory),
            )
            .await;
            container::remove(&warm.engine, &warm.id).await;
            *berth = None;
            ending.unwrap_or_else(|_| Ending::Lost("its supervisor stopped answering".to_owned()))
        }
    };
    drop(berth);
    watcher.report(ending);
}

impl Warm {
    async fn create(
        container: &Container<'_>,
        kit: &Kit,
        job: &Job<'_>,
    ) -> Result<Self, LaunchError> {
        let mut body = container.body(job);
        (body.entrypoint, body.cmd) =
            (Some(kit.command.clone()), Some(vec![job.folder.inside.to_owned()]));
        body.env = container
            .image
            .env
            .iter()
            .any(|pair| pair.starts_with("LD_PRELOAD="))
            .then(|| vec!["LD_PRELOAD=".to_owned()]);
        // When we go, however we go, its input closes and it exits.
        (body.open_stdin, body.stdin_once, body.attach_stdin) =
            (Some(true), Some(true), Some(true));
        if let Some(host) = &mut body.host_config {
            host.mounts.get_or_insert_default().push(container::mount(&kit.folder));
            // The next process must be able to bind the port that the last one has just closed.
            host.sysctls = (!job.ports.is_empty())
                .then(|| [("net.ipv4.tcp_max_tw_buckets".to_owned(), "0".to_owned())].into());
        }
        let (id, AttachContainerResults { input, output }, addresses) =
            container.start(job, body).await.map_err(|error| match error {
                LaunchError::Program(why) if why.contains(kit.folder.inside) => {
                    Error::machine("the supervisor cannot be run")
                        .cause(why)
                        .hint("give -o a folder that allows programs, or --no-reuse-containers")
                        .into()
                }
                other => other,
            })?;
        let (engine, memory) = (container.engine.clone(), container.limits.memory);
        Ok(Self {
            engine,
            id,
            addresses,
            memory,
            input,
            output,
            unread: BytesMut::new(),
            complaints: Vec::new(),
        })
    }

    /// If it cannot be sent, no report comes, and that is how we learn of it.
    async fn send(&mut self, order: &Order) {
        let _ = self.input.write_all((json::compact(order) + "\n").as_bytes()).await;
        let _ = self.input.flush().await;
    }

    /// Passes the program's output on until the next report. It loses nothing if it is dropped.
    async fn next_report(&mut self, logs: &mut [LogWriter; 2]) -> Option<Report> {
        loop {
            match wire::take_frame(&mut self.unread).ok()? {
                Some((Kind::Report, payload)) => return serde_json::from_slice(&payload).ok(),
                Some((stream, payload)) => logs[stream as usize].write(&payload),
                None => match self.output.next().await?.ok()? {
                    LogOutput::StdErr { message } => {
                        self.complaints.extend(message.iter().take(1000 - self.complaints.len()))
                    }
                    other => self.unread.extend(other.into_bytes()),
                },
            }
        }
    }
}
