//! The mean of a sample of differences, with Student's interval or a bootstrap's.

use std::f64::consts::FRAC_PI_2;

use serde::Serialize;

use crate::{Z, normal_cdf};

const RESAMPLES: usize = 10_000;
/// From here on, Student's distribution is the normal one to four places.
const MANY_DEGREES: u64 = 20_000;

/// A running mean and variance, by Welford's method.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sample {
    /// How many values there are.
    pub count: u64,
    /// Their mean, or 0 if there are none.
    pub mean: f64,
    squares: f64,
}

/// The mean of a sample, and how sure it is.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Mean {
    /// `None` if there are no values.
    pub mean: Option<f64>,
    /// At 95%.
    pub interval: Option<[f64; 2]>,
    /// Student's statistic against a mean of 0.
    pub t: Option<f64>,
    /// Two-sided. If every difference is the same, it is the sign test's.
    pub p: Option<f64>,
}

impl Sample {
    /// From how many values there are, their sum, and the sum of their squares.
    pub fn from_sums(count: u64, sum: f64, sum_of_squares: f64) -> Self {
        let mean = sum / count.max(1) as f64;
        Self {
            count,
            mean,
            squares: (sum_of_squares - sum * mean).max(0.0),
        }
    }

    pub(crate) fn of_equal_values(count: u64, mean: f64) -> Self {
        let squares = 0.0;
        Self {
            count,
            mean,
            squares,
        }
    }

    /// The same values, each with `amount` added.
    pub(crate) fn shifted(self, amount: f64) -> Self {
        Self {
            mean: self.mean + amount,
            ..self
        }
    }

    /// The sum of the values' squared distances from `centre`.
    pub fn squares_around(&self, centre: f64) -> f64 {
        self.squares + self.count as f64 * (self.mean - centre).powi(2)
    }

    /// How many values like these it takes for a two-sided test at 5% to find a true gap of this size
    /// four times in five. `None` unless the values differ.
    pub fn needed_to_find(&self, gap: f64) -> Option<u64> {
        const DEVIATIONS_FOR_THE_POWER: f64 = 0.841_621_233_572_914_3;
        let needed = self.variance()? * ((Z + DEVIATIONS_FOR_THE_POWER) / gap).powi(2);
        Some(needed.ceil() as u64)
    }

    /// Adds a value.
    pub fn add(&mut self, value: f64) {
        self.count += 1;
        let step = value - self.mean;
        self.mean += step / self.count as f64;
        self.squares += step * (value - self.mean);
    }

    /// `None` if there are no values.
    pub fn mean(&self) -> Option<f64> {
        Some(self.mean).filter(|mean| self.count > 0 && mean.is_finite())
    }

    /// `None` unless the values differ.
    pub fn variance(&self) -> Option<f64> {
        Some(self.squares / (self.count as f64 - 1.0))
            .filter(|variance| variance.is_finite() && *variance > 0.0)
    }

    /// The mean, with its interval and its test.
    pub fn summary(&self) -> Mean {
        let (mean, count) = (self.mean(), self.count as f64);
        let Some(variance) = self.variance() else {
            return Mean {
                mean,
                p: mean.map(|mean| {
                    if mean == 0.0 {
                        1.0
                    } else {
                        (1.0 - count).exp2()
                    }
                }),
                ..Mean::default()
            };
        };
        let (error, degrees) = ((variance / count).sqrt(), self.count - 1);
        let (mut low, mut high) = (1.9, 13.0);
        for _ in 0..30 {
            let middle = (low + high) / 2.0;
            *if within(middle, degrees) < 0.95 {
                &mut low
            } else {
                &mut high
            } = middle;
        }
        let t = self.mean / error;
        let interval = [self.mean - high * error, self.mean + high * error];
        Mean {
            mean,
            interval: Some(interval),
            t: Some(t),
            p: Some((1.0 - within(t.abs(), degrees)).max(0.0)),
        }
    }
}

/// The chance that Student's t lies within `±t`: a finite series, for whole degrees of freedom.
fn within(t: f64, degrees: u64) -> f64 {
    if degrees > MANY_DEGREES {
        return 2.0 * normal_cdf(t) - 1.0;
    }
    let angle = (t / (degrees as f64).sqrt()).atan();
    let ((sine, cosine), is_odd) = (angle.sin_cos(), degrees % 2 == 1);
    let (mut sum, mut term) = (0.0, if is_odd { cosine } else { 1.0 });
    for power in (degrees % 2..degrees - 1).step_by(2) {
        sum += term;
        term *= cosine * cosine * (power + 1) as f64 / (power + 2) as f64;
    }
    if is_odd {
        (angle + sine * sum) / FRAC_PI_2
    } else {
        sine * sum
    }
}

/// The middle 95% of the means of resamples, which does not assume that scores are symmetric.
/// `pick(n)` draws a number below `n`.
pub fn bootstrap(values: &[f64], mut pick: impl FnMut(usize) -> usize) -> [f64; 2] {
    let resample = |_| {
        values
            .iter()
            .map(|_| values[pick(values.len())])
            .sum::<f64>()
            / values.len() as f64
    };
    let mut means: Vec<f64> = (0..RESAMPLES).map(resample).collect();
    means.sort_by(f64::total_cmp);
    [means[RESAMPLES / 40], means[RESAMPLES - 1 - RESAMPLES / 40]]
}
