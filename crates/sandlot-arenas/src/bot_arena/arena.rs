//! One galaxy on the hub: its game, its governors' connections, and the record of what they did.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use sandlot_core::referee::{Config, Results, replay};
use sandlot_core::{Bounded, Decision, Game, Match, Slot};
use sandlot_games::bot_arena::economy::planet_ids;
use sandlot_games::bot_arena::governors::HEURISTIC;
use sandlot_games::bot_arena::{
    ASSETS, Action, BotArena, Event, Holdings, Order, Outcome, PlanetState, State, Strategy, hub_of,
};
use serde_json::json;
use tokio::sync::watch;
use tokio::time::Instant;

use super::queue::{Terms, Ticket};
use super::runs::{Ending, GameId, Reason, Scores};
use sandlot_hub::lock;

/// A governor whose stream is open counts as present after this, even if it calls nothing.
pub const PRESENT_BY_STREAM: Duration = Duration::from_secs(5);
const BOT_ACTS_EVERY: u32 = 20;
/// These two keep a replay within its limit, whatever the governors do.
const MOST_CHANGES: usize = 100_000;
const REASONING_KEPT: usize = 2 << 20;

pub struct Arena {
    pub id: String,
    /// By slot.
    pub tickets: Vec<Ticket>,
    pub terms: Terms,
    pub opened: Instant,
    inner: Mutex<Inner>,
    /// Is touched whenever a stream may have something to send.
    pub news: watch::Sender<()>,
}

pub struct Inner {
    /// Only recorded decisions move it, so its replay gives it again.
    game: Match<BotArena>,
    /// Governors see their orders at once, though the game gets them only with the next tick.
    holdings: Holdings,
    config: Config<BotArena>,
    pub has_started: bool,
    pub governors: Vec<Governor>,
    pub events: Vec<Event>,
    /// What spectators saw at each tick that had an event.
    pub history: Vec<State>,
    decisions: Vec<Decision<BotArena>>,
    reasoning_kept: usize,
}

#[derive(Default)]
pub struct Governor {
    pub connection_id: Option<String>,
    pub open_streams: usize,
    pub present_from: Option<Instant>,
    pub last_heard: Option<Instant>,
    /// Why it takes no more part.
    pub out: Option<Reason>,
    /// Set only once it is stored, since a crash would make it another.
    pub ending: Option<Ending>,
    /// Since the last tick, at most one for each planet.
    changes: Vec<Order>,
    changes_recorded: usize,
}

impl Governor {
    pub fn is_present(&self) -> bool {
        self.present_from.is_some_and(|from| from <= Instant::now())
    }

    /// It has shown itself, and is present after `delay` at the latest.
    pub fn hear(&mut self, delay: Duration) {
        let (now, from) = (Instant::now(), Instant::now() + delay);
        (self.last_heard, self.present_from) = (
            Some(now),
            Some(self.present_from.map_or(from, |earlier| earlier.min(from))),
        );
    }
}

impl Arena {
    pub fn new(tickets: Vec<Ticket>) -> Result<Arc<Self>, String> {
        let (id, terms) = tickets
            .first()
            .map(|first| (first.run_id.clone(), first.terms))
            .ok_or("nobody is seated")?;
        let players: Vec<_> = tickets
            .iter()
            .map(|ticket| json!({"name": ticket.agent.name}))
            .collect();
        let config = json!({"players": players, "ticks": terms.ticks, "ticks_per_ask": 1});
        let config = Config::<BotArena>::read(config)?;
        let mut events = Vec::new();
        let game =
            Match::<BotArena>::start(&config.settings, tickets.len(), terms.seed, &mut events);
        let holdings = Holdings::new(
            tickets
                .iter()
                .map(|ticket| ticket.agent.uuid.clone())
                .collect(),
        );
        let governors = tickets.iter().map(|_| Governor::default()).collect();
        let history = vec![game.view(None)];
        let inner = Inner {
            game,
            holdings,
            config,
            has_started: false,
            governors,
            events,
            history,
            decisions: Vec::new(),
            reasoning_kept: 0,
        };
        Ok(Arc::new(Self {
            id,
            tickets,
            terms,
            opened: Instant::now(),
            inner: Mutex::new(inner),
            news: watch::Sender::new(()),
        }))
    }

