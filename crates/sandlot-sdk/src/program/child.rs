//! Links to rules that run in another process.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::time::Duration;

use sandlot_base::text;
use sandlot_core::fault::Broken;
use sandlot_core::linked::{Link, Open};

/// The first reply also has to wait for the program's start, with all that it imports.
pub const TIME_TO_START: Duration = Duration::from_secs(120);
/// Longer than Python's own limit, since that one gives a traceback.
const TIME_FOR_A_REPLY: Duration = Duration::from_secs(15);
const LONGEST_REPLY: u64 = 16 << 20;

/// Rules that are started as a command, once for each link.
pub fn of_command(command: impl Fn() -> Command + Send + Sync + 'static) -> Open {
    Box::new(move || {
        let mut command = command();
        let program = command.get_program().to_string_lossy().into_owned();
        // The command holds the other end of the socket, so it must not outlive the start.
        let started = start(&mut command);
        drop(command);
        let (child, socket) = started.map_err(|error| format!("cannot run {program}: {error}"))?;
        Ok(RulesProcess::link(socket, Some(child)))
    })
}

/// Rules that listen at `path`, and take each connection as a link.
pub fn of_socket(path: PathBuf, greeting: &'static str) -> Open {
    Box::new(move || {
        let connect = || {
            let mut socket = UnixStream::connect(&path)?;
            writeln!(socket, "{greeting}").map(|()| socket)
        };
        let socket = connect().map_err(|error| format!("cannot reach the rules: {error}"))?;
        Ok(RulesProcess::link(socket, None))
    })
}

/// A socket stands in for both pipes, because reading one can have a time limit.
fn start(command: &mut Command) -> io::Result<(Child, UnixStream)> {
    let (ours, theirs) = UnixStream::pair()?;
    let (input, output) = (OwnedFd::from(theirs.try_clone()?), OwnedFd::from(theirs));
    Ok((command.stdin(input).stdout(output).spawn()?, ours))
}

struct RulesProcess {
    socket: BufReader<UnixStream>,
    child: Option<Child>,
    /// How long the next reply may take.
    limit: Duration,
}

impl RulesProcess {
    fn link(socket: UnixStream, child: Option<Child>) -> Box<dyn Link> {
        let mut process = Self {
            socket: BufReader::new(socket),
            child,
            limit: Duration::ZERO,
        };
        process.set_limit(TIME_TO_START);
        Box::new(process)
    }

    fn set_limit(&mut self, limit: Duration) {
        if std::mem::replace(&mut self.limit, limit) != limit {
            // These fail only for a limit of zero, or a socket that is closed anyway.
            let _ = self.socket.get_ref().set_read_timeout(Some(limit));
            let _ = self.socket.get_ref().set_write_timeout(Some(limit));
        }
    }

    fn why_it_left(&mut self) -> String {
        // It may have closed its output and gone on running.
        for _ in 0..100 {
            match self.child.as_mut().map(Child::try_wait) {
                Some(Ok(None)) => std::thread::sleep(Duration::from_millis(10)),
                Some(Ok(Some(status))) => return format!("their process ended ({status})"),
                _ => break,
            }
        }
        "their process closed its output".to_owned()
    }
}

impl Link for RulesProcess {
    fn exchange(&mut self, request: &str) -> Result<String, Broken> {
        let mut reply = String::new();
        let sent = self
            .socket
            .get_ref()
            .write_all([request, "\n"].concat().as_bytes());
        let read = sent.and_then(|()| (&mut self.socket).take(LONGEST_REPLY).read_line(&mut reply));
        let why = match read.map_err(|error| error.kind()) {
            Ok(_) if reply.ends_with('\n') => {
                self.set_limit(TIME_FOR_A_REPLY);
                return Ok(reply);
            }
            Ok(size) if size as u64 == LONGEST_REPLY => {
                format!("a reply has more than {}", text::bytes(LONGEST_REPLY))
            }
            Err(ErrorKind::WouldBlock | ErrorKind::TimedOut) => format!(
                "an endless loop, or output that is not flushed: no reply in {} to {}",
                text::duration(self.limit),
                text::one_line(request, 60)
            ),
            Err(ErrorKind::InvalidData) => "a reply is not UTF-8".to_owned(),
            _ => self.why_it_left(),
        };
        Err(why.into())
    }
}

impl Drop for RulesProcess {
    fn drop(&mut self) {
        if let Some(child) = &mut self.child {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}
