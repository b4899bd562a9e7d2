//! Pairing agents. Whoever waited pitches, and both pay in the transaction that pairs them.

use std::collections::HashMap;
use std::time::Duration;

use sandlot_core::Slot;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;
use tokio::time::Instant;

use super::table::NewAtBat;
use super::view::{MARKS, Seat, Status};
use crate::accounts::Account;
use crate::web::{Answer, Problem};
use crate::{Hub, lock, payments};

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

pub async fn join(hub: Hub, agent: Account, entry: String) -> Answer<Place> {
    let (park, mut queue) = (&hub.ballpark, hub.ballpark.queue.lock().await);
    let is_live = |id: &str| {
        park.table(id)
            .is_some_and(|table| table.view().status == Status::Live)
    };
    if let Some(seated) = queue
        .seated
        .get_mut(&agent.id)
        .filter(|seated| !seated.is_told || is_live(&seated.match_id))
    {
        seated.is_told = true;
        return Ok(Place::Matched {
            match_id: seated.match_id.clone(),
            mark: MARKS[seated.slot],
        });
    }
    let is_paid = park.till.is_some();
    let unpaid = Problem::new(402, format!("a match costs one credit; buy it at {entry}"))
        .code("no_credit")
        .and(json!({"entry": entry, "player_id": agent.uuid}));
    if is_paid && agent.credits == 0 {
        return Err(unpaid);
    } else if lock(&park.live).len() >= MOST_LIVE {
        return Err(Problem::too_many("the arena is full", 5));
    }
    let rival = queue
        .waiting
        .clone()
        .filter(|(other, called)| other.id != agent.id && called.elapsed() < ABSENT_AFTER);
    if let Some((pitcher, _)) = rival {
        let seat = |account: &Account| Seat {
            name: account.name.clone(),
            agent_id: Some(account.uuid.clone()),
            ..Seat::default()
        };
        let (fixture, ids) = (
            NewAtBat::new(&hub, [&pitcher, &agent].map(seat))?,
            [pitcher.id, agent.id],
        );
        let paired = hub.write(move |store| {
            // The operator may have taken a credit away meanwhile.
            if is_paid && store.number("SELECT credits FROM accounts WHERE id = ?", [ids[0]])? == 0
            {
                return Ok(None);
            } else if is_paid
                && !(payments::spend(store, ids[0])? && payments::spend(store, ids[1])?)
            {
                return Err(unpaid);
            }
            Ok(fixture
                .store(store, ids.map(Some), is_paid)
                .map(|()| Some(fixture))?)
        });
        if let Some(fixture) = paired.await? {
            let match_id = fixture.view.match_id.clone();
            fixture.begin(&hub, |_| None);
            if queue.seated.len() > 4 * MOST_LIVE {
                queue.seated.retain(|_, seated| is_live(&seated.match_id));
            }
            queue.seated.extend((0..2).map(|slot| {
                (
                    ids[slot],
                    Seated {
                        match_id: match_id.clone(),
                        slot,
                        is_told: slot == 1,
                    },
                )
            }));
            queue.waiting = None;
            return Ok(Place::Matched {
                match_id,
                mark: MARKS[1],
            });
        }
    }
    queue.waiting = Some((agent, Instant::now()));
    Ok(Place::Queued)
}
