//! The exact equilibrium, by backward induction.
//!
//! A half-inning depends on the rest of the game only through the values of the scores at which it
//! can end. So a solution holds those, and the halves that start at a close score. Any other half is
//! solved again, in about a millisecond, when a position in it is first needed.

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

/// A half that starts at a larger lead is rare, and is not kept.
const CLOSE: isize = 8;

/// The values of each half that starts at a close score, in the order of the starts.
type CloseHalves = Vec<(Start, Vec<f64>)>;

/// The best play in every position: the equilibrium, or the best answer to one slot's [`Habits`].
pub struct Solution {
    model: Arc<Model>,
    habits: Arc<Habits>,
    starts: Starts,
    close_halves: CloseHalves,
    /// In the shape of `starts`.
    halves: Vec<Vec<OnceLock<HalfInning>>>,
}

/// All that a [`Solution`] is made from, to be stored or sent.
#[derive(Serialize, Deserialize)]
pub struct Packed {
    limits: Limits,
    habits: Habits,
    starts: Starts,
    close_halves: CloseHalves,
}

impl Solution {
    /// The equilibrium. A process solves it once, and not at all if it is in the [`Cache`].
    pub fn of(limits: Limits) -> Arc<Self> {
        cache::equilibrium(limits)
    }

    /// Solves the game afresh. With the default habits, which are none, that gives the equilibrium.
    pub fn against(limits: Limits, habits: Habits) -> Self {
        let (model, habits) = (Arc::new(Model::new(limits)), Arc::new(habits));
        let mut close_halves = CloseHalves::new();
        let solve = |start: Start, ends: &[f64]| {
            let values = solve_half(&model, &habits, start, ends).values;
            close_halves.extend((start.lead.abs() <= CLOSE).then(|| (start, values.clone())));
            values[0]
        };
        let starts = Starts::fold(&model, |_, ends| ends[0], solve);
        close_halves.sort_by_key(|(start, _)| *start);
        Self::new(model, habits, starts, close_halves)
    }

    fn new(
        model: Arc<Model>,
        habits: Arc<Habits>,
        starts: Starts,
        close_halves: CloseHalves,
    ) -> Self {
        let unsolved = |row: &Vec<f64>| row.iter().map(|_| OnceLock::new()).collect();
        Self {
            halves: starts.0.iter().map(unsolved).collect(),
            model,
            habits,
            starts,
            close_halves,
        }
    }

    /// The form in which it is stored.
    pub fn pack(&self) -> Packed {
        Packed {
            limits: self.model.limits,
            habits: Habits::clone(&self.habits),
            starts: self.starts.clone(),
            close_halves: self.close_halves.clone(),
        }
    }

    /// `None` unless [`Self::pack`] could have given this.
    pub fn unpack(packed: Packed) -> Option<Self> {
        let model = packed.limits.are_valid().then(|| Model::new(packed.limits));
        let model = model.filter(|model| packed.starts.fits(model))?;
        let places = model.batters.len() + model.most_runs() + 1;
        let halves = packed.close_halves;
        let are_whole = halves.iter().all(|(_, values)| values.len() == places);
        are_whole.then(|| Self::new(model.into(), packed.habits.into(), packed.starts, halves))
    }

    /// HOME's chance of winning before the first pitch.
    pub fn value(&self) -> f64 {
        self.starts.value()
    }

    fn half(&self, start: Start, ends: &[f64]) -> HalfInning {
        let Ok(index) = self
            .close_halves
            .binary_search_by_key(&start, |(it, _)| *it)
        else {
            return solve_half(&self.model, &self.habits, start, ends);
        };
        let (habits_bat, values) = (
            self.habits.slot == start.batting(),
            &self.close_halves[index].1,
        );
        HalfInning::new(
            self.model.clone(),
            self.habits.clone(),
            habits_bat,
            values.clone(),
        )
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
                slot.get_or_init(|| self.half(start, &ends))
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
        let first = || (key, at.half.appearance(at.batter, shift, approach));
        let (known, appearance) = self.0.get_or_insert_with(first);
        if *known != key {
            (*known, appearance.approach) = (key, approach);
            at.half.solve_appearance(appearance, at.batter, shift);
        }
        Some((appearance, at.half.model.count_at(state)?))
    }
}
