//! The trader's search as the rules state it: the oracle for `search.rs`, and its benchmark's baseline.

use super::search::{HOLD, RESERVE_TICKS};
use super::{BASE, Deal, Economy, Trader};

/// The contract that pays `trader` the most for each tick, found by trying every one.
pub fn best_deal(economy: &Economy, trader: &Trader) -> Option<Deal> {
    let (mut best, mut best_rate) = (None, 0.0);
    for (asset, base) in BASE.into_iter().enumerate() {
        for (seller, from) in economy.planets.iter().enumerate() {
            for (buyer, to) in economy.planets.iter().enumerate() {
                let touches_home = from.site.sector == trader.home || to.site.sector == trader.home;
                if buyer == seller
                    || !from.is_alive()
                    || !to.is_alive()
                    || to.site.need[asset] <= 0.0
                    || !touches_home
                {
                    continue;
                }
                let ask = if from.site.sector == to.site.sector {
                    from.price[asset]
                } else {
                    from.price[asset].max(base)
                };
                let bid = to.price[asset];
                let quantity = HOLD
                    .min(from.stock[asset] - RESERVE_TICKS * from.site.need[asset])
                    .min(trader.cash / ask)
                    .min(to.site.cap[asset] - to.stock[asset] - to.inbound[asset])
                    .min(to.wealth / bid);
                let ticks = u32::from(economy.distance[trader.at][seller])
                    + u32::from(economy.distance[seller][buyer]);
                let profit = quantity * (bid - ask) - 2.0 * f64::from(ticks);
                if quantity >= 1.0 && profit > 0.0 && profit / f64::from(ticks) > best_rate {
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
    best
}

/// The same, after checking that the fast search agrees.
#[cfg(test)]
pub(crate) fn checked(economy: &Economy, trader: &Trader) -> Option<Deal> {
    let deal = best_deal(economy, trader);
    assert_eq!(economy.best_deal(trader), deal, "at tick {}", economy.tick);
    deal
}
