//! `sandlot supervise`: the first process of a reused container.
//!
//! It takes orders on its standard input only, runs one program at a time, and kills every other
//! process of the container when that program ends. It then removes the program's temporary files.

use std::collections::HashSet;
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process_group, wait};
use sandlot_base::error::{Error, Result};
use sandlot_base::json;

use super::wire::{Kind, LONGEST_FRAME, Report, SupervisorRequest, frame};

pub const SOCKET_FILE: &str = "socket";
const TEMPORARY_FOLDERS: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];

/// `folder` is the one that it shares with the runner. In a pod, whose containers cannot reach each
/// other's streams, the socket in `line` takes their place.
pub fn supervise(folder: &Path, line: Option<&Path>) -> Result<()> {
    // Anywhere else, killing every other process would be a disaster.
    if !getpid().is_init() {
        return Err(
            Error::usage("`supervise` runs only as a container's first process")
                .hint("use --reuse-containers"),
        );
    }
    // Keeps the program, which has our user, out of our memory and our streams.
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable);
    if line.is_some_and(|line| pick_up(&line.join(SOCKET_FILE)).is_err()) {
        return Ok(());
    }
    for line in io::stdin().lines().map_while(io::Result::ok) {
        match serde_json::from_str(&line) {
            Ok(SupervisorRequest::Start { command, env }) => {
                let folder = folder.to_owned();
                let run = move || {
                    report(&run(&command, env, &folder).unwrap_or_else(|error| refusal(&error)))
                };
                thread::Builder::new()
                    .spawn(run)
                    .map_err(|error| Error::machine("cannot start a thread").cause(error))?;
            }
            Ok(SupervisorRequest::Kill) | Err(_) => kill_the_rest(),
        }
    }
    Ok(())
}

/// Waits for the socket, and makes it our input and output. It is refused a second time.
fn pick_up(socket: &Path) -> io::Result<()> {
    while !socket.exists() {
        thread::sleep(Duration::from_millis(20));
    }
    let line = UnixStream::connect(socket)?;
    Ok(rustix::stdio::dup2_stdin(&line).and_then(|()| rustix::stdio::dup2_stdout(&line))?)
}

fn kill_the_rest() {
    // To the kernel, the group of the first process means everyone but the sender.
    let _ = kill_process_group(Pid::INIT, Signal::KILL);
}

fn send(kind: Kind, payload: &[u8]) {
    let mut output = io::stdout().lock();
    let _ = output
        .write_all(&frame(kind, payload))
        .and_then(|()| output.flush());
}

fn report(report: &Report) {
    send(Kind::Report, json::compact(report).as_bytes());
}

fn run(command: &[String], env: Vec<(String, String)>, folder: &Path) -> io::Result<Report> {
    let (program, arguments) = command
        .split_first()
        .ok_or(io::Error::other("no command specified"))?;
    let (kills_before, connections_before) = (out_of_memory_kills(), connections());
    let files_before = temporary_files();
    let status = thread::scope(|scope| {
        // The threads come first, since the program may use up all that the container can have.
        let forward = |kind| {
            let (mut reader, writer) = io::pipe()?;
            thread::Builder::new().spawn_scoped(scope, move || {
                let mut buffer = vec![0; LONGEST_FRAME];
                while let Ok(size @ 1..) = reader.read(&mut buffer) {
                    send(kind, &buffer[..size]);
                }
            })?;
            io::Result::Ok(writer)
        };
        let (stdout, stderr) = (forward(Kind::Stdout)?, forward(Kind::Stderr)?);
        let child = Command::new(program)
            .args(arguments)
            .envs(env)
            .stdin(Stdio::null())
            .stdout(stdout)
            .stderr(stderr)
            .spawn();
        let child = child?;
        report(&Report::Started);
        io::Result::Ok(reap(Pid::from_child(&child)))
    })?;
    open_up(folder, 0);
    for left in temporary_files().difference(&files_before) {
        let _ = std::fs::remove_file(left).or_else(|_| std::fs::remove_dir_all(left));
    }
    Ok(Report::Ended {
        status,
        out_of_memory: status != 0 && out_of_memory_kills() > kills_before,
        connected: connections()
            .zip(connections_before)
            .map(|(after, before)| after > before),
    })
}

fn refusal(error: &io::Error) -> Report {
    error
        .raw_os_error()
        .map_or_else(|| Report::CannotStart(error.to_string()), Report::Refused)
}

fn temporary_files() -> HashSet<PathBuf> {
    let entries = TEMPORARY_FOLDERS
        .into_iter()
        .flat_map(std::fs::read_dir)
        .flatten()
        .flatten();
    entries.map(|entry| entry.path()).collect()
}

/// The kernel's count of the TCP connections that were made from this container's network.
fn connections() -> Option<i64> {
    let counters = std::fs::read_to_string("/proc/net/snmp").ok()?;
    let mut rows = counters.lines().filter(|line| line.starts_with("Tcp: "));
    let (names, values) = (rows.next()?, rows.next()?);
    let counter = |wanted: &str| {
        let mut columns = names.split(' ').zip(values.split(' '));
        columns
            .find(|&(name, _)| name == wanted)?
            .1
            .parse::<i64>()
            .ok()
    };
    Some(counter("ActiveOpens")? - counter("AttemptFails")?)
}

/// Waits for `program`, ends and reaps everything else, and gives the status that an engine would.
fn reap(program: Pid) -> i32 {
    let mut code = 0;
    loop {
        match wait(WaitOptions::empty()) {
            Ok(Some((pid, status))) if pid == program => {
                code = status
                    .exit_status()
                    .or(status.terminating_signal().map(|signal| 128 + signal))
                    .unwrap_or_default();
                kill_the_rest();
            }
            Ok(_) | Err(rustix::io::Errno::INTR) => {}
            Err(_) => return code,
        }
    }
}

/// The kernel's own count for this container, under either version of cgroups.
fn out_of_memory_kills() -> u64 {
    let files = [
        "/sys/fs/cgroup/memory.events",
        "/sys/fs/cgroup/memory/memory.oom_control",
    ];
    let counts = files
        .into_iter()
        .find_map(|file| std::fs::read_to_string(file).ok())
        .unwrap_or_default();
    counts
        .lines()
        .find_map(|line| line.strip_prefix("oom_kill ")?.parse().ok())
        .unwrap_or(0)
}

/// Lets the runner, which may be another user, read and delete what the program left.
fn open_up(folder: &Path, depth: usize) {
    let _ = std::fs::set_permissions(folder, PermissionsExt::from_mode(0o777));
    for entry in std::fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .take_while(|_| depth < 64)
    {
        match entry.file_type() {
            Ok(kind) if kind.is_dir() => open_up(&entry.path(), depth + 1),
            Ok(kind) if kind.is_file() => drop(std::fs::set_permissions(
                entry.path(),
                PermissionsExt::from_mode(0o644),
            )),
            _ => {}
        }
    }
}
