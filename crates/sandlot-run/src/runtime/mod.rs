//! Starting programs, watching them and removing them. Nothing here knows what they are for.

pub mod cluster;
mod container;
mod folder_limit;
mod hold;
mod lane;
mod log;
pub mod measure;
mod network;
mod owner;
mod process;
mod reclaim;
mod reuse;
pub mod sweep;

use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

pub use container::has_program;
pub(crate) use folder_limit::limit_folder;
pub use hold::{Hold, hold, release_images};
pub use lane::{Lane, ReusableContainer};
pub use log::{LineReader, Log, LogWriter};
use measure::{Members, Processes};
pub use process::ReservedPort;
pub use reuse::SupervisorFiles;
pub use reuse::supervisor::supervise;
use sandlot_base::error::Error;
use sandlot_base::text;
use sandlot_manifest::Limits;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::engine::Image;

/// What a runtime can start.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Program {
    /// With an empty `run`, the image's own command.
    Container {
        /// The image.
        image: Arc<Image>,
        /// Its command. If it is empty, the image's own.
        run: Vec<String>,
        /// Its processor and memory.
        limits: Limits,
    },
    /// A child process. It gets `inherited` and nothing else of our environment.
    #[serde(skip)]
    Host {
        /// The program, and then its arguments.
        command: Vec<String>,
        /// Where it runs, if not in the current folder.
        folder: Option<PathBuf>,
        /// What it gets of our environment.
        inherited: Arc<[(OsString, OsString)]>,
    },
}

impl Program {
    /// Whether it runs in a container.
    pub fn is_container(&self) -> bool {
        matches!(self, Self::Container { .. })
    }

    /// The command that will really run.
    pub fn command(&self) -> &[String] {
        match self {
            Self::Container { image, run, .. } if run.is_empty() => &image.command,
            Self::Container { run: command, .. } | Self::Host { command, .. } => command,
        }
    }

    /// Where the program finds a shared folder.
    pub fn sees<'a>(&self, folder: &'a Folder) -> &'a Path {
        if self.is_container() {
            Path::new(folder.inside)
        } else {
            &folder.host
        }
    }
}

/// A folder of ours that a program may use.
#[derive(Clone, Debug)]
pub struct Folder {
    /// Its path on this machine.
    pub host: PathBuf,
    /// Its path in a container.
    pub inside: &'static str,
    /// Whether the program may not write there.
    pub read_only: bool,
}

/// A port that a program listens on, and that we need to reach.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Port {
    /// The port that the program listens on.
    pub inside: u16,
    /// The port of 127.0.0.1 that must lead to it, 0 for any. With `None`, any address will do.
    pub loopback: Option<u16>,
}

/// The network of a container.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wiring {
    /// The lane's own, which it shares with the rest of its episode.
    Lane,
    /// The same, with no way out to other networks.
    ClosedLane,
    /// The engine's default, which costs nothing to make. Only for a program of ours that we must
    /// reach and that calls nobody; no lane can reach it there.
    DefaultBridge,
    /// No network at all.
    None,
}

/// How far a container is kept from the machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Trust {
    /// As the engine runs any container.
    Usual,
    /// It has no capabilities.
    Unprivileged,
    /// Nor can it write anywhere but to memory, so it cannot fill the disk.
    Stranger,
    /// The same, but it keeps its shared folder, whose size is watched.
    StrangersGame,
}

/// One run of a program.
pub struct ProgramRun<'a> {
    /// Unique among all jobs, and the host name by which containers of the same lane reach it.
    pub name: String,
    /// What is started.
    pub program: &'a Program,
    /// Added to its environment.
    pub env: Vec<(String, String)>,
    /// The folder that it shares with the runner.
    pub folder: Folder,
    /// Its network.
    pub wiring: Wiring,
    /// How far it is confined.
    pub trust: Trust,
    /// The reused container to run in, instead of a fresh one.
    pub reusable: Option<&'a ReusableContainer>,
    /// Those that the runner has to reach.
    pub ports: Vec<Port>,
    /// Where its standard output goes.
    pub stdout: LogWriter,
    /// Where its standard error goes.
    pub stderr: LogWriter,
}

impl ProgramRun<'_> {
    /// Where a stranger's program writes to memory. If there are any, its image is read-only.
    fn folders_in_memory(&self) -> Vec<&'static str> {
        match self.trust {
            Trust::Usual | Trust::Unprivileged => Vec::new(),
            Trust::StrangersGame => vec!["/tmp"],
            Trust::Stranger => vec!["/tmp", self.folder.inside],
        }
    }
}

/// Why a program could not be started.
pub enum LaunchError {
    /// The program is missing or cannot be run: its owner's fault.
    Program(String),
    /// The engine or the machine failed.
    Host(Error),
}

