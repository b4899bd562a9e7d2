//! Embedded episodes of a game that is only rules. Its own program plays them, so they run at that
//! program's speed, and an endless loop or a crash in it does not take the runner along.

use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustix::process::{Pid, Signal, kill_process_group};
use sandlot_base::json;
use sandlot_core::fault::Fault;
use sandlot_core::referee::embedded::{EmbeddedGame, Played};
use sandlot_core::referee::replay::Stored;
use sandlot_sdk::program::messages::{Done, Job, WORKER_FLAG};
use serde_json::Value;

use super::RulesProgram;

/// The running copies of a game's program. There are as many as have been needed at once.
pub struct Workers {
    command: Vec<String>,
    idle: Mutex<Vec<Worker>>,
}

struct Worker {
    child: Child,
    socket: BufReader<UnixStream>,
    /// Once it has been waited for, its id may be another process's.
    is_stopped: bool,
}

impl Workers {
    pub fn new(command: Vec<String>) -> Self {
        let idle = Mutex::default();
        Self { command, idle }
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Worker>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// An error says how the worker was lost.
    fn run(&self, job: &Job) -> Result<Done, String> {
        let idle = self.idle().pop();
        let worker = idle.map_or_else(|| Worker::start(&self.command), Ok);
        let mut worker =
            worker.map_err(|error| format!("their program cannot be started: {error}"))?;
        let done = worker.run(job).ok_or_else(|| worker.ending())?;
        if !done.is_last {
            self.idle().push(worker);
        }
        Ok(done)
    }
}

impl Worker {
    fn start(words: &[String]) -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        let child = Command::new(&words[0])
            .args(&words[1..])
            .arg(WORKER_FLAG)
            .stdin(OwnedFd::from(theirs))
            // What the rules print must not get into the JSON that the command prints.
            .stdout(io::stderr())
            // A Ctrl-C is for the runner, and would look like a crash of the rules here.
            .process_group(0)
            .spawn()?;
        let socket = BufReader::new(ours);
        Ok(Self {
            child,
            socket,
            is_stopped: false,
        })
    }

    fn run(&mut self, job: &Job) -> Option<Done> {
        let (request, mut reply) = (json::compact(job) + "\n", String::new());
        self.socket.get_ref().write_all(request.as_bytes()).ok()?;
        self.socket.read_line(&mut reply).ok()?;
        serde_json::from_str(&reply).ok()
    }

    fn ending(&mut self) -> String {
        self.stop();
        match self.child.wait() {
            Ok(status) => format!("their program ended ({status})"),
            Err(error) => format!("their program was lost: {error}"),
        }
    }

    /// It has no files to write, and its own children go with it.
    fn stop(&mut self) {
        let pid = Pid::from_child(&self.child);
        if !std::mem::replace(&mut self.is_stopped, true) {
            let _ = kill_process_group(pid, Signal::KILL);
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.stop();
        let _ = self.child.wait();
    }
}

impl RulesProgram {
    /// Plays a replay again, and fails unless it gives its own results.
    pub fn verify(&self, replay: Stored) -> Result<(), String> {
        let done = self.workers.run(&Job::Verify(Box::new(replay)))?;
        let fault = done.fault.map(|fault| fault.headline());
        done.refusal.or(fault).map_or(Ok(()), Err)
    }

    /// Seats the game's own policies, by slot. It fails if the config is not the game's.
    pub(crate) fn embed(
        self: &Arc<Self>,
        config: Value,
        policies: &[&str],
        with_luck: bool,
    ) -> Result<Box<dyn EmbeddedGame>, String> {
        let table = Table {
            program: self.clone(),
            config,
            policies: policies.iter().map(|&name| name.to_owned()).collect(),
            with_luck,
        };
        match table.run(&[], false)?.refusal {
            Some(why) => Err(why),
            None => Ok(Box::new(table)),
        }
    }
}

struct Table {
    program: Arc<RulesProgram>,
    config: Value,
    policies: Vec<String>,
    with_luck: bool,
}

impl Table {
    fn run(&self, seeds: &[u64], with_files: bool) -> Result<Done, String> {
        self.program.workers.run(&Job::Play {
            config: self.config.clone(),
            policies: self.policies.clone(),
            seeds: seeds.to_vec(),
            with_files,
            with_luck: self.with_luck,
        })
    }
}

impl EmbeddedGame for Table {
    fn play(&self, seeds: &[u64], with_files: bool) -> Vec<Result<Played, Fault>> {
        let done = self.run(seeds, with_files);
        match (
            done.and_then(|mut done| done.refusal.take().map_or(Ok(done), Err)),
            seeds,
        ) {
            (Ok(done), _) => done
                .played
                .into_iter()
                .map(Ok)
                .chain(done.fault.map(Err))
                .collect(),
            (Err(summary), &[seed]) => vec![Err(Fault {
                summary,
                seed,
                ..Fault::default()
            })],
            (Err(_), []) => Vec::new(),
            // Which episode made it crash shows only when that is played alone.
            (Err(_), _) => self.play(&seeds[..seeds.len() / 2], with_files),
        }
    }
}
