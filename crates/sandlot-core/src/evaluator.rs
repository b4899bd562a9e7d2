//! What a state is worth, which lets luck be told from skill.

use serde::Serialize;

use crate::{Decision, Game, Slot};

/// A game's value function. A closure from a state to its value is one.
///
/// Any estimate will do for taking luck out of a comparison. A poor one adds no bias, and is passed
/// over if it adds noise.
pub trait Evaluator<G: Game> {
    /// The points that the side of slot 0 can expect from this state: 1 for a sure win, and 0 for a
    /// sure loss. It is also given states in which chance is next to move, and the last one.
    fn value(&mut self, game: &G) -> f64;

    /// The actions that the game's own policy of this name draws from here, with their exact chances.
    /// Its draws then count as luck. This is for a policy that has no memory.
    fn mix(&mut self, _game: &G, _slot: Slot, _policy: &str) -> Option<Vec<(G::Action, f64)>> {
        None
    }

    /// How a decision in this state compares with the equilibrium, in a game that has been solved.
    fn grade(&mut self, _game: &G, _decision: &Decision<G>) -> Option<Grade> {
        None
    }
}

impl<G: Game, F: FnMut(&G) -> f64> Evaluator<G> for F {
    fn value(&mut self, game: &G) -> f64 {
        self(game)
    }
}

/// One decision beside the equilibrium. Costs are in points of the slot that decided.
#[derive(Clone, Debug)]
pub struct Grade {
    /// What the slot was doing, such as "batting".
    pub role: &'static str,
    /// The kind of position, such as "a 1-2 count". Decisions with one role and one situation are
    /// added up, so they must have the same choices and the same replies.
    pub situation: String,
    /// Where in the game it was, in words.
    pub moment: String,
    /// All that the slot could have done.
    pub choices: Vec<GradedChoice>,
    /// Which of those it did.
    pub played: usize,
    /// What that would cost against each choice that the other side makes without seeing it. It is
    /// empty if the other side makes none.
    pub replies: Vec<(Label, f64)>,
}

/// One thing that a slot could have done.
#[derive(Clone, Copy, Debug)]
pub struct GradedChoice {
    /// What it is called.
    pub label: Label,
    /// How often the equilibrium does it.
    pub chance: f64,
    /// What it costs against the equilibrium.
    pub cost: f64,
}

/// What a choice is called. JSON has only its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub struct Label {
    /// Such as "swing".
    pub name: &'static str,
    /// As a verb, such as "swings".
    #[serde(skip)]
    pub verb: &'static str,
}

impl Label {
    /// The same as writing the fields out.
    pub const fn new(name: &'static str, verb: &'static str) -> Self {
        Self { name, verb }
    }
}
