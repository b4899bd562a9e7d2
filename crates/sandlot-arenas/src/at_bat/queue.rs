//! Pairing agents. Whoever waited pitches, and both pay in the transaction that pairs them.

use std::collections::HashMap;
use std::time::Duration;

use sandlot_core::Slot;
use sandlot_games::at_bat::{BATTER, PITCHER};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;
use tokio::time::Instant;

use super::live::NewAtBat;
use super::view::{MARKS, Seat, Status};
use super::{Arena, tables};
use crate::payments;
use sandlot_hub::accounts::Account;
use sandlot_hub::lock;
use sandlot_hub::web::{Answer, Problem};

/// An agent that has not called for so long has left, and is not charged for a match that it would miss.
const ABSENT_AFTER: Duration = Duration::from_secs(120);
const MOST_LIVE: usize = 10_000;

#[derive(Default)]
pub struct Queue {
    /// There is never a second, since that makes a pair.
    waiting: Option<(Account, Instant)>,
    /// By account, its latest match.
    seated: HashMap<i64, Seated>,
}

struct Seated {
    match_id: String,
    slot: Slot,
    /// Until it has been told, a call is its poll for this match, even if that is over.
    is_told: bool,
}

#[derive(Serialize, JsonSchema)]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum Place {
    Queued,
    Matched {
        match_id: String,
        mark: &'static str,
    },
}

/// `entry` is the address at which a credit is bought.
pub async fn join(arena: Arena, agent: Account, entry: String) -> Answer<Place> {
    let mut queue = arena.queue.lock().await;
    if let Some(seated) = queue.seated.get_mut(&agent.id)
        && (!seated.is_told || is_live(&arena, &seated.match_id))
    {
        seated.is_told = true;
        return Ok(Place::Matched {
            match_id: seated.match_id.clone(),
            mark: MARKS[seated.slot],
        });
    }
    let unpaid = Problem::new(402, format!("a match costs one credit; buy it at {entry}"))
        .code("no_credit")
        .and(json!({"entry": entry, "player_id": agent.uuid}));
    if arena.x402.is_some() && agent.credits == 0 {
        return Err(unpaid);
    }
    if lock(&arena.live).len() >= MOST_LIVE {
        return Err(Problem::too_many("the arena is full", 5));
    }
    if let Some((pitcher, last_call)) = queue.waiting.clone()
        && pitcher.id != agent.id
        && last_call.elapsed() < ABSENT_AFTER
        && let Some(match_id) = start(&arena, [&pitcher, &agent], unpaid).await?
    {
        if queue.seated.len() > 4 * MOST_LIVE {
            queue
                .seated
                .retain(|_, seated| is_live(&arena, &seated.match_id));
        }
        for (slot, account) in [(PITCHER, &pitcher), (BATTER, &agent)] {
            let seated = Seated {
                match_id: match_id.clone(),
                slot,
                is_told: slot == BATTER,
            };
            queue.seated.insert(account.id, seated);
        }
        queue.waiting = None;
        return Ok(Place::Matched {
            match_id,
            mark: MARKS[BATTER],
        });
    }
    queue.waiting = Some((agent, Instant::now()));
    Ok(Place::Queued)
}

fn is_live(arena: &Arena, id: &str) -> bool {
    arena
        .find_live(id)
        .is_some_and(|live| live.view().status == Status::Live)
}

/// Charges both agents, and gives the id of their match. Gives `None` if the pitcher cannot pay,
/// and fails with `unpaid` if the batter cannot.
async fn start(arena: &Arena, agents: [&Account; 2], unpaid: Problem) -> Answer<Option<String>> {
    let seats = agents.map(|account| Seat {
        name: account.name.clone(),
        agent_id: Some(account.uuid.clone()),
        ..Seat::default()
    });
    let at_bat = NewAtBat::new(arena, seats)?;
    let [pitcher, batter] = agents.map(|account| account.id);
    let is_paid = arena.x402.is_some();
    let stored = arena.hub.write(move |store| {
        // The operator may have taken a credit away while the pitcher waited.
        if is_paid && !payments::spend(store, pitcher)? {
            return Ok(None);
        }
        // This error undoes the pitcher's payment too.
        if is_paid && !payments::spend(store, batter)? {
            return Err(unpaid);
        }
        tables::add(store, &at_bat.view, [Some(pitcher), Some(batter)], is_paid)?;
        Ok(Some(at_bat))
    });
    let Some(at_bat) = stored.await? else {
        return Ok(None);
    };
    let match_id = at_bat.view.match_id.clone();
    at_bat.begin(arena, |_| None);
    Ok(Some(match_id))
}
