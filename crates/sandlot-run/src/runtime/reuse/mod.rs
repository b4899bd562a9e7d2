//! `--reuse-containers`: a container stays up, and its supervisor starts a fresh process in it
//! for each episode.

mod files;
pub mod supervisor;
mod wire;

use std::net::{Ipv4Addr, SocketAddr};
use std::pin::Pin;
use std::time::Duration;

use bollard::container::{AttachContainerResults, LogOutput};
use bytes::BytesMut;
pub use files::SupervisorFiles;
use futures_util::StreamExt;
use futures_util::future::OptionFuture;
use futures_util::stream::BoxStream;
use sandlot_base::error::Error;
use sandlot_base::{json, text};
use tokio::io::AsyncWriteExt;
use tokio::net::UnixStream;
use tokio::sync::{OwnedMutexGuard, oneshot};
use tokio_util::io::ReaderStream;
use tokio_util::task::TaskTracker;
use wire::{Kind, Report, SupervisorRequest};

use super::container::{Container, ENGINE_PATIENCE};
use super::measure::Members;
use super::process::launch_error;
use super::{Ending, LaunchError, LogWriter, ProgramRun, Running, Watcher, container};
use crate::engine::{Engine, Image};

/// A container whose supervisor is waiting for orders.
pub struct SupervisedContainer {
    keeper: Keeper,
    id: String,
    /// `None` where we share its network.
    addresses: Option<Vec<SocketAddr>>,
    memory: u64,
    input: Pin<Box<dyn tokio::io::AsyncWrite + Send>>,
    output: BoxStream<'static, Option<LogOutput>>,
    unread: BytesMut,
    /// What the supervisor or its loader complained of.
    complaints: Vec<u8>,
}

/// Who can tell how a container ended, once its supervisor cannot.
pub enum Keeper {
    Engine(Box<Engine>),
    Pod(oneshot::Receiver<Ending>),
}

/// Starts `job` in a supervised container.
pub async fn launch(
    image: &Image,
    mut reusable: OwnedMutexGuard<Option<SupervisedContainer>>,
    job: ProgramRun<'_>,
    watchers: &TaskTracker,
) -> Result<Running, LaunchError> {
    let supervised = reusable
        .as_mut()
        .ok_or_else(|| Error::machine("its container is gone"))?;
    // The supervisor was started without it, since it may be for another C library.
    let preload = image
        .preload()
        .map(|value| ("LD_PRELOAD".to_owned(), value.to_owned()));
    let env = preload.into_iter().chain(job.env).collect();
    supervised
        .send(&SupervisorRequest::Start {
            command: job.program.command().to_vec(),
            env,
        })
        .await;
    let mut logs = [job.stdout, job.stderr];
    match tokio::time::timeout(ENGINE_PATIENCE, supervised.next_report(&mut logs)).await {
        Ok(Some(Report::Started)) => {}
        Ok(Some(Report::CannotStart(why))) => return Err(LaunchError::Program(why)),
        Ok(Some(Report::Refused(errno))) => {
            let program = job.program.command().first().map_or("", String::as_str);
            return Err(launch_error(
                program,
                &std::io::Error::from_raw_os_error(errno),
            ));
        }
        _ => {
            let said = String::from_utf8_lossy(&supervised.complaints);
            let error = Error::machine(format!("the supervisor in {} does not answer", image.name));
            return Err(error
                .causes(said.lines().map(|line| text::shorten(line, 200)))
                .hint("--no-reuse-containers does without it")
                .into());
        }
    }
    let on_loopback = || {
        job.ports
            .iter()
            .map(|port| (Ipv4Addr::LOCALHOST, port.inside).into())
    };
    let addresses = supervised
        .addresses
        .clone()
        .unwrap_or_else(|| on_loopback().collect());
    let (running, watcher) = Running::new(job.name, Some(supervised.id.clone()), addresses);
    let members = Some(Members::Container {
        id: supervised.id.clone(),
        is_supervised: true,
    });
    watchers.spawn(watch(reusable, logs, watcher));
    Ok(Running { members, ..running })
}

async fn watch(
    mut reusable: OwnedMutexGuard<Option<SupervisedContainer>>,
    mut logs: [LogWriter; 2],
    watcher: Watcher,
) {
    let Some(supervised) = &mut *reusable else {
        return;
    };
    let report = match watcher
        .stop
        .run_until_cancelled(supervised.next_report(&mut logs))
        .await
    {
        Some(report) => report,
        None => {
            supervised.send(&SupervisorRequest::Kill).await;
            tokio::time::timeout(ENGINE_PATIENCE, supervised.next_report(&mut logs))
                .await
                .ok()
                .flatten()
        }
    };
    drop(logs);
    // The containers of a pod share one network, so its connections may be anyone's.
    let connected = match report {
        Some(Report::Ended { connected, .. }) if supervised.addresses.is_some() => connected,
        _ => None,
    };
    let ending = match report {
        Some(Report::Ended {
            out_of_memory: true,
            ..
        }) => Ending::OutOfMemory(supervised.memory),
        Some(Report::Ended { status, .. }) => Ending::Status(status),
        _ => {
            let ending = supervised.ending().await;
            OptionFuture::from(reusable.take().map(SupervisedContainer::remove)).await;
            ending
        }
    };
    drop(reusable);
    watcher.report_with(ending, connected);
}

