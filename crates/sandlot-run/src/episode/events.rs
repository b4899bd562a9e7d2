//! What a run tells whoever is watching. The library itself never prints.

use std::net::SocketAddr;
use std::sync::Arc;

use sandlot_core::Slot;
use sandlot_core::referee::report::Fallback;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::Record;

/// Episodes are numbered from 1, as their folders are.
#[derive(Debug)]
pub enum Event<'a> {
    /// A choice that was made for the user.
    Note(&'a str),
    Warning(&'a str),
    /// This many episodes were finished by an earlier run.
    Resumed(u64),
    /// An `external` slot is open. The address holds its token.
    SlotOpen {
        slot: Slot,
        url: &'a str,
    },
    /// A game that is for people to see is up. `join_queries` hold the slots' tokens.
    GameOpen {
        address: SocketAddr,
        join_queries: &'a [String],
    },
    /// Only with `follow`.
    Output {
        episode: u64,
        speaker: Speaker,
        line: &'a str,
    },
    Fallback {
        episode: u64,
        fallback: &'a Fallback,
    },
    /// Something is going wrong in an episode that has not ended yet.
    Trouble {
        episode: u64,
        slot: Slot,
        message: &'a str,
    },
    Finished(&'a Record),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Speaker {
    Game,
    Player(Slot),
}

/// How a caller follows a run, and stops it.
#[derive(Clone)]
pub struct Control {
    pub stop: CancellationToken,
    pub observer: Arc<dyn Fn(Event) + Send + Sync>,
}

impl Control {
    /// For an episode that nobody is watching.
    pub fn quiet(stop: &CancellationToken) -> Self {
        Self {
            stop: stop.clone(),
            observer: Arc::new(|_| {}),
        }
    }

    pub fn emit(&self, event: Event) {
        (self.observer)(event);
    }

    pub fn note(&self, message: impl AsRef<str>) {
        self.emit(Event::Note(message.as_ref()));
    }

    pub fn warn(&self, message: impl AsRef<str>) {
        self.emit(Event::Warning(message.as_ref()));
    }
}
