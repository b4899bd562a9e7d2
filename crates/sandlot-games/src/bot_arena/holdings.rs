//! Which governor holds which planet, and the strategy that it has set there.

use std::collections::VecDeque;

use sandlot_core::Slot;

use super::economy::{Controls, Economy, PLANETS, planet_ids, sector_planets};
use super::orders::planet_named;
use super::types::*;

const NOTES_SHOWN: usize = 8;

/// The governors' claims and strategies. It reads the economy and never changes it, so a server
/// can keep one of its own for what governors have ordered since the last tick.
///
/// Slot n governs sector n. A lone governor may claim any planet, and is scored on Sol.
#[derive(Clone)]
pub struct Holdings {
    /// By slot, as `claimed_by` shows them.
    governors: Vec<String>,
    claims: [Option<Slot>; PLANETS],
    strategies: Vec<Option<Strategy>>,
    pub(super) notes: VecDeque<Note>,
}

/// The id of a sector's hub.
pub fn hub_of(sector: usize) -> &'static str {
    &planet_ids()[sector_planets(sector).start]
}

impl Holdings {
    /// Nothing is claimed yet. `governors` are their names, by slot.
    pub fn new(governors: Vec<String>) -> Self {
        Self {
            governors,
            claims: [None; PLANETS],
            strategies: vec![None; PLANETS],
            notes: VecDeque::new(),
        }
    }

    /// Gives a planet to `slot`, and says whether the slot held it already.
    pub fn claim(&mut self, slot: Slot, planet: usize) -> Result<bool, String> {
        if self.governors.len() > 1 && !sector_planets(slot).contains(&planet) {
            let (id, hub) = (&planet_ids()[planet], hub_of(slot));
            return Err(format!("Planet '{id}' is outside your bound hub '{hub}'"));
        }
        Ok(self.claims[planet].replace(slot).is_some())
    }

    fn require_claim(&self, slot: Slot, planet: usize) -> Result<(), String> {
        if self.claims[planet] != Some(slot) {
            return Err(format!(
                "Planet '{}' is not claimed by you",
                planet_ids()[planet]
            ));
        }
        Ok(())
    }

    /// Gives a planet up, with its strategy.
    pub fn release(&mut self, slot: Slot, planet: usize) -> Result<(), String> {
        self.require_claim(slot, planet)?;
        self.claims[planet] = None;
        self.strategies[planet] = None;
        Ok(())
    }

    /// Applies an order to a claimed planet. Gives its strategy as it now stands, and warnings.
    pub fn set_strategy(
        &mut self,
        economy: &Economy,
        slot: Slot,
        order: &Order,
    ) -> Result<(&Strategy, Vec<String>), String> {
        let planet = planet_named(&order.planet_id)?;
        self.require_claim(slot, planet)?;
        let old = self.strategies[planet].clone().unwrap_or_default();
        let has_new_reasoning = order
            .reasoning
            .as_ref()
            .is_some_and(|words| !words.is_empty() && *words != old.reasoning);
        let (strategy, warnings) = order.applied(old, &economy.planets[planet], economy.tick)?;
        if has_new_reasoning {
            if self.notes.len() == NOTES_SHOWN {
                self.notes.pop_front();
            }
            self.notes.push_back(Note {
                tick: economy.tick,
                slot,
                planet,
                reasoning: strategy.reasoning.as_str().into(),
            });
        }
        Ok((self.strategies[planet].insert(strategy), warnings))
    }

    /// Applies an order that also claims its planet. Gives that planet, and warnings.
    pub fn obey(
        &mut self,
        economy: &Economy,
        slot: Slot,
        order: &Order,
    ) -> Result<(usize, Vec<String>), String> {
        let planet = planet_named(&order.planet_id)?;
        self.claim(slot, planet)?;
        let (_, warnings) = self.set_strategy(economy, slot, order)?;
        Ok((planet, warnings))
    }

    /// What a planet's strategy asks of the economy.
    pub(super) fn controls(&self, planet: usize) -> Controls {
        self.strategies[planet]
            .as_ref()
            .map(Strategy::controls)
            .unwrap_or_default()
    }

    pub(super) fn pricing_and_priority(&self, planet: usize) -> (Pricing, Priority) {
        match &self.strategies[planet] {
            Some(strategy) => (strategy.pricing_strategy, strategy.refinery_priority),
            None => Default::default(),
        }
    }

    /// One planet as the governor in `slot` sees it.
    pub fn planet_state(&self, economy: &Economy, slot: Slot, index: usize) -> PlanetState {
        let planet = &economy.planets[index];
        let (site, has_refinery) = (&planet.site, planet.site.refinery > 0.0);
        let [fuel_raw, fuel_refined] = planet.refined.map(|rate| has_refinery.then_some(rate));
        let mut current_strategy = self.strategies[index].clone();
        if let Some(strategy) = &mut current_strategy
            && self.claims[index] != Some(slot)
        {
            strategy.reasoning.clear();
        }
        let (_, priority) = self.pricing_and_priority(index);
        PlanetState {
            id: planet_ids()[index].clone(),
            role: Role::of(site.kind),
            tick: economy.tick,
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
            refinery_efficiency: priority.throughput_and_yield().1,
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

    /// Every planet as the governor in `slot` sees it.
    pub fn planet_states(
        &self,
        economy: &Economy,
        slot: Slot,
    ) -> impl Iterator<Item = PlanetState> {
        (0..PLANETS).map(move |planet| self.planet_state(economy, slot, planet))
    }
}
