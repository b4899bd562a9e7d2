//! How long a comparison must be, from a short one.

use sandlot_stats::Sample;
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
    /// `deciding` holds what the verdict rests on, and `plain` the same with the luck left in. Their
    /// values are `scale` times the unit of `gap`.
    pub(super) fn new(
        (gap, scale): (f64, f64),
        deciding: &Sample,
        plain: Option<&Sample>,
        seconds_for_a_round: f64,
    ) -> Self {
        let needed = |sample: &Sample| Some(sample.needed_to_find(gap * scale)?.max(ENOUGH));
        let pairs = needed(deciding);
        Self {
            gap,
            pairs,
            seconds: pairs.map(|pairs| pairs as f64 * seconds_for_a_round),
            plain_pairs: plain.and_then(needed),
        }
    }
}
