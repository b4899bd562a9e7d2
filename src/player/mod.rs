//! The player's side of the ask protocol.

mod client;
mod pure;

pub use client::{Agent, Connection};
pub use pure::{AnyGameRandom, Pure};
