//! What the Python package and this executable tell each other, a line of JSON at a time.
//! `python/sandlot/_session.py` is the other end. Both come in one wheel, so this has no version.

use std::path::PathBuf;

use sandlot_base::error::{Error, Kind, Result};
use sandlot_base::json::Object;
use sandlot_core::Slot;
use sandlot_core::referee::functions::Call;
use sandlot_run::executor::Keep;
use sandlot_run::plan::{PlayerSpec, Runtime, Seed};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The first line from Python. Each later one answers a [`Message::Play`].
#[derive(Deserialize)]
pub struct Request {
    pub task: Task,
    pub game: String,
    /// The game is a class of Python's, which answers on the socket, and `game` is only its name.
    pub holds_the_game: bool,
    pub seed: Option<Seed>,
    pub variant: Option<String>,
    pub config: Object,
    pub runtime: Option<Runtime>,
    pub output_dir: Option<PathBuf>,
    pub keep: Keep,
    pub jobs: Option<usize>,
    pub sharing: bool,
    pub timeout_seconds: Option<f64>,
    pub env: Vec<String>,
    pub secret_env: Vec<String>,
    /// The flags of the relay, as on the command line.
    pub llm: Vec<String>,
    /// Where Python listens for the frames of its functions and the requests to its game.
    pub socket: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Task {
    Run {
        players: Vec<Player>,
        episodes: u64,
    },
    Compare(Compare),
    Certify {
        player: Option<Player>,
        strict: bool,
        only: Vec<String>,
    },
    /// Gives the name and the config of a game, for training.
    Describe,
}

#[derive(Deserialize)]
pub struct Compare {
    pub a: Player,
    pub b: Player,
    pub pairs: u64,
    pub sprt: Option<[f64; 2]>,
    pub opponent: Option<Player>,
    pub team: Vec<Slot>,
    pub plain: bool,
    pub metric: Option<String>,
    pub minimize: bool,
    pub estimate: Option<f64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Player {
    /// As on the command line.
    Written(String),
    Function(String),
}

impl Player {
    pub fn spec(&self) -> Result<PlayerSpec> {
        match self {
            Self::Written(word) => word.parse(),
            Self::Function(name) => Ok(PlayerSpec::Function(name.clone())),
        }
    }
}

/// A line to Python. The last is `Done` or `Error`.
#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Message<'a> {
    Play(&'a Call),
    Progress {
        done: u64,
        total: u64,
        words: &'a str,
    },
    Done(Value),
    Error {
        message: String,
        causes: Vec<String>,
        hint: Option<String>,
        is_the_machines: bool,
    },
}

/// What a task that plays came to.
#[derive(Serialize)]
pub struct Outcome {
    /// What the command prints with `--json`.
    pub fields: Value,
    /// What it prints without.
    pub text: String,
    /// The same for a notebook.
    pub html: String,
    /// The players by slot, for each of the seatings that episodes take in turn.
    pub seatings: Vec<Vec<String>>,
}

impl From<Error> for Message<'_> {
    fn from(error: Error) -> Self {
        Self::Error {
            is_the_machines: error.kind == Kind::Machine,
            message: error.message,
            causes: error.causes,
            hint: error.hint,
        }
    }
}
