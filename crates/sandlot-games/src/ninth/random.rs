//! The `random` policy. It draws what a pick from `legal` does, without going through JSON.

use sandlot_core::{Dice, Policy};

use super::types::*;
use super::{APPROACHES, BottomOfTheNinth, PITCH_TYPES, SHIFTS};

pub(super) struct Random(pub Dice);

impl Policy<BottomOfTheNinth> for Random {
    fn decide(&mut self, ask: Ask, _: &State, _: &[Event]) -> Option<Action> {
        let dice = &mut self.0;
        let flag = [false, true];
        Some(match ask {
            Ask::PaSetupFielding => Action::PaSetupFielding {
                shift: dice.pick(SHIFTS),
            },
            Ask::PaSetupBatting => Action::PaSetupBatting {
                approach: dice.pick(APPROACHES),
                steal: dice.pick(flag),
            },
            Ask::Pitch => Action::Pitch {
                pitch_type: dice.pick(PITCH_TYPES),
                zone: dice.below(9) as u8 + 1,
            },
            Ask::Swing => Action::Swing {
                swing: dice.pick(flag),
            },
        })
    }
}
