//! Arithmetic on many episodes. No I/O, and no knowledge of any game.

mod latency;
mod pairs;
mod ratings;
mod sample;
mod sprt;
#[cfg(test)]
mod tests;

pub use latency::Latency;
pub use pairs::{Estimate, Pentanomial};
pub use ratings::ratings;
pub use sample::{Mean, Sample, bootstrap};
pub use sprt::{Model, Sprt, Verdict};

/// Standard deviations in half of a 95% interval.
pub const Z: f64 = 1.959963984540054;

fn normal_cdf(deviations: f64) -> f64 {
    0.5 * libm::erfc(-deviations / std::f64::consts::SQRT_2)
}
