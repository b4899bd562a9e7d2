//! Reading `set_strategy`'s arguments, and what they make of a strategy.

use sandlot_base::json::Object;
use sandlot_base::{json, text};
use sandlot_core::Misspelling;
use serde::Serialize;
use serde_json::Value;

use super::economy::{ASSETS, Controls, LOWEST_PRICE, Planet, planet_ids};
use super::types::*;

const HIGHEST_PRICE: f64 = 1e9;
const LONGEST_REASONING: usize = 2000;
/// Misspelled assets are kept, so there is a limit to them.
const MOST_PRICES: usize = 16;
const LONGEST_ASSET: usize = 64;

pub fn planet_named(id: &str) -> Result<usize, String> {
    planet_ids()
        .iter()
        .position(|known| known == id)
        .ok_or_else(|| {
            let guess = text::closest(id, planet_ids().iter().map(String::as_str))
                .map(|guess| format!(". Did you mean '{guess}'?"));
            format!(
                "Unknown planet '{}'{}",
                text::shorten(id, 64),
                guess.unwrap_or_default()
            )
        })
}

/// The number of the planet that a tool's `planet_id` names.
pub fn planet_in(arguments: &Object) -> Result<usize, String> {
    planet_named(
        arguments
            .get("planet_id")
            .and_then(Value::as_str)
            .ok_or("planet_id is required, as a string such as 'sol-mars'")?,
    )
}

fn one_of<T: Serialize + Copy>(field: &str, given: &Value, all: &[T]) -> Result<T, String> {
    all.iter()
        .copied()
        .find(|choice| json::value(choice) == *given)
        .ok_or_else(|| {
            let mut names: Vec<_> = all
                .iter()
                .map(|choice| format!("'{}'", json::word(choice)))
                .collect();
            names.sort();
            let given = given.as_str().map_or_else(
                || json::brief(given),
                |word| text::shorten(word, 60).into_owned(),
            );
            format!(
                "Invalid {field} '{given}'. Must be one of: [{}]",
                text::list(names)
            )
        })
}

/// A key of `set_strategy`'s arguments that looks misspelt.
pub fn misspelling_in_order(arguments: &Object) -> Option<Misspelling> {
    let known = [
        "planet_id",
        "pricing_strategy",
        "target_prices",
        "refinery_priority",
        "reasoning",
    ];
    Misspelling::find(arguments, &known)
}

/// Checks `set_strategy`'s arguments.
pub fn read_order(arguments: &Object) -> Result<Order, String> {
    let given = |name| arguments.get(name).filter(|value| !value.is_null());
    let price = |(asset, price): (&String, &Value)| match price.as_f64() {
        Some(price) if asset.len() <= LONGEST_ASSET => Ok((asset.clone(), price)),
        _ => Err(format!(
            "target_prices must give assets numbers, not '{}': {}",
            text::shorten(asset, LONGEST_ASSET),
            json::brief(price)
        )),
    };
    let prices = |prices: &Value| match prices
        .as_object()
        .filter(|prices| prices.len() <= MOST_PRICES)
    {
        Some(prices) => prices.iter().map(price).collect(),
        None => Err(format!(
            r#"target_prices must be an object such as {{"food": 8.0}}, of up to {MOST_PRICES} assets"#
        )),
    };
    let reasoning = |words: &Value| {
        words
            .as_str()
            .map(|words| words.chars().take(LONGEST_REASONING).collect())
            .ok_or("reasoning must be a string")
    };
    Ok(Order {
        planet_id: planet_ids()[planet_in(arguments)?].clone(),
        pricing_strategy: given("pricing_strategy")
            .map(|word| one_of("pricing_strategy", word, &Pricing::ALL))
            .transpose()?,
        target_prices: given("target_prices").map(prices).transpose()?,
        refinery_priority: given("refinery_priority")
            .map(|word| one_of("refinery_priority", word, &Priority::ALL))
            .transpose()?,
        reasoning: given("reasoning").map(reasoning).transpose()?,
    })
}

impl Order {
    /// The strategy that this makes of `old`, and what in it will not do what its governor may think.
    pub(super) fn applied(
        &self,
        old: Strategy,
        planet: &Planet,
        tick: u32,
    ) -> Result<(Strategy, Vec<String>), String> {
        let mut new = Strategy {
            pricing_strategy: self.pricing_strategy.unwrap_or(old.pricing_strategy),
            target_prices: self.target_prices.clone().unwrap_or(old.target_prices),
            refinery_priority: self.refinery_priority.unwrap_or(old.refinery_priority),
            reasoning: self.reasoning.clone().unwrap_or(old.reasoning),
            set_at_tick: tick,
        };
        let (is_fixed, mut warnings) = (new.pricing_strategy == Pricing::Fixed, Vec::new());
        if is_fixed && new.target_prices.is_empty() && self.target_prices.is_none() {
            return Err("target_prices is required when pricing_strategy is 'fixed'".to_owned());
        }
        for (asset, price) in new
            .target_prices
            .iter_mut()
            .filter(|_| self.target_prices.is_some())
        {
            if !ASSETS.contains(&&**asset) {
                warnings.push(format!(
                    "Unknown asset '{asset}' has no effect. The assets are {}",
                    text::list(ASSETS)
                ));
            }
            if !(LOWEST_PRICE..=HIGHEST_PRICE).contains(price) {
                *price = price.clamp(LOWEST_PRICE, HIGHEST_PRICE);
                warnings.push(format!("The price of '{asset}' was clamped to {price}"));
            }
        }
        let remarks = [
            (
                self.target_prices.is_some() && !is_fixed,
                "target_prices has no effect unless pricing_strategy is 'fixed'",
            ),
            (
                self.refinery_priority.is_some() && planet.site.refinery == 0.0,
                "refinery_priority has no effect: this planet has no refinery",
            ),
            (
                !planet.is_alive(),
                "This planet is dead, so its strategy has no effect",
            ),
        ];
        warnings.extend(
            remarks
                .into_iter()
                .filter(|(applies, _)| *applies)
                .map(|(_, remark)| remark.to_owned()),
        );
        Ok((new, warnings))
    }
}

impl Strategy {
    pub(super) fn controls(&self) -> Controls {
        let targets = ASSETS.map(|asset| self.target_prices.get(asset).copied());
        Controls {
            pricing: self.pricing_strategy,
            targets,
            priority: self.refinery_priority,
        }
    }
}
