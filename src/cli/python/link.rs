//! The pipes to the Python process that started this one.

use std::io::Write;
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use sandlot_base::error::{Error, Result};
use sandlot_base::json;
use sandlot_core::fault::Fault;
use sandlot_core::referee::embedded::Played;
use sandlot_core::referee::functions::Call;
use sandlot_run::plan::Caller;
use tokio_util::sync::CancellationToken;

use super::messages::{Message, Request};

const TIME_BETWEEN_REPORTS: Duration = Duration::from_millis(100);

pub struct Link {
    lines: Mutex<Receiver<String>>,
    binary: PathBuf,
    socket: String,
    stop: CancellationToken,
}

/// If Python has gone, the end of its pipe stops the run, so a failed write needs no answer.
pub fn send(message: &Message) {
    let line = json::compact(message) + "\n";
    let _ = std::io::stdout().lock().write_all(line.as_bytes());
}

impl Link {
    /// Reads the request. From then on, the end of the input cancels `stop`.
    pub fn open(binary: PathBuf, stop: CancellationToken) -> Result<(Self, Request)> {
        let (sender, lines) = mpsc::channel();
        let on_the_end = stop.clone().drop_guard();
        let read = move || {
            for line in std::io::stdin().lines().map_while(Result::ok) {
                let _ = sender.send(line);
            }
            drop(on_the_end);
        };
        let reader = std::thread::Builder::new().spawn(read);
        reader.map_err(|error| Error::machine("cannot start a thread").cause(error))?;
        let first = lines.recv().unwrap_or_default();
        // The request holds secrets, and an error of this kind quotes none of its text.
        let request: Request = serde_json::from_str(&first)
            .map_err(|error| Error::usage("the request from Python cannot be read").cause(error))?;
        let link = Self {
            lines: Mutex::new(lines),
            binary,
            socket: request.socket.clone().unwrap_or_default(),
            stop,
        };
        Ok((link, request))
    }
}

impl Caller for Link {
    fn play(&self, call: &Call) -> Option<Result<Played, Fault>> {
        let lines = self.lines.lock().unwrap_or_else(PoisonError::into_inner);
        send(&Message::Play(call));
        let played = lines.recv().ok();
        let played = played.and_then(|line| serde_json::from_str(&line).ok());
        if played.is_none() {
            self.stop.cancel();
        }
        played
    }

    fn command(&self, function: &str) -> Vec<String> {
        let binary = self.binary.to_string_lossy();
        let words = [&binary, "forward", &self.socket, function];
        words.map(str::to_owned).into()
    }
}

/// Tells Python how far a task is, but not more often than a person can read it.
#[derive(Default)]
pub struct Meter {
    pub total: u64,
    pub words: String,
    done: u64,
    last_report: Option<Instant>,
}

impl Meter {
    pub fn is_due(&self) -> bool {
        self.last_report
            .is_none_or(|at| at.elapsed() > TIME_BETWEEN_REPORTS)
    }

    pub fn advance(&mut self, by: u64) {
        self.done += by;
        if self.is_due() {
            self.last_report = Some(Instant::now());
            send(&Message::Progress {
                done: self.done,
                total: self.total,
                words: &self.words,
            });
        }
    }
}
