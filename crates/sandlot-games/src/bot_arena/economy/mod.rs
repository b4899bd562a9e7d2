//! The economy, a tick at a time. Every expression is evaluated exactly as it is written, since a
//! run must repeat to the bit: do not reorder or simplify the arithmetic.

mod galaxy;
pub mod literal;
mod search;

pub use galaxy::{Kind, PLANETS, SECTORS, Site, planet_ids, sector_planets};
pub use search::Deal;
use serde::{Deserialize, Serialize};

/// The names of the assets, in the order of every array that is by asset.
pub const ASSETS: [&str; 3] = ["food", "fuel_raw", "fuel_refined"];
/// By asset, its usual price.
pub const BASE: [f64; 3] = [3.0, 4.0, 10.0];
pub(crate) const LOWEST_PRICE: f64 = 0.01;
const RETRY_TICKS: u32 = 5;

/// How a planet sets its prices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pricing {
    /// By supply and demand.
    #[default]
    Dynamic,
    /// At the target prices, and dynamic for an asset that has none.
    Fixed,
    /// A quarter above dynamic.
    Premium,
    /// A tenth below the sector's average.
    Undercut,
    /// Twice dynamic for what is about to run out.
    Desperate,
}

impl Pricing {
    /// All five.
    pub const ALL: [Self; 5] = [
        Self::Dynamic,
        Self::Fixed,
        Self::Premium,
        Self::Undercut,
        Self::Desperate,
    ];
}

/// How hard a refinery runs. The harder, the more it wastes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Priority {
    /// The refinery stands still.
    Off,
    /// Slowly, with little waste.
    Conservative,
    /// At its rated speed.
    #[default]
    Normal,
    /// Fast, with more waste.
    Aggressive,
}

impl Priority {
    /// From the gentlest to the hardest.
    pub const ALL: [Self; 4] = [
        Self::Off,
        Self::Conservative,
        Self::Normal,
        Self::Aggressive,
    ];

    pub(crate) fn throughput_and_yield(self) -> (f64, f64) {
        [(0.0, 0.95), (0.5, 0.99), (1.0, 0.95), (2.0, 0.8)][self as usize]
    }
}

/// All that a governor can set.
#[derive(Clone, Copy, Default)]
pub struct Controls {
    /// How prices are set.
    pub pricing: Pricing,
    /// By asset, the price for [`Pricing::Fixed`].
    pub targets: [Option<f64>; 3],
    /// How the refinery runs.
    pub priority: Priority,
}

/// One planet as the economy keeps it.
#[derive(Clone)]
pub struct Planet {
    /// What never changes.
    pub site: Site,
    /// What its governor has set.
    pub controls: Controls,
    /// By asset.
    pub stock: [f64; 3],
    /// By asset.
    pub price: [f64; 3],
    /// By asset, what is bought and on its way.
    pub inbound: [f64; 3],
    /// By asset, a moving average of how the stock changes in a tick.
    pub stock_delta_ema: [f64; 3],
    /// Its treasury.
    pub wealth: f64,
    /// At 0 it is dead for good.
    pub health: f64,
    /// The raw fuel that its refinery used last tick, and the fuel that it made.
    pub refined: [f64; 2],
}

/// A ship that buys where it is cheap and sells where it is dear.
#[derive(Clone)]
pub struct Trader {
    /// The sector that each of its trades starts or ends in.
    pub home: usize,
    /// Where it is, or will be.
    pub at: usize,
    /// What it has to buy with.
    pub cash: f64,
    /// The tick at which its contract ends.
    pub free_at: u32,
    /// What it is carrying out.
    pub contract: Option<Contract>,
}

/// A deal that has been signed.
#[derive(Clone, Copy)]
pub struct Contract {
    /// What was agreed.
    pub deal: Deal,
    /// Where the trader set out from.
    pub start: usize,
    /// What it will be paid on arrival.
    pub escrow: f64,
}

