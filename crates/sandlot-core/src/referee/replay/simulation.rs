//! Checks a replay by playing its decisions again.

use sandlot_base::{json, text};

use super::{FORMAT, FORMAT_WITH_STEPS, Notes, Recording, Step, Stored, StoredDecision, body};
use crate::referee::{Config, Fallbacks, Player, Results, Rulebook};
use crate::{About, Decision, Game, Match, Slot};

pub(super) const CHANGED: &str = "it was changed after it was written: its sha256 does not match";

/// Plays a replay's decisions again, and fails unless they give its results.
pub fn simulate<G: Game>(replay: &Stored) -> Result<Recording<G>, String> {
    simulate_with(&Rulebook::compiled(), replay, &Notes::default())
}

/// The same by these rules, told with the names and the details in `notes`.
pub fn simulate_with<G: Game>(
    rules: &Rulebook<G>,
    replay: &Stored,
    notes: &Notes,
) -> Result<Recording<G>, String> {
    check_versions::<G>(&rules.about, replay)?;
    let config = rules.config(replay.config.clone());
    let config = config.map_err(|why| format!("config: {why}"))?;
    let (recording, played) = play_again(&config, replay, notes)?;
    check_results(replay, &recording.results)?;
    let is_unchanged = match G::REPLAY_HAS_STEPS {
        true => replay.has_its_digest(),
        false => {
            let body = body(&config, &played, &recording.results);
            text::sha256_hex(body.as_bytes()) == replay.sha256
        }
    };
    is_unchanged.then_some(recording).ok_or(CHANGED.to_owned())
}

/// Fails unless the replay's decisions are legal, and end just where the game does.
pub(super) fn play_again<G: Game>(
    config: &Config<G>,
    replay: &Stored,
    notes: &Notes,
) -> Result<(Recording<G>, Vec<Decision<G>>), String> {
    let seed = config.seed.ok_or("its config has no seed")?.0;
    let players = notes.players(&config.players);
    let names = Player::names(&players);

    let mut events = Vec::new();
    let mut game = Match::<G>::start(&config.settings, config.slots(), seed, &mut events);
    let (mut played, mut turn_start) = (Vec::new(), 0);
    let mut steps = Vec::new();
    let mut fallbacks = vec![Fallbacks::default(); config.slots()];
    loop {
        if !events.is_empty() || steps.is_empty() || !G::EVENTS_TELL_ALL {
            let events = std::mem::take(&mut events);
            let step = step(game.game(), &played[turn_start..], events, &names);
            let decisions = played.len();
            steps.push(Step { decisions, ..step });
        }
        turn_start = played.len();
        for (slot, ask) in game.asks() {
            let index = played.len();
            let Some(stored) = replay.decisions.get(index) else {
                return Err("it ends before the game does".to_owned());
            };
            let decision = check_decision(game.game(), stored, slot, ask)
                .map_err(|why| format!("decisions[{index}]: {why}"))?;
            played.push(decision);
            if let Some(reason) = stored.fallback {
                fallbacks[slot].add(reason, 1);
            }
        }
        if played.len() == turn_start {
            break;
        }
        game.step_unchecked(&played[turn_start..], &mut events);
    }
    if played.len() < replay.decisions.len() {
        let index = played.len();
        return Err(format!(
            "decisions[{index}] comes after the end of the game"
        ));
    }
    notes.place_in_steps(&replay.decisions, &mut steps);
    let recording = Recording {
        game: config.about.name.clone(),
        players,
        steps,
        results: Results {
            outcome: game.game().outcome(),
            seed: Some(seed),
            fallbacks,
        },
    };
    Ok((recording, played))
}

/// What `turn` led to. If the game has no words for it, its decisions are listed, which a replay
/// may do since it holds them anyway.
fn step<G: Game>(
    game: &G,
    turn: &[Decision<G>],
    events: Vec<G::Event>,
    names: &[String],
) -> Step<G> {
    let state = game.view(None);
    let mut lines = G::retell(&events, &state, names);
    if lines.is_empty() && !G::EVENTS_TELL_ALL {
        lines.extend(turn.iter().map(|decision| in_words(decision, names)));
    }
    Step {
        decisions: 0,
        state,
        picture: game.picture(None),
        events,
        lines,
        fallbacks: Vec::new(),
        consultations: Vec::new(),
    }
}

fn in_words<G: Game>(decision: &Decision<G>, names: &[String]) -> String {
    let action = json::value(&decision.action);
    let fields = action.as_object().into_iter().flatten();
    let fields = fields.map(|(key, value)| match value.as_str() {
        Some(word) => format!("{key} {word}"),
        None => format!("{key} {value}"),
    });
    format!("  {}: {}", names[decision.slot], text::list(fields))
}

pub(super) fn check_versions<G: Game>(about: &About, replay: &Stored) -> Result<(), String> {
    let format = if G::REPLAY_HAS_STEPS {
        FORMAT_WITH_STEPS
    } else {
        FORMAT
    };
    let (name, rules) = (&about.name, about.rules_version);
    if (replay.format, &replay.game, replay.rules_version) == (format, name, rules) {
        return Ok(());
    }
    Err(format!(
        "it is of {} (format {}, rules {}), and this sandlot plays {name} (format {format}, rules {rules})",
        replay.game, replay.format, replay.rules_version,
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

pub(super) fn check_results<G: Game>(replay: &Stored, results: &Results<G>) -> Result<(), String> {
    let (mut computed, mut recorded) = (json::value(results), replay.results.clone());
    json::whole_floats_to_integers(&mut computed);
    json::whole_floats_to_integers(&mut recorded);
    if computed != recorded {
        return Err(format!(
            "its decisions give other results than it records: {computed}"
        ));
    }
    Ok(())
}
