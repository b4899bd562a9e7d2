//! The scripted game's routes: health, pages, and the sockets of players and spectators.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};

use crate::web::{Message, Request, Socket, next_text, tungstenite};
use crate::{Flaws, hang};

pub type Spectators = Arc<Mutex<Vec<Sender<String>>>>;

pub struct Door {
    flaws: Flaws,
    tokens: Vec<String>,
    arrive: Sender<(usize, Socket)>,
    leave: Sender<()>,
    spectators: Spectators,
    /// Slot 0 takes no token any more.
    is_spent: AtomicBool,
}

impl Door {
    pub fn new(
        flaws: Flaws,
        tokens: Value,
        arrive: Sender<(usize, Socket)>,
        leave: Sender<()>,
        spectators: Spectators,
    ) -> Self {
        let tokens = serde_json::from_value(tokens).unwrap();
        Self {
            flaws,
            tokens,
            arrive,
            leave,
            spectators,
            is_spent: false.into(),
        }
    }

    pub fn handle(&self, request: Request) {
        let has = |flaw| self.flaws.has(flaw);
        match &*request.path {
            "/healthz" if has("never-healthy") => request.reply(503),
            "/healthz" if has("health-204") => request.reply(204),
            "/client/player" if has("no-player-page") => request.reply(404),
            "/client/player" if has("player-page-redirects") => request.reply(302),
            "/client/player" if has("page-spends-token") => {
                self.is_spent.store(true, Relaxed);
                request.reply(200);
            }
            "/client/global" if has("no-global-page") => request.reply(404),
            "/client/global" if has("token-on-page") => {
                request.reply_with(200, &self.tokens.concat())
            }
            "/healthz" | "/client/player" | "/client/global" => request.reply(200),
            "/player" => self.admit(request),
            "/global" if !has("no-global") => self.spectate(request.upgrade()),
            _ => request.reply(404),
        }
    }

    fn admit(&self, request: Request) {
        let has = |flaw| self.flaws.has(flaw);
        let field = |name| {
            request
                .query
                .split('&')
                .find_map(|pair| pair.strip_prefix(name))
        };
        let (slot, token) = (
            field("slot=").unwrap().parse::<usize>().unwrap(),
            field("token="),
        );
        let is_right = match token {
            _ if slot == 0 && self.is_spent.load(Relaxed) => false,
            Some(token) if has("takes-any-slots-token") => {
                self.tokens.iter().any(|its| its == token)
            }
            Some(token) => token == self.tokens[slot],
            None => has("token-is-optional"),
        };
        match is_right {
            true if has("ignores-players") => hang(),
            true if has("fails-on-good-tokens") => request.reply(500),
            true => drop(self.arrive.send((slot, request.upgrade()))),
            false if has("accepts-bad-token") => request.upgrade().send("hi".into()).unwrap(),
            false if has("bad-token-stays-open") => drop(next_text(&mut request.upgrade())),
            false if has("bad-token-closes") => drop(request.upgrade().close(None)),
            false if has("bad-token-404") => request.reply(404),
            false => {
                self.is_spent
                    .fetch_or(has("bad-token-takes-the-slot"), Relaxed);
                request.reply(403);
            }
        }
    }

    fn spectate(&self, mut socket: Socket) {
        let (sender, frames) = mpsc::channel();
        let tokens = self.flaws.has("token-in-feed").then_some(&self.tokens);
        if self.flaws.has("empty-global") {
            sender.send(String::new()).unwrap();
        } else if !self.flaws.has("mute-global") {
            sender
                .send(json!({"type": "state", "tokens": tokens}).to_string())
                .unwrap();
        }
        self.spectators.lock().unwrap().push(sender);
        socket
            .get_ref()
            .set_read_timeout(Some(Duration::from_millis(2)))
            .unwrap();
        loop {
            let frames = frames.try_iter().filter(|_| !self.flaws.has("mute-global"));
            frames.for_each(|frame| drop(socket.send(Message::text(frame))));
            if self.flaws.has("deaf-global") {
                hang();
            }
            if socket.read().is_err_and(|error| !is_timeout(&error)) {
                if self.flaws.has("dies-with-its-viewer") {
                    std::process::exit(8);
                }
                return self.leave.send(()).unwrap_or_default();
            }
        }
    }
}

pub fn is_timeout(error: &tungstenite::Error) -> bool {
    matches!(error, tungstenite::Error::Io(error) if error.kind() == std::io::ErrorKind::WouldBlock)
}
