//! sandlot runs games between programs. This library is what the `sandlot` command is made of.

mod catalog;
mod certify;
mod cli;
mod engine;
mod episode;
mod games;
mod manifest;
mod player;
mod referee;
mod runtime;
mod stats;
mod util;

#[doc(hidden)]
pub use cli::main;
