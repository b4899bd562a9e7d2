//! Asks, deadlines and fallbacks for any [`Game`], and the ways to drive them.

mod config;
pub mod embedded;
pub mod frames;
mod machine;
pub mod replay;
pub mod report;

pub use config::{Config, Fallbacks, Results, schemas, seconds};
pub use machine::{Invalid, Referee, Reply};
