//! How long a comparison must be, from a short one.

use sandlot_stats::{Pairs, Sample};
use serde::Serialize;

use super::comparison::ENOUGH;

/// What it takes to find a gap four times in five, with a two-sided test at 5%.
#[derive(Serialize)]
pub struct Forecast {
    /// In points of A's score, out of 100; for blocks and metrics, in the margin.
    pub gap: f64,
    /// Pairs, or blocks. `None` if all of the short run's came out alike.
    pub pairs: Option<u64>,
    /// How long those take at the short run's pace.
    pub seconds: Option<f64>,
    /// How many it would take with the luck left in, if `pairs` is with the luck taken out.
    pub plain_pairs: Option<u64>,
}

impl Forecast {
    pub(super) fn of_a_margin(gap: f64, margins: &Sample, seconds_for_a_round: f64) -> Self {
        let pairs = needed(margins, gap);
        Self {
            gap,
            pairs,
            seconds: pairs.map(|pairs| pairs as f64 * seconds_for_a_round),
            plain_pairs: None,
        }
    }

    pub(super) fn of_points(gap: f64, pairs: &Pairs, seconds_for_a_round: f64) -> Self {
        let share = gap / 100.0;
        let plain_pairs = needed(&pairs.counts.sample(), share);
        Self {
            gap,
            plain_pairs: plain_pairs.filter(|_| pairs.adjustment_decides()),
            ..Self::of_a_margin(share, &pairs.deciding(), seconds_for_a_round)
        }
    }
}

fn needed(sample: &Sample, gap: f64) -> Option<u64> {
    Some(sample.needed_to_find(gap)?.max(ENOUGH))
}
