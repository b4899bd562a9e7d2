//! The bundled governors: sell what a planet makes cheaply, and bid for the rest by how soon it runs out.

use sandlot_core::{Dice, Policy};

use super::BotArena;
use super::economy::{ASSETS, BASE};
use super::types::*;

/// Prices are multiples of the base.
#[derive(Clone, Copy)]
pub struct Governor {
    sell: [f64; 3],
    /// The bid goes from `low`, with `far` ticks of stock left, to `high` with `near`.
    low: f64,
    high: [f64; 3],
    near: f64,
    far: f64,
    /// With this many ticks of raw fuel, a refinery runs hard.
    spare: f64,
    /// The treasury must last this many ticks at the bid.
    purse: f64,
}

/// The `heuristic` policy.
pub const HEURISTIC: Governor = Governor {
    sell: [0.5; 3],
    low: 1.25,
    high: [2.0; 3],
    near: 30.0,
    far: 120.0,
    spare: 10.0,
    purse: 10.0,
};
pub(crate) const TUNED: Governor = Governor {
    sell: [0.25, 0.5, 0.55],
    low: 1.25,
    high: [1.95, 1.7, 1.45],
    near: 33.0,
    far: 110.0,
    spare: 12.0,
    purse: 6.0,
};

fn living(state: &State) -> impl Iterator<Item = &PlanetState> {
    state
        .sector
        .iter()
        .filter_map(|id| state.planets.get(id))
        .filter(|planet| planet.alive)
}

fn order(planet: &PlanetState, pricing: Pricing, multiples: [f64; 3], priority: Priority) -> Order {
    let prices = (0..3).map(|asset| (ASSETS[asset].to_owned(), multiples[asset] * BASE[asset]));
    Order {
        planet_id: planet.id.clone(),
        pricing_strategy: Some(pricing),
        target_prices: (pricing == Pricing::Fixed).then(|| prices.collect()),
        refinery_priority: planet.has_refinery.then_some(priority),
        reasoning: None,
    }
}

impl Governor {
    /// An order for each living planet of the sector.
    pub fn govern(&self, state: &State) -> Action {
        Action {
            strategies: living(state).map(|planet| self.price(planet)).collect(),
        }
    }

    fn price(&self, planet: &PlanetState) -> Order {
        let (stock, refinery) = (<[f64; 3]>::from(planet.stock), planet.refinery_capacity);
        let out = [planet.production.food, planet.production.fuel_raw, refinery];
        let need = [
            planet.consumption.food,
            refinery,
            planet.consumption.fuel_refined,
        ];
        let multiple = |asset: usize| match () {
            () if out[asset] > 0.0 => self.sell[asset],
            () if need[asset] == 0.0 => 1.0,
            () => {
                let urgency = ((self.far - stock[asset] / need[asset]) / (self.far - self.near))
                    .clamp(0.0, 1.0);
                let bearable = (planet.wealth / (self.purse * need[asset] * BASE[asset])).max(1.0);
                (self.low + urgency * (self.high[asset] - self.low)).min(bearable)
            }
        };
        let runs_hard = stock[1] > self.spare * refinery && stock[2] < 60.0 * refinery;
        order(
            planet,
            Pricing::Fixed,
            [0, 1, 2].map(multiple),
            if runs_hard {
                Priority::Aggressive
            } else {
                Priority::Normal
            },
        )
    }
}

impl Policy<BotArena> for Governor {
    fn decide(&mut self, _: Ask, state: &State, _: &[Event]) -> Option<Action> {
        Some(self.govern(state))
    }
}

/// Gives every living planet of its sector an order at random.
pub(super) struct Random(pub Dice);

impl Policy<BotArena> for Random {
    fn decide(&mut self, _: Ask, state: &State, _: &[Event]) -> Option<Action> {
        let dice = &mut self.0;
        let mut strategies = Vec::new();
        for planet in living(state) {
            let pricing = dice.pick(Pricing::ALL);
            let multiples = [(); 3].map(|()| (1 + dice.below(8)) as f64 / 4.0);
            strategies.push(order(planet, pricing, multiples, dice.pick(Priority::ALL)));
        }
        Some(Action { strategies })
    }
}
