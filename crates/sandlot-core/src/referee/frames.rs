//! The ask protocol as JSON: the only place where the referee's types meet the wire.

use std::time::Duration;

use sandlot_base::json;
use sandlot_base::json::Object;
use serde::Serialize;
use serde_json::Value;

use super::config::Player;
use super::machine::{Asked, Rejected};
use super::{Invalid, Referee, Reply, Results};
use crate::{Game, Legal, Miss, Misspelling, Slot, play_by_play};

/// The most that a slot may send in one message.
pub const REPLY_LIMIT: usize = 64 * 1024;

/// What the referee sends to slots and to spectators.
#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case", bound = "")]
pub enum Frame<'a, G: Game> {
    /// An ask.
    Observation {
        /// The game's name.
        game: &'a str,
        /// Who is asked.
        slot: Slot,
        /// What it is asked.
        ask: G::Ask,
        /// Counts this slot's asks, from 1.
        ask_id: u64,
        /// The time left to answer.
        timeout_seconds: f64,
        /// The seed for the policy's own dice.
        policy_seed: u64,
        /// The choices that it has.
        legal: Legal,
        /// Only on a connection's first ask, and only if the game has one.
        #[serde(skip_serializing_if = "Option::is_none")]
        action_schema: Option<Value>,
        /// The slot's view.
        state: G::View,
        /// What has become public since its previous ask.
        events: &'a [G::Event],
        /// Why its previous answer did not count.
        #[serde(skip_serializing_if = "Option::is_none")]
        rejected: Option<&'a Rejected>,
    },
    /// The last frame.
    Final {
        /// `None` for a spectator.
        #[serde(skip_serializing_if = "Option::is_none")]
        slot: Option<Slot>,
        /// What the receiver has not been sent yet.
        events: &'a [G::Event],
        /// They hold no seed.
        results: &'a Results<G>,
    },
    /// A spectator's first frame, with all events so far.
    State {
        /// The game's name.
        game: &'a str,
        /// By slot.
        players: &'a [Player],
        /// The state, and every event so far.
        #[serde(flatten)]
        news: News<'a, G>,
    },
    /// A spectator's later frames.
    Events(News<'a, G>),
    /// Only for a person's page: what its slot may know, also between its asks.
    View {
        /// The slot's view.
        state: G::View,
        /// The same as an image.
        #[serde(skip_serializing_if = "Option::is_none")]
        picture: Option<String>,
    },
}

/// The public state, and the events that led to it.
#[derive(Serialize)]
#[serde(bound = "")]
pub struct News<'a, G: Game> {
    state: G::View,
    #[serde(skip_serializing_if = "Option::is_none")]
    picture: Option<String>,
    events: &'a [G::Event],
    lines: Vec<String>,
}

impl<'a, G: Game> News<'a, G> {
    /// With the events from number `from` on.
    pub fn since(from: usize, referee: &'a Referee<G>, players: &[Player]) -> Self {
        let events = &referee.events()[from..];
        let lines = play_by_play::<G>(events, &Player::names(players));
        Self {
            state: referee.public_view(),
            picture: referee.game().picture(None),
            events,
            lines,
        }
    }
}

impl<'a, G: Game> Frame<'a, G> {
    /// The frame that puts `asked` to its slot at the time `now`.
    pub fn observation(asked: Asked<'a, G>, now: Duration) -> Self {
        Self::Observation {
            game: asked.name,
            slot: asked.slot,
            ask: asked.ask,
            ask_id: asked.ask_id,
            timeout_seconds: asked.due.saturating_sub(now).as_micros() as f64 / 1e6,
            policy_seed: asked.policy_seed,
            legal: asked.legal(),
            action_schema: asked.is_first.then(|| asked.action_schema()).flatten(),
            state: asked.state,
            events: asked.events,
            rejected: asked.rejected,
        }
    }
}

/// A slot's message, read as far as is possible without knowing which ask it answers.
#[derive(Debug)]
pub struct Answer {
    /// The ask that it says it answers.
    pub ask_id: Option<u64>,
    action: Result<Object, Invalid>,
    /// The keys beside the action.
    envelope: Object,
}

impl Answer {
    /// Reads any bytes. What is wrong with them comes out of [`Self::check`].
    pub fn read(message: &[u8]) -> Self {
        let invalid = |reason, detail| Self {
            action: Err(Invalid { reason, detail }),
            ..Self::bare(Object::new())
        };
        let mut reply = match serde_json::from_slice(message) {
            Ok(Value::Object(reply)) => reply,
            Ok(other) => {
                return invalid(Miss::IllegalAction, wrong_shape("the reply", Some(&other)));
            }
            Err(error) => {
                return invalid(Miss::InvalidJson, format!("the reply is not JSON: {error}"));
            }
        };
        let ask_id = match reply.get("ask_id").filter(|id| !id.is_null()) {
            None => None,
            Some(id) => match id.as_f64().filter(|id| id.fract() == 0.0) {
                Some(id) => Some(id as u64),
                None => {
                    let detail = format!("ask_id must be a whole number, got {}", json::brief(id));
                    return invalid(Miss::IllegalAction, detail);
                }
            },
        };
        let action = match (reply.swap_remove("action"), reply.get("type")) {
            (Some(Value::Object(action)), Some(kind)) if kind == "action" => Ok(action),
            (Some(other), Some(kind)) if kind == "action" => Err(format!(
                "action is {}; it must be an object with the ask's fields",
                json::brief(&other)
            )),
            (None, Some(kind)) if kind == "action" => Err(wrong_shape("action", None)),
            (_, kind) => Err(wrong_shape("type", kind)),
        };
        let action = action.map_err(|detail| Invalid {
            reason: Miss::IllegalAction,
            detail,
        });
        Self {
            ask_id,
            action,
            envelope: reply,
        }
    }

    /// An action that came with no envelope.
    pub fn bare(action: Object) -> Self {
        Self {
            ask_id: None,
            action: Ok(action),
            envelope: Object::new(),
        }
    }

    /// Only for a valid answer, since an invalid one is told what is wrong with it.
    pub fn misspelling<G: Game>(&self, game: &G, slot: Slot, ask: G::Ask) -> Option<Misspelling> {
        let found = game
            .misspelling(slot, ask, self.action.as_ref().ok()?)
            .or_else(|| Misspelling::find(&self.envelope, &["type", "ask_id"]))?;
        self.check(game, slot, ask).is_ok().then_some(found)
    }

    /// The action, if this is a valid answer to `ask` in this state.
    pub fn check<G: Game>(&self, game: &G, slot: Slot, ask: G::Ask) -> Result<G::Action, Invalid> {
        let action = self.action.as_ref().map_err(Invalid::clone)?;
        game.parse(slot, ask, action).map_err(|detail| Invalid {
            reason: Miss::IllegalAction,
            detail,
        })
    }
}

impl<G: Game> Referee<G> {
    /// [`Referee::handle_reply`] for a reply that came as JSON.
    pub fn handle_answer(&mut self, now: Duration, slot: Slot, answer: &Answer) -> Reply {
        self.handle_reply(now, slot, answer.ask_id, |game, slot, ask| {
            answer.check(game, slot, ask)
        })
    }
}

fn wrong_shape(part: &str, found: Option<&Value>) -> String {
    let found = found.map_or("missing".to_owned(), json::brief);
    format!(r#"{part} is {found}; reply with {{"type":"action","action":{{…}}}}"#)
}
