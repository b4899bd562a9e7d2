//! What a referee tells its runner besides the results. None of it is reproducible or public.

use sandlot_base::json;
use sandlot_stats::Latency;
use serde::{Deserialize, Serialize};

use super::machine::{MissedAsk, Rejected};
use crate::{Game, Miss, Slot};

/// Set to `1` in the `env` of a game that speaks the ask protocol.
pub const ASK_PROTOCOL_VARIABLE: &str = "SANDLOT_ASK_PROTOCOL";
/// Set to `1` for a referee to write [`trace_file`]s beside the replay.
pub const TRACE_VARIABLE: &str = "SANDLOT_TRACE";
/// The path of a Unix socket on which a referee is to listen as well.
pub const SOCKET_VARIABLE: &str = "SANDLOT_SOCKET";
/// Seconds for which a referee is to pause after each reveal.
pub const PACE_VARIABLE: &str = "SANDLOT_PACE_SECONDS";
/// Set to `1` for a referee to report each ask in a [`Line::Asked`].
pub const ASKS_VARIABLE: &str = "SANDLOT_REPORT_ASKS";
/// Set for a referee to report the episode's luck. It is a JSON list with an entry for each slot:
/// the name of the game's own policy that plays there, or `null`.
pub const LUCK_VARIABLE: &str = "SANDLOT_LUCK";
/// Written beside the replay.
pub const DIAGNOSTICS_FILE: &str = "diagnostics.json";

/// The name of the file with a slot's frames.
pub fn trace_file(slot: Slot) -> String {
    format!("trace_{slot}.jsonl")
}

/// What the referee measured.
#[derive(Debug, Serialize, Deserialize)]
pub struct Diagnostics {
    /// The version of this format.
    pub format: u32,
    /// By slot.
    pub slots: Vec<SlotDiagnostics>,
    /// Slot 0's, if it was asked for and the game can tell.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub luck: Option<f64>,
}

impl Diagnostics {
    /// The version that is written.
    pub const FORMAT: u32 = 1;
}

/// What was measured of one slot.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SlotDiagnostics {
    /// How often it connected.
    pub connections: u64,
    /// Replies that came late, or while no ask was open.
    pub dropped_replies: u64,
    /// How long its replies took.
    pub latency: Latency,
}

/// One line of the referee's standard output, so that the runner knows at once.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "referee", rename_all = "snake_case")]
pub enum Line {
    /// A slot has connected for the first time.
    Joined {
        /// That slot.
        slot: Slot,
    },
    /// An ask is about to be sent. This tells which decision a call to a model was made for.
    Asked {
        /// Who is asked.
        slot: Slot,
        /// Counts this slot's asks, from 1.
        ask_id: u64,
        /// Since 1970.
        microseconds: u64,
    },
    /// An ask was missed.
    Fallback(Fallback),
    /// How long each slot's asks have been open in all. It comes now and then in a slow episode.
    Waited {
        /// By slot.
        milliseconds: Vec<u64>,
    },
    /// An answer was played, and may not do what its author thinks.
    Warning {
        /// Whose answer it was.
        slot: Slot,
        /// What may be wrong with it.
        message: String,
    },
}

/// An ask that was missed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fallback {
    /// Who missed it.
    pub slot: Slot,
    /// The name of the ask.
    pub ask: String,
    /// Counts this slot's asks, from 1.
    pub ask_id: u64,
    /// The kind of fault.
    pub reason: Miss,
    /// The fault in words for the policy's author.
    pub detail: String,
}

impl<G: Game> From<MissedAsk<G>> for Line {
    fn from(MissedAsk { slot, ask, why }: MissedAsk<G>) -> Self {
        let ask = json::word(ask);
        let Rejected {
            ask_id,
            reason,
            detail,
        } = why;
        Self::Fallback(Fallback {
            slot,
            ask,
            ask_id,
            reason,
            detail,
        })
    }
}
