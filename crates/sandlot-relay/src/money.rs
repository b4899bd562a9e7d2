//! Dollars, and what tokens cost.

use std::fmt;
use std::ops::{Add, AddAssign, Sub};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

const PARTS_OF_A_DOLLAR: f64 = 1e9;
const TOKENS_IN_A_PRICE: f64 = 1e6;

/// An amount of dollars. It counts whole billionths, so a sum does not depend on its order.
/// Arithmetic on it saturates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "f64", try_from = "f64")]
pub struct Usd(u64);

impl Usd {
    /// Nothing.
    pub const ZERO: Self = Self(0);

    /// As a number of dollars.
    pub fn dollars(self) -> f64 {
        self.0 as f64 / PARTS_OF_A_DOLLAR
    }

    fn rounded(dollars: f64) -> Self {
        Self((dollars * PARTS_OF_A_DOLLAR).round() as u64)
    }
}

impl From<Usd> for f64 {
    fn from(amount: Usd) -> Self {
        amount.dollars()
    }
}

impl TryFrom<f64> for Usd {
    type Error = &'static str;

    fn try_from(dollars: f64) -> Result<Self, Self::Error> {
        if (0.0..=1e9).contains(&dollars) {
            Ok(Self::rounded(dollars))
        } else {
            Err("give dollars from 0 to a billion, such as 2.50")
        }
    }
}

impl FromStr for Usd {
    type Err = &'static str;

    fn from_str(word: &str) -> Result<Self, Self::Err> {
        let number = word.trim().trim_start_matches('$');
        number.parse().unwrap_or(f64::NAN).try_into()
    }
}

/// With two decimals from a dollar up, and below that with three significant digits.
impl fmt::Display for Usd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = self.0.checked_ilog10().map_or(10, |log| log + 1) as usize;
        let decimals = 12_usize.saturating_sub(digits).clamp(2, 9);
        let text = format!("{:.decimals$}", self.dollars());
        let cents_end = text.len() - decimals + 2;
        let length = text.trim_end_matches('0').len().max(cents_end);
        write!(f, "${}", &text[..length])
    }
}

impl Add for Usd {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl AddAssign for Usd {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sub for Usd {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

/// What a million tokens cost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Price {
    /// Those that are sent.
    pub input: Usd,
    /// Those that the model writes.
    pub output: Usd,
}

impl Price {
    /// From the dollars for one token, which is how servers list their prices.
    pub(crate) fn per_token(input: f64, output: f64) -> Option<Self> {
        Some(Self {
            input: (input * TOKENS_IN_A_PRICE).try_into().ok()?,
            output: (output * TOKENS_IN_A_PRICE).try_into().ok()?,
        })
    }

    pub(crate) fn of(self, input_tokens: u64, output_tokens: u64) -> Usd {
        let input = self.input.dollars() * input_tokens as f64;
        let output = self.output.dollars() * output_tokens as f64;
        Usd::rounded((input + output) / TOKENS_IN_A_PRICE)
    }

    /// How many tokens a model can write for `amount`.
    pub(crate) fn output_tokens_for(self, amount: Usd) -> u64 {
        (amount.dollars() / self.output.dollars() * TOKENS_IN_A_PRICE) as u64
    }
}

/// A price that the user gave. It reads and displays as `[MODEL=]INPUT,OUTPUT`.
#[derive(Clone, Debug)]
pub struct GivenPrice {
    /// The model that it is for, or `None` for all others.
    pub model: Option<String>,
    /// The price.
    pub price: Price,
}

impl FromStr for GivenPrice {
    type Err = &'static str;

    fn from_str(word: &str) -> Result<Self, Self::Err> {
        let (model, amounts) = match word.rsplit_once('=') {
            Some((model, amounts)) => (Some(model.trim().to_owned()), amounts),
            None => (None, word),
        };
        let (input, output) = amounts
            .split_once(',')
            .ok_or("give the dollars for a million tokens in and out, such as 1,5")?;
        let price = Price {
            input: input.parse()?,
            output: output.parse()?,
        };
        Ok(Self { model, price })
    }
}

impl fmt::Display for GivenPrice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(model) = &self.model {
            write!(f, "{model}=")?;
        }
        let Price { input, output } = self.price;
        write!(f, "{},{}", input.dollars(), output.dollars())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_amounts_keep_their_digits() {
        for (given, shown) in [
            ("0", "$0.00"),
            ("$12.5", "$12.50"),
            ("1234.567", "$1234.57"),
            ("0.1", "$0.10"),
            ("0.012345", "$0.0123"),
            ("0.000000002", "$0.000000002"),
        ] {
            assert_eq!(given.parse::<Usd>().unwrap().to_string(), shown);
        }
        for wrong in ["-1", "nan", "inf", "", "1,50"] {
            assert!(wrong.parse::<Usd>().is_err(), "{wrong}");
        }
    }

    #[test]
    fn a_price_is_for_a_million_tokens() {
        let given: GivenPrice = "vendor/m:8b=1, 5".parse().unwrap();
        assert_eq!(given.to_string(), "vendor/m:8b=1,5");
        assert_eq!(given.price.of(1000, 100).dollars(), 0.0015);
        assert_eq!(
            given.price.output_tokens_for("0.5".parse().unwrap()),
            100_000
        );
    }
}
