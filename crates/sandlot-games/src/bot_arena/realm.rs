//! The economy with its governors: who holds which planet, and what each may see.

use std::collections::VecDeque;

use sandlot_core::Slot;

use super::economy::{Contract, Economy, PLANETS, SECTORS, planet_ids, sector_planets};
use super::orders::planet_named;
use super::types::*;

const NOTES_SHOWN: usize = 8;
/// A replay has a step for each turn with an event, so this bounds its steps.
const MOST_TICK_EVENTS: u32 = 250;

/// Slot n governs sector n. A lone governor may claim any planet, and is scored on Sol.
#[derive(Clone)]
pub struct BotArena {
    pub economy: Economy,
    pub total_ticks: u32,
    pub(super) ticks_per_ask: u32,
    /// By slot, as `claimed_by` shows them.
    pub governors: Vec<String>,
    pub(super) warnings: Vec<Vec<String>>,
    claims: [Option<Slot>; PLANETS],
    strategies: Vec<Option<Strategy>>,
    notes: VecDeque<Note>,
}

pub fn hub_of(sector: usize) -> &'static str {
    &planet_ids()[sector_planets(sector).start]
}

impl BotArena {
    pub(super) fn found(settings: &Settings, slots: usize, seed: u64) -> Self {
        Self {
            economy: Economy::new(seed),
            total_ticks: settings.ticks.0 as u32,
            ticks_per_ask: settings.ticks_per_ask.0 as u32,
            governors: (0..slots).map(|slot| format!("slot-{slot}")).collect(),
            warnings: vec![Vec::new(); slots],
            claims: [None; PLANETS],
            strategies: vec![None; PLANETS],
            notes: VecDeque::new(),
        }
    }

    pub fn is_over(&self) -> bool {
        self.economy.tick >= self.total_ticks
    }

    pub fn advance(&mut self, events: &mut Vec<Event>) {
        let was_alive: [bool; PLANETS] =
            std::array::from_fn(|planet| self.economy.planets[planet].is_alive());
        self.economy.advance();
        let (tick, planets) = (self.economy.tick, &self.economy.planets);
        let died = (0..PLANETS).filter(|&planet| was_alive[planet] && !planets[planet].is_alive());
        events.extend(died.map(|planet| Event::Died {
            planet_id: planet_ids()[planet].clone(),
            tick,
        }));
        if self.is_over()
            || tick.is_multiple_of(
                self.total_ticks
                    .div_ceil(MOST_TICK_EVENTS)
                    .next_multiple_of(self.ticks_per_ask),
            )
        {
            events.push(Event::Tick { tick });
        }
    }

    /// Says whether the slot held it already.
    pub fn claim(&mut self, slot: Slot, planet: usize) -> Result<bool, String> {
        if self.governors.len() > 1 && !sector_planets(slot).contains(&planet) {
            return Err(format!(
                "Planet '{}' is outside your bound hub '{}'",
                planet_ids()[planet],
                hub_of(slot)
            ));
        }
        Ok(self.claims[planet].replace(slot).is_some())
    }

    fn require_claim(&self, slot: Slot, planet: usize) -> Result<(), String> {
        (self.claims[planet] == Some(slot))
            .then_some(())
            .ok_or_else(|| format!("Planet '{}' is not claimed by you", planet_ids()[planet]))
    }

    pub fn release(&mut self, slot: Slot, planet: usize) -> Result<(), String> {
        self.require_claim(slot, planet)?;
        (
            self.claims[planet],
            self.strategies[planet],
            self.economy.planets[planet].controls,
        ) = Default::default();
        Ok(())
    }

    /// Gives the planet's strategy as it now stands, and warnings.
    pub fn set_strategy(
        &mut self,
        slot: Slot,
        order: &Order,
    ) -> Result<(Strategy, Vec<String>), String> {
        let (planet, tick) = (planet_named(&order.planet_id)?, self.economy.tick);
        self.require_claim(slot, planet)?;
        let old = self.strategies[planet].clone().unwrap_or_default();
        let is_news = order
            .reasoning
            .as_ref()
            .is_some_and(|words| !words.is_empty() && *words != old.reasoning);
        let (strategy, warnings) = order.applied(old, &self.economy.planets[planet], tick)?;
        if is_news {
            self.notes
                .drain(..self.notes.len().saturating_sub(NOTES_SHOWN - 1));
            self.notes.push_back(Note {
                tick,
                slot,
                planet,
                reasoning: strategy.reasoning.as_str().into(),
            });
        }
        self.economy.planets[planet].controls = strategy.controls();
        self.strategies[planet] = Some(strategy.clone());
        Ok((strategy, warnings))
    }

