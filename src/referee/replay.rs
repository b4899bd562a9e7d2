//! Replays: the config, the seed and every decision, and nothing that depends on where or when
//! the episode ran.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Config, Fallbacks, Referee, Results};
use crate::games::{Bounded, Decision, Game, Miss, Slot};
use crate::util::json::{self, Object};

pub const FORMAT: u32 = 1;
/// The most that a replay or a results file may hold.
pub const SIZE_LIMIT: u64 = 64 << 20;

/// The replay of a finished episode: one JSON document, with a line for each decision so that a
/// diff of two replays is readable.
pub fn write<G: Game>(config: &Config<G>, referee: &Referee<G>, results: &Results<G>) -> String {
    let config = Config { seed: results.seed.map(Bounded), ..config.clone() };
    let decisions: Vec<_> = referee.decisions().iter().map(json::compact).collect();
    format!(
        "{{\"format\":{FORMAT},\"game\":{},\"rules_version\":{},\n\"config\":{},\n\
         \"decisions\":[\n{}\n],\n\"results\":{}}}\n",
        json::compact(&G::NAME),
        G::RULES_VERSION,
        json::compact(&config),
        decisions.join(",\n"),
        json::compact(results),
    )
}

/// A replay as it was stored, not yet checked against any rules.
#[derive(Debug, Serialize, Deserialize)]
pub struct Stored {
    pub format: u32,
    pub game: String,
    pub rules_version: u32,
    pub config: Value,
    pub decisions: Vec<StoredDecision>,
    pub results: Value,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct StoredDecision {
    pub slot: Slot,
    pub ask: Value,
    pub action: Option<Object>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fallback: Option<Miss>,
    #[serde(default)]
    pub retries: u8,
}

/// The public state after a turn, and what that turn revealed.
#[derive(Serialize)]
#[serde(bound = "")]
pub struct Step<G: Game> {
    /// How many decisions have been played.
    pub decisions: usize,
    pub state: G::View,
    pub events: Vec<G::Event>,
    /// The fallbacks since the previous step and then the events, in words.
    pub lines: Vec<String>,
}

/// Plays a replay's decisions again, and fails unless they give its results.
pub fn simulate<G: Game>(replay: &Stored) -> Result<Vec<Step<G>>, String> {
    if (replay.format, &*replay.game, replay.rules_version) != (FORMAT, G::NAME, G::RULES_VERSION) {
        return Err(format!(
            "it is of {} (format {}, rules {}), and this sandlot plays {} (format {FORMAT}, rules {})",
            replay.game,
            replay.format,
            replay.rules_version,
            G::NAME,
            G::RULES_VERSION,
        ));
    }
    let config =
        Config::<G>::read(replay.config.clone()).map_err(|why| format!("config: {why}"))?;
    let seed = config.seed.ok_or("its config has no seed")?.0;
    let mut events = Vec::new();
    let mut game = G::new(&config.settings, config.slots(), seed, &mut events);
    let mut fallbacks = vec![Fallbacks::default(); config.slots()];
    let (mut steps, mut lines, mut played) = (Vec::new(), Vec::new(), 0);
    loop {
        if !events.is_empty() || steps.is_empty() {
            let events = std::mem::take(&mut events);
            let lines = lines.drain(..).chain(events.iter().map(G::narrate)).collect();
            steps.push(Step { decisions: played, state: game.view(None), events, lines });
        }
        let mut turn = Vec::new();
        for (slot, ask) in (0..config.slots()).filter_map(|slot| Some((slot, game.ask(slot)?))) {
            let stored = replay.decisions.get(played).ok_or("it ends before the game does")?;
            turn.push(
                check(stored, slot, ask).map_err(|why| format!("decisions[{played}]: {why}"))?,
            );
            if let Some(reason) = stored.fallback {
                fallbacks[slot].add(reason, 1);
                let ask = stored.ask.as_str().unwrap_or_default();
                lines.push(format!("    [slot {slot} fell back on {ask}: {}]", reason.name()));
            }
            played += 1;
        }
        if turn.is_empty() {
            break;
        }
        game.play(&turn, &mut events);
    }
    if played < replay.decisions.len() {
        return Err(format!("decisions[{played}] comes after the end of the game"));
    }
    let results =
        game.outcome().map(|outcome| Results::<G> { outcome, seed: Some(seed), fallbacks });
    match json::value(&results) {
        results if results == replay.results => Ok(steps),
        results => Err(format!("its decisions give other results than it records: {results}")),
    }
}

fn check<G: Game>(stored: &StoredDecision, slot: Slot, ask: G::Ask) -> Result<Decision<G>, String> {
    if stored.slot != slot || stored.ask != json::value(&ask) {
        return Err(format!("the game asks slot {slot} for {} here", json::compact(&ask)));
    }
    let action = stored.action.as_ref().map(|action| G::parse(ask, action)).transpose()?;
    let consistent = match stored.fallback {
        Some(_) => json::value(&action) == json::value(&G::fallback(ask)),
        None => action.is_some(),
    };
    if !consistent || stored.retries >= G::ATTEMPTS {
        return Err("the referee never records such a decision".to_owned());
    }
    Ok(Decision { slot, ask, action, fallback: stored.fallback, retries: stored.retries })
}
