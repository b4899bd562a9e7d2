//! Batches that set players against each other: `compare`, `tournament` and `exploit`.

pub mod comparison;
pub mod exploitation;
pub mod lineup;
mod rounds;
pub mod tournament;

pub use rounds::{Showing, Voided};
