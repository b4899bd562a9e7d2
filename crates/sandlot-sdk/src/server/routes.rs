//! The HTTP face of a game: who may open which socket.

use std::collections::HashMap;
use std::sync::Arc;

use axum::Router;
use axum::extract::ws::rejection::WebSocketUpgradeRejection;
use axum::extract::ws::{Message, Utf8Bytes, WebSocketUpgrade};
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use sandlot_core::Slot;
use sandlot_core::referee::frames::REPLY_LIMIT;
use sandlot_core::referee::shared::{ACCEPTANCE, ANSWER_LIMIT};
use subtle::ConstantTimeEq;
use tokio::sync::Semaphore;

use super::sockets::{self, InputSender, Wishes};
use crate::pages::Page;

const MOST_SPECTATORS: usize = 256;

struct Gate {
    tokens: Vec<String>,
    inputs: InputSender,
    stands: Arc<Semaphore>,
    /// The most that a slot may send in one message.
    limit: usize,
}

pub fn episode(tokens: Vec<String>, page: Page, inputs: InputSender) -> Router {
    let gate = Gate::new(tokens, inputs, REPLY_LIMIT);
    let sockets = Router::new()
        .route("/player", get(player))
        .route("/global", get(spectator));
    let page = get(page);
    common()
        .route("/client/player", page.clone())
        .route("/client/global", page)
        .merge(sockets.with_state(gate))
}

/// For many episodes at once, which nobody can watch.
pub fn shared(tokens: Vec<String>, inputs: InputSender) -> Router {
    let gate = Gate::new(tokens, inputs, ANSWER_LIMIT);
    common().route("/player", get(player).with_state(gate))
}

pub fn replay(message: String, page: Page) -> Router {
    let message = Utf8Bytes::from(message);
    let send = async move |upgrade: WebSocketUpgrade| {
        limited(upgrade, REPLY_LIMIT).on_upgrade(async move |mut socket| {
            if socket.send(Message::Text(message)).await.is_ok() {
                while let Some(Ok(_)) = socket.recv().await {}
            }
        })
    };
    common()
        .route("/client/replay", get(page))
        .route("/replay", get(send))
}

fn common() -> Router {
    Router::new().route("/healthz", get("ok"))
}

fn limited(upgrade: WebSocketUpgrade, limit: usize) -> WebSocketUpgrade {
    // The read buffer is zeroed before every read, so a large one slows small frames down.
    upgrade
        .max_message_size(limit)
        .max_frame_size(limit)
        .read_buffer_size(4096)
}

impl Gate {
    fn new(tokens: Vec<String>, inputs: InputSender, limit: usize) -> Arc<Self> {
        Arc::new(Self {
            tokens,
            inputs,
            stands: Arc::new(Semaphore::new(MOST_SPECTATORS)),
            limit,
        })
    }

    fn admit(&self, query: &HashMap<String, String>) -> Option<Slot> {
        let slot: Slot = query.get("slot")?.parse().ok()?;
        let matches = self
            .tokens
            .get(slot)?
            .as_bytes()
            .ct_eq(query.get("token")?.as_bytes());
        bool::from(matches).then_some(slot)
    }
}

async fn player(
    State(gate): State<Arc<Gate>>,
    Query(query): Query<HashMap<String, String>>,
    upgrade: Result<WebSocketUpgrade, WebSocketUpgradeRejection>,
) -> Response {
    let Some(slot) = gate.admit(&query) else {
        return (StatusCode::FORBIDDEN, "wrong slot or token").into_response();
    };
    let wishes = Wishes {
        may_return: query.contains_key("hold"),
        wants_views: query.contains_key("views"),
        shares: query.contains_key(ACCEPTANCE),
    };
    let (inputs, limit) = (gate.inputs.clone(), gate.limit);
    let seat = move |socket| sockets::seat(socket, slot, wishes, inputs);
    upgrade
        .map(|upgrade| limited(upgrade, limit).on_upgrade(seat))
        .into_response()
}

async fn spectator(State(gate): State<Arc<Gate>>, upgrade: WebSocketUpgrade) -> Response {
    let Ok(place) = gate.stands.clone().try_acquire_owned() else {
        return (StatusCode::SERVICE_UNAVAILABLE, "too many spectators").into_response();
    };
    limited(upgrade, REPLY_LIMIT).on_upgrade(async move |socket| {
        sockets::spectator(socket, gate.inputs.clone()).await;
        drop(place);
    })
}
