//! Bot Arena as arrays. A governor sets three prices and a refinery for each planet of its sector.

use sandlot_base::json;
use sandlot_core::Slot;
use sandlot_games::bot_arena::economy::BASE;
use sandlot_games::bot_arena::{
    ASSETS, Action, Ask, BotArena, Goods, Order, Outcome, PlanetState, Pricing, Priority, State,
};

use super::{Writer, names};
use crate::{Encoding, Head, Seen};

/// The size of the largest sector. In a smaller one the last places are zeros.
const PLACES: usize = 15;
/// Choice n of a price is n quarters of the asset's base price, and choice 0 leaves it dynamic.
const PRICE_CHOICES: usize = 11;
const PRICE_STEP: f64 = 0.25;
/// Choice 0 leaves a refinery as it is.
const REFINERY_CHOICES: usize = 1 + Priority::ALL.len();
const HEADS_OF_A_PLACE: usize = ASSETS.len() + 1;
const CHOICES_OF_A_PLACE: usize = ASSETS.len() * PRICE_CHOICES + REFINERY_CHOICES;

const OF_A_PLANET: [&str; 4] = ["alive", "health", "wealth", "has_refinery"];
const OF_AN_ASSET: [&str; 5] = ["stock", "inbound", "price", "made", "needed"];
const OF_THE_GALAXY: [&str; 2] = ["tick", "galaxy.alive"];
const FEATURES_OF_A_PLACE: usize = OF_A_PLANET.len() + ASSETS.len() * OF_AN_ASSET.len();
const FEATURES: usize = PLACES * FEATURES_OF_A_PLACE + OF_THE_GALAXY.len() + ASSETS.len();

const USUAL_WEALTH: f64 = 5000.0;
const USUAL_STOCK: f64 = 200.0;
const USUAL_RATE: f64 = 5.0;

/// The living planet in each place of the governor's sector.
fn places(state: &State) -> impl Iterator<Item = Option<&PlanetState>> {
    (0..PLACES).map(|place| {
        let planet = state.planets.get(state.sector.get(place)?)?;
        planet.alive.then_some(planet)
    })
}

fn by_asset(goods: Goods) -> [f64; 3] {
    goods.into()
}

fn observe_planet(planet: &PlanetState, out: &mut Writer<FEATURES>) {
    out.flag(planet.alive);
    out.share(planet.health_multiplier as f32, 1.0);
    out.squashed(planet.wealth, USUAL_WEALTH);
    out.flag(planet.has_refinery);
    let (mut made, mut needed) = (by_asset(planet.production), by_asset(planet.consumption));
    needed[1] += planet.refinery_capacity;
    made[2] += planet.refinery_capacity;
    for asset in 0..ASSETS.len() {
        out.squashed(by_asset(planet.stock)[asset], USUAL_STOCK);
        out.squashed(by_asset(planet.inbound)[asset], USUAL_STOCK);
        out.squashed(by_asset(planet.prices)[asset], BASE[asset]);
        out.squashed(made[asset], USUAL_RATE);
        out.squashed(needed[asset], USUAL_RATE);
    }
}

/// The order for one planet's choices, if they are legal.
fn order(planet: &PlanetState, choices: &[usize]) -> Option<Order> {
    let (&refinery, prices) = choices.split_last()?;
    let refinery_priority = match refinery {
        0 => None,
        _ if planet.has_refinery => Some(*Priority::ALL.get(refinery - 1)?),
        _ => return None,
    };
    let fixed = prices.iter().enumerate().filter(|&(_, &choice)| choice > 0);
    let target_prices = fixed.map(|(asset, &choice)| {
        let price = choice as f64 * PRICE_STEP * BASE[asset];
        (ASSETS[asset].to_owned(), price)
    });
    Some(Order {
        planet_id: planet.id.clone(),
        pricing_strategy: Some(Pricing::Fixed),
        target_prices: Some(target_prices.collect()),
        refinery_priority,
        reasoning: None,
    })
}

fn nearest_choices(order: &Order) -> [usize; HEADS_OF_A_PLACE] {
    let mut choices = [0; HEADS_OF_A_PLACE];
    for (asset, name) in ASSETS.into_iter().enumerate() {
        if let Some(price) = order.target_prices.as_ref().and_then(|all| all.get(name)) {
            let steps = (price / BASE[asset] / PRICE_STEP).round() as usize;
            choices[asset] = steps.clamp(1, PRICE_CHOICES - 1);
        }
    }
    choices[ASSETS.len()] = order.refinery_priority.map_or(0, |it| it as usize + 1);
    choices
}

