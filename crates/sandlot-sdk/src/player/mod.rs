//! The player's side of the ask protocol.

#[cfg(feature = "llm")]
pub mod callout;
mod client;
#[cfg(feature = "llm")]
pub mod llm;
pub mod pure;
mod seats;
pub mod typed;

#[cfg(feature = "llm")]
pub use callout::{OwnFallbacks, WARNING};
pub use client::{Agent, Connection, START_FILE_VARIABLE, Sharing};
pub use pure::{AnyGameRandom, Pure, pure_agent};
pub use seats::say;

/// Takes one line for the player's log.
pub type Log = fn(&str);
