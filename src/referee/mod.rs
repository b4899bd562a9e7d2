//! Asks, deadlines and fallbacks for any [`Game`], and the ways to drive them.

mod config;
pub mod embedded;
pub mod frames;
mod machine;
pub mod replay;
pub mod report;
pub mod server;
#[cfg(test)]
pub mod tests;

#[cfg(test)]
pub use config::schemas;
pub use config::{Config, Fallbacks, Results, seconds};
pub use machine::{Invalid, Referee};
