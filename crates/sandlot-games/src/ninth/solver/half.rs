//! One half-inning from one score, solved from its last batter back to its first.
//!
//! The shift is public before the batting side chooses, so a set-up needs no mixing. Values here
//! rise with the batting side's chance.

use std::sync::{Arc, OnceLock};

use super::appearance::{Appearance, Endings};
use super::habits::Habits;
use super::model::Model;
use crate::ninth::{APPROACHES, Approach, SHIFTS, Shift};

pub struct HalfInning {
    pub model: Arc<Model>,
    habits: Arc<Habits>,
    /// Whether the slot of the habits is at bat.
    habits_bat: bool,
    /// By place: for each batter, and then for each number of runs with which the half can end.
    pub values: Vec<f64>,
    /// By batter, shift and approach: the value at the first pitch. Most shifts are never needed.
    first_pitches: Vec<[OnceLock<[f64; 3]>; 3]>,
}

/// The value of each approach without a steal, and then with one if a runner can steal.
pub type Setups = Vec<f64>;

impl HalfInning {
    /// A half whose values are known.
    pub fn new(model: Arc<Model>, habits: Arc<Habits>, habits_bat: bool, values: Vec<f64>) -> Self {
        Self {
            first_pitches: vec![Default::default(); model.batters.len()],
            model,
            habits,
            habits_bat,
            values,
        }
    }

    /// `ends` has the value of ending the half with each number of runs.
    pub fn solve(model: Arc<Model>, habits: Arc<Habits>, habits_bat: bool, ends: &[f64]) -> Self {
        let batters = model.batters.len();
        let values = [&vec![0.0; batters], ends].concat();
        let mut half = Self::new(model, habits, habits_bat, values);
        let mut scratch = half.scratch();
        for batter in (0..batters).rev() {
            let values = half.useful_shifts(batter);
            let values = values.map(|shift| {
                highest(
                    &half.setups_from(batter, shift, |it| half.solve_each(&mut scratch, it, shift)),
                )
            });
            half.values[batter] = values.fold(f64::INFINITY, f64::min);
        }
        half
    }

    /// The fielding side's best shift.
    pub fn shift(&self, batter: usize) -> Shift {
        let value = |shift| highest(&self.setups(batter, shift));
        let shifts = self.useful_shifts(batter);
        let best = shifts.min_by(|&one, &other| value(one).total_cmp(&value(other)));
        best.unwrap_or(Shift::Standard)
    }

    pub fn setups(&self, batter: usize, shift: Shift) -> Setups {
        // Threads share these values. Each is worked out with no guess, so that it does not depend on
        // which was asked for first.
        self.setups_from(batter, shift, |batter| {
            self.solve_each(&mut self.scratch(), batter, shift)
        })
    }

    pub fn appearance(&self, batter: usize, shift: Shift, approach: Approach) -> Appearance {
        let mut appearance = Appearance::unsolved(&self.model, approach);
        self.solve_appearance(&mut appearance, batter, shift);
        appearance
    }

    /// Solves it for this batter, with its own approach, and gives the value at the first pitch.
    pub fn solve_appearance(
        &self,
        appearance: &mut Appearance,
        batter: usize,
        shift: Shift,
    ) -> f64 {
        let endings = endings(&self.model, &self.values, batter, shift);
        appearance.solve(&self.model, endings, &self.habits, self.habits_bat)
    }

    /// An appearance for each approach, to be solved again and again.
    fn scratch(&self) -> [Appearance; 3] {
        APPROACHES.map(|approach| Appearance::unsolved(&self.model, approach))
    }

    fn solve_each(&self, scratch: &mut [Appearance; 3], batter: usize, shift: Shift) -> [f64; 3] {
        scratch
            .each_mut()
            .map(|it| self.solve_appearance(it, batter, shift))
    }

    /// `solve` gives a batter's values at the first pitch, where those are not known yet.
    fn setups_from(
        &self,
        batter: usize,
        shift: Shift,
        mut solve: impl FnMut(usize) -> [f64; 3],
    ) -> Setups {
        setups(&self.model, &self.values, batter, |batter| {
            *self.first_pitches[batter][shift as usize].get_or_init(|| solve(batter))
        })
    }

    /// A shift matters only on a ball in play. So it is no use if another gives less away there,
    /// both now and after any steal.
    fn useful_shifts(&self, batter: usize) -> impl Iterator<Item = Shift> + use<> {
        let batters = &self.model.batters;
        let after_a_steal = batters[batter].steal.iter().map(|&(place, _)| place);
        let mut is_as_good = [[true; 3]; 3];
        for batter in after_a_steal
            .chain([batter])
            .filter_map(|it| batters.get(it))
        {
            let in_play = batter.in_play.each_ref().map(|it| mean(it, &self.values));
            for (row, value) in is_as_good.iter_mut().zip(in_play) {
                for (cell, other) in row.iter_mut().zip(in_play) {
                    *cell &= value <= other;
                }
            }
        }
        SHIFTS.into_iter().filter(move |&shift| {
            let own = shift as usize;
            let beats_it = |it: usize| is_as_good[it][own] && (it < own || !is_as_good[own][it]);
            !(0..3).any(beats_it)
        })
    }
}

pub fn endings(model: &Model, values: &[f64], batter: usize, shift: Shift) -> Endings {
    let batter = &model.batters[batter];
    let in_play = mean(&batter.in_play[shift as usize], values);
    [values[batter.walk], values[batter.strikeout], in_play]
}

/// `first_pitches` gives a batter's value at the first pitch, for each approach.
pub fn setups(
    model: &Model,
    values: &[f64],
    batter: usize,
    mut first_pitches: impl FnMut(usize) -> [f64; 3],
) -> Setups {
    let mut setups = first_pitches(batter).to_vec();
    for &(place, chance) in &model.batters[batter].steal {
        let goes_on = place < model.batters.len();
        let after = match goes_on {
            true => first_pitches(place),
            false => [values[place]; 3],
        };
        setups.resize(2 * APPROACHES.len(), 0.0);
        for (stealing, value) in setups[APPROACHES.len()..].iter_mut().zip(after) {
            *stealing += chance * value;
        }
    }
    setups
}

fn mean(chances: &[(usize, f64)], values: &[f64]) -> f64 {
    chances
        .iter()
        .map(|&(at, chance)| chance * values[at])
        .sum()
}

pub fn highest(values: &[f64]) -> f64 {
    values.iter().copied().fold(f64::NEG_INFINITY, f64::max)
}

/// The place of the first of the highest values.
pub fn best(values: &[f64]) -> usize {
    let highest = highest(values);
    values.iter().position(|&it| it == highest).unwrap_or(0)
}
