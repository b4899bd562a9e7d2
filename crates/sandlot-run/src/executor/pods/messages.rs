//! What a batch and the worker in a pod say to each other: a line of JSON each.

use std::path::PathBuf;
use std::time::Duration;

use sandlot_core::Slot;
use sandlot_core::referee::report::Fallback;
use serde::{Deserialize, Serialize};

use crate::episode::{Record, Speaker};
use crate::plan::{Portable, Seed};

/// Both ends must be this version.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
pub const BEAT: Duration = Duration::from_secs(5);
/// After this long with no word, each end takes the other for lost.
pub const SILENCE: Duration = Duration::from_secs(60);
pub const LONGEST_REPORT: usize = 64 << 20;

#[derive(Serialize, Deserialize)]
pub enum WorkerRequest {
    /// The first.
    Brief {
        plans: Box<Portable>,
        keep: crate::executor::Keep,
    },
    Play {
        number: u64,
        seed: Option<Seed>,
    },
    /// The cluster says that a container of the pod has died.
    Died {
        container: String,
        out_of_memory: bool,
    },
    /// The answer to a [`Report::Call`].
    Answer {
        id: u64,
        response: sandlot_relay::Response,
    },
    Beat,
}

/// Episodes are played in the order given, so each report is about the oldest that is open.
#[derive(Serialize, Deserialize)]
pub enum Report {
    /// The first.
    Hello {
        version: String,
    },
    Output {
        speaker: Speaker,
        line: String,
    },
    Fallback(Fallback),
    Warning(String),
    Trouble {
        slot: Slot,
        message: String,
    },
    /// A program calls a language model.
    Call {
        id: u64,
        request: sandlot_relay::Request,
    },
    /// It waits for that answer no longer.
    HungUp {
        id: u64,
    },
    /// The next piece of one of the episode's files.
    File {
        name: PathBuf,
        mode: u32,
        base64: String,
    },
    Finished {
        record: Box<Record>,
        replay: Option<String>,
    },
    /// The pod is used up, and takes no blame for the episodes that it has left.
    Spent,
    Beat,
}
