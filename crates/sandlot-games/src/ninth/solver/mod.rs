//! The exact equilibrium, by backward induction.
//!
//! A half-inning depends on the rest of the game only through the values of the scores at which it
//! can end. So the solution is a small table of those, and a half is solved again from that table,
//! in about a millisecond, when a position in it is first needed.

mod appearance;
mod cache;
mod grading;
mod habits;
mod half;
mod labels;
mod model;
mod opening;
mod pitch;
mod policy;
mod proof;
mod starts;
#[cfg(test)]
mod tests;

use std::sync::{Arc, OnceLock};

use appearance::Appearance;
pub use cache::{Cache, keep_solutions_in};
pub(super) use grading::Grader;
pub use habits::Habits;
use half::HalfInning;
pub use labels::{BATTING, FIELDING};
pub use model::Limits;
use model::Model;
pub use opening::Opening;
use pitch::{Payoffs, Strategy};
pub use policy::Solved;
use serde::{Deserialize, Serialize};
use starts::{Start, Starts};

use super::{Approach, Shift, State};

/// The best play in every position: the equilibrium, or the best answer to one slot's [`Habits`].
pub struct Solution {
    model: Arc<Model>,
    habits: Arc<Habits>,
    starts: Starts,
    /// In the shape of `starts`.
    halves: Vec<Vec<OnceLock<HalfInning>>>,
}

/// All that a [`Solution`] is made from, to be stored or sent.
#[derive(Serialize, Deserialize)]
pub struct Packed {
    limits: Limits,
    habits: Habits,
    starts: Starts,
}

impl Solution {
    /// The equilibrium. A process solves it once, and not at all if it is in the [`Cache`].
    pub fn of(limits: Limits) -> Arc<Self> {
        cache::equilibrium(limits)
    }

    /// Solves the game afresh. With the default habits, which are none, that gives the equilibrium.
    pub fn against(limits: Limits, habits: Habits) -> Self {
        let (model, habits) = (Arc::new(Model::new(limits)), Arc::new(habits));
        let solve = |start, ends: &[f64]| solve_half(&model, &habits, start, ends).values[0];
        let starts = Starts::fold(&model, |_, ends| ends[0], solve);
        Self::new(model, habits, starts)
    }

    fn new(model: Arc<Model>, habits: Arc<Habits>, starts: Starts) -> Self {
        let unsolved = |row: &Vec<f64>| row.iter().map(|_| OnceLock::new()).collect();
        Self {
            halves: starts.0.iter().map(unsolved).collect(),
            model,
            habits,
            starts,
        }
    }

    /// The form in which it is stored.
    pub fn pack(&self) -> Packed {
        Packed {
            limits: self.model.limits,
            habits: Habits::clone(&self.habits),
            starts: self.starts.clone(),
        }
    }

    /// `None` unless [`Self::pack`] could have given this.
    pub fn unpack(packed: Packed) -> Option<Self> {
        let model = packed.limits.are_valid().then(|| Model::new(packed.limits));
        let model = model.filter(|model| packed.starts.fits(model))?;
        Some(Self::new(model.into(), packed.habits.into(), packed.starts))
    }

    /// HOME's chance of winning before the first pitch.
    pub fn value(&self) -> f64 {
        self.starts.value()
    }

    /// `None` if no game with these limits has this state.
    fn position(&self, state: &State) -> Option<Position<'_>> {
        let batter = self.model.batter_at(state)?;
        let start = Start::of(state, self.model.batters[batter].runs)?;
        let (row, column) = start.place(&self.model)?;
        let slot = self.halves.get(row)?.get(column)?;
        let half = match slot.get() {
            Some(half) => half,
            None => {
                let ends = self.starts.ends(&self.model, start)?;
                slot.get_or_init(|| solve_half(&self.model, &self.habits, start, &ends))
            }
        };
        Some(Position {
            start,
            half,
            batter,
        })
    }
}

fn solve_half(model: &Arc<Model>, habits: &Arc<Habits>, start: Start, ends: &[f64]) -> HalfInning {
    let habits_bat = habits.slot == start.batting();
    HalfInning::solve(model.clone(), habits.clone(), habits_bat, ends)
}

/// A batter in a half that has been solved.
struct Position<'a> {
    start: Start,
    half: &'a HalfInning,
    batter: usize,
}

/// The plate appearance that was solved last. The next pitch is most likely in the same one.
#[derive(Default)]
struct LastAppearance(Option<((Start, usize, Shift, Approach), Appearance)>);

impl LastAppearance {
    /// The matrix game of the next pitch, and how it is played.
    fn pitch(&mut self, at: &Position, state: &State) -> Option<(Payoffs, Strategy)> {
        let (appearance, count) = self.find(at, state)?;
        Some((
            appearance.payoffs(&at.half.model, count),
            appearance.strategy(count),
        ))
    }

    fn find(&mut self, at: &Position, state: &State) -> Option<(&Appearance, usize)> {
        let (shift, approach) = state.shift.zip(state.approach)?;
        let key = (at.start, at.batter, shift, approach);
        self.0.take_if(|(known, _)| *known != key);
        let solve = || (key, at.half.appearance(at.batter, shift, approach));
        let (_, appearance) = self.0.get_or_insert_with(solve);
        Some((appearance, at.half.model.count_at(state)?))
    }
}