impl SupervisedContainer {
    /// One of the pod that we are in.
    pub fn over(line: UnixStream, id: String, memory: u64, keeper: Keeper) -> Self {
        let (output, input) = line.into_split();
        let piece = |read: std::io::Result<_>| {
            Some(LogOutput::StdOut {
                message: read.ok()?,
            })
        };
        Self {
            keeper,
            id,
            addresses: None,
            memory,
            input: Box::pin(input),
            output: ReaderStream::new(output).map(piece).boxed(),
            unread: BytesMut::new(),
            complaints: Vec::new(),
        }
    }

    pub async fn create(
        container: &Container<'_>,
        supervisor: &SupervisorFiles,
        job: &ProgramRun<'_>,
    ) -> Result<Self, LaunchError> {
        let mut body = container.body(job);
        (body.entrypoint, body.cmd) = (
            Some(SupervisorFiles::COMMAND.map(str::to_owned).into()),
            Some(vec![job.folder.inside.to_owned()]),
        );
        body.env = container
            .image
            .preload()
            .map(|_| vec!["LD_PRELOAD=".to_owned()]);
        // When we go, however we go, its input closes and it exits.
        (body.open_stdin, body.stdin_once, body.attach_stdin) =
            (Some(true), Some(true), Some(true));
        container.mount(&supervisor.folder, &mut body);
        if let Some(host) = &mut body.host_config {
            // The next process must be able to bind the port that the last one has just closed.
            host.sysctls = (!job.ports.is_empty())
                .then(|| [("net.ipv4.tcp_max_tw_buckets".to_owned(), "0".to_owned())].into());
        }
        let (id, AttachContainerResults { input, output }, addresses) = container
            .start(job, body)
            .await
            .map_err(|error| match error {
                LaunchError::Program(why) if why.contains(supervisor.folder.inside) => {
                    Error::machine("the supervisor cannot be run")
                        .cause(why)
                        .hint("give -o a folder that allows programs, or --no-reuse-containers")
                        .into()
                }
                other => other,
            })?;
        Ok(Self {
            keeper: Keeper::Engine(container.engine.clone().into()),
            id,
            addresses: Some(addresses),
            memory: container.limits.memory,
            input,
            output: output.map(Result::ok).boxed(),
            unread: BytesMut::new(),
            complaints: Vec::new(),
        })
    }

    /// A pod's goes by itself once its line is dropped.
    pub async fn remove(self) {
        if let Keeper::Engine(engine) = self.keeper {
            container::remove(&engine, &self.id).await;
        }
    }

    /// How the container ended, now that its supervisor is silent.
    async fn ending(&mut self) -> Ending {
        let ending = match &mut self.keeper {
            Keeper::Engine(engine) => {
                let ended = container::ended(engine, &self.id, self.memory);
                tokio::time::timeout(Duration::from_secs(5), ended)
                    .await
                    .ok()
            }
            Keeper::Pod(ending) => tokio::time::timeout(ENGINE_PATIENCE, ending)
                .await
                .ok()
                .and_then(Result::ok),
        };
        ending.unwrap_or_else(|| Ending::Lost("its supervisor stopped answering".to_owned()))
    }

    /// If it cannot be sent, no report comes, and that is how we learn of it.
    async fn send(&mut self, order: &SupervisorRequest) {
        let _ = self
            .input
            .write_all((json::compact(order) + "\n").as_bytes())
            .await;
        let _ = self.input.flush().await;
    }

    /// Passes the program's output on until the next report. It loses nothing if it is dropped.
    async fn next_report(&mut self, logs: &mut [LogWriter; 2]) -> Option<Report> {
        loop {
            match wire::take_frame(&mut self.unread).ok()? {
                Some((Kind::Report, payload)) => return serde_json::from_slice(&payload).ok(),
                Some((stream, payload)) => logs[stream as usize].write(&payload),
                None => match self.output.next().await?? {
                    LogOutput::StdErr { message } => self
                        .complaints
                        .extend(message.iter().take(1000 - self.complaints.len())),
                    other => self.unread.extend(other.into_bytes()),
                },
            }
        }
    }
}
