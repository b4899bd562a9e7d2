//! The players in the slots that no learner holds.

use std::sync::Arc;

use sandlot_base::{json, text};
use sandlot_core::referee::frames::Answer;
use sandlot_core::referee::{Config, Rejected, policy_seed};
use sandlot_core::{Dice, Game, Miss, NewPolicy, Policy, Slot, find_policy};

use crate::Encoding;
use crate::play::Play;

/// What a function failed with. It is handed back to the caller as it is.
pub type Raised = Box<dyn std::error::Error + Send + Sync>;

/// Takes a frame, and gives the reply. Both are JSON, as on a socket.
pub type Function = Box<dyn FnMut(&str) -> Result<String, Raised> + Send>;

/// Makes a [`Function`] for each slot of each episode.
pub type NewFunction = Arc<dyn Fn() -> Result<Function, Raised> + Send + Sync>;

/// Who plays against a learner.
#[derive(Clone)]
pub enum Opponent {
    /// The game's pure policy of this name.
    Policy(String),
    /// A function of the caller's.
    Function(NewFunction),
}

/// An [`Opponent`] that is known to play `G`.
pub(crate) enum Checked<G: Game> {
    Policy(NewPolicy<G>),
    Function(NewFunction),
}

/// An opponent in one slot of one episode.
pub(crate) enum Player<G: Game> {
    Policy(Box<dyn Policy<G>>),
    Function(Function, Option<Rejected>),
}

/// The game's pure policy of this name.
pub(crate) fn policy<G: Game>(name: &str) -> Result<NewPolicy<G>, String> {
    find_policy(name).ok_or_else(|| {
        let names: Vec<_> = G::POLICIES.iter().map(|(name, _)| *name).collect();
        let choices = text::choose_from(name, &names);
        format!("{} has no pure policy `{name}`; {choices}", G::NAME)
    })
}

impl<G: Game> Checked<G> {
    pub fn new(opponent: &Opponent) -> Result<Self, String> {
        Ok(match opponent {
            Opponent::Policy(name) => Self::Policy(policy(name)?),
            Opponent::Function(new) => Self::Function(new.clone()),
        })
    }

    /// A policy gets the dice that a referee would give it, so it plays as it does anywhere else.
    pub fn seat(&self, slot: Slot, seed: u64) -> Result<Player<G>, Raised> {
        Ok(match self {
            Self::Policy(new) => Player::Policy(new(slot, Dice::new(policy_seed(seed, slot)))),
            Self::Function(new) => Player::Function(new()?, None),
        })
    }
}

impl<G: Encoding> Player<G> {
    /// Its answer to its open ask, or why that is a miss.
    #[inline]
    pub fn answer(
        &mut self,
        config: &Config<G>,
        play: &Play<G>,
        (slot, ask): (Slot, G::Ask),
    ) -> Result<Result<G::Action, Miss>, Raised> {
        match self {
            Self::Policy(policy) => {
                let action = policy.decide(ask, &play.game.view(Some(slot)), play.news(slot));
                Ok(action.ok_or(Miss::IllegalAction))
            }
            Self::Function(function, rejected) => {
                let frame = json::compact(&play.frame(config, (slot, ask), rejected.as_ref()));
                let reply = Answer::read(function(&frame)?.as_bytes());
                let action = reply.check(play.game.game(), slot, ask);
                *rejected = action.as_ref().err().map(|invalid| Rejected {
                    ask_id: play.ask_id(slot),
                    reason: invalid.reason,
                    detail: invalid.detail.clone(),
                });
                Ok(action.map_err(|invalid| invalid.reason))
            }
        }
    }
}
