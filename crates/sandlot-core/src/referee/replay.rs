//! Replays: the config, the seed and every decision, and nothing that depends on where or when
//! the episode ran.

use std::collections::HashMap;

use sandlot_base::json::Object;
use sandlot_base::{json, text};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::config::Player;
use super::report::Fallback;
use super::{Config, Fallbacks, Results};
use crate::{Bounded, Decision, Game, Miss, Slot};

pub const FORMAT: u32 = 1;
/// The most that a replay or a results file may hold.
pub const SIZE_LIMIT: u64 = 64 << 20;

/// The replay of a finished episode: one JSON document, with a line for each decision so that a
/// diff of two replays is readable.
pub fn write<G: Game>(
    config: &Config<G>,
    decisions: &[Decision<G>],
    results: &Results<G>,
) -> String {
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
    #[serde(deserialize_with = "json::whole")]
    pub format: u32,
    pub game: String,
    #[serde(deserialize_with = "json::whole")]
    pub rules_version: u32,
    pub config: Value,
    pub decisions: Vec<StoredDecision>,
    pub results: Value,
    /// Shows a change that leaves the results as they were.
    #[serde(default)]
    pub sha256: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct StoredDecision {
    #[serde(deserialize_with = "json::whole")]
    pub slot: Slot,
    pub ask: Value,
    pub action: Option<Object>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fallback: Option<Miss>,
    #[serde(default, deserialize_with = "json::whole")]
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
    /// The events in words.
    pub lines: Vec<String>,
    /// Since the previous step.
    pub fallbacks: Vec<Fell>,
}

#[derive(Serialize)]
pub struct Fell {
    pub slot: Slot,
    pub ask: String,
    pub reason: Miss,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
}

/// What the runner knows of an episode, and its replay does not hold.
#[derive(Clone, Default)]
pub struct Notes {
    /// Who played, by slot.
    pub labels: Vec<String>,
    /// As the referee reported them, in the order of play.
    pub fallbacks: Vec<Fallback>,
}

impl Notes {
    /// Such as "heuristic (Home)". The config's names tell two copies of one player apart.
    fn players(&self, players: &[Player]) -> Vec<Player> {
        let named = |(slot, Player { name }): (Slot, &Player)| match self.labels.get(slot) {
            Some(label) if label != name => Player {
                name: format!("{label} ({name})"),
            },
            _ => Player { name: name.clone() },
        };
        players.iter().enumerate().map(named).collect()
    }

    /// By slot, ask id and reason.
    fn details(&self) -> HashMap<(Slot, u64, &str), &String> {
        let keyed = self.fallbacks.iter();
        keyed
            .map(|one| ((one.slot, one.ask_id, one.reason.name()), &one.detail))
            .collect()
    }
}

/// A replay that has been played again, as `/replay` sends it.
#[derive(Serialize)]
#[serde(bound = "", tag = "type", rename = "replay")]
pub struct Recording<G: Game> {
    pub game: &'static str,
    pub players: Vec<Player>,
    pub steps: Vec<Step<G>>,
    pub results: Results<G>,
}

impl<G: Game> Recording<G> {
    /// The play-by-play, the score, and who sat in which slot.
    pub fn in_words(self) -> Vec<String> {
        let names = Player::names(&self.players);
        let tell = |Fell {
                        slot,
                        ask,
                        reason,
                        detail,
                    }| {
            let detail = detail
                .map(|detail| format!(": {detail}"))
                .unwrap_or_default();
            format!(
                "    [{} fell back on {ask}: {}{detail}]",
                names[slot],
                reason.name()
            )
        };
        let mut lines = Vec::new();
        for step in self.steps {
            lines.extend(step.fallbacks.into_iter().map(tell).chain(step.lines));
        }
        lines.push(String::new());
        lines.extend(
            G::scoreboard(&self.results.outcome)
                .lines()
                .map(str::to_owned),
        );
        lines.push(String::new());
        lines.extend(
            names
                .iter()
                .enumerate()
                .map(|(slot, name)| format!("slot {slot}: {name}")),
        );
        lines
    }
}

/// Plays a replay's decisions again, and fails unless they give its results.
pub fn simulate<G: Game>(replay: &Stored) -> Result<Recording<G>, String> {
    simulate_with(replay, &Notes::default())
}

/// The same, told with the names and the details in `notes`.
pub fn simulate_with<G: Game>(replay: &Stored, notes: &Notes) -> Result<Recording<G>, String> {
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
    let (mut steps, mut fell, mut played) = (Vec::new(), Vec::new(), Vec::new());
    let (players, details) = (notes.players(&config.players), notes.details());
    let (names, mut ask_ids) = (Player::names(&players), vec![0; config.slots()]);
    loop {
        if !events.is_empty() || steps.is_empty() {
            let state = game.view(None);
            steps.push(Step {
                decisions: played.len(),
                lines: G::retell(&events, &state, &names),
                state,
                events: std::mem::take(&mut events),
                fallbacks: std::mem::take(&mut fell),
            });
        }
        let turn = played.len();
        for (slot, ask) in (0..config.slots()).filter_map(|slot| Some((slot, game.ask(slot)?))) {
            let index = played.len();
            let stored = replay
                .decisions
                .get(index)
                .ok_or("it ends before the game does")?;
            played.push(
                check(stored, slot, ask).map_err(|why| format!("decisions[{index}]: {why}"))?,
            );
            ask_ids[slot] += 1;
            if let Some(reason) = stored.fallback {
                fallbacks[slot].add(reason, 1);
                let detail = details
                    .get(&(slot, ask_ids[slot], reason.name()))
                    .copied()
                    .cloned();
                fell.push(Fell {
                    slot,
                    ask: json::word(ask),
                    reason,
                    detail,
                });
            }
        }
        if turn == played.len() {
            break;
        }
        game.play(&played[turn..], &mut events);
    }
    if played.len() < replay.decisions.len() {
        return Err(format!(
            "decisions[{}] comes after the end of the game",
            played.len()
        ));
    }
    let outcome = game.outcome().ok_or("its game has no outcome")?;
    let results = Results::<G> {
        outcome,
        seed: Some(seed),
        fallbacks,
    };
    let mut both = json::value(&[&json::value(&results), &replay.results]);
    json::whole_floats_to_integers(&mut both);
    if both[0] != both[1] {
        return Err(format!(
            "its decisions give other results than it records: {}",
            both[0]
        ));
    } else if text::sha256_hex(body(&config, &played, &results).as_bytes()) != replay.sha256 {
        return Err("it was changed after it was written: its sha256 does not match".to_owned());
    }
    Ok(Recording {
        game: G::NAME,
        players,
        steps,
        results,
    })
}

fn check<G: Game>(stored: &StoredDecision, slot: Slot, ask: G::Ask) -> Result<Decision<G>, String> {
    if stored.slot != slot || stored.ask != json::value(&ask) {
        return Err(format!(
            "the game asks slot {slot} for {} here",
            json::compact(&ask)
        ));
    }
    let action = stored
        .action
        .as_ref()
        .map(|action| G::parse(ask, action))
        .transpose()?;
    let consistent = match stored.fallback {
        Some(_) => json::value(&action) == json::value(&G::fallback(ask)),
        None => action.is_some(),
    };
    if !consistent || stored.retries >= G::ATTEMPTS {
        return Err("the referee never records such a decision".to_owned());
    }
    Ok(Decision {
        slot,
        ask,
        action,
        fallback: stored.fallback,
        retries: stored.retries,
    })
}