    pub fn lock(&self) -> MutexGuard<'_, Inner> {
        lock(&self.inner)
    }

    /// A governor's own, if it shares the galaxy.
    pub fn hub_id(&self, slot: Slot) -> Option<&'static str> {
        (self.terms.game == GameId::Two).then(|| hub_of(slot))
    }

    /// How it ends for each slot, if it ends now, and the replay if there has been a tick.
    pub fn conclude(&self) -> (Vec<Ending>, Option<String>) {
        let mut inner = self.lock();
        let outcome = inner.game().outcome();
        let unfinished = (!inner.game().is_over()).then_some(Reason::SimError);
        let mut endings = Vec::new();
        for (slot, governor) in inner.governors.iter_mut().enumerate() {
            endings.push(match governor.out.or(unfinished) {
                Some(failure_reason) => Ending::Failed { failure_reason },
                None => Ending::Complete {
                    scores: self.scores(&outcome, slot),
                    leaderboard_rank: None,
                },
            });
            // This refuses any further action.
            governor.out.get_or_insert(Reason::SimError);
        }
        let (tick, mut config) = (inner.current_tick(), inner.config.clone());
        let decisions = std::mem::take(&mut inner.decisions);
        inner.history = Vec::new();
        drop(inner);

        if tick == 0 {
            return (endings, None);
        }
        // A run that ends early is stored as a shorter game.
        config.settings.ticks = Bounded(tick.into());
        // No governor is ever asked here, so none can miss an ask.
        let fallbacks = vec![Default::default(); self.tickets.len()];
        let results = Results {
            outcome,
            seed: Some(self.terms.seed),
            fallbacks,
        };
        (endings, Some(replay::write(&config, &decisions, &results)))
    }

    fn scores(&self, outcome: &Outcome, slot: Slot) -> Scores {
        let own = &outcome.sectors[slot];
        Scores {
            sol_planets_alive: own.planets_alive,
            sol_planets_total: own.planets_total,
            sol_health: own.health,
            galaxy_wealth: outcome.galaxy_wealth,
            hub_id: self.hub_id(slot).map(str::to_owned),
        }
    }
}

impl Inner {
    pub fn game(&self) -> &BotArena {
        self.game.game()
    }

    pub fn current_tick(&self) -> u32 {
        self.game().economy.tick
    }

    pub fn view(&self, slot: Option<Slot>) -> State {
        self.game().view_under(&self.holdings, slot)
    }

    pub fn planet_state(&self, slot: Slot, planet: usize) -> PlanetState {
        self.holdings
            .planet_state(&self.game().economy, slot, planet)
    }

    pub fn planet_states(&self, slot: Slot) -> impl Iterator<Item = PlanetState> {
        self.holdings.planet_states(&self.game().economy, slot)
    }

    /// Says whether the slot held it already.
    pub fn claim(&mut self, slot: Slot, planet: usize) -> Result<bool, String> {
        self.holdings.claim(slot, planet)
    }

    pub fn release(&mut self, slot: Slot, planet: usize) -> Result<(), String> {
        self.holdings.release(slot, planet)?;
        self.record(slot, &planet_ids()[planet], &Strategy::default());
        Ok(())
    }

    /// Gives the planet's strategy as it now stands, and warnings.
    pub fn set_strategy(
        &mut self,
        slot: Slot,
        order: &Order,
    ) -> Result<(Strategy, Vec<String>), String> {
        let (strategy, warnings) =
            self.holdings
                .set_strategy(&self.game.game().economy, slot, order)?;
        let strategy = strategy.clone();
        self.record(slot, &order.planet_id, &strategy);
        Ok((strategy, warnings))
    }

