//! What a game is, and how one is played: the [`Game`] trait, the step API [`Match`], seeded
//! [`Dice`], and the [`referee`] with its deadlines, fallbacks and replays. It does no I/O and has
//! no clock: whoever drives the referee tells it the time. It knows no game by name, and nothing of
//! sockets, containers or manifests.
//!
//! `examples/tic_tac_toe/rules.rs` is a whole game. This plays it to the end, a step at a time:
//!
//! ```
//! # #[path = "../examples/tic_tac_toe/rules.rs"] mod rules;
//! # use rules::{Mark, Settings, TicTacToe};
//! use sandlot_core::{Decision, Match, Status};
//! # fn main() -> Result<(), sandlot_core::WrongTurn> {
//!
//! let mut events = Vec::new();
//! let mut game = Match::<TicTacToe>::start(&Settings {}, 2, 7, &mut events);
//! for square in [0, 3, 1, 4, 2] {
//!     let (slot, ask) = game.asks().next().unwrap();
//!     game.step(&[Decision::answered(slot, ask, Mark { square })], &mut events)?;
//! }
//! assert!(matches!(game.status(), Status::Over(outcome) if outcome.scores == [1.0, 0.0]));
//! # Ok(())
//! # }
//! ```

#![deny(missing_docs)]

mod about;
mod bounded;
mod decision;
mod dice;
mod evaluator;
pub mod fault;
mod game;
pub mod laws;
mod legal;
pub mod linked;
pub mod luck;
mod odds;
mod policy;
pub mod referee;
pub mod review;
mod stepping;
mod usual;

pub use about::About;
pub use bounded::Bounded;
pub use decision::{Decision, Miss};
pub use dice::Dice;
pub use evaluator::{Evaluator, Grade, GradedChoice, Label};
pub use game::{Data, Game, Scene, play_by_play};
pub use legal::{Choices, Field, Legal, Misspelling};
pub use odds::{NoChance, Odds};
pub use policy::{NewPolicy, Policy, RANDOM, find_policy, policy_names};
pub use sandlot_base::json::Object;
pub use stepping::{Match, Status, WrongTurn};
pub use usual::{NoSettings, Scores};

/// A player's place in a game, counted from 0.
pub type Slot = usize;
