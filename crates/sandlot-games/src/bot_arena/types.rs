//! What Bot Arena's governors send and are sent.

use std::collections::BTreeMap;
use std::sync::Arc;

use sandlot_core::{Bounded, Slot};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use super::economy::{Kind, Pricing, Priority};

/// The length of the longest game.
pub const MOST_TICKS: u64 = 10_000;

/// Bot Arena's own config fields.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(description = "")]
pub struct Settings {
    /// The length of the game.
    #[schemars(description = "")]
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
    /// Give orders for any planets.
    Govern,
}

/// A governor's answer. A planet with no order keeps its strategy.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Action {
    /// They are applied in this order.
    pub strategies: Vec<Order>,
}

/// A change to one planet's strategy. What is `None` stays as it is.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Order {
    /// Such as `sol-mars`.
    pub planet_id: String,
    /// How its prices are set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pricing_strategy: Option<Pricing>,
    /// By asset. It replaces the whole map.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_prices: Option<BTreeMap<String, f64>>,
    /// How its refinery runs.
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
    /// How its prices are set.
    pub pricing_strategy: Pricing,
    /// By asset, for [`Pricing::Fixed`].
    pub target_prices: BTreeMap<String, f64>,
    /// How its refinery runs.
    pub refinery_priority: Priority,
    /// Empty in another governor's view.
    pub reasoning: String,
    /// The tick of the latest order.
    pub set_at_tick: u32,
}

/// A figure for each asset.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Goods {
    /// For food.
    pub food: f64,
    /// For raw fuel.
    pub fuel_raw: f64,
    /// For refined fuel.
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
    /// What it used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fuel_raw: Option<f64>,
    /// What it made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fuel_refined: Option<f64>,
}

/// Each sector has one hub.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// The sector's hub.
    Hub,
    /// Any other planet.
    Planet,
}

/// One planet at one tick.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PlanetState {
    /// Such as `sol-mars`.
    pub id: String,
    /// Whether it is a hub.
    pub role: Role,
    /// How many ticks have passed.
    pub tick: u32,
    /// What it has.
    pub stock: Goods,
    /// What it buys and sells at.
    pub prices: Goods,
    /// A tick, at full health.
    #[serde(serialize_with = "without_zeros")]
    pub production: Goods,
    /// What it uses in a tick.
    #[serde(serialize_with = "without_zeros")]
    pub consumption: Goods,
    /// Its treasury.
    pub wealth: f64,
    /// How many live there.
    pub population: u32,
    /// What each of them earns.
    pub productivity_per_capita: f64,
    /// From 0, which is dead, to 1.
    pub health_multiplier: f64,
    /// A moving average of how the stock changes in a tick.
    pub stock_delta_ema: Goods,
    /// Whether it can refine.
    pub has_refinery: bool,
    /// The refinery's rated speed.
    pub refinery_capacity: f64,
    /// The refined fuel that a unit of raw fuel gives.
    pub refinery_efficiency: f64,
    /// What the refinery did last tick.
    pub refining_rate: Refining,
    /// `None` until a governor sets one.
    pub current_strategy: Option<Strategy>,
    /// The governor that holds it.
    pub claimed_by: Option<String>,
    /// Bought, and on its way.
    pub inbound: Goods,
    /// A dead planet stays dead.
    pub alive: bool,
}

/// The galaxy, as one governor or as a spectator sees it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct State {
    /// How many have passed.
    pub tick: u32,
    /// The length of the game.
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
    /// By planet.
    pub controls: Vec<(Pricing, Priority)>,
    /// Under way: where from, the seller, the buyer, the asset, and the ticks at which it loads and left and arrives.
    pub voyages: Vec<[u16; 7]>,
    /// By slot.
    pub standings: Vec<Standing>,
    /// The planets' treasuries together, rounded.
    pub wealth: f32,
    /// The latest last.
    pub notes: Vec<Note>,
}

/// A governor's reasoning, as spectators are shown it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Note {
    /// When it was given.
    pub tick: u32,
    /// Who gave it.
    pub slot: Slot,
    /// The number of the planet that it is about.
    pub planet: usize,
    /// The governor's own words.
    pub reasoning: Arc<str>,
}

/// Where a planet lies, and what it is.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Location {
    /// Such as `sol-mars`.
    pub id: String,
    /// The id of its sector.
    pub sector: String,
    /// Whether it is a hub.
    pub role: Role,
    /// What it does.
    pub kind: Kind,
    /// Its first coordinate.
    pub x: f64,
    /// Its second coordinate.
    pub y: f64,
}

/// Something that has become public.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    /// The first. A trip takes 1 tick more than the whole part of its distance.
    Galaxy {
        /// All of them.
        planets: Vec<Location>,
    },
    /// A planet has lost all of its health.
    Died {
        /// Which one.
        planet_id: String,
        /// When.
        tick: u32,
    },
    /// Time has passed.
    Tick {
        /// How many ticks in all.
        tick: u32,
    },
}

/// How one sector stands.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(description = "")]
pub struct Standing {
    /// The id of its hub.
    #[schemars(description = "")]
    pub hub_id: String,
    /// How many of its planets live.
    #[schemars(description = "")]
    pub planets_alive: usize,
    /// How many it has.
    #[schemars(description = "")]
    pub planets_total: usize,
    /// The mean over all of the sector's planets, the dead as 0.
    pub health: f64,
}

/// The result of a game.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(description = "")]
pub struct Outcome {
    /// By slot: planets alive, plus their mean health.
    pub scores: Vec<f64>,
    /// By slot.
    #[schemars(description = "")]
    pub sectors: Vec<Standing>,
    /// The planets' treasuries together.
    #[schemars(description = "")]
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
