//! Programs as child processes, each in a process group of its own.

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, UdpSocket};
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::time::Duration;

use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitOptions, kill_process_group, waitpgid};
use sandlot_base::error::{Error, Result};
use sandlot_io::random;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::process::{Child, Command};
use tokio_util::task::TaskTracker;

use super::measure::Members;
use super::{Ending, LaunchError, LogWriter, ProgramRun, Running, Watcher, owner};

/// A child that left its group may hold the pipes open for ever.
const LAST_OUTPUT: Duration = Duration::from_millis(250);

/// A loopback port for a child to listen on, since a child cannot tell us one of its own choice.
pub struct ReservedPort {
    /// The port.
    pub number: u16,
    /// Holding the UDP port of the same number keeps every other sandlot off the TCP one.
    _claim: UdpSocket,
}

impl ReservedPort {
    /// Finds a free port on loopback.
    pub fn pick() -> Result<Self> {
        let mut last = None;
        for _ in 0..200 {
            // Below the range that the system hands to outgoing connections.
            let number = 15_000 + u16::from_le_bytes(random::bytes()?) % 16_384;
            let address = (Ipv4Addr::LOCALHOST, number);
            // Connecting, unlike a trial bind, leaves nothing open for a child being forked to hold.
            match UdpSocket::bind(address) {
                Ok(_claim) if std::net::TcpStream::connect(address).is_err() => {
                    return Ok(Self { number, _claim });
                }
                other => last = other.err(),
            }
        }
        Err(Error::machine("no loopback port is free").causes(last))
    }

    /// Whether someone else listens there, once our child has gone.
    pub fn is_taken(&self) -> bool {
        TcpListener::bind(self.address()).is_err_and(|error| error.kind() == ErrorKind::AddrInUse)
    }

    /// The port, on loopback.
    pub fn address(&self) -> SocketAddr {
        (Ipv4Addr::LOCALHOST, self.number).into()
    }
}

pub fn launch(
    job: ProgramRun<'_>,
    command: &[String],
    folder: Option<&std::path::Path>,
    inherited: &[(OsString, OsString)],
    watchers: &TaskTracker,
) -> Result<Running, LaunchError> {
    let (program, arguments) = command
        .split_first()
        .ok_or(LaunchError::Program("the command is empty".into()))?;
    // Orphans then become our children, so that we can reap them where no init would.
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));

    let mut command = Command::new(program);
    folder.map(|folder| command.current_dir(folder));
    command
        .args(arguments)
        .stdin(Stdio::null())
        .process_group(0)
        .kill_on_drop(true);
    command
        .env_clear()
        .envs(inherited.iter().cloned())
        .envs(job.env)
        .env(owner::VARIABLE, &*owner::THIS_RUN);
    let spawned = connect(&mut command, job.stdout, job.stderr)
        .and_then(|streams| Ok((command.spawn()?, streams)));
    let (child, streams) = spawned.map_err(|error| launch_error(program, &error))?;
    let addresses = job
        .ports
        .iter()
        .map(|port| (Ipv4Addr::LOCALHOST, port.inside).into())
        .collect();
    let (running, watcher) = Running::new(job.name, None, addresses);
    let members = child.id().map(Members::Group);
    watchers.spawn(watch(child, streams, watcher));
    Ok(Running { members, ..running })
}

/// Sorts a failure to start a program by whose fault it is.
pub(super) fn launch_error(program: &str, error: &io::Error) -> LaunchError {
    let hint = match Errno::from_io_error(error) {
        Some(Errno::AGAIN | Errno::NOMEM | Errno::MFILE | Errno::NFILE) => "lower --jobs",
        Some(Errno::TOOBIG) => {
            "its arguments and variables are too large; pass big values as files"
        }
        Some(Errno::TXTBSY) => "something is still writing that file",
        _ => return LaunchError::Program(format!("`{program}`: {error}")),
    };
    Error::machine(format!("cannot start `{program}`"))
        .cause(error)
        .hint(hint)
        .into()
}

type Stream = (pipe::Receiver, LogWriter);

/// Streams that share a file share a pipe, which keeps their order.
fn connect(command: &mut Command, stdout: LogWriter, stderr: LogWriter) -> io::Result<Vec<Stream>> {
    let merged = stdout.shares_its_file_with(&stderr);
    let (reader, mut writer) = io::pipe()?;
    command.stdout(writer.try_clone()?);
    let mut streams = vec![(pipe::Receiver::from_owned_fd(reader.into())?, stdout)];
    if !merged {
        let reader;
        (reader, writer) = io::pipe()?;
        streams.push((pipe::Receiver::from_owned_fd(reader.into())?, stderr));
    }
    command.stderr(writer);
    Ok(streams)
}

async fn watch(mut child: Child, streams: Vec<Stream>, watcher: Watcher) {
    let group = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
    let kill_group = || group.filter(|&group| kill_process_group(group, Signal::KILL).is_ok());
    let mut draining = tokio::spawn(futures_util::future::join_all(
        streams.into_iter().map(drain),
    ));
    let status = tokio::select! {
        status = child.wait() => status,
        () = watcher.stop.cancelled() => {
            kill_group();
            let _ = child.start_kill();
            child.wait().await
        }
    };
    if let Some(group) = kill_group() {
        let reap = move || while waitpgid(group, WaitOptions::empty()).is_ok() {};
        let _ = tokio::task::spawn_blocking(reap).await;
    }
    if tokio::time::timeout(LAST_OUTPUT, &mut draining)
        .await
        .is_err()
    {
        draining.abort();
        let _ = draining.await;
    }
    watcher.report(
        match status.map(|status| (status.code(), status.signal())) {
            Ok((Some(code), _)) => Ending::Status(code),
            Ok((None, signal)) => Ending::Signal(signal.unwrap_or_default()),
            Err(error) => Ending::Lost(error.to_string()),
        },
    );
}

async fn drain((mut pipe, mut log): Stream) {
    let mut buffer = Vec::with_capacity(64 << 10);
    while pipe.read_buf(&mut buffer).await.is_ok_and(|size| size > 0) {
        log.write(&buffer);
        buffer.clear();
        // A flood must not keep the one thread from the other episodes.
        tokio::task::yield_now().await;
    }
}
