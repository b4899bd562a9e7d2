//! Batches that set players against each other: `compare` and `tournament`.

pub mod comparison;
pub mod lineup;
mod rounds;
pub mod tournament;

pub use rounds::{Showing, Voided};
