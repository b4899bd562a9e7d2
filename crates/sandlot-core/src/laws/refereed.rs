//! The laws of one episode under the referee, whatever its players do.

use std::sync::Arc;
use std::time::Duration;

use sandlot_base::json;

use crate::fault::Trail;
use crate::referee::frames::Answer;
use crate::referee::replay::{self, Notes};
use crate::referee::{Config, Referee, Rulebook};
use crate::{Dice, Game, Object, RANDOM, Slot, find_policy};

/// What an episode under [`check`] came to, so that a test can tell that it tried something.
#[derive(Clone, Copy, Debug, Default)]
pub struct Coverage {
    /// Answers that were played, and were not what the fallback would have been.
    pub answers: usize,
    /// Asks that were missed.
    pub misses: usize,
}

/// Plays one episode in which slots do `moves` things at random: answer, send junk, stay silent,
/// leave and return. Then they all fall silent. It fails unless
///
/// - the game accepts every answer of its `random` policy,
/// - the episode ends, and
/// - its replay, played again, gives the same events and results.
pub fn check<G: Game>(config: &Config<G>, seed: u64, moves: usize) -> Result<Coverage, String> {
    check_on(&Rulebook::compiled(), config, seed, moves, None)
}

pub(super) fn check_on<G: Game>(
    rules: &Rulebook<G>,
    config: &Config<G>,
    seed: u64,
    moves: usize,
    trail: Option<Arc<Trail<G>>>,
) -> Result<Coverage, String> {
    let mut referee = Referee::on_trail(config, seed, trail);
    let mut dice = Dice::new(!seed);
    let mut now = Duration::ZERO;
    let mut coverage = Coverage::default();
    for slot in 0..config.slots() {
        referee.handle_connect(now, slot);
    }
    for _ in 0..moves {
        let Some(due) = referee.poll_deadline() else {
            break;
        };
        let slot = dice.below(config.slots());
        match dice.below(40) {
            0 => referee.handle_disconnect(now, slot),
            1..=3 => referee.handle_connect(now, slot),
            4 => send(&mut referee, now, slot, &Answer::read(b"junk")),
            5 => {
                now = due;
                referee.handle_timeout(now);
            }
            _ => coverage.answers += usize::from(answer_an_ask(&mut referee, now, &mut dice)?),
        }
    }
    while let Some(due) = referee.poll_deadline() {
        referee.handle_timeout(due);
    }
    coverage.misses = std::iter::from_fn(|| referee.poll_fallback()).count();
    check_replay(rules, config, &referee)?;
    Ok(coverage)
}

fn send<G: Game>(referee: &mut Referee<G>, now: Duration, slot: Slot, answer: &Answer) {
    referee.handle_reply(now, slot, answer.ask_id, |game, slot, ask| {
        answer.check(game, slot, ask)
    });
}

/// Answers the next ask at random, and says whether the answer differed from the fallback.
fn answer_an_ask<G: Game>(
    referee: &mut Referee<G>,
    now: Duration,
    dice: &mut Dice,
) -> Result<bool, String> {
    let Some(asked) = referee.poll_ask() else {
        return Ok(false);
    };
    let (slot, ask, ask_id) = (asked.slot, asked.ask, asked.ask_id);
    let action: Object = match find_policy::<G>(RANDOM) {
        Some(new_policy) => {
            let mut policy = new_policy(slot, Dice::new(dice.below(1 << 30) as u64));
            let action = policy.decide(ask, &asked.state, asked.events);
            json::typed(&json::value(&action))?
        }
        None => asked.legal().random(dice),
    };
    let game = referee.game();
    let parsed = game.parse(slot, ask, &action).map_err(|why| {
        format!(
            "the random answer {} is refused: {why}",
            json::compact(&action)
        )
    })?;
    let is_the_fallback = json::value(&parsed) == json::value(&game.fallback(slot, ask));
    let mut answer = Answer::bare(action);
    answer.ask_id = Some(ask_id);
    send(referee, now, slot, &answer);
    Ok(!is_the_fallback)
}

fn check_replay<G: Game>(
    rules: &Rulebook<G>,
    config: &Config<G>,
    referee: &Referee<G>,
) -> Result<(), String> {
    let results = referee.results().ok_or("the episode did not end")?;
    let written = replay::write(config, referee.decisions(), &results);
    let stored = serde_json::from_str(&written).map_err(|error| error.to_string())?;
    let recording = replay::simulate_with(rules, &stored, &Notes::default())
        .map_err(|why| format!("the replay does not verify: {why}"))?;
    let events: Vec<_> = recording
        .steps
        .iter()
        .flat_map(|step| &step.events)
        .collect();
    if json::value(&events) != json::value(&referee.events()) {
        return Err("the replay gives other events than the episode did".to_owned());
    }
    Ok(())
}
