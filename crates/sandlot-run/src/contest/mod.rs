//! Batches that set players against each other: `compare`, `tournament` and `tune`.

mod behaviour;
pub mod caveats;
pub mod compare;
pub mod comparison;
mod conclusion;
pub mod elsewhere;
pub mod lineup;
pub mod round_robin;
mod rounds;
pub mod tournament;
pub mod tune;

pub use behaviour::Behaviour;
pub use conclusion::amount;
pub use rounds::{ContestantResult, Fingerprints, Variety, Voided};
