//! How an ask was settled: by an answer, or by a miss.

use serde::{Deserialize, Serialize};

use crate::{Game, Slot};

/// Why an ask got no valid answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Miss {
    /// No reply came before the deadline.
    Timeout,
    /// The reply was not JSON.
    InvalidJson,
    /// The reply was JSON, but not an action that the game takes.
    IllegalAction,
    /// The slot had no connection.
    Disconnected,
}

impl Miss {
    /// Every reason, in the order of the results.
    pub const ALL: [Self; 4] = [
        Self::Timeout,
        Self::InvalidJson,
        Self::IllegalAction,
        Self::Disconnected,
    ];

    /// The name that it has in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Timeout => "timeout",
            Self::InvalidJson => "invalid_json",
            Self::IllegalAction => "illegal_action",
            Self::Disconnected => "disconnected",
        }
    }
}

/// How one ask was settled.
#[derive(Clone, Debug, Serialize)]
#[serde(bound = "")]
pub struct Decision<G: Game> {
    /// Who was asked.
    pub slot: Slot,
    /// What it was asked.
    pub ask: G::Ask,
    /// `None` for a miss in a game with no fallback action.
    pub action: Option<G::Action>,
    /// Why the action is the fallback, if it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fallback: Option<Miss>,
    /// Invalid answers after which the slot was asked again.
    #[serde(skip_serializing_if = "is_zero")]
    pub retries: u8,
}

impl<G: Game> Decision<G> {
    /// A valid answer, given at the first attempt.
    pub fn answered(slot: Slot, ask: G::Ask, action: G::Action) -> Self {
        Self {
            slot,
            ask,
            action: Some(action),
            fallback: None,
            retries: 0,
        }
    }
}

fn is_zero(count: &u8) -> bool {
    *count == 0
}
