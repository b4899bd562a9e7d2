//! Pure policies behind JSON.

use sandlot_base::error::Result;
use sandlot_base::json;
use sandlot_core::{Dice, Game, Legal, NewPolicy, Policy, RANDOM, Slot, find_policy};
use serde::Deserialize;
use serde_json::Value;

use super::typed::{Observation, SOURCE};
use super::{Agent, typed};

/// The game's pure policy of this name, ready for a connection.
pub fn pure_agent<G: Game>(name: &str) -> Option<Box<dyn Agent>> {
    match find_policy::<G>(name) {
        Some(new_policy) => Some(Box::new(Pure::new(new_policy))),
        None if name == RANDOM => Some(Box::new(AnyGameRandom::default())),
        None => None,
    }
}

/// One of a game's own policies.
pub struct Pure<G: Game, New = NewPolicy<G>> {
    new: New,
    policy: Option<Box<dyn Policy<G>>>,
}

impl<G: Game, New: Fn(Slot, Dice) -> Box<dyn Policy<G>>> Pure<G, New> {
    /// The policy is made at the first ask, which gives its slot and its seed.
    pub fn new(new: New) -> Self {
        Self { new, policy: None }
    }
}

impl<G: Game, New: Fn(Slot, Dice) -> Box<dyn Policy<G>>> Agent for Pure<G, New> {
    fn act(&mut self, observation: &str) -> Result<Option<String>> {
        let Observation {
            slot,
            ask,
            policy_seed,
            state,
            events,
            ..
        } = typed::read::<G>(observation)?;
        let policy = self
            .policy
            .get_or_insert_with(|| (self.new)(slot, Dice::new(policy_seed)));
        Ok(policy
            .decide(ask, &state, &events)
            .as_ref()
            .map(json::compact))
    }
}

/// `random` for a game that is not bundled: all it needs is `legal`.
#[derive(Default)]
pub struct AnyGameRandom(Option<Dice>);

impl Agent for AnyGameRandom {
    fn act(&mut self, observation: &str) -> Result<Option<String>> {
        #[derive(Deserialize)]
        struct Choices {
            #[serde(default)]
            policy_seed: u64,
            legal: Value,
        }
        let Choices { policy_seed, legal } = json::parse(SOURCE, observation)?;
        let dice = self.0.get_or_insert_with(|| Dice::new(policy_seed));
        Ok(Some(json::compact(&Legal::pick(&legal, dice))))
    }
}
