//! The policy that plays a solution.

use std::sync::Arc;

use sandlot_core::{Dice, Policy};

use super::half::best;
use super::model::pitches_of;
use super::{LastAppearance, Limits, Solution};
use crate::ninth::{APPROACHES, Action, Ask, BottomOfTheNinth, Event, State};

/// Plays a [`Solution`].
pub struct Solved {
    /// The equilibrium is looked up at the first ask, which gives the limits.
    solution: Option<Arc<Solution>>,
    last: LastAppearance,
    dice: Dice,
}

impl Solved {
    /// Plays the equilibrium.
    pub fn equilibrium(dice: Dice) -> Self {
        Self {
            solution: None,
            last: LastAppearance::default(),
            dice,
        }
    }

    /// Plays this solution, which must be for the game's limits.
    pub fn new(solution: Arc<Solution>, dice: Dice) -> Self {
        Self {
            solution: Some(solution),
            ..Self::equilibrium(dice)
        }
    }
}

impl Policy<BottomOfTheNinth> for Solved {
    fn decide(&mut self, ask: Ask, state: &State, _: &[Event]) -> Option<Action> {
        if self.solution.is_none() {
            self.solution = Some(Solution::of(Limits::of_state(state)?));
        }
        let at = self.solution.as_ref()?.position(state)?;
        Some(match ask {
            Ask::PaSetupFielding => Action::PaSetupFielding {
                shift: at.half.shift(at.batter),
            },
            Ask::PaSetupBatting => {
                let setup = best(&at.half.setups(at.batter, state.shift?));
                Action::PaSetupBatting {
                    approach: APPROACHES[setup % APPROACHES.len()],
                    steal: setup >= APPROACHES.len(),
                }
            }
            Ask::Pitch => {
                let (payoffs, strategy) = self.last.pitch(&at, state)?;
                let kind = self.dice.by_weight(&payoffs.pitch_mix(strategy.support))?;
                let (pitch_type, zones) = pitches_of(kind);
                let zone = *self.dice.choose(zones)?;
                Action::Pitch { pitch_type, zone }
            }
            Ask::Swing => {
                let (_, strategy) = self.last.pitch(&at, state)?;
                let weights = [1.0 - strategy.swing, strategy.swing];
                let swing = self.dice.by_weight(&weights)? == 1;
                Action::Swing { swing }
            }
        })
    }
}
