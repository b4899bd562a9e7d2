//! What Bot Arena's governors send and are sent.

use std::collections::BTreeMap;
use std::sync::Arc;

use sandlot_core::{Bounded, Slot};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use super::economy::{Kind, Pricing, Priority};

pub const MOST_TICKS: u64 = 10_000;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Settings {
    pub ticks: Bounded<1, MOST_TICKS>,
    /// How many ticks pass between one ask and the next.
    pub ticks_per_ask: Bounded<1, MOST_TICKS>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            ticks: Bounded(1000),
            ticks_per_ask: Bounded(20),
        }
    }
}

/// Every slot is asked at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ask {
    Govern,
}

/// A governor's answer. A planet with no order keeps its strategy.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Action {
    pub strategies: Vec<Order>,
}

/// A change to one planet's strategy. What is `None` stays as it is.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Order {
    pub planet_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pricing_strategy: Option<Pricing>,
    /// By asset. It replaces the whole map.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_prices: Option<BTreeMap<String, f64>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refinery_priority: Option<Priority>,
    /// Spectators see it, and other governors do not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasoning: Option<String>,
}

/// What the orders so far have set for a planet.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Strategy {
    pub pricing_strategy: Pricing,
    pub target_prices: BTreeMap<String, f64>,
    pub refinery_priority: Priority,
    pub reasoning: String,
    pub set_at_tick: u32,
}

/// A figure for each asset.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Goods {
    pub food: f64,
    pub fuel_raw: f64,
    pub fuel_refined: f64,
}

impl From<[f64; 3]> for Goods {
    fn from([food, fuel_raw, fuel_refined]: [f64; 3]) -> Self {
        Self {
            food,
            fuel_raw,
            fuel_refined,
        }
    }
}

impl From<Goods> for [f64; 3] {
    fn from(goods: Goods) -> Self {
        [goods.food, goods.fuel_raw, goods.fuel_refined]
    }
}

fn without_zeros<S: serde::Serializer>(goods: &Goods, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(
        super::ASSETS
            .into_iter()
            .zip(<[f64; 3]>::from(*goods))
            .filter(|&(_, rate)| rate != 0.0),
    )
}

/// What a refinery used and made last tick. Both are `None` where there is none.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Refining {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fuel_raw: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fuel_refined: Option<f64>,
}

/// Each sector has one hub.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Hub,
    Planet,
}

/// One planet at one tick.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PlanetState {
    pub id: String,
    pub role: Role,
    pub tick: u32,
    pub stock: Goods,
    pub prices: Goods,
    /// A tick, at full health.
    #[serde(serialize_with = "without_zeros")]
    pub production: Goods,
    #[serde(serialize_with = "without_zeros")]
    pub consumption: Goods,
    pub wealth: f64,
    pub population: u32,
    pub productivity_per_capita: f64,
    pub health_multiplier: f64,
    pub stock_delta_ema: Goods,
    pub has_refinery: bool,
    pub refinery_capacity: f64,
    pub refinery_efficiency: f64,
    pub refining_rate: Refining,
    pub current_strategy: Option<Strategy>,
    pub claimed_by: Option<String>,
    /// Bought, and on its way.
    pub inbound: Goods,
    pub alive: bool,
}

/// The galaxy, as one governor or as a spectator sees it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct State {
    /// How many have passed.
    pub tick: u32,
    pub total_ticks: u32,
    /// The planets that this governor is scored on.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sector: Vec<String>,
    /// All of them, by id.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub planets: BTreeMap<String, PlanetState>,
    /// What was amiss in this governor's last action.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) map: Option<Map>,
}

/// What a spectator gets in place of the planets: small, since a replay's page holds hundreds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Map {
    /// Health, wealth, three prices and three stocks, rounded.
    pub planets: Vec<[f32; 8]>,
    pub controls: Vec<(Pricing, Priority)>,
    /// Under way: where from, the seller, the buyer, the asset, and the ticks at which it loads and left and arrives.
    pub voyages: Vec<[u16; 7]>,
    /// By slot.
    pub standings: Vec<Standing>,
    pub wealth: f32,
    /// The latest last.
    pub notes: Vec<Note>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Note {
    pub tick: u32,
    pub slot: Slot,
    pub planet: usize,
    pub reasoning: Arc<str>,
}

/// Where a planet lies, and what it is.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Location {
    pub id: String,
    pub sector: String,
    pub role: Role,
    pub kind: Kind,
    pub x: f64,
    pub y: f64,
}

/// Something that has become public.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    /// The first. A trip takes 1 tick more than the whole part of its distance.
    Galaxy {
        planets: Vec<Location>,
    },
    Died {
        planet_id: String,
        tick: u32,
    },
    /// Time has passed.
    Tick {
        tick: u32,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Standing {
    pub hub_id: String,
    pub planets_alive: usize,
    pub planets_total: usize,
    /// The mean over all of the sector's planets, the dead as 0.
    pub health: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Outcome {
    /// By slot: planets alive, plus their mean health.
    pub scores: Vec<f64>,
    pub sectors: Vec<Standing>,
    pub galaxy_wealth: f64,
}

impl Role {
    pub(super) fn of(kind: Kind) -> Self {
        if kind == Kind::Hub {
            Self::Hub
        } else {
            Self::Planet
        }
    }
}
