//! The state of a game of Bot Arena: the economy, and its governors' holdings.

use sandlot_core::Slot;

use super::economy::{
    Contract, Economy, PLANETS, Planet, SECTORS, Trader, planet_ids, sector_planets,
};
use super::holdings::{Holdings, hub_of};
use super::types::*;

/// A replay has a step for each turn with an event, so this bounds its steps.
const MOST_TICK_EVENTS: u32 = 250;

/// A game of Bot Arena.
#[derive(Clone)]
pub struct BotArena {
    /// The planets and the traders.
    pub economy: Economy,
    total_ticks: u32,
    ticks_per_ask: u32,
    pub(super) holdings: Holdings,
    /// By slot, what was amiss in its last action.
    warnings: Vec<Vec<String>>,
}

impl BotArena {
    pub(super) fn found(settings: &Settings, slots: usize, seed: u64) -> Self {
        Self {
            economy: Economy::new(seed),
            total_ticks: settings.ticks.0 as u32,
            ticks_per_ask: settings.ticks_per_ask.0 as u32,
            holdings: Holdings::new((0..slots).map(|slot| format!("slot-{slot}")).collect()),
            warnings: vec![Vec::new(); slots],
        }
    }

    /// Whether the last tick has passed.
    pub fn is_over(&self) -> bool {
        self.economy.tick >= self.total_ticks
    }

    /// Carries out one governor's action.
    pub(super) fn obey(&mut self, slot: Slot, orders: &[Order]) {
        self.warnings[slot].clear();
        for order in orders {
            let warnings = match self.holdings.obey(&self.economy, slot, order) {
                Ok((planet, warnings)) => {
                    self.economy.planets[planet].controls = self.holdings.controls(planet);
                    warnings
                }
                Err(failure) => vec![failure],
            };
            for warning in warnings {
                self.warnings[slot].push(format!("{}: {warning}", order.planet_id));
            }
        }
    }

    /// Lets the ticks pass that lie between two asks.
    pub(super) fn advance_to_the_next_ask(&mut self, events: &mut Vec<Event>) {
        for _ in 0..self.ticks_per_ask.min(self.total_ticks - self.economy.tick) {
            self.advance(events);
        }
    }

    fn advance(&mut self, events: &mut Vec<Event>) {
        let was_alive: [bool; PLANETS] =
            std::array::from_fn(|planet| self.economy.planets[planet].is_alive());
        self.economy.advance();
        let tick = self.economy.tick;
        for (index, planet) in self.economy.planets.iter().enumerate() {
            if was_alive[index] && !planet.is_alive() {
                let planet_id = planet_ids()[index].clone();
                events.push(Event::Died { planet_id, tick });
            }
        }
        let ticks_between_events = self
            .total_ticks
            .div_ceil(MOST_TICK_EVENTS)
            .next_multiple_of(self.ticks_per_ask);
        if self.is_over() || tick.is_multiple_of(ticks_between_events) {
            events.push(Event::Tick { tick });
        }
    }

    /// What `slot`, or with `None` a spectator, sees of this economy under `holdings`.
    pub fn view_under(&self, holdings: &Holdings, slot: Option<Slot>) -> State {
        let mut state = State {
            tick: self.economy.tick,
            total_ticks: self.total_ticks,
            ..State::default()
        };
        match slot {
            None => state.map = Some(self.map(holdings)),
            Some(slot) => {
                let planets = holdings.planet_states(&self.economy, slot);
                state.planets = planets.map(|planet| (planet.id.clone(), planet)).collect();
                state.sector = planet_ids()[sector_planets(slot)].to_vec();
                state.warnings = self.warnings[slot].clone();
            }
        }
        state
    }

    /// Where each planet lies.
    pub fn locations(&self) -> Vec<Location> {
        let locate = |(planet, id): (&Planet, &String)| {
            let ([x, y], kind) = (planet.site.position, planet.site.kind);
            Location {
                id: id.clone(),
                sector: SECTORS[planet.site.sector].id.to_owned(),
                role: Role::of(kind),
                kind,
                x,
                y,
            }
        };
        self.economy
            .planets
            .iter()
            .zip(planet_ids())
            .map(locate)
            .collect()
    }

    pub(super) fn standings(&self) -> Outcome {
        let standing = |sector| {
            let (planets_alive, health) = self.economy.standing(sector);
            Standing {
                hub_id: hub_of(sector).to_owned(),
                planets_alive,
                planets_total: sector_planets(sector).len(),
                health,
            }
        };
        let sectors: Vec<_> = (0..self.warnings.len()).map(standing).collect();
        Outcome {
            scores: sectors
                .iter()
                .map(|own| own.planets_alive as f64 + own.health)
                .collect(),
            sectors,
            galaxy_wealth: self.economy.wealth(),
        }
    }

    fn map(&self, holdings: &Holdings) -> Map {
        let Economy {
            planets, traders, ..
        } = &self.economy;
        Map {
            planets: planets.iter().map(figures_on_the_map).collect(),
            controls: (0..PLANETS)
                .map(|planet| holdings.pricing_and_priority(planet))
                .collect(),
            voyages: traders
                .iter()
                .filter_map(|trader| self.voyage(trader))
                .collect(),
            standings: self.standings().sectors,
            wealth: rounded(self.economy.wealth(), 1.0),
            notes: holdings.notes.iter().cloned().collect(),
        }
    }

    /// An entry of [`Map::voyages`], if the trader is under way.
    fn voyage(&self, trader: &Trader) -> Option<[u16; 7]> {
        let Contract { deal, start, .. } = trader.contract?;
        let left = (trader.free_at - deal.ticks) as usize;
        let loads = left + usize::from(self.economy.distance[start][deal.seller]);
        let arrives = trader.free_at as usize;
        let voyage = [
            start,
            deal.seller,
            deal.buyer,
            deal.asset,
            loads,
            left,
            arrives,
        ];
        Some(voyage.map(|part| part as u16))
    }
}

/// An entry of [`Map::planets`].
fn figures_on_the_map(planet: &Planet) -> [f32; 8] {
    let mut figures = [0.0; 8];
    // Rounded up, so that only the dead show 0.
    figures[0] = ((planet.health * 100.0).ceil() / 100.0) as f32;
    figures[1] = rounded(planet.wealth, 1.0);
    figures[2..5].copy_from_slice(&planet.price.map(|price| rounded(price, 100.0)));
    figures[5..].copy_from_slice(&planet.stock.map(|stock| rounded(stock, 1.0)));
    figures
}

/// To the nearest multiple of 1 / `steps`.
fn rounded(figure: f64, steps: f64) -> f32 {
    ((figure * steps).round() / steps) as f32
}
