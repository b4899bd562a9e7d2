//! sandlot runs games between programs. This library is the `sandlot` command, and a typed
//! client for writing policies: see [`bottom_of_the_ninth`], [`at_bat`] and [`bot_arena`].

#![deny(missing_docs)]
#![cfg_attr(not(test), warn(unused_crate_dependencies))]

pub mod at_bat;
pub mod bot_arena;
pub mod bottom_of_the_ninth;
mod cli;
mod error;
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzz;
mod starters;

#[doc(hidden)]
pub use cli::main;
pub use error::Error;
pub use sandlot_core::Dice;
pub use sandlot_sdk::player::typed::Observation;
