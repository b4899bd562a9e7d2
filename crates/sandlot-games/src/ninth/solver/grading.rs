//! The value of any state of the rules, and the grade of any decision.

use std::sync::Arc;

use sandlot_core::{Decision, Evaluator, Grade, GradedChoice, Label, Odds};

use super::half::{best, endings, highest};
use super::model::{IN_PLAY, KINDS, kind_of};
use super::{LastAppearance, Position, Solution, labels};
use crate::ninth::rules::{Phase, Question};
use crate::ninth::{APPROACHES, Action, BottomOfTheNinth, Event, HOME, Roll, SHIFTS, State};

pub struct Grader {
    solution: Arc<Solution>,
    last: LastAppearance,
    /// Nothing reads these. They are kept so that a roll need not allocate.
    events: Vec<Event>,
}

impl Grader {
    pub fn new(solution: Arc<Solution>) -> Self {
        Self {
            solution,
            last: LastAppearance::default(),
            events: Vec::new(),
        }
    }

    fn chance_of_home(&mut self, game: &BottomOfTheNinth) -> Option<f64> {
        let state = game.state();
        match game.phase() {
            Phase::Over(_) => return Some(f64::from(game.result().winner == HOME)),
            // The solver has summed over a ball in play already.
            Phase::Chance(Question::Bases(_)) => {}
            Phase::Chance(_) => return self.mean_over_rolls(game),
            _ => {}
        }
        let at = self.solution.position(&state)?;
        let value = match game.phase() {
            Phase::Batting(shift) => highest(&at.half.setups(at.batter, shift)),
            Phase::Chance(Question::Bases(shift)) => {
                endings(&at.half.model, &at.half.values, at.batter, shift)[IN_PLAY]
            }
            Phase::Pitch(_) => {
                let (appearance, count) = self.last.find(&at, &state)?;
                appearance.strategy(count).value
            }
            Phase::Swing(thrown) => {
                let (payoffs, strategy) = self.last.pitch(&at, &state)?;
                payoffs.of_kind(kind_of(thrown.pitch_type, thrown.zone), strategy.swing)
            }
            _ => at.half.values[at.batter],
        };
        Some(at.start.signed(value))
    }

    fn mean_over_rolls(&mut self, game: &BottomOfTheNinth) -> Option<f64> {
        let mut odds = Odds::<Roll>::default();
        game.list_odds(&mut odds);
        let mut mean = 0.0;
        for (roll, chance) in odds.probabilities() {
            let mut after = game.clone();
            self.events.clear();
            after.apply_roll(roll, &mut self.events);
            mean += chance * self.chance_of_home(&after)?;
        }
        Some(mean)
    }
}

impl Evaluator<BottomOfTheNinth> for Grader {
    fn value(&mut self, game: &BottomOfTheNinth) -> f64 {
        self.chance_of_home(game).unwrap_or(f64::NAN)
    }

    fn grade(
        &mut self,
        game: &BottomOfTheNinth,
        decision: &Decision<BottomOfTheNinth>,
    ) -> Option<Grade> {
        let state = game.state();
        let at = self.solution.position(&state)?;
        grade(&at, &mut self.last, &state, decision.action?)
    }
}

impl Solution {
    /// How an action in this state compares with the solution. `None` if no game has that state.
    pub fn grade(&self, state: &State, action: Action) -> Option<Grade> {
        let at = self.position(state)?;
        grade(&at, &mut LastAppearance::default(), state, action)
    }
}

fn grade(at: &Position, last: &mut LastAppearance, state: &State, action: Action) -> Option<Grade> {
    let can_steal = !at.half.model.batters[at.batter].steal.is_empty();
    let (setup, count) = (
        || labels::setup(can_steal),
        || labels::count(state.balls, state.strikes),
    );
    let (role, situation, choices, played, replies) = match action {
        Action::PaSetupFielding { shift } => {
            let values = SHIFTS.map(|shift| highest(&at.half.setups(at.batter, shift)));
            let best = at.half.shift(at.batter) as usize;
            let costs = values.map(|value| value - values[best]);
            let choices = choices(&labels::SHIFTS, |it| (f64::from(it == best), costs[it]));
            (labels::FIELDING, setup(), choices, shift as usize, vec![])
        }
        Action::PaSetupBatting { approach, steal } => {
            let values = at.half.setups(at.batter, state.shift?);
            let best = best(&values);
            let choices = choices(&labels::SETUPS[..values.len()], |it| {
                (f64::from(it == best), values[best] - values[it])
            });
            let played = approach as usize + usize::from(steal && can_steal) * APPROACHES.len();
            (labels::BATTING, setup(), choices, played, vec![])
        }
        Action::Pitch { pitch_type, zone } => {
            let (payoffs, strategy) = last.pitch(at, state)?;
            let (mix, kind) = (
                payoffs.pitch_mix(strategy.support),
                kind_of(pitch_type, zone),
            );
            let cost = |kind, swing| payoffs.of_kind(kind, swing) - strategy.value;
            let choices = choices(&labels::PITCHES, |it| (mix[it], cost(it, strategy.swing)));
            let replies = labels::SWINGS
                .into_iter()
                .zip([0.0, 1.0].map(|it| cost(kind, it)));
            (labels::FIELDING, count(), choices, kind, replies.collect())
        }
        Action::Swing { swing } => {
            let (payoffs, strategy) = last.pitch(at, state)?;
            let values = payoffs.against(&payoffs.pitch_mix(strategy.support));
            let mix = [1.0 - strategy.swing, strategy.swing];
            let choices = choices(&labels::SWINGS, |it| (mix[it], strategy.value - values[it]));
            let cost = |kind| strategy.value - payoffs.of_kind(kind, swing.into());
            let replies = labels::PITCHES.into_iter().zip((0..KINDS).map(cost));
            (
                labels::BATTING,
                count(),
                choices,
                swing.into(),
                replies.collect(),
            )
        }
    };
    Some(Grade {
        role,
        situation,
        moment: labels::moment(state),
        choices,
        played,
        replies,
    })
}

/// `of` gives a choice's chance and its cost.
fn choices(labels: &[Label], of: impl Fn(usize) -> (f64, f64)) -> Vec<GradedChoice> {
    let choice = |(index, &label)| {
        let (chance, cost) = of(index);
        GradedChoice {
            label,
            chance,
            cost,
        }
    };
    labels.iter().enumerate().map(choice).collect()
}
