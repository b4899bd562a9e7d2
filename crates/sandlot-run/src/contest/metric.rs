//! A comparison on a field of the results, in place of the points.

use sandlot_base::error::{Error, Result};
use sandlot_base::text;
use sandlot_stats::Sample;
use serde::Serialize;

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
