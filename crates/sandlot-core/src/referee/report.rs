//! What a referee tells its runner besides the results. None of it is reproducible or public.

use std::collections::HashSet;

use sandlot_base::json;
use sandlot_stats::Latency;
use serde::{Deserialize, Serialize};

use super::frames::Answer;
use super::machine::{MissedAsk, Rejected};
use super::{Config, Referee, replay};
use crate::{Game, Miss, Slot, fault};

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

/// What a referee notes of the slots' replies in one episode.
pub struct Listener {
    /// By slot.
    pub slots: Vec<SlotDiagnostics>,
    misspelt: HashSet<(Slot, String)>,
}

impl Listener {
    /// With nothing heard yet.
    pub fn new(slots: usize) -> Self {
        Self {
            slots: vec![SlotDiagnostics::default(); slots],
            misspelt: HashSet::new(),
        }
    }

    /// Call this before `answer` is played. Each slot is warned once of each key that it misspells.
    pub fn warning<G: Game>(
        &mut self,
        referee: &Referee<G>,
        slot: Slot,
        answer: &Answer,
    ) -> Option<Line> {
        let found = answer.misspelling(referee.game(), slot, referee.open_ask(slot)?)?;
        let is_new = self.misspelt.insert((slot, found.meant.clone()));
        let message = found.to_string();
        is_new.then_some(Line::Warning { slot, message })
    }
}

/// The texts of a finished episode's files.
#[derive(Serialize, Deserialize)]
pub struct Finished {
    /// The results file.
    pub results: String,
    /// The replay file.
    pub replay: String,
    /// The [`Diagnostics`].
    pub diagnostics: String,
}

impl Finished {
    /// With `luck_of`, which names the game's own policies by slot, the luck is reported.
    pub fn of<G: Game>(
        config: &Config<G>,
        referee: &Referee<G>,
        listener: &Listener,
        luck_of: Option<&[Option<String>]>,
    ) -> Self {
        let Some(results) = referee.results() else {
            fault::raise("the episode did not end".to_owned());
        };
        Self {
            replay: replay::write(config, referee.decisions(), &results),
            results: fault::compact("the outcome", &results) + "\n",
            diagnostics: json::compact(&Diagnostics {
                format: Diagnostics::FORMAT,
                slots: listener.slots.clone(),
                luck: luck_of.and_then(|policies| referee.luck(config, policies)),
            }),
        }
    }
}

/// One line of the referee's standard output, so that the runner knows at once.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "referee", rename_all = "snake_case")]
pub enum Line {
    /// A slot has connected for the first time.
    Joined {
        /// That slot.
        slot: Slot,
        /// Its player has accepted to [share](super::shared) its process among episodes.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        shares: bool,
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
