//! Arithmetic on many episodes. No I/O, and no knowledge of any game.

mod latency;

pub use latency::Latency;
