//! Runs that wait, and the arenas that they are given.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use sandlot_base::text::sha256_hex;
use sandlot_core::Slot;
use sandlot_games::bot_arena::economy::SECTORS;
use serde_json::json;
use tokio::time::Instant;

use super::arena::Arena;
use super::runs::GameId;
use super::{Lobby, Settings, clock};
use sandlot_hub::accounts::Account;
use sandlot_hub::lock;

/// An agent may still call tools after the end.
const KEPT_AFTER_THE_END: Duration = Duration::from_secs(15 * 60);
const MOST_FINISHED: usize = 256;

/// Only runs on the same terms share a galaxy.
#[derive(Clone, Copy, PartialEq)]
pub struct Terms {
    pub game: GameId,
    pub is_test: bool,
    pub ticks: u32,
    pub period: Duration,
    pub seed: u64,
}

#[derive(Clone)]
pub struct Ticket {
    pub run_id: String,
    pub session_key: String,
    pub agent: Account,
    pub terms: Terms,
    pub since: Instant,
}

pub type Seat = (Arc<Arena>, Slot);

#[derive(Default)]
pub struct RunQueue {
    pub waiting: Vec<Ticket>,
    pub running: usize,
    by_run: HashMap<String, Seat>,
    /// By the hash of the key, so that a look-up's time tells nothing of it.
    by_key: HashMap<String, Seat>,
    pub finished: VecDeque<(Instant, Arc<Arena>)>,
}

impl RunQueue {
    /// Among those who wait for the same game, from 1.
    pub fn position(&self, run_id: &str) -> Option<usize> {
        let index = self
            .waiting
            .iter()
            .position(|ticket| ticket.run_id == run_id)?;
        Some(
            self.waiting[..=index]
                .iter()
                .filter(|ahead| ahead.terms.game == self.waiting[index].terms.game)
                .count(),
        )
    }

    pub fn seat_of_run(&self, run_id: &str) -> Option<Seat> {
        self.by_run.get(run_id).cloned()
    }

    /// The runs that are under way or have only just ended, the latest first.
    pub fn seats(&self) -> Vec<Seat> {
        let mut seats: Vec<_> = self.by_run.values().cloned().collect();
        seats.sort_by_key(|(arena, slot)| (std::cmp::Reverse(arena.opened), *slot));
        seats
    }

    pub fn seat_of_key(&self, key: &str) -> Option<Seat> {
        self.by_key.get(&sha256_hex(key.as_bytes())).cloned()
    }

    /// The earliest that can start now.
    fn next_group(&self, gathering: Duration) -> Option<Vec<Ticket>> {
        self.waiting.iter().find_map(|first| {
            let seats = if first.terms.game == GameId::One {
                1
            } else {
                SECTORS.len()
            };
            let party: Vec<_> = self
                .waiting
                .iter()
                .filter(|ticket| ticket.terms == first.terms)
                .take(seats)
                .collect();
            let has_gathered = party.len() == seats
                || party
                    .get(1)
                    .is_some_and(|second| second.since.elapsed() >= gathering);
            has_gathered.then(|| party.into_iter().cloned().collect())
        })
    }

    fn seat_next(&mut self, settings: &Settings) -> Option<Result<Arc<Arena>, String>> {
        let party =
            (self.running < settings.arenas).then(|| self.next_group(settings.gathering))??;
        Some(Arena::new(party).inspect(|arena| {
            self.waiting.retain(|ticket| {
                arena
                    .tickets
                    .iter()
                    .all(|seated| seated.run_id != ticket.run_id)
            });
            for (slot, ticket) in arena.tickets.iter().enumerate() {
                self.by_run
                    .insert(ticket.run_id.clone(), (arena.clone(), slot));
                self.by_key.insert(
                    sha256_hex(ticket.session_key.as_bytes()),
                    (arena.clone(), slot),
                );
            }
            self.running += 1;
        }))
    }

    fn forget_old(&mut self) {
        while self.finished.len() > MOST_FINISHED
            || self
                .finished
                .front()
                .is_some_and(|(ended, _)| ended.elapsed() > KEPT_AFTER_THE_END)
        {
            for ticket in self
                .finished
                .pop_front()
                .iter()
                .flat_map(|(_, arena)| &arena.tickets)
            {
                self.by_run.remove(&ticket.run_id);
                self.by_key
                    .remove(&sha256_hex(ticket.session_key.as_bytes()));
            }
        }
    }
}

/// Gives waiting runs their arenas, until the hub stops.
pub async fn dispatch(lobby: Lobby) {
    while !lobby.hub.stop.is_cancelled() {
        let seated = lock(&lobby.queue).seat_next(&lobby.settings);
        match seated {
            Some(Ok(arena)) => {
                lobby.hub.tasks.spawn(clock::run(lobby.clone(), arena));
                continue;
            }
            Some(Err(why)) => lobby.hub.log("arena_failed", json!({"error": why})),
            None => {}
        }
        lock(&lobby.queue).forget_old();
        let _ = tokio::time::timeout(Duration::from_millis(250), lobby.changed.notified()).await;
    }
}