impl Encoding for BotArena {
    type Memory = ();

    fn features() -> Vec<String> {
        let mut features = Vec::new();
        for place in 0..PLACES {
            features.extend(OF_A_PLANET.map(|name| format!("planet_{place}.{name}")));
            for asset in ASSETS {
                features.extend(OF_AN_ASSET.map(|name| format!("planet_{place}.{asset}.{name}")));
            }
        }
        features.extend(names(OF_THE_GALAXY));
        features.extend(ASSETS.map(|asset| format!("galaxy.{asset}.price")));
        features
    }

    fn heads() -> Vec<Head> {
        let mut prices = names(["dynamic"]);
        prices.extend((1..PRICE_CHOICES).map(|steps| format!("{}x", steps as f64 * PRICE_STEP)));
        let mut priorities = names(["unchanged"]);
        priorities.extend(Priority::ALL.map(json::word));
        let mut heads = Vec::new();
        for place in 0..PLACES {
            heads.extend(ASSETS.map(|asset| Head {
                name: format!("planet_{place}.{asset}"),
                choices: prices.clone(),
            }));
            heads.push(Head {
                name: format!("planet_{place}.refinery"),
                choices: priorities.clone(),
            });
        }
        heads
    }

    fn observe(seen: Seen<Self>, observation: &mut [f32]) {
        let state = seen.view;
        let Some(mut out) = Writer::<FEATURES>::new(observation) else {
            return;
        };
        for planet in places(state) {
            match planet {
                Some(planet) => observe_planet(planet, &mut out),
                None => out.zeros(FEATURES_OF_A_PLACE),
            }
        }
        let living: Vec<_> = state.planets.values().filter(|it| it.alive).collect();
        out.share(state.tick as f32, state.total_ticks as f32);
        out.share(living.len() as f32, state.planets.len() as f32);
        for (asset, base) in BASE.into_iter().enumerate() {
            let sum: f64 = living.iter().map(|it| by_asset(it.prices)[asset]).sum();
            out.squashed(sum / living.len().max(1) as f64, base);
        }
    }

    fn allow(_: Ask, state: &State, mask: &mut [i8]) {
        for (planet, mask) in places(state).zip(mask.chunks_mut(CHOICES_OF_A_PLACE)) {
            // The refinery's head is the last and the shortest.
            for (head, mask) in mask.chunks_mut(PRICE_CHOICES).enumerate() {
                let is_open = planet.is_some_and(|it| head < ASSETS.len() || it.has_refinery);
                mask.fill(is_open.into());
                mask[0] = 1;
            }
        }
    }

    fn action(_: Ask, state: &State, choices: &[usize]) -> Option<Action> {
        let mut strategies = Vec::new();
        for (planet, choices) in places(state).zip(choices.chunks(HEADS_OF_A_PLACE)) {
            match planet {
                Some(planet) => strategies.push(order(planet, choices)?),
                None if choices.iter().all(|&choice| choice == 0) => {}
                None => return None,
            }
        }
        Some(Action { strategies })
    }

    fn choices(state: &State, action: &Action) -> Vec<usize> {
        let of_a_place = |planet: Option<&PlanetState>| {
            let mut orders = action.strategies.iter();
            let order = planet.and_then(|it| orders.rfind(|order| order.planet_id == it.id));
            order.map(nearest_choices).unwrap_or_default()
        };
        places(state).flat_map(of_a_place).collect()
    }

    /// The mean health of its sector, with the dead as 0.
    fn standing(_: Slot, state: &State) -> f32 {
        let health = places(state).flatten().map(|it| it.health_multiplier);
        (health.sum::<f64>() / state.sector.len().max(1) as f64) as f32
    }

    fn scores(outcome: &Outcome) -> Vec<f64> {
        outcome.scores.clone()
    }

    /// Its score as a share of the best that its sector allows.
    fn utility(outcome: &Outcome, slot: Slot) -> f64 {
        outcome.scores[slot] / (outcome.sectors[slot].planets_total + 1) as f64
    }
}
