//! A Bot Arena governor to start from.

use sandlot::bot_arena::{Action, Observation, Order, PlanetState, Pricing, play};
use sandlot::{Dice, Error};

fn main() -> Result<(), Error> {
    play(decide)
}

fn decide(seen: &Observation, _: &mut Dice) -> Action {
    Action {
        strategies: seen
            .state
            .sector
            .iter()
            .map(|id| price(&seen.state.planets[id]))
            .collect(),
    }
}

/// Traders buy where it is cheap and sell where it is dear.
fn price(planet: &PlanetState) -> Order {
    let prices = [
        (
            "food",
            if planet.production.food > 0.0 {
                1.0
            } else {
                4.5
            },
        ),
        (
            "fuel_raw",
            if planet.production.fuel_raw > 0.0 {
                1.2
            } else {
                6.0
            },
        ),
        ("fuel_refined", if planet.has_refinery { 3.0 } else { 15.0 }),
    ];
    Order {
        planet_id: planet.id.clone(),
        pricing_strategy: Some(Pricing::Fixed),
        target_prices: Some(
            prices
                .map(|(asset, price)| (asset.to_owned(), price))
                .into(),
        ),
        ..Order::default()
    }
}