    /// An order that also claims its planet. Gives its warnings, or its failure as one.
    pub fn obey(&mut self, slot: Slot, order: &Order) -> Vec<String> {
        let obeyed = planet_named(&order.planet_id)
            .and_then(|planet| self.claim(slot, planet))
            .and_then(|_| self.set_strategy(slot, order));
        obeyed.map_or_else(|failure| vec![failure], |(_, warnings)| warnings)
    }

    pub fn planet_state(&self, slot: Slot, index: usize) -> PlanetState {
        let planet = &self.economy.planets[index];
        let (site, has_refinery) = (&planet.site, planet.site.refinery > 0.0);
        let [fuel_raw, fuel_refined] = planet.refined.map(|rate| has_refinery.then_some(rate));
        let mut current_strategy = self.strategies[index].clone();
        current_strategy
            .iter_mut()
            .filter(|_| self.claims[index] != Some(slot))
            .for_each(|theirs| theirs.reasoning.clear());
        PlanetState {
            id: planet_ids()[index].clone(),
            role: role(site.kind),
            tick: self.economy.tick,
            stock: planet.stock.into(),
            prices: planet.price.into(),
            production: site.production.into(),
            consumption: site.consumption.into(),
            wealth: planet.wealth,
            population: site.population as u32,
            productivity_per_capita: site.productivity,
            health_multiplier: planet.health,
            stock_delta_ema: planet.stock_delta_ema.into(),
            has_refinery,
            refinery_capacity: site.refinery,
            refinery_efficiency: planet.controls.priority.throughput_and_yield().1,
            refining_rate: Refining {
                fuel_raw,
                fuel_refined,
            },
            current_strategy,
            claimed_by: self.claims[index].map(|holder| self.governors[holder].clone()),
            inbound: planet.inbound.into(),
            alive: planet.is_alive(),
        }
    }

    pub fn planet_states(&self, slot: Slot) -> impl Iterator<Item = PlanetState> {
        (0..PLANETS).map(move |planet| self.planet_state(slot, planet))
    }

    pub fn locations(&self) -> Vec<Location> {
        let locate = |(planet, id): (&super::economy::Planet, &String)| {
            let ([x, y], kind) = (planet.site.position, planet.site.kind);
            Location {
                id: id.clone(),
                sector: SECTORS[planet.site.sector].id.to_owned(),
                role: role(kind),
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

    pub fn standings(&self) -> Outcome {
        let standing = |sector| {
            let (planets_alive, health) = self.economy.standing(sector);
            Standing {
                hub_id: hub_of(sector).to_owned(),
                planets_alive,
                planets_total: sector_planets(sector).len(),
                health,
            }
        };
        let sectors: Vec<_> = (0..self.governors.len()).map(standing).collect();
        Outcome {
            scores: sectors
                .iter()
                .map(|own| own.planets_alive as f64 + own.health)
                .collect(),
            sectors,
            galaxy_wealth: self.economy.wealth(),
        }
    }

    pub(super) fn map(&self) -> Map {
        let Economy {
            planets,
            traders,
            distance,
            ..
        } = &self.economy;
        let round = |figure: f64, steps: f64| ((figure * steps).round() / steps) as f32;
        let figures = |planet: &super::economy::Planet| {
            let ([a, b, c], [d, e, f]) = (
                planet.price.map(|price| round(price, 100.0)),
                planet.stock.map(|stock| round(stock, 1.0)),
            );
            // Rounded up, so that only the dead show 0.
            [
                ((planet.health * 100.0).ceil() / 100.0) as f32,
                round(planet.wealth, 1.0),
                a,
                b,
                c,
                d,
                e,
                f,
            ]
        };
        let voyage = |trader: &super::economy::Trader| {
            let Contract { deal, start, .. } = trader.contract?;
            let left = (trader.free_at - deal.ticks) as usize;
            Some(
                [
                    start,
                    deal.seller,
                    deal.buyer,
                    deal.asset,
                    left + usize::from(distance[start][deal.seller]),
                    left,
                    trader.free_at as usize,
                ]
                .map(|part| part as u16),
            )
        };
        Map {
            planets: planets.iter().map(figures).collect(),
            controls: planets
                .iter()
                .map(|planet| (planet.controls.pricing, planet.controls.priority))
                .collect(),
            voyages: traders.iter().filter_map(voyage).collect(),
            standings: self.standings().sectors,
            wealth: round(self.economy.wealth(), 1.0),
            notes: self.notes.iter().cloned().collect(),
        }
    }
}

fn role(kind: Kind) -> Role {
    if kind == Kind::Hub {
        Role::Hub
    } else {
        Role::Planet
    }
}
