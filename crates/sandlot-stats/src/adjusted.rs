//! Pairs of episodes with their luck taken out.
//!
//! Luck is 0 on average, so a pair's score less its luck has the same mean as the score, and usually
//! far less variance.

use serde::Serialize;

use crate::pairs::{SCORES, elo};
use crate::{Pentanomial, Sample};

/// With fewer pairs, the variance is too rough for a verdict to rest on.
const FEWEST_PAIRS: u64 = 10;
/// A variance below this is what rounding leaves when all luck cancels.
const NO_VARIANCE: f64 = 1e-18;

/// The pairs between two players, as they ended and with their luck taken out.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pairs {
    /// As they ended.
    pub counts: Pentanomial,
    /// Each one's score less its luck.
    pub adjusted: Sample,
    /// Whether any of them came with its luck. One that did not is taken to have had none.
    pub has_luck: bool,
}

/// What pairs say once their luck is taken out.
#[derive(Clone, Debug, Serialize)]
pub struct Adjusted {
    /// The share of the points.
    pub score: f64,
    /// Student's, at 95%. `None` if all pairs came out alike.
    pub interval: Option<[f64; 2]>,
    /// The same as a gap in Elo.
    pub elo: Option<f64>,
    /// An end is `None` where it is unbounded.
    pub elo_interval: Option<[Option<f64>; 2]>,
    /// Two-sided, against a score of ½. If all pairs came out alike, it is the sign test's.
    pub p: Option<f64>,
    /// How many times as many pairs the plain score needs for an interval as narrow.
    pub variance_ratio: Option<f64>,
    /// Whether the verdict and the sequential test rest on it. If not, they rest on the plain score.
    pub decides: bool,
}

/// The luck of a pair, from that of its two episodes. `None` if neither came with any.
pub fn luck_of_a_pair(episodes: impl Iterator<Item = Option<f64>>) -> Option<f64> {
    episodes.flatten().reduce(|a, b| a + b).map(|sum| sum / 2.0)
}

/// The score of a pair that gave the candidate so many half points, less its luck.
pub fn adjusted_score(half_points: usize, luck: Option<f64>) -> f64 {
    SCORES[half_points] - luck.unwrap_or(0.0)
}

impl Pairs {
    /// Adds a pair that gave the candidate so many half points, from 0 to 4.
    pub fn add(&mut self, half_points: usize, luck: Option<f64>) {
        self.counts.0[half_points] += 1;
        self.adjusted.add(adjusted_score(half_points, luck));
        self.has_luck |= luck.is_some();
    }

    fn adjusted_variance(&self) -> Option<f64> {
        self.adjusted.variance().filter(|&it| it > NO_VARIANCE)
    }

    fn variance_ratio(&self) -> Option<f64> {
        Some(self.counts.sample().variance()? / self.adjusted_variance()?)
    }

    /// Whether there are enough pairs, and taking the luck out has made them less noisy.
    pub fn adjustment_decides(&self) -> bool {
        let left = self.adjusted_variance().unwrap_or(0.0);
        let plain = self.counts.sample().variance();
        let has_helped = plain.is_some_and(|plain| plain > 1.01 * left);
        self.has_luck && self.counts.pairs() >= FEWEST_PAIRS && has_helped
    }

    /// The scores on which a verdict rests.
    pub fn deciding(&self) -> Sample {
        match self.adjustment_decides() {
            true => self.adjusted,
            false => self.counts.sample(),
        }
    }

    /// `None` if no pair came with its luck.
    pub fn adjusted(&self) -> Option<Adjusted> {
        let mean = self.adjusted.mean().filter(|_| self.has_luck)?;
        let lead = match self.adjusted_variance() {
            Some(_) => self.adjusted.shifted(-0.5).summary(),
            None => {
                let lead = Some(mean - 0.5).filter(|lead| lead.powi(2) > NO_VARIANCE);
                Sample::of_equal_values(self.adjusted.count, lead.unwrap_or(0.0)).summary()
            }
        };
        // The mean of adjusted scores can leave the range that the true share is in.
        let share = |lead: f64| (0.5 + lead).clamp(0.0, 1.0);
        let interval = lead.interval.map(|ends| ends.map(share));
        let interval = interval.filter(|[low, high]| low < high);
        Some(Adjusted {
            score: mean.clamp(0.0, 1.0),
            interval,
            elo: elo(mean),
            elo_interval: interval.map(|ends| ends.map(elo)),
            p: lead.p,
            variance_ratio: self.variance_ratio(),
            decides: self.adjustment_decides(),
        })
    }
}
