//! AT-BAT's pure policies.

use sandlot_core::{Dice, Policy, RANDOM};

use super::AtBat;
use super::solver::EQUILIBRIUM;
use super::types::*;

/// The weight of each of `ask`'s choices, for the policy of this name. No policy here has a memory.
pub fn weights(policy: &str, ask: Ask, state: &State) -> Option<Vec<f64>> {
    Some(match policy {
        "equilibrium" => equilibrium(ask, state)?.to_vec(),
        "heuristic" => rules_of_thumb(ask, state).to_vec(),
        RANDOM => vec![1.0; choices(ask).len()],
        _ => return None,
    })
}

/// All that answers `ask`, in the order of `legal`.
pub fn choices(ask: Ask) -> Vec<Choice> {
    match ask {
        Ask::Pitch => Pitch::ALL.map(Choice::Pitch).into(),
        Ask::Swing => Swing::ALL.map(Choice::Swing).into(),
    }
}

/// One of `ask`'s choices, each in proportion to its weight.
fn draw(dice: &mut Dice, ask: Ask, weights: &[f64]) -> Option<Action> {
    let index = dice.by_weight(weights)?;
    let choice = match ask {
        Ask::Pitch => Choice::Pitch(Pitch::ALL[index]),
        Ask::Swing => Choice::Swing(Swing::ALL[index]),
    };
    Some(choice.into())
}

fn equilibrium(ask: Ask, state: &State) -> Option<&'static [f64]> {
    let strategy = EQUILIBRIUM.get(&state.count)?;
    Some(match ask {
        Ask::Pitch => &strategy.pitcher,
        Ask::Swing => &strategy.batter,
    })
}

pub struct Equilibrium(pub Dice);

impl Policy<AtBat> for Equilibrium {
    fn decide(&mut self, ask: Ask, state: &State, _: &[Event]) -> Option<Action> {
        draw(&mut self.0, ask, equilibrium(ask, state)?)
    }
}

/// A batter has three choices, so his other weights are 0.
fn rules_of_thumb(ask: Ask, state: &State) -> [f64; 6] {
    let (count, last) = (state.count, state.history.last());
    match ask {
        Ask::Pitch => {
            // A soft pitch risks a walk or a home run, and gets a batter who goes for contact.
            let is_risky = count.balls == 3 || count.bases > 0;
            let went_for_contact = last.is_some_and(|last| last.swing == Some(Swing::Contact));
            let soft = if is_risky { 1.0 } else { 2.0 } + f64::from(went_for_contact);
            [5.0, 5.0, 0.0, soft, soft, soft]
        }
        Ask::Swing => {
            let last_pitch = last.and_then(|last| last.pitch);
            let expects_soft = last_pitch.is_some_and(|pitch| !pitch.is_hard());
            let may_walk = count.balls == 3 && count.strikes < 2;
            let take = if may_walk { 2.0 } else { 0.0 };
            let power = if expects_soft { 4.0 } else { 2.0 };
            [take, 7.0, power, 0.0, 0.0, 0.0]
        }
    }
}

/// Plays by rules of thumb, as a person might: sensible, and there to be exploited.
pub struct Heuristic(pub Dice);

impl Policy<AtBat> for Heuristic {
    fn decide(&mut self, ask: Ask, state: &State, _: &[Event]) -> Option<Action> {
        let last = state.history.last();
        let taunt = match last.map(|last| (ask, last.outcome)) {
            Some((Ask::Pitch, Call::SwingingStrike)) => "Thanks for the breeze.",
            Some((Ask::Swing, Call::HomeRun)) => "Throw that one again.",
            _ => "",
        };
        Some(Action {
            taunt: taunt.to_owned(),
            ..draw(&mut self.0, ask, &rules_of_thumb(ask, state))?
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
