//! Reply times as a histogram, so that a batch of any length needs the same memory.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Leading bits of a time that are kept: a quantile is at most 1/16 too low.
const PRECISION: u32 = 5;

/// A histogram of reply times.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Latency {
    /// How many replies took each number of microseconds, rounded down.
    microseconds: BTreeMap<u64, u64>,
    slowest_microseconds: u64,
}

impl Latency {
    /// Counts one reply.
    pub fn record(&mut self, time: Duration) {
        let micros = u64::try_from(time.as_micros()).unwrap_or(u64::MAX);
        let dropped_bits = (u64::BITS - micros.leading_zeros()).saturating_sub(PRECISION);
        *self
            .microseconds
            .entry(micros >> dropped_bits << dropped_bits)
            .or_default() += 1;
        self.slowest_microseconds = self.slowest_microseconds.max(micros);
    }

    /// Adds the replies of `other`.
    pub fn merge(&mut self, other: &Self) {
        for (&bucket, &count) in &other.microseconds {
            let total = self.microseconds.entry(bucket).or_default();
            *total = total.saturating_add(count);
        }
        self.slowest_microseconds = self.slowest_microseconds.max(other.slowest_microseconds);
    }

    /// How many were counted.
    pub fn replies(&self) -> u64 {
        self.microseconds
            .values()
            .fold(0, |sum, &count| sum.saturating_add(count))
    }

    /// The longest time, exactly.
    pub fn slowest(&self) -> Duration {
        Duration::from_micros(self.slowest_microseconds)
    }

    /// About the time that this share of the replies stayed within. `None` if there are none.
    pub fn quantile(&self, share: f64) -> Option<Duration> {
        let rank = (self.replies() as f64 * share).ceil() as u64;
        let mut seen = 0u64;
        self.microseconds.iter().find_map(|(&bucket, &count)| {
            seen = seen.saturating_add(count);
            (seen >= rank).then(|| Duration::from_micros(bucket))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_survive_merging() {
        let mut halves = [Latency::default(), Latency::default()];
        for millis in 1..=1000 {
            halves[millis % 2].record(Duration::from_millis(millis as u64));
        }
        let [mut all, odd] = halves;
        all.merge(&odd);
        let median = all.quantile(0.5).unwrap().as_millis();
        assert!((469..=500).contains(&median), "{median}");
        assert_eq!(
            (all.replies(), all.slowest()),
            (1000, Duration::from_secs(1))
        );
        assert_eq!(Latency::default().quantile(0.5), None);
    }
}