/// What has entered or left the galaxy so far, so that the rest can be checked against it.
#[derive(Clone, Default)]
pub struct Flows {
    /// By asset, what was made less what was used up.
    pub goods: [f64; 3],
    /// What was earned less what was spent.
    pub money: f64,
    /// How many were signed.
    pub contracts: u64,
}

/// A galaxy at one tick.
#[derive(Clone)]
pub struct Economy {
    /// How many have passed.
    pub tick: u32,
    /// In the order of [`planet_ids`].
    pub planets: Vec<Planet>,
    /// All of them, busy or not.
    pub traders: Vec<Trader>,
    /// In ticks.
    pub distance: Vec<[u8; PLANETS]>,
    /// What has entered and left the economy so far.
    pub flows: Flows,
}

impl Planet {
    /// Whether it has any health left.
    pub fn is_alive(&self) -> bool {
        self.health > 0.0
    }

    fn live(&mut self, flows: &mut Flows) {
        let (
            Site {
                production,
                consumption,
                refinery,
                cap,
                ..
            },
            stock,
        ) = (&self.site, &mut self.stock);
        let labour = 0.5 + 0.5 * self.health;
        for asset in 0..2 {
            let made = (production[asset] * labour).min((cap[asset] - stock[asset]).max(0.0));
            stock[asset] += made;
            flows.goods[asset] += made;
        }
        if *refinery > 0.0 {
            let (throughput, kept) = self.controls.priority.throughput_and_yield();
            let feed = (refinery * throughput * labour)
                .min(stock[1])
                .min((cap[2] - stock[2]).max(0.0) / kept);
            self.refined = [feed, feed * kept];
            stock[1] -= feed;
            stock[2] += feed * kept;
            flows.goods[1] -= feed;
            flows.goods[2] += feed * kept;
        }
        let [fed, fuelled] = [0, 2].map(|asset| {
            let eaten = consumption[asset].min(stock[asset]);
            stock[asset] -= eaten;
            flows.goods[asset] -= eaten;
            eaten / consumption[asset]
        });
        let supply = 0.5 * (fed + fuelled);
        self.health = (self.health
            + (0.005 * supply * (1.0 - self.health) - 0.008 * (1.0 - supply)))
            .clamp(0.0, 1.0);
        let (upkeep, income) = (
            0.002 * self.wealth,
            self.site.population * self.site.productivity * supply * self.health,
        );
        self.wealth = self.wealth - upkeep + income;
        flows.money += income - upkeep;
        if !self.is_alive() {
            self.refined = [0.0; 2];
        }
    }
}

impl Economy {
    /// Lets one tick pass.
    pub fn advance(&mut self) {
        self.advance_with(Self::best_deal);
    }

    /// `search` finds a free trader its contract.
    pub fn advance_with(&mut self, search: impl Fn(&Self, &Trader) -> Option<Deal>) {
        self.tick += 1;
        let before: [[f64; 3]; PLANETS] = std::array::from_fn(|planet| self.planets[planet].stock);
        self.deliver();
        self.planets
            .iter_mut()
            .filter(|planet| planet.is_alive())
            .for_each(|planet| planet.live(&mut self.flows));
        self.reprice();
        for turn in 0..self.traders.len() {
            let trader = (self.tick as usize + turn) % self.traders.len();
            if self.traders[trader].free_at <= self.tick {
                match search(self, &self.traders[trader]) {
                    Some(deal) => self.sign(trader, deal),
                    None => self.traders[trader].free_at = self.tick + RETRY_TICKS,
                }
            }
        }
        for (planet, before) in self.planets.iter_mut().zip(before) {
            for ((ema, stock), before) in planet
                .stock_delta_ema
                .iter_mut()
                .zip(planet.stock)
                .zip(before)
            {
                *ema += 0.1 * ((stock - before) - *ema);
            }
        }
    }

