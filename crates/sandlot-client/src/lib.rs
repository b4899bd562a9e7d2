//! Typed clients for writing policies: see [`bottom_of_the_ninth`], [`at_bat`] and [`bot_arena`].
//! This crate knows nothing of the runner, so a policy builds without it.

#![deny(missing_docs)]

pub mod at_bat;
pub mod bot_arena;
pub mod bottom_of_the_ninth;
mod error;

pub use error::Error;
pub use sandlot_core::Dice;
pub use sandlot_sdk::player::typed::Observation;
