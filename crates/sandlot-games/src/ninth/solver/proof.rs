//! Checks a solution by a second induction, in which one slot keeps to it and the other tries every
//! action. It takes only the strategies from the solver, and none of its values.

use sandlot_core::Slot;

use super::Solution;
use super::appearance::Appearance;
use super::half::{HalfInning, best, endings, highest, setups};
use super::model::Model;
use super::starts::{Start, Starts};
use crate::ninth::{APPROACHES, HOME, SHIFTS, Shift};

impl Solution {
    /// What the best response in this slot wins beyond the game's value. It is an upper bound, since
    /// the response is given the best end of every half that the solver took to be decided.
    pub fn gain_of_a_best_response(&self, slot: Slot) -> f64 {
        let decided = |start: Start, ends: &[f64]| match start.batting() == slot {
            true => highest(ends),
            false => lowest(ends),
        };
        let respond = |start: Start, ends: &[f64]| {
            let solved_ends = self.starts.ends(&self.model, start).unwrap_or_default();
            let half = self.half(start, &solved_ends);
            Response::new(&half, start.batting() == slot, ends).value()
        };
        let gain = Starts::fold(&self.model, decided, respond).value() - self.value();
        if slot == HOME { gain } else { -gain }
    }
}

fn lowest(values: &[f64]) -> f64 {
    values.iter().copied().fold(f64::INFINITY, f64::min)
}

/// The best response in one half.
struct Response<'a> {
    model: &'a Model,
    solved: &'a HalfInning,
    bats: bool,
    values: Vec<f64>,
}

impl<'a> Response<'a> {
    fn new(solved: &'a HalfInning, bats: bool, ends: &[f64]) -> Self {
        let model = &*solved.model;
        Self {
            values: [&vec![0.0; model.batters.len()], ends].concat(),
            model,
            solved,
            bats,
        }
    }

    fn value(mut self) -> f64 {
        for batter in (0..self.model.batters.len()).rev() {
            self.values[batter] = match self.bats {
                true => self.with_the_best_setup(batter),
                false => lowest(&SHIFTS.map(|shift| self.with_the_solved_setup(batter, shift))),
            };
        }
        self.values[0]
    }

    fn with_the_best_setup(&self, batter: usize) -> f64 {
        let shift = self.solved.shift(batter);
        let first_pitches =
            |it| std::array::from_fn(|approach| self.first_pitch(it, shift, approach));
        highest(&setups(self.model, &self.values, batter, first_pitches))
    }

    fn with_the_solved_setup(&self, batter: usize, shift: Shift) -> f64 {
        let setup = best(&self.solved.setups(batter, shift));
        let first_pitches = |it| [self.first_pitch(it, shift, setup % APPROACHES.len()); 3];
        setups(self.model, &self.values, batter, first_pitches)[setup]
    }

    fn first_pitch(&self, batter: usize, shift: Shift, approach: usize) -> f64 {
        let (model, approach) = (self.model, APPROACHES[approach]);
        let solved = self.solved.appearance(batter, shift, approach);
        let endings = endings(model, &self.values, batter, shift);
        Appearance::unsolved(model, approach).fold(model, endings, |count, payoffs, _| {
            let strategy = solved.strategy(count);
            if self.bats {
                let mix = solved.payoffs(model, count).pitch_mix(strategy.support);
                highest(&payoffs.against(&mix))
            } else {
                payoffs.best_kind(strategy.swing).1
            }
        })
    }
}
