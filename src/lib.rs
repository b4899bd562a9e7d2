//! sandlot runs games between programs. This library is the `sandlot` command, and a typed
//! client for writing policies: see [`bottom_of_the_ninth`], [`at_bat`] and [`bot_arena`].

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

pub mod at_bat;
pub mod bot_arena;
pub mod bottom_of_the_ninth;
mod catalog;
mod certify;
mod cli;
mod engine;
mod episode;
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzz;
mod games;
mod hub;
mod manifest;
mod pages;
mod player;
mod referee;
mod runtime;
mod stats;
mod store;
mod util;

#[doc(hidden)]
pub use cli::main;
pub use games::Dice;
pub use player::typed::Observation;
pub use util::error::Error;
