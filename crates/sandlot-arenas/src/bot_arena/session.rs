//! A governor in its arena, found by its session key alone.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use sandlot_core::Slot;
use sandlot_games::bot_arena::hub_of;

use super::Lobby;
use super::arena::Arena;
use sandlot_hub::lock;
use sandlot_hub::web::{Answer, Described, Operation, Problem, bearer};

#[derive(Clone)]
pub struct Session {
    pub arena: Arc<Arena>,
    pub slot: Slot,
}

impl Described for Session {
    fn describe(operation: &mut Operation) {
        operation.needs_a_token();
    }
}

impl FromRequestParts<Lobby> for Session {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, lobby: &Lobby) -> Answer<Self> {
        let key = bearer(&parts.headers).unwrap_or_default();
        let seat = lock(&lobby.queue).seat_of_key(key);
        let (arena, slot) = seat.ok_or_else(|| {
            Problem::unauthorized("send your run's session_key as `Authorization: Bearer KEY`")
        })?;
        lobby.hub.guard.vouch_for(key);
        for (name, value) in
            url::form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes())
        {
            if name == "hub_id" && value != hub_of(slot)
                || name == "agent_id" && value != arena.tickets[slot].agent.uuid
            {
                return Err(Problem::new(
                    403,
                    format!("{name} is not the one that this session_key was given"),
                ));
            }
        }
        Ok(Self { arena, slot })
    }
}

impl Session {
    /// Notes a sign of life.
    pub fn hear(&self, present_after: Duration) {
        let mut inner = self.arena.lock();
        inner.governors[self.slot].hear(present_after);
        if !inner.has_started {
            self.arena.news.send_replace(());
        }
    }
}
