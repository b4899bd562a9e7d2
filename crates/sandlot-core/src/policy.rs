//! Pure policies: the same code plays over a WebSocket and inside the embedded runtime.

use crate::{Dice, Game, Slot};

/// A way to play that needs nothing but what the slot is shown, and its own dice.
pub trait Policy<G: Game>: Send {
    /// `events` is all that became public since the previous call. `None` is no answer.
    fn decide(&mut self, ask: G::Ask, view: &G::View, events: &[G::Event]) -> Option<G::Action>;
}

/// Makes a policy for a slot, with its own stream of chance.
pub type NewPolicy<G> = fn(Slot, Dice) -> Box<dyn Policy<G>>;

/// The name of the policy that every game has.
pub const RANDOM: &str = "random";

/// The names of a game's pure policies, [`RANDOM`] among them.
pub fn policy_names<G: Game>() -> Vec<&'static str> {
    let mut names: Vec<_> = G::POLICIES.iter().map(|(name, _)| *name).collect();
    if !names.contains(&RANDOM) {
        names.push(RANDOM);
    }
    names
}

/// One of [`Game::POLICIES`].
pub fn find_policy<G: Game>(name: &str) -> Option<NewPolicy<G>> {
    let (_, new) = G::POLICIES.iter().find(|(known, _)| *known == name)?;
    Some(*new)
}
