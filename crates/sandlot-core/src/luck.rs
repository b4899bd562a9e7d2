//! The luck of an episode: what its chance events added to the points that slot 0 could expect.
//!
//! Each event adds the value of its outcome, less the mean value of all that could have come out.
//! That is zero on average whatever was played before, and so is the sum. Subtracting it from a
//! result therefore leaves the result's mean as it was, for any policies and any value function.

use crate::referee::Config;
use crate::{Decision, Evaluator, Game, Match};

/// The luck of slot 0's side, or `None` if the game has no value function. `end` is the state that
/// `decisions` led to. `policies` names, by slot, those of the game's own policies that played.
pub fn of_episode<G: Game>(
    config: &Config<G>,
    seed: u64,
    (decisions, end): (&[Decision<G>], &G),
    policies: &[Option<String>],
) -> Option<f64> {
    let listed = G::evaluator(&config.settings).map(|evaluator| {
        let mut meter = LuckMeter::start(config, seed, evaluator);
        let mut left = decisions;
        while let Some((turn, rest)) = meter.split_turn(left) {
            meter.count_draws(turn, policies);
            meter.step(turn);
            left = rest;
        }
        meter.luck
    });
    let parts = listed.into_iter().chain(end.own_luck());
    parts.reduce(|a, b| a + b).filter(|luck| luck.is_finite())
}

/// Plays an episode again, and adds up its luck.
pub(crate) struct LuckMeter<G: Game> {
    pub game: Match<G>,
    pub evaluator: Box<dyn Evaluator<G>>,
    pub luck: f64,
    /// Nothing reads these. They are kept so that a step need not allocate.
    events: Vec<G::Event>,
}

impl<G: Game> LuckMeter<G> {
    pub fn start(config: &Config<G>, seed: u64, evaluator: Box<dyn Evaluator<G>>) -> Self {
        let mut events = Vec::new();
        let mut meter = Self {
            game: Match::before_chance(&config.settings, config.slots(), seed, &mut events),
            evaluator,
            luck: 0.0,
            events,
        };
        meter.draw_chance();
        meter
    }

    pub fn value(&mut self) -> f64 {
        points(&mut *self.evaluator, self.game.game())
    }

    /// The decisions of the open turn, and those after it. `None` once the game is over.
    pub fn split_turn<'a, T>(&self, decisions: &'a [T]) -> Option<(&'a [T], &'a [T])> {
        let asked = self.game.asks().count();
        decisions.split_at_checked(asked).filter(|_| asked > 0)
    }

    pub fn step(&mut self, turn: &[Decision<G>]) {
        self.events.clear();
        self.game.play_before_chance(turn, &mut self.events);
        self.draw_chance();
    }

    fn draw_chance(&mut self) {
        let (evaluator, luck) = (&mut *self.evaluator, &mut self.luck);
        let mut unseen = Vec::new();
        loop {
            let mut expected = 0.0;
            let has_rolled = self.game.roll_once(&mut self.events, |game, odds| {
                for (roll, chance) in odds.probabilities() {
                    let mut after = game.clone();
                    unseen.clear();
                    after.roll(roll, &mut unseen);
                    expected += chance * points(evaluator, &after);
                }
            });
            if !has_rolled {
                return;
            }
            *luck += points(evaluator, self.game.game()) - expected;
        }
    }

    /// A draw from a known mix is a chance event too. The other slots decided without seeing it, so
    /// their decisions are held as they were.
    fn count_draws(&mut self, turn: &[Decision<G>], policies: &[Option<String>]) {
        let game = self.game.game();
        let mut turns = Vec::new();
        for (index, decision) in turn.iter().enumerate() {
            let policy = policies.get(decision.slot).and_then(Option::as_deref);
            let policy = policy.filter(|_| decision.fallback.is_none());
            let Some(mix) = policy.and_then(|it| self.evaluator.mix(game, decision.slot, it))
            else {
                continue;
            };
            if turns.is_empty() {
                turns.push((turn.to_vec(), 1.0));
            } else if turns.len() * mix.len() > MOST_TURNS_WEIGHED {
                break;
            }
            turns = with_each_action(&turns, index, &mix);
        }
        if turns.is_empty() {
            return;
        }
        let mut value_after = |turn: &[Decision<G>]| {
            let mut after = game.clone();
            after.play(turn, &mut self.events);
            points(&mut *self.evaluator, &after)
        };
        let expected = turns
            .iter()
            .map(|(turn, chance)| chance * value_after(turn));
        let expected: f64 = expected.sum();
        self.luck += value_after(turn) - expected;
    }
}

/// The turns that could have been played multiply with each slot. Past this, no more slots count.
const MOST_TURNS_WEIGHED: usize = 4096;

type WeighedTurn<G> = (Vec<Decision<G>>, f64);

fn with_each_action<G: Game>(
    turns: &[WeighedTurn<G>],
    index: usize,
    mix: &[(G::Action, f64)],
) -> Vec<WeighedTurn<G>> {
    let mut varied = Vec::new();
    for (turn, chance) in turns {
        for (action, share) in mix.iter().filter(|(_, share)| *share > 0.0) {
            let mut turn = turn.clone();
            turn[index].action = Some(action.clone());
            varied.push((turn, chance * share));
        }
    }
    varied
}

/// A state's value, held to what points can be. The same state always gives the same number, so a
/// faulty value function still adds no bias.
fn points<G: Game>(evaluator: &mut dyn Evaluator<G>, game: &G) -> f64 {
    let value = evaluator.value(game);
    if value.is_nan() {
        0.5
    } else {
        value.clamp(0.0, 1.0)
    }
}
