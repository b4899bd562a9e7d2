//! How the first batter of the game is played, as a sample of a solution.

use sandlot_core::review::Mix;

use super::Solution;
use crate::ninth::{APPROACHES, Action, Approach, PitchType, SHIFTS, Shift, State, odds};

/// The mixes of both sides while the first batter is up.
#[derive(Default)]
pub struct Opening {
    /// The fielding side's.
    pub shift: Mix,
    /// The batting side's.
    pub approach: Mix,
    /// For the balls and strikes of each count that no foul has prolonged, the pitcher's mix and the
    /// batter's.
    pub counts: Vec<([u8; 2], [Mix; 2])>,
}

/// A grade lists all of an ask's choices, whichever action it is of.
const ANY_SHIFT: Action = Action::PaSetupFielding {
    shift: Shift::Standard,
};
const ANY_SETUP: Action = Action::PaSetupBatting {
    approach: Approach::Balanced,
    steal: false,
};
const ANY_PITCH: Action = Action::Pitch {
    pitch_type: PitchType::Fastball,
    zone: odds::CENTER,
};
const ANY_SWING: Action = Action::Swing { swing: false };

impl Solution {
    /// How the first batter is played.
    pub fn opening(&self) -> Opening {
        self.find_opening().unwrap_or_default()
    }

    fn find_opening(&self) -> Option<Opening> {
        let mut state = self.model.limits.first_state();
        let shift = self.grade(&state, ANY_SHIFT)?;
        state.shift = Some(SHIFTS[shift.choices.iter().position(|it| it.chance > 0.0)?]);
        let approach = self.grade(&state, ANY_SETUP)?;
        state.approach = Some(APPROACHES[approach.choices.iter().position(|it| it.chance > 0.0)?]);
        let mixes = |(balls, strikes)| {
            let state = State {
                balls,
                strikes,
                pitches: balls + strikes,
                ..state
            };
            let [pitch, swing] = [ANY_PITCH, ANY_SWING].map(|it| self.grade(&state, it));
            Some(([balls, strikes], [pitch?.better(), swing?.better()]))
        };
        let counts = (0..4).flat_map(|balls| (0..3).map(move |strikes| (balls, strikes)));
        Some(Opening {
            shift: shift.better(),
            approach: approach.better(),
            counts: counts.filter_map(mixes).collect(),
        })
    }
}