impl From<Error> for LaunchError {
    fn from(error: Error) -> Self {
        Self::Host(error)
    }
}

/// How a program ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    /// It exited with this status.
    Status(i32),
    /// This signal killed it.
    Signal(i32),
    /// By the engine's own record, with the limit that was passed.
    OutOfMemory(u64),
    /// The machine lost track of it.
    Lost(String),
}

/// The end of a program.
#[derive(Clone, Debug)]
pub struct Exit {
    /// How it ended.
    pub ending: Ending,
    /// When.
    pub at: SystemTime,
    /// Whether it made any connection, where that can be told.
    pub connected: Option<bool>,
}

impl Ending {
    /// Whether it exited 0.
    pub fn is_success(&self) -> bool {
        *self == Self::Status(0)
    }

    /// As a shell or an engine would report it.
    pub fn code(&self) -> Option<i32> {
        match self {
            Self::Status(code) => Some(*code),
            Self::Signal(signal) => Some(128 + signal),
            Self::OutOfMemory(_) => Some(137),
            Self::Lost(_) => None,
        }
    }
}

impl std::fmt::Display for Ending {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Status(code) => write!(f, "exited with status {code}"),
            Self::Signal(signal) => {
                write!(f, "was killed by signal {signal} (status {})", 128 + signal)
            }
            Self::OutOfMemory(limit) => {
                write!(
                    f,
                    "ran out of memory (its limit is {})",
                    text::bytes(*limit)
                )
            }
            Self::Lost(why) => write!(f, "was lost: {why}"),
        }
    }
}

/// A program that was started. Dropping this ends it.
pub struct Running {
    /// Its name, in messages and for the engine.
    pub name: String,
    /// `None` for a process.
    pub container_id: Option<String>,
    /// For each of the job's ports; empty if it exited before they could be read.
    pub addresses: Vec<SocketAddr>,
    members: Option<Members>,
    began: Instant,
    exit: watch::Receiver<Option<Exit>>,
    stop: DropGuard,
}

/// The other end of a [`Running`], held by the task that watches the program.
struct Watcher {
    exit: watch::Sender<Option<Exit>>,
    stop: CancellationToken,
}

impl Watcher {
    /// Call this once the program's logs are complete and its files are ours to read.
    fn report(&self, ending: Ending) {
        self.report_with(ending, None);
    }

    fn report_with(&self, ending: Ending, connected: Option<bool>) {
        self.exit.send_replace(Some(Exit {
            ending,
            at: SystemTime::now(),
            connected,
        }));
    }
}

impl Running {
    fn new(
        name: String,
        container_id: Option<String>,
        addresses: Vec<SocketAddr>,
    ) -> (Self, Watcher) {
        let ((sender, exit), stop) = (watch::channel(None), CancellationToken::new());
        let watcher = Watcher {
            exit: sender,
            stop: stop.clone(),
        };
        let members = container_id.clone().map(|id| Members::Container {
            id,
            is_supervised: false,
        });
        let (began, stop) = (Instant::now(), stop.drop_guard());
        (
            Self {
                name,
                container_id,
                addresses,
                members,
                began,
                exit,
                stop,
            },
            watcher,
        )
    }

    /// `None` while it runs.
    pub fn exit(&self) -> Option<Exit> {
        self.exit.borrow().clone()
    }

    /// Waits for it to end.
    pub fn ended(&self) -> impl Future<Output = Ending> + use<> {
        let mut exit = self.exit.clone();
        async move {
            let exit = exit
                .wait_for(Option::is_some)
                .await
                .ok()
                .and_then(|exit| exit.clone());
            exit.map_or_else(
                || Ending::Lost("its watcher stopped".to_owned()),
                |exit| exit.ending,
            )
        }
    }

    /// How long it has been ready to run without getting the `cores` that it may use.
    pub fn time_starved(&self, processes: &Processes, cores: f64) -> Duration {
        let starved = |members| processes.time_starved(members, self.began.elapsed(), cores);
        self.members.as_ref().map_or(Duration::ZERO, starved)
    }

    /// Whether it has this file open, as far as we may look.
    pub fn holds_open(&self, file: &Path) -> bool {
        let members = self.members.as_ref().filter(|_| self.exit().is_none());
        members.is_some_and(|members| Processes::list().hold_open(members, file))
    }

    /// Ends it, without waiting for that.
    pub fn kill(&self) {
        self.stop.token().cancel();
    }

    /// Ends it, and waits until nothing of it runs.
    pub async fn stop(self) {
        let ended = self.ended();
        drop(self.stop);
        ended.await;
    }
}
