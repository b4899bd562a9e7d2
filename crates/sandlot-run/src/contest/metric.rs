//! A comparison on a field of the results, in place of the points.

use sandlot_base::error::{Error, Result};
use sandlot_base::text;
use sandlot_stats::Sample;
use serde::Serialize;

use super::rounds::{Outcome, Part};
use crate::episode::{Metric, Record};

/// If none of so many results has the field, it is taken to be a mistake.
const MOST_MISSING_AT_FIRST: u64 = 8;

/// The field that is compared, and what A and B had in it.
#[derive(Clone, Default, Serialize)]
pub struct MetricFigures {
    /// As the user named it.
    pub field: String,
    /// Whether less is better. The margin is then B's number less A's.
    pub minimize: bool,
    /// Whether it is one number for the whole episode. In a pair, that counts for the side in slot 0.
    pub shared: bool,
    /// A's mean.
    pub a: Option<f64>,
    /// B's mean.
    pub b: Option<f64>,
    #[serde(skip)]
    samples: [Sample; 2],
    #[serde(skip)]
    is_found: bool,
    #[serde(skip)]
    missing: u64,
    #[serde(skip)]
    other_fields: Vec<String>,
}

impl MetricFigures {
    pub(super) fn new(field: String, minimize: bool) -> Self {
        Self {
            field,
            minimize,
            ..Self::default()
        }
    }

    pub(super) fn note(&mut self, record: &Record) {
        match &record.metric {
            Some(Metric::Missing { numbers }) => {
                self.missing += 1;
                self.other_fields.clone_from(numbers);
            }
            Some(found) => {
                self.is_found = true;
                self.shared = matches!(found, Metric::Shared(_));
            }
            None => {}
        }
    }

    pub(super) fn add(&mut self, contestant: usize, number: f64) {
        self.samples[contestant].add(number);
        [self.a, self.b] = self.samples.map(|sample| sample.mean());
    }

    /// A side's result in an episode of `round`, of which more is better. After a forfeit there is no
    /// number, so the side at fault gets the round's worst, and the other its best.
    pub(super) fn result(&self, part: &Part, outcome: &Outcome, round: &[Outcome]) -> Option<f64> {
        let signed = |part: &Part| part.metric.map(|it| if self.minimize { -it } else { it });
        if part.metric.is_some() || outcome.party.is_none() || outcome.lowest_score.is_some() {
            return signed(part);
        }
        let others = round.iter().flat_map(|it| &it.parts).filter_map(signed);
        others.reduce(match part.result?.half_points {
            0 => f64::min,
            _ => f64::max,
        })
    }

    /// Whether it is no use to play on.
    pub(super) fn is_hopeless(&self) -> bool {
        !self.is_found && self.missing >= MOST_MISSING_AT_FIRST
    }

    /// Fails if there were results, and none had the field.
    pub(super) fn check(&self) -> Result<()> {
        if self.is_found || self.missing == 0 {
            return Ok(());
        }
        let fields: Vec<_> = self.other_fields.iter().map(String::as_str).collect();
        let message = format!(
            "--metric: the results have no number called `{}`",
            self.field
        );
        Err(Error::input(message).hint(text::choose_from(&self.field, &fields)))
    }
}
