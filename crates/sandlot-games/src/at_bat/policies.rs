//! AT-BAT's pure policies.

use sandlot_core::{Dice, Policy};

use super::AtBat;
use super::solver::EQUILIBRIUM;
use super::types::*;

/// One of `ask`'s choices, each in proportion to its weight.
fn draw(dice: &mut Dice, ask: Ask, weights: &[f64]) -> Option<Action> {
    const SIDES: usize = 1 << 30;
    let mut left = weights.iter().sum::<f64>() * (dice.below(SIDES) as f64 + 0.5) / SIDES as f64;
    let index = weights.iter().position(|weight| {
        left -= weight;
        left < 0.0
    })?;
    Some(
        if ask == Ask::Pitch {
            Choice::Pitch(Pitch::ALL[index])
        } else {
            Choice::Swing(Swing::ALL[index])
        }
        .into(),
    )
}

pub struct Equilibrium(pub Dice);

impl Policy<AtBat> for Equilibrium {
    fn decide(&mut self, ask: Ask, state: &State, _: &[Event]) -> Option<Action> {
        let strategy = EQUILIBRIUM.get(&state.count)?;
        draw(
            &mut self.0,
            ask,
            if ask == Ask::Pitch {
                &strategy.pitcher
            } else {
                &strategy.batter
            },
        )
    }
}

/// Plays by rules of thumb, as a person might: sensible, and there to be exploited.
pub struct Heuristic(pub Dice);

impl Policy<AtBat> for Heuristic {
    fn decide(&mut self, ask: Ask, state: &State, _: &[Event]) -> Option<Action> {
        let Count {
            strikes,
            balls,
            bases,
            ..
        } = state.count;
        let last = state.history.last();
        let weights: &[f64] = match ask {
            Ask::Pitch => {
                // A soft pitch risks a walk or a home run, and gets a batter who goes for contact.
                let soft = if balls == 3 || bases > 0 { 1.0 } else { 2.0 };
                let soft = soft
                    + f64::from(u8::from(
                        last.is_some_and(|last| last.swing == Some(Swing::Contact)),
                    ));
                &[5.0, 5.0, 0.0, soft, soft, soft]
            }
            Ask::Swing => {
                let expects_soft = last
                    .and_then(|last| last.pitch)
                    .is_some_and(|pitch| !pitch.is_hard());
                &[
                    if balls == 3 && strikes < 2 { 2.0 } else { 0.0 },
                    7.0,
                    if expects_soft { 4.0 } else { 2.0 },
                ]
            }
        };
        let taunt = match last.map(|last| (ask, last.outcome)) {
            Some((Ask::Pitch, Call::SwingingStrike)) => "Thanks for the breeze.",
            Some((Ask::Swing, Call::HomeRun)) => "Throw that one again.",
            _ => "",
        };
        Some(Action {
            taunt: taunt.to_owned(),
            ..draw(&mut self.0, ask, weights)?
        })
    }
}

/// Draws what a pick from `legal` does, without going through JSON.
pub struct Random(pub Dice);

impl Policy<AtBat> for Random {
    fn decide(&mut self, ask: Ask, _: &State, _: &[Event]) -> Option<Action> {
        let choice = match ask {
            Ask::Pitch => Choice::Pitch(self.0.pick(Pitch::ALL)),
            Ask::Swing => Choice::Swing(self.0.pick(Swing::ALL)),
        };
        Some(choice.into())
    }
}
