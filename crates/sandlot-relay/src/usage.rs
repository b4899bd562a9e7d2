//! Sums over calls.

use serde::{Deserialize, Serialize};

use crate::{Caller, Usd};

/// What some calls came to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// All of them, answered or not.
    pub calls: u64,
    /// Those that got an error.
    pub refused_calls: u64,
    /// Those that a recording answered, for nothing.
    pub replayed_calls: u64,
    /// Those whose cost is not known, and so is missing from `cost_usd`.
    pub unpriced_calls: u64,
    /// The tokens that were sent.
    pub input_tokens: u64,
    /// The tokens that came back.
    pub output_tokens: u64,
    /// What was paid.
    pub cost_usd: Usd,
}

impl Usage {
    /// Whether there was no call.
    pub fn is_empty(&self) -> bool {
        self.calls == 0
    }

    /// Adds more calls.
    pub fn add(&mut self, other: &Self) {
        for (sum, more) in [
            (&mut self.calls, other.calls),
            (&mut self.refused_calls, other.refused_calls),
            (&mut self.replayed_calls, other.replayed_calls),
            (&mut self.unpriced_calls, other.unpriced_calls),
            (&mut self.input_tokens, other.input_tokens),
            (&mut self.output_tokens, other.output_tokens),
        ] {
            *sum = sum.saturating_add(more);
        }
        self.cost_usd += other.cost_usd;
    }
}

/// The usage of each caller in one episode, or in many.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct UsageByCaller {
    /// By slot. A call that the game makes for a slot counts here.
    pub slots: Vec<Usage>,
    /// The game's own.
    pub game: Usage,
}

impl UsageByCaller {
    /// Adds more episodes.
    pub fn add(&mut self, other: &Self) {
        let slots = self.slots.len().max(other.slots.len());
        self.slots.resize(slots, Usage::default());
        for (sum, more) in self.slots.iter_mut().zip(&other.slots) {
            sum.add(more);
        }
        self.game.add(&other.game);
    }

    /// Each caller with its usage, the game last.
    pub fn iter(&self) -> impl Iterator<Item = (Caller, &Usage)> {
        let slots = self.slots.iter().enumerate();
        let slots = slots.map(|(slot, usage)| (Some(slot), usage));
        slots.chain([(None, &self.game)])
    }
}
