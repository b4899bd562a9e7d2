//! Checks a replay by playing its decisions again.

use sandlot_base::{json, text};

use super::{FORMAT, Fell, Notes, Recording, Step, Stored, StoredDecision, body};
use crate::referee::{Config, Fallbacks, Player, Results};
use crate::{Decision, Game, Match, Slot};

/// Plays a replay's decisions again, and fails unless they give its results.
pub fn simulate<G: Game>(replay: &Stored) -> Result<Recording<G>, String> {
    simulate_with(replay, &Notes::default())
}

/// The same, told with the names and the details in `notes`.
pub fn simulate_with<G: Game>(replay: &Stored, notes: &Notes) -> Result<Recording<G>, String> {
    check_versions::<G>(replay)?;
    let config =
        Config::<G>::read(replay.config.clone()).map_err(|why| format!("config: {why}"))?;
    let seed = config.seed.ok_or("its config has no seed")?.0;
    let players = notes.players(&config.players);
    let names = Player::names(&players);
    let details = notes.details();

    let mut events = Vec::new();
    let mut game = Match::<G>::start(&config.settings, config.slots(), seed, &mut events);
    let mut played = Vec::new();
    let mut steps = Vec::new();
    let mut missed_since_last_step = Vec::new();
    let mut fallbacks = vec![Fallbacks::default(); config.slots()];
    let mut ask_ids = vec![0; config.slots()];
    loop {
        if !events.is_empty() || steps.is_empty() {
            let state = game.view(None);
            steps.push(Step {
                decisions: played.len(),
                lines: G::retell(&events, &state, &names),
                state,
                events: std::mem::take(&mut events),
                fallbacks: std::mem::take(&mut missed_since_last_step),
            });
        }
        let turn_start = played.len();
        for (slot, ask) in game.asks() {
            let index = played.len();
            let Some(stored) = replay.decisions.get(index) else {
                return Err("it ends before the game does".to_owned());
            };
            let decision = check_decision(game.game(), stored, slot, ask)
                .map_err(|why| format!("decisions[{index}]: {why}"))?;
            played.push(decision);
            ask_ids[slot] += 1;
            if let Some(reason) = stored.fallback {
                fallbacks[slot].add(reason, 1);
                let detail = details.get(&(slot, ask_ids[slot], reason.name()));
                missed_since_last_step.push(Fell {
                    slot,
                    ask: json::word(ask),
                    reason,
                    detail: detail.copied().cloned(),
                });
            }
        }
        if played.len() == turn_start {
            break;
        }
        game.step_unchecked(&played[turn_start..], &mut events);
    }
    let results = Results::<G> {
        outcome: game.game().outcome(),
        seed: Some(seed),
        fallbacks,
    };
    check_ending(replay, &config, &played, &results)?;
    Ok(Recording {
        game: G::NAME,
        players,
        steps,
        results,
    })
}

fn check_versions<G: Game>(replay: &Stored) -> Result<(), String> {
    if (replay.format, &*replay.game, replay.rules_version) == (FORMAT, G::NAME, G::RULES_VERSION) {
        return Ok(());
    }
    Err(format!(
        "it is of {} (format {}, rules {}), and this sandlot plays {} (format {FORMAT}, rules {})",
        replay.game,
        replay.format,
        replay.rules_version,
        G::NAME,
        G::RULES_VERSION,
    ))
}

pub(super) fn check_decision<G: Game>(
    game: &G,
    stored: &StoredDecision,
    slot: Slot,
    ask: G::Ask,
) -> Result<Decision<G>, String> {
    if stored.slot != slot || stored.ask != json::value(&ask) {
        let ask = json::compact(&ask);
        return Err(format!("the game asks slot {slot} for {ask} here"));
    }
    let action = match &stored.action {
        Some(action) => Some(game.parse(slot, ask, action)?),
        None => None,
    };
    let is_consistent = match stored.fallback {
        Some(_) => json::value(&action) == json::value(&game.fallback(slot, ask)),
        None => action.is_some(),
    };
    if !is_consistent || stored.retries >= G::ATTEMPTS {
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

/// Checks that the replay holds no more than was `played`, and records these `results`.
fn check_ending<G: Game>(
    replay: &Stored,
    config: &Config<G>,
    played: &[Decision<G>],
    results: &Results<G>,
) -> Result<(), String> {
    if played.len() < replay.decisions.len() {
        let index = played.len();
        return Err(format!(
            "decisions[{index}] comes after the end of the game"
        ));
    }
    let (mut computed, mut recorded) = (json::value(results), replay.results.clone());
    json::whole_floats_to_integers(&mut computed);
    json::whole_floats_to_integers(&mut recorded);
    if computed != recorded {
        return Err(format!(
            "its decisions give other results than it records: {computed}"
        ));
    }
    if text::sha256_hex(body(config, played, results).as_bytes()) != replay.sha256 {
        return Err("it was changed after it was written: its sha256 does not match".to_owned());
    }
    Ok(())
}
