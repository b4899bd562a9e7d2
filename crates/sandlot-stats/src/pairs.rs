//! Elo from pairs of episodes. The pair is the sample, never the episode.

use std::f64::consts::{LN_10, SQRT_2};

use serde::{Deserialize, Serialize};

use crate::{Sample, Z, normal_cdf};

/// Elo for each standard deviation, in the normalized model.
pub const NORMALIZED: f64 = 800.0 / LN_10;
/// The score of a pair in each cell.
pub const SCORES: [f64; 5] = [0.0, 0.25, 0.5, 0.75, 1.0];

/// How many pairs gave the candidate 0, ½, 1, 1½ and 2 points.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pentanomial(pub [u64; 5]);

/// `None` is a figure that these pairs do not define, or an end that they do not bound.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Estimate {
    /// The share of the points.
    pub score: Option<f64>,
    /// The same as a gap in Elo. `None` if one side won everything.
    pub elo: Option<f64>,
    /// At 95%.
    pub elo_interval: Option<[Option<f64>; 2]>,
    /// Half the width of its 95% interval.
    pub elo_error: Option<f64>,
    /// The gap in units of the spread between pairs.
    pub normalized_elo: Option<f64>,
    /// Half the width of its 95% interval.
    pub normalized_elo_error: Option<f64>,
    /// The likelihood of superiority.
    pub los: Option<f64>,
    /// Two-sided; only when all pairs ended alike.
    pub sign_test_p: Option<f64>,
    /// Only when one side won everything: how far the Elo is from zero at least, with its sign.
    pub elo_bound: Option<f64>,
}

pub fn elo(score: f64) -> Option<f64> {
    (score > 0.0 && score < 1.0).then(|| 400.0 * (score / (1.0 - score)).log10())
}

/// The mean and the variance of a pair's score, under these weights.
pub fn moments(weights: [f64; 5]) -> (f64, f64) {
    let total: f64 = weights.iter().sum();
    let expect = |of: &dyn Fn(f64) -> f64| {
        weights
            .iter()
            .zip(SCORES)
            .map(|(weight, score)| weight * of(score))
            .sum::<f64>()
            / total
    };
    let mean = expect(&|score| score);
    (mean, expect(&|score| (score - mean).powi(2)))
}

impl Pentanomial {
    /// How many there are.
    pub fn pairs(&self) -> u64 {
        self.0.iter().sum()
    }

    /// The counts as floats.
    pub fn weights(&self) -> [f64; 5] {
        self.0.map(|count| count as f64)
    }

    /// The pairs' scores, each from 0 to 1.
    pub fn sample(&self) -> Sample {
        let sum_of = |power| {
            let cells = self.weights().into_iter().zip(SCORES);
            cells.map(|(count, score)| count * score.powi(power)).sum()
        };
        Sample::from_sums(self.pairs(), sum_of(1), sum_of(2))
    }

    /// Two-sided: how often equals would end so far from level, were each pair's lead as likely
    /// to be the other side's. It needs no normal law, but takes time by the square of the pairs.
    pub fn exact_p(&self) -> f64 {
        let [lost, behind, _, ahead, won] = self.0.map(|count| count as usize);
        let (mut chances, whole) = (vec![1.0], 2 * (lost + won) + behind + ahead);
        for lead in [vec![1; behind + ahead], vec![2; lost + won]].concat() {
            let mut next = vec![0.0; chances.len() + lead];
            for (sum, chance) in chances.iter().enumerate() {
                next[sum] += chance / 2.0;
                next[sum + lead] += chance / 2.0;
            }
            chances = next;
        }
        let own = 2 * won + ahead;
        (2.0 * chances[..=own.min(whole - own)].iter().sum::<f64>()).min(1.0)
    }

    /// What follows from the counts.
    pub fn estimate(&self) -> Estimate {
        if self.pairs() == 0 {
            return Estimate::default();
        }
        let (pairs, (mean, variance)) = (self.pairs() as f64, moments(self.weights()));
        let point = Estimate {
            score: Some(mean),
            elo: elo(mean),
            ..Estimate::default()
        };
        if variance == 0.0 {
            let bound = elo(0.025f64.powf(1.0 / pairs))
                .filter(|_| point.elo.is_none())
                .map(|bound| bound * (mean - 0.5).signum());
            return Estimate {
                sign_test_p: Some(if mean == 0.5 {
                    1.0
                } else {
                    (1.0 - pairs).exp2()
                }),
                elo_bound: bound,
                ..point
            };
        }
        let error = (variance / pairs).sqrt();
        let [low, high] = [mean - Z * error, mean + Z * error].map(elo);
        Estimate {
            elo_interval: Some([low, high]),
            elo_error: low.zip(high).map(|(low, high)| (high - low) / 2.0),
            normalized_elo: Some(NORMALIZED * (mean - 0.5) / (SQRT_2 * variance.sqrt())),
            normalized_elo_error: Some(NORMALIZED * Z / (2.0 * pairs).sqrt()),
            los: Some(normal_cdf((mean - 0.5) / error)),
            ..point
        }
    }
}
