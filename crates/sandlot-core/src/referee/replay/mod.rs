//! Replays: the config, the seed and every decision, and nothing that depends on where or when
//! the episode ran. Format 2 adds the steps that a viewer shows.

mod decisions;
mod grading;
mod recording;
mod simulation;
mod with_steps;

pub use decisions::{Decided, decisions};
pub use grading::{luck, review};
pub use recording::{Consultation, Fell, ModelCall, Notes, Recording, Step};
use sandlot_base::{json, text};
use serde::{Deserialize, Serialize};
use serde_json::Value;
pub use simulation::{simulate, simulate_with};

use super::{Config, Results};
use crate::{Bounded, Decision, Game, Miss, Object, Slot};

/// The format of a replay that holds no steps.
pub const FORMAT: u32 = 1;
/// The format of a game with [`Game::REPLAY_HAS_STEPS`].
pub const FORMAT_WITH_STEPS: u32 = 2;
/// The most that a replay or a results file may hold.
pub const SIZE_LIMIT: u64 = 64 << 20;

/// The replay of a finished episode: one JSON document, with a line for each decision so that a
/// diff of two replays is readable.
pub fn write<G: Game>(
    config: &Config<G>,
    decisions: &[Decision<G>],
    results: &Results<G>,
) -> String {
    if G::REPLAY_HAS_STEPS {
        return with_steps::write(config, decisions, results);
    }
    let body = body(config, decisions, results);
    format!(
        "{body}\"sha256\":\"{}\"}}\n",
        text::sha256_hex(body.as_bytes())
    )
}

/// All that comes before the digest. It is made from typed values, so a copy that was only
/// reformatted gives it again.
fn body<G: Game>(config: &Config<G>, decisions: &[Decision<G>], results: &Results<G>) -> String {
    let config = Config {
        seed: results.seed.map(Bounded),
        ..config.clone()
    };
    let decisions: Vec<_> = decisions.iter().map(json::compact).collect();
    format!(
        "{{\"format\":{FORMAT},\"game\":{},\"rules_version\":{},\n\"config\":{},\n\
         \"decisions\":[\n{}\n],\n\"results\":{},\n",
        json::compact(&config.about.name),
        config.about.rules_version,
        json::compact(&config),
        decisions.join(",\n"),
        json::compact(results),
    )
}

/// A replay as it was stored, not yet checked against any rules.
#[derive(Debug, Serialize, Deserialize)]
pub struct Stored {
    /// The version of the format.
    #[serde(deserialize_with = "json::whole")]
    pub format: u32,
    /// The game's name.
    pub game: String,
    /// The game's name on pages. Only format 2 has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// The version of the rules that it was played by.
    #[serde(deserialize_with = "json::whole")]
    pub rules_version: u32,
    /// With the seed, and without tokens.
    pub config: Value,
    /// In the order of play.
    pub decisions: Vec<StoredDecision>,
    /// As the results file had them.
    pub results: Value,
    /// Each is a [`Step`]. Only format 2 has them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<Value>,
    /// Shows a change that leaves the results as they were.
    #[serde(default)]
    pub sha256: String,
}

/// A [`Decision`] as it was stored.
#[derive(Debug, Serialize, Deserialize)]
pub struct StoredDecision {
    /// Who was asked.
    #[serde(deserialize_with = "json::whole")]
    pub slot: Slot,
    /// What it was asked.
    pub ask: Value,
    /// What was played.
    pub action: Option<Object>,
    /// Why that was the fallback, if it was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fallback: Option<Miss>,
    /// Invalid answers after which the slot was asked again.
    #[serde(default, deserialize_with = "json::whole")]
    pub retries: u8,
}
