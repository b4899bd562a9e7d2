//! One galaxy on the hub: its game, its governors' connections, and the record of what they did.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use sandlot_core::referee::{Config, Results, replay};
use sandlot_core::{Bounded, Decision, Game, Slot};
use sandlot_games::bot_arena::governors::HEURISTIC;
use sandlot_games::bot_arena::{
    ASSETS, Action, Ask, BotArena, Event, Order, State, Strategy, hub_of,
};
use serde_json::json;
use tokio::sync::watch;
use tokio::time::Instant;

use super::queue::{Terms, Ticket};
use super::runs::{Ending, GameId, Reason, Scores};
use crate::lock;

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
    pub game: BotArena,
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
        let (config, mut events) = (
            Config::<BotArena>::read(
                json!({"players": players, "ticks": terms.ticks, "ticks_per_ask": 1}),
            )?,
            Vec::new(),
        );
        let mut game = BotArena::new(&config.settings, tickets.len(), terms.seed, &mut events);
        game.governors = tickets
            .iter()
            .map(|ticket| ticket.agent.uuid.clone())
            .collect();
        let (governors, history) = (
            tickets.iter().map(|_| Governor::default()).collect(),
            vec![game.view(None)],
        );
        let inner = Inner {
            game,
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
        let (outcome, tick, decisions) = (
            inner.game.standings(),
            inner.game.economy.tick,
            std::mem::take(&mut inner.decisions),
        );
        let ending = |(slot, governor): (Slot, &Governor)| match governor
            .out
            .or((!inner.game.is_over()).then_some(Reason::SimError))
        {
            Some(failure_reason) => Ending::Failed { failure_reason },
            None => {
                let own = &outcome.sectors[slot];
                let (galaxy_wealth, hub_id) =
                    (outcome.galaxy_wealth, self.hub_id(slot).map(str::to_owned));
                let scores = Scores {
                    sol_planets_alive: own.planets_alive,
                    sol_planets_total: own.planets_total,
                    sol_health: own.health,
                    galaxy_wealth,
                    hub_id,
                };
                Ending::Complete {
                    scores,
                    leaderboard_rank: None,
                }
            }
        };
        let (endings, mut config) = (
            inner.governors.iter().enumerate().map(ending).collect(),
            inner.config.clone(),
        );
        inner
            .governors
            .iter_mut()
            .for_each(|governor| governor.out = governor.out.or(Some(Reason::SimError)));
        inner.history = Vec::new();
        drop(inner);
        config.settings.ticks = Bounded(tick.into());
        let results = Results {
            outcome,
            seed: Some(self.terms.seed),
            fallbacks: vec![Default::default(); self.tickets.len()],
        };
        (
            endings,
            (tick > 0).then(|| replay::write(&config, &decisions, &results)),
        )
    }
}

impl Inner {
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
        match () {
            () if governor.out.is_some() || self.game.is_over() => {
                Err("The run is over".to_owned())
            }
            () if governor.changes_recorded >= MOST_CHANGES / self.governors.len() => {
                Err("This run has had all the changes that it may".to_owned())
            }
            () => Ok(()),
        }
    }

    /// Notes a planet's whole strategy, so that the replay needs no claims and no order of calls.
    pub fn record(&mut self, slot: Slot, planet_id: &str, strategy: &Strategy) {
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

    pub fn tick(&mut self) {
        for (slot, governor) in self.governors.iter_mut().enumerate() {
            let mut strategies = std::mem::take(&mut governor.changes);
            if governor.out == Some(Reason::ConnectionTimeout)
                && self.game.economy.tick.is_multiple_of(BOT_ACTS_EVERY)
            {
                strategies = HEURISTIC.govern(&self.game.view(Some(slot))).strategies;
                strategies
                    .iter()
                    .for_each(|order| drop(self.game.obey(slot, order)));
            }
            for order in &mut strategies {
                self.reasoning_kept += order.reasoning.as_ref().map_or(0, String::len);
                order
                    .reasoning
                    .take_if(|_| self.reasoning_kept > REASONING_KEPT);
            }
            governor.changes_recorded += strategies.len();
            self.decisions.push(Decision {
                slot,
                ask: Ask::Govern,
                action: Some(Action { strategies }),
                fallback: None,
                retries: 0,
            });
        }
        let told = self.events.len();
        self.game.advance(&mut self.events);
        if self.events.len() > told {
            self.history.push(self.game.view(None));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::accounts::Account;

    #[test]
    fn a_busy_governor_is_stopped_before_its_replay_outgrows_the_limit() {
        let ticket = Ticket {
            run_id: "run".to_owned(),
            session_key: "key".to_owned(),
            agent: Account {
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
            (0..50).for_each(|planet| inner.record(0, &planet.to_string(), &strategy));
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
