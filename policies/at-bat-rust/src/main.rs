//! An AT-BAT policy to start from.

use sandlot::at_bat::{Action, Ask, Choice, Observation, Pitch, Swing, play};
use sandlot::{Dice, Error};

fn main() -> Result<(), Error> {
    play(decide)
}

fn decide(seen: &Observation, dice: &mut Dice) -> Action {
    let choice = match seen.ask {
        Ask::Pitch if seen.state.count.balls == 3 => Choice::Pitch(Pitch::Fastball),
        Ask::Pitch => Choice::Pitch(dice.pick([Pitch::Fastball, Pitch::Slider, Pitch::Changeup])),
        Ask::Swing => Choice::Swing(dice.pick([Swing::Contact, Swing::Contact, Swing::Power])),
    };
    Action {
        choice,
        taunt: "Guess again.".to_owned(),
    }
}
