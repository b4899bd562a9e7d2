//! sandlot runs games between programs. This library is the `sandlot` command, and a typed
//! client for writing policies: see [`bottom_of_the_ninth`], [`at_bat`] and [`bot_arena`].
//! The crate `sandlot-client` has that client without the command.

#![deny(missing_docs)]
#![cfg_attr(not(test), warn(unused_crate_dependencies))]

mod cli;
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzz;
mod starters;

#[doc(hidden)]
pub use cli::main;
pub use sandlot_client::{Dice, Error, Observation, at_bat, bot_arena, bottom_of_the_ninth};
