//! A replay's decisions, each with what its slot knew when it was asked.

use sandlot_base::json;
use serde::Serialize;

use super::simulation::check_decision;
use super::{Stored, simulate};
use crate::referee::Config;
use crate::{Game, Legal, Match, Miss, Slot};

/// One decision of a replay.
#[derive(Debug)]
pub struct Decided {
    /// Who was asked.
    pub slot: Slot,
    /// The name of the ask.
    pub ask: String,
    /// The `ask`, `legal`, `state` and `events` of the slot's frame, as a JSON object.
    pub observation: String,
    /// What was played, as JSON. It is `None` for a miss in a game with no fallback action.
    pub action: Option<String>,
    /// Why that was the fallback, if it was.
    pub fallback: Option<Miss>,
}

#[derive(Serialize)]
#[serde(bound = "")]
struct Observation<'a, G: Game> {
    ask: G::Ask,
    legal: Legal,
    state: G::View,
    events: &'a [G::Event],
}

/// Verifies a replay, and gives its decisions in the order of play.
pub fn decisions<G: Game>(replay: &Stored) -> Result<Vec<Decided>, String> {
    let seed = simulate::<G>(replay)?.results.seed.unwrap_or_default();
    let config = Config::<G>::read(replay.config.clone())?;
    let mut events = Vec::new();
    let mut game = Match::<G>::start(&config.settings, config.slots(), seed, &mut events);
    let mut events_seen = vec![0; config.slots()];
    let mut stored = replay.decisions.iter();
    let mut decided = Vec::new();
    loop {
        let mut turn = Vec::new();
        for ((slot, ask), stored) in game.asks().zip(&mut stored) {
            let decision = check_decision(game.game(), stored, slot, ask)?;
            let observation = Observation::<G> {
                ask,
                legal: game.game().legal(slot, ask),
                state: game.view(Some(slot)),
                events: &events[events_seen[slot]..],
            };
            events_seen[slot] = events.len();
            decided.push(Decided {
                slot,
                ask: json::word(ask),
                observation: json::compact(&observation),
                action: decision.action.as_ref().map(json::compact),
                fallback: decision.fallback,
            });
            turn.push(decision);
        }
        if turn.is_empty() {
            return Ok(decided);
        }
        game.step(&turn, &mut events)
            .map_err(|wrong| wrong.to_string())?;
    }
}
