//! A governor's events, as a stream or by polling. Both read the arena as it is now, so a slow
//! reader misses ticks and holds nothing up.

use std::convert::Infallible;
use std::time::Duration;

use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, HeaderName};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use sandlot_base::json;
use sandlot_games::bot_arena::PlanetState;
use sandlot_io::random;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;
use tokio::sync::watch;

use super::arena::PRESENT_BY_STREAM;
use super::runs::{Ending, Reason, Scores};
use super::session::Session;
use sandlot_hub::web::{Answer, Body, Json};

const PING_AFTER: Duration = Duration::from_secs(15);

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Event {
    ConnectionReady {
        connection_id: String,
    },
    SimStarted {
        run_id: String,
        total_ticks: u32,
    },
    TickUpdate {
        tick: u32,
        snapshot: Snapshot,
    },
    SimComplete {
        run_id: String,
        scores: Option<Scores>,
        #[serde(skip_serializing_if = "Option::is_none")]
        failure_reason: Option<Reason>,
    },
}

#[derive(Serialize)]
struct Snapshot {
    tick: u32,
    #[serde(serialize_with = "by_id")]
    planets: Vec<PlanetState>,
}

fn by_id<S: Serializer>(planets: &[PlanetState], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(planets.iter().map(|planet| (&planet.id, planet)))
}

/// What a reader has been told.
struct Cursor {
    has_started: bool,
    tick: i64,
    has_ended: bool,
}

impl Cursor {
    fn catch_up(&mut self, Session { arena, slot }: &Session) -> Vec<Event> {
        let (inner, run_id, mut events) = (arena.lock(), &arena.tickets[*slot].run_id, Vec::new());
        let tick = inner.current_tick();
        if inner.has_started && !std::mem::replace(&mut self.has_started, true) {
            events.push(Event::SimStarted {
                run_id: run_id.clone(),
                total_ticks: arena.terms.ticks,
            });
        }
        if tick > 0 && i64::from(tick) > std::mem::replace(&mut self.tick, tick.into()) {
            events.push(Event::TickUpdate {
                tick,
                snapshot: Snapshot {
                    tick,
                    planets: inner.planet_states(*slot).collect(),
                },
            });
        }
        if let Some(ending) = inner.governors[*slot].ending.clone() {
            let (scores, failure_reason) = match ending {
                Ending::Complete { scores, .. } => (Some(scores), None),
                Ending::Failed { failure_reason } => (None, Some(failure_reason)),
            };
            self.has_ended = true;
            events.push(Event::SimComplete {
                run_id: run_id.clone(),
                scores,
                failure_reason,
            });
        }
        events
    }
}

/// Counts as its governor's connection for as long as it exists.
struct Reader {
    session: Session,
    connection_id: String,
    cursor: Cursor,
    news: watch::Receiver<()>,
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.session.hear(PRESENT_BY_STREAM);
        self.session.arena.lock().governors[self.session.slot].open_streams -= 1;
    }
}

impl Reader {
    async fn next(mut self) -> Option<(String, Self)> {
        loop {
            self.news.mark_unchanged();
            let is_current = self.session.arena.lock().governors[self.session.slot]
                .connection_id
                .as_ref()
                == Some(&self.connection_id);
            if self.cursor.has_ended || !is_current {
                return None;
            }
            let events = self.cursor.catch_up(&self.session);
            if !events.is_empty() {
                return Some((events.iter().map(line).collect(), self));
            } else if tokio::time::timeout(PING_AFTER, self.news.changed())
                .await
                .is_err()
            {
                return Some((": ping\n\n".to_owned(), self));
            }
        }
    }
}

fn line(event: &Event) -> String {
    format!("data: {}\n\n", json::compact(event))
}

pub async fn stream(session: Session) -> Answer<Response> {
    let connection_id = random::uuid()?;
    let tick = {
        let mut inner = session.arena.lock();
        let governor = &mut inner.governors[session.slot];
        governor.hear(PRESENT_BY_STREAM);
        (governor.connection_id, governor.open_streams) =
            (Some(connection_id.clone()), governor.open_streams + 1);
        inner.current_tick().into()
    };
    // The governor's older stream learns from this that it is to end.
    session.arena.news.send_replace(());
    let first = line(&Event::ConnectionReady {
        connection_id: connection_id.clone(),
    });
    let reader = Reader {
        news: session.arena.news.subscribe(),
        session,
        connection_id,
        cursor: Cursor {
            has_started: false,
            tick,
            has_ended: false,
        },
    };
    let lines = stream::iter([first])
        .chain(stream::unfold(reader, Reader::next))
        .map(Ok::<_, Infallible>);
    let headers = [
        (CONTENT_TYPE, "text/event-stream"),
        (CACHE_CONTROL, "no-store"),
        (HeaderName::from_static("x-accel-buffering"), "no"),
    ];
    Ok((headers, axum::body::Body::from_stream(lines)).into_response())
}

#[derive(Deserialize, JsonSchema)]
pub struct Since {
    last_tick: Option<i64>,
}

#[derive(Serialize, JsonSchema)]
pub struct Polled {
    tick: u32,
    status: &'static str,
    connection_id: String,
    #[schemars(with = "Vec<Value>")]
    events: Vec<Event>,
}

pub async fn poll(session: Session, Body(since): Body<Since>) -> Answer<Json<Polled>> {
    session.hear(Duration::ZERO);
    let (seen, fresh) = (since.last_tick.unwrap_or(-1), random::uuid()?);
    // Read first, so that an agent that takes this tick for its next poll cannot skip one that it was not sent.
    let (tick, status, connection_id) = {
        let mut inner = session.arena.lock();
        (
            inner.current_tick(),
            inner.status(session.slot),
            inner.governors[session.slot]
                .connection_id
                .get_or_insert(fresh)
                .clone(),
        )
    };
    let events = Cursor {
        has_started: seen >= 1,
        tick: seen,
        has_ended: false,
    }
    .catch_up(&session);
    Ok(Json(Polled {
        tick,
        status,
        connection_id,
        events,
    }))
}
