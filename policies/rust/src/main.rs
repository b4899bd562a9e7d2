//! A Bottom of the Ninth policy to start from.

use sandlot::bottom_of_the_ninth::{Action, Approach, Ask, Observation, PitchType, Shift, play};
use sandlot::{Dice, Error};

fn main() -> Result<(), Error> {
    play(decide)
}

fn decide(seen: &Observation, dice: &mut Dice) -> Action {
    let pitch_type = dice.pick([PitchType::Slider, PitchType::Changeup]);
    match seen.ask {
        Ask::PaSetupFielding => Action::PaSetupFielding {
            shift: Shift::Standard,
        },
        Ask::PaSetupBatting => Action::PaSetupBatting {
            approach: Approach::Balanced,
            steal: false,
        },
        Ask::Pitch if seen.state.balls == 3 => Action::Pitch {
            pitch_type,
            zone: 5,
        },
        Ask::Pitch => Action::Pitch {
            pitch_type,
            zone: dice.pick([1, 2, 3, 4, 6, 7, 8, 9]),
        },
        Ask::Swing => Action::Swing {
            swing: seen.state.strikes == 2 || dice.below(2) == 0,
        },
    }
}
