//! Asks, deadlines and fallbacks for any [`Game`](crate::Game), and the ways to drive them.

mod config;
pub mod embedded;
pub mod frames;
pub mod functions;
mod machine;
mod overdue;
pub mod replay;
pub mod report;
mod rulebook;
pub mod shared;

pub use config::{Config, Fallbacks, Player, Results, Seed, seconds};
pub use machine::{Asked, Invalid, MissedAsk, Referee, Rejected, Reply, policy_seed};
pub(crate) use rulebook::Untyped;
pub use rulebook::{Rulebook, SHARED_FIELDS};
