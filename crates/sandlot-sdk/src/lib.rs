//! What an author links. It knows no game by name, and nothing of the runner that starts it.
//!
//! A game implements [`Game`], and its `main` calls [`main`]. That program is the game's referee,
//! its bundled players, and what plays its embedded batches. Its test calls [`assert_laws`].
//!
//! ```
//! use sandlot_sdk::{Decision, Game, NoChance, NoSettings, Scores, Slot};
//!
//! sandlot_sdk::data! {
//!     struct Take { stones: u8 }
//!     #[derive(Copy)]
//!     enum Ask { Take }
//! }
//!
//! #[derive(Clone)]
//! struct Nim { stones: u8, to_move: Slot }
//!
//! impl Game for Nim {
//!     const NAME: &str = "nim";
//!     const SLOTS: std::ops::RangeInclusive<usize> = 2..=2;
//!     type Settings = NoSettings;
//!     type Ask = Ask;
//!     type Action = Take;
//!     type View = u8;
//!     type Event = String;
//!     type Roll = NoChance;
//!     type Outcome = Scores;
//!
//!     fn new(_: &NoSettings, _slots: usize, _seed: u64, _: &mut Vec<String>) -> Self {
//!         Self { stones: 5, to_move: 0 }
//!     }
//!     fn ask(&self, slot: Slot) -> Option<Ask> {
//!         (self.stones > 0 && slot == self.to_move).then_some(Ask::Take)
//!     }
//!     fn view(&self, _: Option<Slot>) -> u8 {
//!         self.stones
//!     }
//!     fn actions(&self, _: Slot, _: Ask, actions: &mut Vec<Take>) {
//!         actions.extend((1..=self.stones.min(3)).map(|stones| Take { stones }));
//!     }
//!     fn play(&mut self, turn: &[Decision<Self>], _: &mut Vec<String>) {
//!         self.stones -= turn[0].action.as_ref().map_or(1, |take| take.stones);
//!         self.to_move = 1 - self.to_move;
//!     }
//!     fn outcome(&self) -> Scores {
//!         Scores::of_winner(Some(1 - self.to_move), 2)
//!     }
//! }
//!
//! sandlot_sdk::assert_laws::<Nim>();
//! ```
//!
//! Only the items at the top of this crate are for authors, and keep working in later releases.
//! Its modules are sandlot's own. There, a player gives an [`Agent`](player::Agent) to a [`Connection`](player::Connection).

#![deny(missing_docs)]

#[cfg(feature = "server")]
pub mod pages;
pub mod player;
#[cfg(feature = "server")]
pub mod program;
#[cfg(feature = "server")]
pub mod server;

#[cfg(feature = "server")]
pub use program::{assert_laws, main};
pub use sandlot_core::{
    Bounded, Choices, Decision, Dice, Evaluator, Field, Game, Legal, Match, Miss, NewPolicy,
    NoChance, NoSettings, Object, Odds, Policy, Scores, Slot, Status,
};
pub use {schemars, serde, serde_json};

/// Gives structs and enums all that a game's settings, asks, actions, views, events and outcome
/// need, so that a game has no dependency but this crate. Attributes of `serde`'s work on them.
#[macro_export]
macro_rules! data {
    ($($item:item)*) => {$(
        #[derive(Clone, Debug, PartialEq)]
        #[derive($crate::serde::Serialize, $crate::serde::Deserialize, $crate::schemars::JsonSchema)]
        #[serde(crate = "::sandlot_sdk::serde", rename_all = "snake_case")]
        #[schemars(crate = "::sandlot_sdk::schemars")]
        $item
    )*};
}
