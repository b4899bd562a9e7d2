//! The player's side of the ask protocol.

mod client;
mod drill;
mod pure;

pub use client::{Agent, Connection, START_FILE_VARIABLE};
pub use drill::Drill;
pub use pure::{AnyGameRandom, Pure};
