//! Pure policies: the same code plays over a WebSocket and inside the embedded runtime.

use crate::{Dice, Game, Slot};

pub trait Policy<G: Game>: Send {
    /// `events` is all that became public since the previous call. `None` is no answer.
    fn decide(&mut self, ask: G::Ask, view: &G::View, events: &[G::Event]) -> Option<G::Action>;
}

/// Makes a policy for a slot, with its own stream of chance.
pub type NewPolicy<G> = fn(Slot, Dice) -> Box<dyn Policy<G>>;

const RANDOM: &str = "random";

struct Random(Dice);

impl<G: Game> Policy<G> for Random {
    fn decide(&mut self, ask: G::Ask, view: &G::View, _: &[G::Event]) -> Option<G::Action> {
        G::random(ask, view, &mut self.0)
    }
}

pub fn policy_names<G: Game>() -> Vec<&'static str> {
    G::POLICIES
        .iter()
        .map(|(name, _)| *name)
        .chain([RANDOM])
        .collect()
}

pub fn find_policy<G: Game>(name: &str) -> Option<NewPolicy<G>> {
    if name == RANDOM {
        return Some(|_, dice| Box::new(Random(dice)));
    }
    G::POLICIES
        .iter()
        .find(|(known, _)| *known == name)
        .map(|(_, new)| *new)
}
