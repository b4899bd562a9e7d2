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
    /// Something that the user should know, and that stops nothing.
    Warning(&'a str),
    /// This many episodes were finished by an earlier run.
    Resumed(u64),
    /// An `external` slot is open. The address holds its token.
    SlotOpen {
        /// That slot.
        slot: Slot,
        /// Where its player connects.
        url: &'a str,
    },
    /// A game that is for people to see is up. `join_queries` hold the slots' tokens.
    GameOpen {
        /// Where it serves.
        address: SocketAddr,
        /// By slot, the path and the query that join it.
        join_queries: &'a [String],
    },
    /// Only with `follow`.
    Output {
        /// The episode's number.
        episode: u64,
        /// Who printed it.
        speaker: Speaker,
        /// With secrets masked.
        line: &'a str,
    },
    /// A referee has played a fallback.
    Fallback {
        /// The episode's number.
        episode: u64,
        /// Who missed what, and why.
        fallback: &'a Fallback,
    },
    /// Something is going wrong in an episode that has not ended yet.
    Trouble {
        /// The episode's number.
        episode: u64,
        /// The slot that it is about.
        slot: Slot,
        /// What it is.
        message: &'a str,
    },
    /// An episode has ended, and now counts.
    Finished(&'a Record),
}

/// Which program printed a line.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Speaker {
    /// The game.
    Game,
    /// The player in this slot.
    Player(Slot),
}

/// How a caller follows a run, and stops it.
#[derive(Clone)]
pub struct Control {
    /// Cancel it to stop the run.
    pub stop: CancellationToken,
    /// Is given every event.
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

    /// Passes an event on.
    pub fn emit(&self, event: Event) {
        (self.observer)(event);
    }

    /// Emits an [`Event::Note`].
    pub fn note(&self, message: impl AsRef<str>) {
        self.emit(Event::Note(message.as_ref()));
    }

    /// Emits an [`Event::Warning`].
    pub fn warn(&self, message: impl AsRef<str>) {
        self.emit(Event::Warning(message.as_ref()));
    }
}
