//! Batches that set players against each other: `compare`, `tournament` and `tune`.

mod behaviour;
pub mod caveats;
pub mod compare;
pub mod comparison;
mod conclusion;
pub mod elsewhere;
mod forecast;
pub mod lineup;
mod metric;
pub mod ratings;
pub mod reviews;
pub mod round_robin;
mod rounds;
mod sides;
pub mod tournament;
pub mod tune;

pub use behaviour::Behaviour;
pub use conclusion::amount;
pub use forecast::Forecast;
pub use metric::MetricFigures;
pub use rounds::{ContestantResult, Fingerprints, Variety, Voided};
pub use sides::{Figure, InSlot, Side};
