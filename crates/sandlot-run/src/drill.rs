//! Players that misbehave on purpose. They need no knowledge of a game, and run inside sandlot.

use std::future::pending;
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use sandlot_base::json::Object;
use sandlot_core::Legal;
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio_tungstenite::WebSocketStream;
use tungstenite::Message;

type Socket = WebSocketStream<TcpStream>;

const FLOOD_MESSAGES: usize = 20_000;
/// How long `drop` stays in a game whose turns it cannot count.
const STAY: Duration = Duration::from_secs(1);

/// A way in which a player misbehaves on purpose.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Drill {
    /// Never connects.
    Absent,
    /// Reads, and never answers.
    Silent,
    /// Answers with what is not JSON.
    Garbage,
    /// Answers with JSON of the wrong shape.
    Illegal,
    /// Sends without being asked, as fast as it can.
    Flood,
    /// Connects, and never reads.
    Deaf,
    /// Plays a little, and vanishes without a goodbye.
    Drop,
    /// Twice answers an ask only when the next is open. Both late replies are illegal, so a game
    /// that takes one shows it.
    Late,
}

impl Drill {
    /// Every drill.
    pub const ALL: [Self; 8] = [
        Self::Absent,
        Self::Silent,
        Self::Garbage,
        Self::Illegal,
        Self::Flood,
        Self::Deaf,
        Self::Drop,
        Self::Late,
    ];

    /// What follows `drill:` in a `PLAYER`.
    pub fn name(self) -> &'static str {
        [
            "absent", "silent", "garbage", "illegal", "flood", "deaf", "drop", "late",
        ][self as usize]
    }

    /// The drill that has this name.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|drill| drill.name() == name)
    }

    /// From each list in an observation's `legal`, the item at `position`, or else the last.
    pub fn plain_action(observation: &Value, position: usize) -> Object {
        Legal::select(&observation["legal"], |choices| {
            choices.get(position).or(choices.last())
        })
    }

    /// Misbehaves on the socket that `connect` gives, until the game closes it.
    pub async fn play(self, connect: impl Future<Output = Option<Socket>>, ask_protocol: bool) {
        if self == Self::Absent {
            return;
        }
        let Some(mut socket) = connect.await else {
            return;
        };
        match self {
            Self::Deaf => pending().await,
            Self::Flood => flood(socket).await,
            Self::Drop if !ask_protocol => {
                drop(tokio::time::timeout(STAY, socket.take(3).count()).await)
            }
            _ => {
                // Some games wait for a player's first word.
                if !ask_protocol {
                    self.send(&mut socket, &Value::Null, 0).await;
                }
                self.respond(socket, ask_protocol).await;
            }
        }
    }

    async fn respond(self, mut socket: Socket, ask_protocol: bool) {
        let mut asks = 0;
        while let Some(Ok(message)) = socket.next().await {
            let is_data = message.is_text() || message.is_binary();
            let frame = serde_json::from_slice::<Value>(&message.into_data()).unwrap_or_default();
            if !is_data || ask_protocol && frame["type"] != "observation" {
                continue;
            }
            asks += 1;
            if self == Self::Drop && asks > 1 {
                return;
            }
            self.send(&mut socket, &frame, asks).await;
        }
    }

    /// What this drill says to its `ask`th observation.
    async fn send(self, socket: &mut Socket, observation: &Value, ask: usize) {
        let reply = |action: Object, id: Option<u64>| {
            Message::text(json!({"type": "action", "action": action, "ask_id": id}).to_string())
        };
        let id = observation["ask_id"].as_u64();
        let legal = || reply(Self::plain_action(observation, 0), id);
        let messages = match (self, ask) {
            (Self::Garbage, _) if ask % 3 == 2 => vec![Message::binary(&b"\xff\x00\xfe"[..])],
            (Self::Garbage, _) => vec![Message::text(["{\"type\": \"act", "¿garbage?"][ask % 3])],
            (Self::Illegal, _) => vec![Message::text(
                ["{}", "[]", r#"{"type":"action","action":7}"#, "null"][ask % 4],
            )],
            (Self::Late, 2) => {
                vec![
                    reply(Object::new(), id.map(|id| id.saturating_sub(1))),
                    legal(),
                ]
            }
            (Self::Late, 4) => vec![Message::text(r#"{"type":"action","action":{}}"#), legal()],
            (Self::Late, 5..) | (Self::Drop, _) => vec![legal()],
            _ => Vec::new(),
        };
        for message in messages {
            let _ = socket.send(message).await;
        }
    }
}

async fn flood(socket: Socket) {
    let (mut sink, stream) = socket.split();
    let message = Message::text(json!({"flood": "x".repeat(256)}).to_string());
    let send = async {
        for _ in 0..FLOOD_MESSAGES {
            sink.feed(message.clone()).await.ok()?;
            tokio::task::consume_budget().await;
        }
        sink.flush().await.ok()
    };
    tokio::join!(
        send,
        stream
            .take_while(|message| std::future::ready(message.is_ok()))
            .count()
    );
}
