//! HOME's chance of winning at the start of each half-inning, for each lead that it can have there.

use sandlot_core::Slot;
use serde::{Deserialize, Serialize};

use super::model::Model;
use crate::ninth::rules::Phase;
use crate::ninth::{AWAY, BottomOfTheNinth, HOME, Half, State};

/// A half whose runs can move the value by less than this is not solved. Over 18 halves that adds
/// an error below 10⁻¹¹.
const DECIDED: f64 = 1e-13;

/// Where a half-inning starts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Start {
    /// How many halves came before.
    pub half: usize,
    /// HOME's runs less AWAY's.
    pub lead: isize,
}

impl Start {
    /// That of the half that `state` is in, which has had `runs` so far.
    pub fn of(state: &State, runs: u16) -> Option<Self> {
        let innings_before = usize::from(state.inning.checked_sub(1)?);
        let half = 2 * innings_before + usize::from(state.half == Half::Bottom);
        let lead = state.scores[HOME] as isize - state.scores[AWAY] as isize;
        Some(Self { half, lead }.after(-(runs as isize)))
    }

    pub fn batting(self) -> Slot {
        [Half::Top, Half::Bottom][self.half % 2].batting()
    }

    /// Turns HOME's chance into a value that rises with the batting side's, and back.
    pub fn signed(self, value: f64) -> f64 {
        if self.batting() == HOME {
            value
        } else {
            -value
        }
    }

    fn after(self, runs: isize) -> Self {
        let lead = self.lead + if self.batting() == HOME { runs } else { -runs };
        Self { lead, ..self }
    }

    /// Its row and its column in [`Starts`], whose rows begin at the lowest lead there can be.
    pub fn place(self, model: &Model) -> Option<(usize, usize)> {
        let column = self.lead + most_behind(model, self.half);
        Some((self.half, column.try_into().ok()?))
    }
}

fn most_behind(model: &Model, half: usize) -> isize {
    (half.div_ceil(2) * model.most_runs()) as isize
}

/// A row for each half, and one for the end of the game.
#[derive(Clone, Serialize, Deserialize)]
pub struct Starts(pub(super) Vec<Vec<f64>>);

impl Starts {
    /// Works back from the end. `solve` gives a half's value from those of its ends, which are by
    /// runs. `decided` does that for a half whose runs hardly matter. All three values are signed.
    pub(super) fn fold(
        model: &Model,
        decided: impl Fn(Start, &[f64]) -> f64,
        mut solve: impl FnMut(Start, &[f64]) -> f64,
    ) -> Self {
        let halves = 2 * usize::from(model.limits.innings);
        let mut starts = Self(vec![Vec::new(); halves + 1]);
        starts.0[halves] = leads(model, halves).map(|it| result(model, it)).collect();
        for half in (0..halves).rev() {
            let value = |lead| {
                let start = Start { half, lead };
                let ends = starts.ends(model, start).unwrap_or_default();
                let is_decided = ends.iter().all(|end| (end - ends[0]).abs() < DECIDED);
                start.signed(match is_decided {
                    true => decided(start, &ends),
                    false => solve(start, &ends),
                })
            };
            starts.0[half] = leads(model, half).map(value).collect();
        }
        starts
    }

    /// HOME's chance before the first pitch.
    pub fn value(&self) -> f64 {
        self.0[0][0]
    }

    /// The signed value of ending this half with each number of runs.
    pub(super) fn ends(&self, model: &Model, start: Start) -> Option<Vec<f64>> {
        let end = |runs: usize| {
            let (half, lead) = (start.half + 1, start.after(runs as isize).lead);
            let (row, column) = Start { half, lead }.place(model)?;
            Some(start.signed(*self.0.get(row)?.get(column)?))
        };
        (0..=model.most_runs()).map(end).collect()
    }

    /// Whether it has the shape that [`Self::fold`] gives it.
    pub(super) fn fits(&self, model: &Model) -> bool {
        let halves = 0..=2 * usize::from(model.limits.innings);
        let widths = halves.map(|half| leads(model, half).count());
        self.0.iter().map(Vec::len).eq(widths)
    }
}

fn leads(model: &Model, half: usize) -> impl Iterator<Item = isize> {
    -most_behind(model, half)..=(half / 2 * model.most_runs()) as isize
}

/// 1 if the rules give the game to HOME at this lead.
fn result(model: &Model, lead: isize) -> f64 {
    let mut state = model.limits.first_state();
    state.scores[if lead > 0 { HOME } else { AWAY }] = lead.unsigned_abs() as u16;
    f64::from(BottomOfTheNinth::at(state, Phase::Fielding).result().winner == HOME)
}
