//! The player's side of the ask protocol.

mod callout;
mod client;
mod drill;
pub mod jev;
pub mod llm;
pub mod pure;
pub mod typed;

pub use callout::{OwnFallbacks, WARNING};
pub use client::{Agent, Connection, START_FILE_VARIABLE};
pub use drill::Drill;
pub use pure::{AnyGameRandom, Pure};

/// Takes one line for the player's log.
pub type Log = fn(&str);
