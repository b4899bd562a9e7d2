//! A trader's search for its best contract. It finds exactly what `literal.rs` does.
//!
//! Rounding never reverses an order, so a bound that is worked out with the same operations as a
//! profit, from figures that are no worse, is never below that profit. Skipping by it is exact.

use super::{BASE, Economy, PLANETS, SECTORS, Trader, sector_planets};

pub const HOLD: f64 = 40.0;
/// A seller keeps this many ticks of what it needs itself.
pub const RESERVE_TICKS: f64 = 30.0;

/// A trade that a trader could make.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Deal {
    /// Its place in [`super::ASSETS`].
    pub asset: usize,
    /// The planet that sells.
    pub seller: usize,
    /// The planet that buys.
    pub buyer: usize,
    /// How much.
    pub quantity: f64,
    /// The seller's price.
    pub ask: f64,
    /// How long the trip takes.
    pub ticks: u32,
}

/// The planets that can take some of an asset, sector after sector.
struct Demand {
    /// A planet, its bid, and how much it has room and money for.
    buyers: [(usize, f64, f64); PLANETS],
    /// Where each sector's begin.
    starts: [usize; SECTORS.len() + 1],
    highest_bids: [f64; SECTORS.len()],
}

impl Economy {
    fn demand(&self, asset: usize) -> Demand {
        let mut demand = Demand {
            buyers: [(0, 0.0, 0.0); PLANETS],
            starts: Default::default(),
            highest_bids: Default::default(),
        };
        let mut count = 0;
        for sector in 0..SECTORS.len() {
            for buyer in sector_planets(sector) {
                let planet = &self.planets[buyer];
                let bid = planet.price[asset];
                let room = (planet.site.cap[asset] - planet.stock[asset] - planet.inbound[asset])
                    .min(planet.wealth / bid);
                if planet.is_alive() && planet.site.need[asset] > 0.0 && room >= 1.0 {
                    demand.buyers[count] = (buyer, bid, room);
                    demand.highest_bids[sector] = demand.highest_bids[sector].max(bid);
                    count += 1;
                }
            }
            demand.starts[sector + 1] = count;
        }
        demand
    }

    pub(super) fn best_deal(&self, trader: &Trader) -> Option<Deal> {
        let (mut best, mut best_rate) = (None, 0.0);
        for (asset, base) in BASE.into_iter().enumerate() {
            let demand = self.demand(asset);
            for (seller, planet) in self.planets.iter().enumerate() {
                let spare = HOLD.min(planet.stock[asset] - RESERVE_TICKS * planet.site.need[asset]);
                if spare < 1.0 || !planet.is_alive() {
                    continue;
                }
                let (approach, own) = (
                    u32::from(self.distance[trader.at][seller]),
                    planet.site.sector,
                );
                let fewest_ticks = f64::from(approach + 1);
                for sector in if own == trader.home {
                    0..SECTORS.len()
                } else {
                    trader.home..trader.home + 1
                } {
                    let ask = if sector == own {
                        planet.price[asset]
                    } else {
                        planet.price[asset].max(base)
                    };
                    let most_profit =
                        spare * (demand.highest_bids[sector] - ask) - 2.0 * fewest_ticks;
                    if most_profit <= 0.0 || most_profit / fewest_ticks <= best_rate {
                        continue;
                    }
                    let affordable = spare.min(trader.cash / ask);
                    for &(buyer, bid, room) in
                        &demand.buyers[demand.starts[sector]..demand.starts[sector + 1]]
                    {
                        let (quantity, ticks) = (
                            affordable.min(room),
                            approach + u32::from(self.distance[seller][buyer]),
                        );
                        let profit = quantity * (bid - ask) - 2.0 * f64::from(ticks);
                        if profit > 0.0
                            && quantity >= 1.0
                            && buyer != seller
                            && profit / f64::from(ticks) > best_rate
                        {
                            (best, best_rate) = (
                                Some(Deal {
                                    asset,
                                    seller,
                                    buyer,
                                    quantity,
                                    ask,
                                    ticks,
                                }),
                                profit / f64::from(ticks),
                            );
                        }
                    }
                }
            }
        }
        best
    }
}
