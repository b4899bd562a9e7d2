//! One plate appearance, solved from its last count back to its first.

use super::habits::Habits;
use super::model::{KINDS, Model};
use super::pitch::{Payoffs, Strategy};
use crate::ninth::Approach;

/// The batter's value after a walk, a strikeout and a ball in play.
pub type Endings = [f64; 3];

pub struct Appearance {
    pub approach: Approach,
    /// By count, and then by ending.
    values: Vec<f64>,
    /// By count.
    strategies: Vec<Strategy>,
}

impl Appearance {
    pub fn unsolved(model: &Model, approach: Approach) -> Self {
        Self {
            approach,
            values: vec![0.0; model.counts.len() + 3],
            strategies: vec![Strategy::default(); model.counts.len()],
        }
    }

    /// Gives the value at the first pitch. What it has solved before is its guess at each count.
    pub fn solve(&mut self, model: &Model, endings: Endings, habits: &Habits, bats: bool) -> f64 {
        self.fold(model, endings, |count, payoffs, strategy| {
            let node = &model.counts[count];
            *strategy = match habits.at(bats, node.balls, node.strikes) {
                Some(habit) => payoffs.answer(habit),
                None => payoffs.equilibrium(strategy.support),
            };
            strategy.value
        })
    }

    /// Gives the value at the first pitch, if `value_of` gives that of each pitch.
    pub fn fold(
        &mut self,
        model: &Model,
        endings: Endings,
        mut value_of: impl FnMut(usize, &Payoffs, &mut Strategy) -> f64,
    ) -> f64 {
        self.values[model.counts.len()..].copy_from_slice(&endings);
        for count in (0..model.counts.len()).rev() {
            let payoffs = self.payoffs(model, count);
            self.values[count] = value_of(count, &payoffs, &mut self.strategies[count]);
        }
        self.values[0]
    }

    #[inline]
    pub fn payoffs(&self, model: &Model, count: usize) -> Payoffs {
        let next = &model.counts[count].next;
        let [take, swing] = model.calls[self.approach as usize].each_ref().map(|calls| {
            let mut sums = [0.0; KINDS];
            for (call, chances) in calls {
                let value = self.values[next[*call as usize]];
                for kind in 0..KINDS {
                    sums[kind] += chances[kind] * value;
                }
            }
            sums
        });
        Payoffs { take, swing }
    }

    pub fn strategy(&self, count: usize) -> Strategy {
        self.strategies[count]
    }
}
