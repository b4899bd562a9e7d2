//! Types that do for many games.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The [`Game::Settings`](crate::Game::Settings) of a game that has none.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[schemars(description = "")]
pub struct NoSettings {}

/// The [`Game::Outcome`](crate::Game::Outcome) of a game whose results hold nothing else.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(description = "")]
pub struct Scores {
    /// By slot. The highest wins.
    pub scores: Vec<f64>,
}

impl Scores {
    /// 1 for the winner and 0 for the others. With no winner, all share the 1.
    pub fn of_winner(winner: Option<crate::Slot>, slots: usize) -> Self {
        let score = |slot| match winner {
            Some(winner) => f64::from(winner == slot),
            None => 1.0 / slots as f64,
        };
        Self {
            scores: (0..slots).map(score).collect(),
        }
    }
}
