//! Batches that set players against each other: `compare` and `tournament`.

mod behaviour;
pub mod caveats;
pub mod comparison;
pub mod lineup;
mod rounds;
pub mod tournament;

pub use behaviour::Behaviour;
pub use rounds::{ContestantResult, Prints, Variety, Voided};
