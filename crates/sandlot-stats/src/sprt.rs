//! The sequential test: Michel Van den Bergh's generalized SPRT, as made for Stockfish's fishtest.

use std::f64::consts::SQRT_2;

use serde::Serialize;

use crate::pairs::{NORMALIZED, Pentanomial, SCORES, moments};
use crate::{Pairs, Sample};

/// Past this, the normalized model has no distribution with that gap.
const WIDEST_NORMALIZED: f64 = 200.0;
const WIDEST_LOGISTIC: f64 = 2000.0;
/// A variance from fewer blocks is too rough to stop on.
const FEWEST_BLOCKS: u64 = 30;
/// What one thrown episode takes from a pair's score, if it was even until then.
const ONE_THROWN_EPISODE: f64 = 0.25;

/// The unit of a sequential test's hypotheses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Model {
    /// Elo in units of the game's own noise.
    Normalized,
    /// Ordinary Elo.
    Logistic,
    /// The mean difference between blocks.
    Margin,
}

/// What a sequential test has decided.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Verdict {
    /// The gap is the lower of the two.
    H0,
    /// The gap is the higher of the two.
    H1,
    /// It needs more data.
    #[serde(rename = "undecided")]
    Undecided,
}

/// A sequential test between two gaps.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Sprt {
    /// The unit of the gaps.
    pub model: Model,
    /// The gap under H0, and under H1.
    pub hypotheses: [f64; 2],
    /// The chance of accepting H1 when H0 is true.
    pub alpha: f64,
    /// The chance of accepting H0 when H1 is true.
    pub beta: f64,
    /// The log-likelihood ratios at which H0 and H1 are accepted.
    pub bounds: [f64; 2],
}

impl Sprt {
    /// Fails, with the reason, if no test can be run on these numbers.
    pub fn new(model: Model, hypotheses: [f64; 2], alpha: f64, beta: f64) -> Result<Self, String> {
        let widest = [WIDEST_NORMALIZED, WIDEST_LOGISTIC, 1e100][model as usize];
        if !hypotheses.iter().all(|gap| gap.abs() <= widest) {
            Err(format!(
                "its bounds must lie between -{widest:?} and {widest:?}"
            ))
        } else if hypotheses[0] >= hypotheses[1] {
            Err("its first bound must be below its second".to_owned())
        } else if alpha > 0.0 && beta > 0.0 && alpha + beta < 1.0 {
            Ok(Self {
                model,
                hypotheses,
                alpha,
                beta,
                bounds: [(beta / (1.0 - alpha)).ln(), ((1.0 - beta) / alpha).ln()],
            })
        } else {
            Err("--alpha and --beta must be above 0, and together below 1".to_owned())
        }
    }

    /// The log-likelihood ratio after these pairs.
    pub fn llr(&self, counts: &Pentanomial) -> f64 {
        if counts.pairs() == 0 {
            return 0.0;
        }
        let weights = counts.weights().map(|weight| weight.max(0.001));
        let total: f64 = weights.iter().sum();
        let [null, other] = self
            .hypotheses
            .map(|gap| self.fit(weights.map(|weight| weight / total), gap));
        (0..5)
            .map(|cell| weights[cell] * (other[cell] / null[cell]).ln())
            .sum()
    }

    /// The same from the pairs with their luck taken out, where those decide. The hypotheses keep
    /// their meaning, so normalized Elo is still in units of the plain scores' noise.
    pub fn llr_of_pairs(&self, pairs: &Pairs) -> f64 {
        if !pairs.adjustment_decides() {
            return self.llr(&pairs.counts);
        }
        let (_, plain_variance) = moments(pairs.counts.weights());
        let scores = self.hypotheses.map(|gap| match self.model {
            Model::Logistic => logistic_score(gap),
            _ => 0.5 + gap * (2.0 * plain_variance).sqrt() / NORMALIZED,
        });
        // What is left without luck may be mostly rare blunders, of which the first pairs show none.
        // So the variance is taken as if there had been one more.
        let sample = &pairs.adjusted;
        let squares = sample.squares_around(sample.mean) + ONE_THROWN_EPISODE.powi(2);
        llr_of_means(sample, squares / (sample.count - 1) as f64, scores)
    }

    /// Zero while the blocks allow no verdict.
    pub fn llr_of_blocks(&self, differences: &Sample) -> f64 {
        let variance = differences
            .variance()
            .filter(|_| differences.count >= FEWEST_BLOCKS);
        variance.map_or(0.0, |variance| {
            llr_of_means(differences, variance, self.hypotheses)
        })
    }

    /// What a log-likelihood ratio decides.
    pub fn verdict(&self, llr: f64) -> Verdict {
        match llr {
            _ if llr <= self.bounds[0] => Verdict::H0,
            _ if llr >= self.bounds[1] => Verdict::H1,
            _ => Verdict::Undecided,
        }
    }

    /// The likeliest distribution over the cells whose gap is `gap`.
    fn fit(&self, seen: [f64; 5], gap: f64) -> [f64; 5] {
        if self.model == Model::Logistic {
            let expected = logistic_score(gap);
            return tilt(seen, SCORES.map(|score| score - expected));
        }
        let (target, mut fitted) = (SQRT_2 * gap / NORMALIZED, [0.2; 5]);
        for _ in 0..100 {
            let (mean, variance) = moments(fitted);
            let excess = |score: f64| {
                score
                    - 0.5
                    - 0.5 * target * variance.sqrt() * (1.0 + (score - mean).powi(2) / variance)
            };
            let before = std::mem::replace(&mut fitted, tilt(seen, SCORES.map(excess)));
            if before
                .iter()
                .zip(fitted)
                .all(|(before, now)| (before - now).abs() < 1e-9)
            {
                break;
            }
        }
        fitted
    }
}

fn logistic_score(elo: f64) -> f64 {
    1.0 / (1.0 + 10f64.powf(-elo / 400.0))
}

/// Between two means of a normal law with this variance.
fn llr_of_means(sample: &Sample, variance: f64, [low, high]: [f64; 2]) -> f64 {
    sample.count as f64 * (high - low) * (2.0 * sample.mean - low - high) / (2.0 * variance)
}

/// The likeliest distribution, given `seen`, under which `excess` averages zero.
///
/// It is `seen / (1 + λ·excess)` for the one λ that makes it so. Newton's steps find λ, kept
/// inside a bracket whose ends are poles.
fn tilt(seen: [f64; 5], excess: [f64; 5]) -> [f64; 5] {
    let (mut low, mut high) = (
        -1.0 / excess.into_iter().fold(f64::MIN, f64::max),
        -1.0 / excess.into_iter().fold(f64::MAX, f64::min),
    );
    let mut lambda = 0.0;
    for _ in 0..100 {
        let (mut sum, mut steepness) = (0.0, 0.0);
        for cell in 0..5 {
            let term = excess[cell] / (1.0 + lambda * excess[cell]);
            sum += seen[cell] * term;
            steepness += seen[cell] * term * term;
        }
        if sum.abs() < 1e-14 {
            break;
        }
        *if sum > 0.0 { &mut low } else { &mut high } = lambda;
        let step = lambda + sum / steepness;
        lambda = if low < step && step < high {
            step
        } else {
            (low + high) / 2.0
        };
    }
    std::array::from_fn(|cell| seen[cell] / (1.0 + lambda * excess[cell]))
}