    fn deliver(&mut self) {
        for trader in self
            .traders
            .iter_mut()
            .filter(|trader| trader.free_at == self.tick)
        {
            let Some(Contract {
                deal:
                    Deal {
                        asset,
                        buyer,
                        quantity,
                        ..
                    },
                escrow,
                ..
            }) = trader.contract.take()
            else {
                continue;
            };
            let planet = &mut self.planets[buyer];
            planet.stock[asset] += quantity;
            planet.inbound[asset] = (planet.inbound[asset] - quantity).max(0.0);
            trader.cash += escrow;
        }
    }

    fn reprice(&mut self) {
        let old: [[f64; 3]; PLANETS] = std::array::from_fn(|planet| self.planets[planet].price);
        for index in 0..PLANETS {
            if self.planets[index].is_alive() {
                self.planets[index].price =
                    [0, 1, 2].map(|asset| self.next_price(index, asset, &old));
            }
        }
    }

    fn next_price(&self, index: usize, asset: usize, old: &[[f64; 3]; PLANETS]) -> f64 {
        let Planet {
            site,
            controls,
            stock,
            ..
        } = &self.planets[index];
        if let (Pricing::Fixed, Some(price)) = (controls.pricing, controls.targets[asset]) {
            return price;
        }
        let (target, base) = (site.target[asset], BASE[asset]);
        let dynamic = if target == 0.0 {
            base
        } else {
            base * (target / stock[asset].max(1e-9)).sqrt().clamp(0.5, 1.5)
        };
        let aim = match controls.pricing {
            Pricing::Premium => dynamic * 1.25,
            Pricing::Desperate if stock[asset] < 15.0 * site.need[asset] => dynamic * 2.0,
            Pricing::Undercut => {
                let competes = |&other: &usize| {
                    other != index
                        && self.planets[other].is_alive()
                        && self.planets[other].site.target[asset] > 0.0
                };
                match sector_planets(site.sector)
                    .filter(competes)
                    .fold((0.0, 0), |(sum, count), other| {
                        (sum + old[other][asset], count + 1)
                    }) {
                    (_, 0) => dynamic,
                    (sum, count) => 0.9 * (sum / f64::from(count)),
                }
            }
            _ => dynamic,
        };
        (old[index][asset] + 0.25 * (aim - old[index][asset])).max(LOWEST_PRICE)
    }

    /// Both prices are locked now, so luring a trader and then cutting the price gains nothing.
    fn sign(&mut self, trader: usize, deal: Deal) {
        let (
            Deal {
                asset,
                seller,
                buyer,
                quantity,
                ask,
                ticks,
            },
            trader,
        ) = (deal, &mut self.traders[trader]);
        let pay = (quantity * ask).min(trader.cash);
        let bill = (quantity * self.planets[buyer].price[asset]).min(self.planets[buyer].wealth);
        self.planets[seller].stock[asset] -= quantity;
        self.planets[seller].wealth += pay;
        self.planets[buyer].wealth -= bill;
        self.planets[buyer].inbound[asset] += quantity;
        trader.cash -= pay;
        trader.contract = Some(Contract {
            deal,
            start: trader.at,
            escrow: bill - 2.0 * f64::from(ticks),
        });
        (trader.at, trader.free_at) = (buyer, self.tick + ticks);
        self.flows.money -= 2.0 * f64::from(ticks);
        self.flows.contracts += 1;
    }

    /// How many of a sector's planets live, and the mean health of all of them.
    pub fn standing(&self, sector: usize) -> (usize, f64) {
        let planets = &self.planets[sector_planets(sector)];
        let health = planets.iter().fold(0.0, |sum, planet| sum + planet.health);
        (
            planets.iter().filter(|planet| planet.is_alive()).count(),
            health / planets.len() as f64,
        )
    }

    /// The planets' treasuries together.
    pub fn wealth(&self) -> f64 {
        self.planets
            .iter()
            .fold(0.0, |sum, planet| sum + planet.wealth)
    }
}
