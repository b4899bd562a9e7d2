//! The moves of a playout: random ones, or those of an earlier playout.

use sandlot_base::json;
use serde_json::{Value, json};

use crate::{Decision, Dice, Game, Miss, Object, Slot, fault};

/// Of so many random moves, one is missed and one is a spoilt answer.
const ODD_SHARE: usize = 20;

/// For each ask in turn, what was played.
pub type Script = Vec<Move>;

#[derive(Clone, PartialEq)]
pub struct Move {
    action: Value,
    is_missed: bool,
}

impl Move {
    pub fn of<G: Game>(decision: &Decision<G>) -> Self {
        Self {
            action: fault::value("an action", &decision.action),
            is_missed: decision.fallback.is_some(),
        }
    }

    /// `None` if the rules refuse it in this state.
    fn again<G: Game>(&self, game: &G, slot: Slot, ask: G::Ask) -> Option<Decision<G>> {
        if self.is_missed {
            return Some(missed(game, slot, ask));
        }
        let action = game.parse(slot, ask, self.action.as_object()?).ok()?;
        Some(Decision::answered(slot, ask, action))
    }
}

/// Where a playout's moves come from.
pub enum Moves<'a> {
    /// Random ones, no more than so many.
    Random(Box<Dice>, usize),
    /// Every ask is missed, as when no player comes.
    Missed,
    /// These. One that is not legal is a miss.
    Loose(&'a [Move]),
    /// These, up to the first that is not legal, or whose fallback is another.
    Exact(&'a [Move]),
}

impl Moves<'_> {
    /// The decision on ask number `index`. With `None` they have ended.
    pub fn decide<G: Game>(
        &mut self,
        game: &G,
        (slot, ask): (Slot, G::Ask),
        index: usize,
    ) -> Option<Decision<G>> {
        match self {
            Self::Random(dice, most) => (index < *most).then(|| at_random(game, slot, ask, dice)),
            Self::Missed => Some(missed(game, slot, ask)),
            Self::Loose(script) => {
                let decision = script.get(index)?.again(game, slot, ask);
                Some(decision.unwrap_or_else(|| missed(game, slot, ask)))
            }
            Self::Exact(script) => {
                let wanted = script.get(index)?;
                wanted
                    .again(game, slot, ask)
                    .filter(|decision| Move::of(decision) == *wanted)
            }
        }
    }
}

fn at_random<G: Game>(game: &G, slot: Slot, ask: G::Ask, dice: &mut Dice) -> Decision<G> {
    let legal = game.legal(slot, ask).random(dice);
    let oddly_parsed = match dice.below(ODD_SHARE) {
        0 => return missed(game, slot, ask),
        1 => parse_spoilt(game, slot, ask, &spoilt(legal.clone(), dice)),
        _ => None,
    };
    let action = oddly_parsed.unwrap_or_else(|| {
        game.parse(slot, ask, &legal).unwrap_or_else(|why| {
            fault::raise(format!(
                "the legal action {} is refused: {why}",
                json::compact(&legal)
            ))
        })
    });
    Decision::answered(slot, ask, action)
}

/// An action as a careless player might send it: with one field left out, or given an odd value.
fn spoilt(mut action: Object, dice: &mut Dice) -> Object {
    let odd_values = [
        json!(null),
        json!(""),
        json!(-1),
        json!(0.5),
        json!(true),
        json!([]),
        json!({}),
    ];
    if let Some(key) = action.keys().nth(dice.below(action.len())).cloned() {
        match odd_values.get(dice.below(odd_values.len() + 1)) {
            Some(value) => action.insert(key, value.clone()),
            None => action.shift_remove(&key),
        };
    }
    action
}

/// The rules may take it or refuse it, and must not fail on it.
fn parse_spoilt<G: Game>(game: &G, slot: Slot, ask: G::Ask, answer: &Object) -> Option<G::Action> {
    let parsed = fault::catch(|| game.parse(slot, ask, answer).ok());
    parsed.unwrap_or_else(|mut broken| {
        broken.summary += &format!(" (on the answer {} of slot {slot})", json::compact(answer));
        fault::raise(broken)
    })
}

/// A replay stores the fallback like any action, so the rules must accept it.
fn missed<G: Game>(game: &G, slot: Slot, ask: G::Ask) -> Decision<G> {
    let action = game.fallback(slot, ask);
    if let Value::Object(fallback) = json::value(&action)
        && let Err(why) = game.parse(slot, ask, &fallback)
    {
        let fallback = json::compact(&fallback);
        fault::raise(format!("the fallback {fallback} is refused: {why}"));
    }
    Decision {
        slot,
        ask,
        action,
        fallback: Some(Miss::Timeout),
        retries: 0,
    }
}