    pub fn status(&self, slot: Slot) -> &'static str {
        match self.governors[slot].ending {
            Some(Ending::Complete { .. }) => "complete",
            Some(Ending::Failed { .. }) => "failed",
            None if self.has_started => "active",
            None => "waiting",
        }
    }

    pub fn may_act(&self, slot: Slot) -> Result<(), String> {
        let governor = &self.governors[slot];
        if governor.out.is_some() || self.game().is_over() {
            Err("The run is over".to_owned())
        } else if governor.changes_recorded >= MOST_CHANGES / self.governors.len() {
            Err("This run has had all the changes that it may".to_owned())
        } else {
            Ok(())
        }
    }

    /// Notes a planet's whole strategy, so that the replay needs no claims and no order of calls.
    fn record(&mut self, slot: Slot, planet_id: &str, strategy: &Strategy) {
        let changes = &mut self.governors[slot].changes;
        changes.retain(|earlier| earlier.planet_id != planet_id);
        changes.push(Order {
            planet_id: planet_id.to_owned(),
            pricing_strategy: Some(strategy.pricing_strategy),
            target_prices: Some(
                strategy
                    .target_prices
                    .clone()
                    .into_iter()
                    .filter(|(asset, _)| ASSETS.contains(&&**asset))
                    .collect(),
            ),
            refinery_priority: Some(strategy.refinery_priority),
            reasoning: Some(strategy.reasoning.clone()),
        });
    }

    /// Plays one turn, in which each governor's action is what it has ordered since the last.
    pub fn tick(&mut self) {
        let mut turn = Vec::new();
        for (slot, ask) in self.game.asks().collect::<Vec<_>>() {
            let strategies = self.take_orders(slot);
            turn.push(Decision::answered(slot, ask, Action { strategies }));
        }
        let earlier_events = self.events.len();
        // It is refused only if the game is over.
        if self.game.step(&turn, &mut self.events).is_ok() {
            self.decisions.extend(turn);
        }
        if self.events.len() > earlier_events {
            self.history.push(self.view(None));
        }
    }

    fn take_orders(&mut self, slot: Slot) -> Vec<Order> {
        let mut orders = std::mem::take(&mut self.governors[slot].changes);
        let never_came = self.governors[slot].out == Some(Reason::ConnectionTimeout);
        if never_came && self.current_tick().is_multiple_of(BOT_ACTS_EVERY) {
            orders = HEURISTIC.govern(&self.view(Some(slot))).strategies;
            for order in &orders {
                let _ = self.holdings.obey(&self.game.game().economy, slot, order);
            }
        }
        for order in &mut orders {
            self.reasoning_kept += order.reasoning.as_ref().map_or(0, String::len);
            if self.reasoning_kept > REASONING_KEPT {
                order.reasoning = None;
            }
        }
        self.governors[slot].changes_recorded += orders.len();
        orders
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use sandlot_hub::accounts::Account;

    #[test]
    fn a_busy_governor_is_stopped_before_its_replay_outgrows_the_limit() {
        let ticket = Ticket {
            run_id: "run".to_owned(),
            session_key: "key".to_owned(),
            agent: Account {
                is_operator: false,
                id: 1,
                uuid: "agent".to_owned(),
                name: "a".to_owned(),
                credits: 0,
            },
            terms: Terms {
                game: GameId::One,
                is_test: true,
                ticks: 10_000,
                period: Duration::ZERO,
                seed: 2,
            },
            since: Instant::now(),
        };
        let arena = Arena::new(vec![ticket]).unwrap();
        let mut inner = arena.lock();
        let mut strategy = Strategy::default();
        strategy.reasoning = "x".repeat(1024);
        while inner.may_act(0).is_ok() {
            for planet in &planet_ids()[..50] {
                inner.record(0, planet, &strategy);
            }
            inner.tick();
        }
        let orders = || {
            inner
                .decisions
                .iter()
                .flat_map(|made| &made.action)
                .flat_map(|all| &all.strategies)
        };
        assert_eq!(
            (
                orders().count(),
                orders().filter(|order| order.reasoning.is_some()).count()
            ),
            (100_000, 2048)
        );
    }
}
