//! A number that a policy reads from its environment, and that is to be tuned.

use sandlot_base::error::{Error, Result};
use sandlot_io::dotenv;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Within these, an `f64` holds every whole number, and a value is short enough to write in full.
const LARGEST: f64 = 1e15;
const NARROWEST: f64 = 1e-12;
/// No search is more exact than this many digits of the range.
const DIGITS: f64 = 3.0;

/// What is tuned, and within which bounds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Parameter {
    /// The variable that the policy reads.
    pub name: String,
    /// Its least value.
    pub low: f64,
    /// Its greatest.
    pub high: f64,
    /// Where the search starts, and what its result is tested against. `None` is the middle.
    pub start: Option<f64>,
    /// It takes whole numbers only.
    pub integer: bool,
}

impl Parameter {
    pub(super) fn check(&self) -> Result<()> {
        let Self {
            name, low, high, ..
        } = self;
        let mut numbers = [*low, *high].into_iter().chain(self.start);
        let why = if !dotenv::is_variable_name(name) {
            "a name holds letters, digits and `_`".to_owned()
        } else if !numbers.clone().all(|number| number.abs() <= LARGEST) {
            format!("keep its numbers within ±{LARGEST:e}")
        } else if high - low < NARROWEST {
            format!("make HIGH greater than LOW, by {NARROWEST:e} or more")
        } else if self
            .start
            .is_some_and(|start| start < *low || start > *high)
        {
            format!("give it a --start from {low} to {high}")
        } else if self.integer && numbers.any(|number| number.fract() != 0.0) {
            "with --integer, give whole numbers for its bounds and its start".to_owned()
        } else {
            return Ok(());
        };
        Err(Error::usage(format!("the parameter `{name}` cannot be tuned like this")).hint(why))
    }

    /// The value that the search starts from.
    pub(super) fn first_value(&self) -> f64 {
        self.start.unwrap_or_else(|| self.value_at(0.5))
    }

    /// Where the search starts, as a share of the range.
    pub(super) fn first_share(&self) -> f64 {
        (self.first_value() - self.low) / self.range()
    }

    /// Two probes that are less than 1 apart could be the same whole number.
    pub(super) fn least_reach(&self) -> f64 {
        match self.integer {
            true => 0.6 / self.range(),
            false => 0.0,
        }
    }

    /// The value at a share of the range, rounded to what is worth writing.
    pub(super) fn value_at(&self, share: f64) -> f64 {
        let decimals = match self.integer {
            true => 0,
            false => (DIGITS - self.range().log10().floor()).max(0.0) as usize,
        };
        let exact = self.low + share * self.range();
        let rounded: f64 = format!("{exact:.decimals$}").parse().unwrap_or(exact);
        // Adding 0 turns -0 into 0.
        rounded.clamp(self.low, self.high) + 0.0
    }

    pub(super) fn json(&self, value: f64) -> Value {
        match self.integer {
            true => (value as i64).into(),
            false => value.into(),
        }
    }

    fn range(&self) -> f64 {
        self.high - self.low
    }
}
