//! Arithmetic on many episodes: pairs and Elo, the sequential test, ratings, tuning and reply times.
//! It does no I/O, and knows nothing of games or of where its numbers come from.
//!
//! ```
//! use sandlot_stats::Pentanomial;
//!
//! // Of 100 pairs, so many gave the candidate 0, ½, 1, 1½ and 2 points.
//! let estimate = Pentanomial([5, 15, 35, 25, 20]).estimate();
//! assert!((estimate.score.unwrap() - 0.6).abs() < 1e-12);
//! assert_eq!(estimate.elo.unwrap().round(), 70.0);
//! ```

#![deny(missing_docs)]

mod adjusted;
mod latency;
mod pairs;
mod ratings;
mod sample;
mod sprt;
mod spsa;
#[cfg(test)]
mod tests;

pub use adjusted::{Adjusted, Pairs, adjusted_score, luck_of_a_pair};
pub use latency::Latency;
pub use pairs::{Estimate, Pentanomial};
pub use ratings::ratings;
pub use sample::{Mean, Sample, bootstrap};
pub use sprt::{Model, Sprt, Verdict};
pub use spsa::Spsa;

/// Standard deviations in half of a 95% interval.
pub const Z: f64 = 1.959963984540054;

fn normal_cdf(deviations: f64) -> f64 {
    0.5 * libm::erfc(-deviations / std::f64::consts::SQRT_2)
}
