//! Hide and guess, on the ask protocol: slot 0 hides a number, and slot 1 guesses it.
//!
//! It shares no code with sandlot's referee. It is sound unless it is given flaws, as arguments
//! or in its config's `flaws`.

use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::web::{self, Message, Request, Socket, next_text, tungstenite};
use crate::{hang, path_in, variable, write_private};

const ROUNDS: u64 = 5;

#[derive(Clone)]
struct Flaws(Vec<String>);

impl Flaws {
    fn has(&self, flaw: &str) -> bool {
        self.0.iter().any(|given| given == flaw)
    }
}

struct Game {
    flaws: Flaws,
    timeout: Duration,
    seats: [Option<Socket>; 2],
    spectators: Arc<Mutex<Vec<Sender<String>>>>,
    events: [Vec<Value>; 2],
    fallbacks: [Value; 2],
    decisions: Vec<Value>,
    /// Late replies that each slot may yet send.
    debts: [usize; 2],
}

pub fn main(flaws: &[String]) {
    let mut flaws = Flaws(flaws.to_vec());
    let address = format!("{}:{}", variable("COGAME_HOST"), variable("COGAME_PORT"));
    if !variable("COGAME_LOAD_REPLAY_URI").is_empty() {
        return serve_replay(&address, flaws);
    }
    let config: Value =
        serde_json::from_slice(&std::fs::read(path_in("COGAME_CONFIG_URI")).unwrap()).unwrap();
    flaws
        .0
        .extend(serde_json::from_value::<Vec<String>>(config["flaws"].clone()).unwrap_or_default());
    println!("tokens: {}", config["tokens"]);
    if flaws.has("crash") {
        eprintln!("the map is missing");
        std::process::exit(4);
    }
    if flaws.has("instant") {
        return finish(&flaws, json!({"scores": [1, 0]}), json!({}));
    }
    let ((arrive, arrivals), (leave, viewers)) = (mpsc::channel(), mpsc::channel());
    let spectators = Arc::default();
    let door = Door {
        flaws: flaws.clone(),
        tokens: config["tokens"].clone(),
        arrive,
        leave,
        spectators: Arc::clone(&spectators),
    };
    web::serve(&address, move |request| door.handle(request));
    if !variable("COGAME_PLAYER_SEATS_URI").is_empty() {
        viewers.recv().unwrap();
        host_players(&flaws);
    }

    let seconds =
        |key: &str, default| Duration::from_secs_f64(config[key].as_f64().unwrap_or(default));
    let no_fallbacks =
        || json!({"timeout": 0, "invalid_json": 0, "illegal_action": 0, "disconnected": 0});
    let mut game = Game {
        timeout: seconds("action_timeout_seconds", 5.0),
        seats: gather(
            &arrivals,
            if flaws.has("waits-for-ever") {
                Duration::from_secs(600)
            } else {
                seconds("player_connect_timeout_seconds", 180.0)
            },
        ),
        flaws: flaws.clone(),
        spectators,
        events: Default::default(),
        fallbacks: [no_fallbacks(), no_fallbacks()],
        decisions: Vec::new(),
        debts: [0; 2],
    };
    let mut results = game.play();
    if flaws.has("timestamps") {
        results["finished"] = json!({"at": format!("{:?}", std::time::SystemTime::now())});
    }
    if flaws.has("random-results") {
        results["luck"] = json!(variable("COWORLD_EPISODE_ID"));
    }
    let mut replay = json!({"seed": config["seed"], "decisions": game.decisions});
    if flaws.has("token-in-replay") {
        replay["config"] = config;
    }
    let _ = viewers.recv_timeout(Duration::from_secs(1));
    finish(&flaws, results, replay);
}

struct Door {
    flaws: Flaws,
    tokens: Value,
    arrive: Sender<(usize, Socket)>,
    leave: Sender<()>,
    spectators: Arc<Mutex<Vec<Sender<String>>>>,
}

impl Door {
    fn handle(&self, request: Request) {
        let slot = (0..2).find(|&slot| {
            request.query == format!("slot={slot}&token={}", self.tokens[slot].as_str().unwrap())
        });
        match (&*request.path, slot) {
            ("/healthz", _) if self.flaws.has("never-healthy") => request.reply(503),
            ("/client/player", _) if self.flaws.has("no-player-page") => request.reply(404),
            ("/healthz" | "/client/player" | "/client/global", _) => request.reply(200),
            ("/player", Some(slot)) => drop(self.arrive.send((slot, request.upgrade()))),
            ("/player", None) if self.flaws.has("accepts-bad-token") => {
                request.upgrade().send("hi".into()).unwrap()
            }
            ("/player", None) => request.reply(403),
            ("/global", _) => self.spectate(request.upgrade()),
            _ => request.reply(404),
        }
    }

    fn spectate(&self, mut socket: Socket) {
        let (sender, frames) = mpsc::channel();
        let tokens = self.flaws.has("token-in-feed").then_some(&self.tokens);
        if !self.flaws.has("mute-global") {
            sender.send(json!({"type": "state", "tokens": tokens}).to_string()).unwrap();
        }
        self.spectators.lock().unwrap().push(sender);
        socket.get_ref().set_read_timeout(Some(Duration::from_millis(2))).unwrap();
        loop {
            frames.try_iter().for_each(|frame| drop(socket.send(Message::text(frame))));
            if self.flaws.has("deaf-global") {
                hang();
            }
            if socket.read().is_err_and(|error| !is_timeout(&error)) {
                return self.leave.send(()).unwrap_or_default();
            }
        }
    }
}

fn is_timeout(error: &tungstenite::Error) -> bool {
    matches!(error, tungstenite::Error::Io(error) if error.kind() == std::io::ErrorKind::WouldBlock)
}

fn gather(arrivals: &Receiver<(usize, Socket)>, patience: Duration) -> [Option<Socket>; 2] {
    let (mut seats, began) = ([None, None], Instant::now());
    while seats.iter().any(Option::is_none) {
        let Ok((slot, socket)) = arrivals.recv_timeout(patience.saturating_sub(began.elapsed()))
        else {
            break;
        };
        seats[slot] = Some(socket);
    }
    seats
}

impl Game {
    fn play(&mut self) -> Value {
        let mut scores = [0, 0];
        if self.flaws.has("hang") {
            hang();
        }
        for round in 1..=ROUNDS {
            let hidden = self.ask(0, "hide", round, json!({}));
            if self.flaws.has("shows-spectators") {
                self.broadcast(&json!({"hidden": hidden}));
            }
            let state = if self.flaws.has("shows-guesser") {
                json!({"odd": hidden % 2})
            } else {
                json!({})
            };
            let guess = self.ask(1, "guess", round, state);
            scores[usize::from(guess == hidden)] += 1;
            let reveal = json!({"event": "reveal", "hidden": hidden, "guess": guess});
            self.events.iter_mut().for_each(|events| events.push(reveal.clone()));
            self.broadcast(&reveal);
        }
        if self.flaws.has("crash-mid-game") {
            std::process::exit(5);
        }
        let results = json!({"scores": scores, "fallbacks": self.fallbacks});
        for socket in self.seats.iter_mut().flatten() {
            let _ = socket
                .send(Message::text(json!({"type": "final", "results": results}).to_string()));
            let _ = socket.close(None);
        }
        results
    }

    fn broadcast(&self, frame: &Value) {
        self.spectators
            .lock()
            .unwrap()
            .retain(|spectator| spectator.send(frame.to_string()).is_ok());
    }

    fn ask(&mut self, slot: usize, ask: &str, ask_id: u64, state: Value) -> u64 {
        let frame = json!({
            "type": "observation", "game": "hide-and-guess", "slot": slot, "ask": ask, "ask_id": ask_id,
            "timeout_seconds": self.timeout.as_secs_f64(), "policy_seed": slot, "legal": {"n": [1, 2, 3]},
            "state": state, "events": std::mem::take(&mut self.events[slot]),
        });
        let answer = self.answer(slot, &frame);
        self.debts[slot] = if answer == Err("timeout") { self.debts[slot] + 1 } else { 0 };
        match answer {
            Err("disconnected") if self.flaws.has("needs-everyone") => hang(),
            Err("invalid_json") if self.flaws.has("chokes-on-garbage") => std::process::exit(6),
            Err(reason) if !self.flaws.has("hides-fallbacks") => {
                let count = &mut self.fallbacks[slot][reason];
                *count = json!(count.as_u64().unwrap() + 1);
            }
            _ => {}
        }
        let n = answer.unwrap_or(1);
        self.decisions
            .push(json!({"slot": slot, "ask": ask, "action": {"n": n}, "fallback": answer.err()}));
        n
    }

    fn answer(&mut self, slot: usize, frame: &Value) -> Result<u64, &'static str> {
        let socket = self.seats[slot].as_mut().ok_or("disconnected")?;
        socket.send(Message::text(frame.to_string())).map_err(|_| "disconnected")?;
        let due = Instant::now()
            + if self.flaws.has("no-deadline") { Duration::from_secs(600) } else { self.timeout };
        loop {
            socket
                .get_ref()
                .set_read_timeout(Some(due.saturating_duration_since(Instant::now())))
                .map_err(|_| "timeout")?;
            let reply = match socket.read() {
                Ok(Message::Close(_)) => return Err("disconnected"),
                Ok(message) => serde_json::from_slice::<Value>(&message.into_data())
                    .map_err(|_| "invalid_json")?,
                Err(error) => {
                    return Err(if is_timeout(&error) { "timeout" } else { "disconnected" });
                }
            };
            let is_late = if reply["ask_id"].is_null() {
                self.debts[slot] > 0
            } else {
                reply["ask_id"] != frame["ask_id"]
            };
            self.debts[slot] = self.debts[slot].saturating_sub(is_late.into());
            if !is_late || self.flaws.has("takes-late-replies") {
                return reply["action"]["n"]
                    .as_u64()
                    .filter(|n| (1..=3).contains(n))
                    .ok_or("illegal_action");
            }
        }
    }
}

fn finish(flaws: &Flaws, mut results: Value, replay: Value) {
    let results_path = path_in("COGAME_RESULTS_URI");
    if flaws.has("one-score") {
        results["scores"] = json!([1]);
    }
    if flaws.has("bad-results") {
        results["scores"] = json!("many");
    }
    if !flaws.has("no-replay") {
        std::fs::write(path_in("COGAME_SAVE_REPLAY_URI"), replay.to_string()).unwrap();
    }
    if flaws.has("many-files") {
        (0..10_001).for_each(|n| {
            std::fs::write(results_path.with_file_name(format!("logs/{n}")), "").unwrap()
        });
    }
    if flaws.has("huge-results") {
        std::fs::File::create(results_path).unwrap().set_len((64 << 20) + 1).unwrap();
    } else if flaws.has("blames-slot-1") {
        let failure = json!({"message": "it cheated", "failed_policy_index": 1});
        std::fs::write(path_in("COGAME_PLAYER_FAILURE_URI"), failure.to_string()).unwrap();
    } else if flaws.has("links-results") {
        std::os::unix::fs::symlink(path_in("COGAME_CONFIG_URI"), results_path).unwrap();
    } else if flaws.has("private-files") {
        write_private(&results_path, &results.to_string());
    } else if !flaws.has("no-results") {
        std::fs::write(results_path.with_extension("new"), results.to_string()).unwrap();
        std::fs::rename(results_path.with_extension("new"), results_path).unwrap();
    }
    // Lets the spectators' threads send what they hold.
    std::thread::sleep(Duration::from_millis(30));
}

/// Game-hosted: a slot scores the size of its file, and the game never exits.
fn host_players(flaws: &Flaws) -> ! {
    let seats: Value =
        serde_json::from_slice(&std::fs::read(path_in("COGAME_PLAYER_SEATS_URI")).unwrap())
            .unwrap();
    let path =
        |uri: &Value| url::Url::parse(uri.as_str().unwrap()).unwrap().to_file_path().unwrap();
    let score = |seat: &Value| {
        if !flaws.has("no-seat-logs") {
            std::fs::write(path(&seat["log_uri"]), "played").unwrap();
        }
        std::fs::read(path(&seat["file_uri"])).unwrap().len()
    };
    let scores: Vec<_> = seats["seats"].as_array().unwrap().iter().map(score).collect();
    finish(flaws, json!({"scores": scores}), json!({}));
    hang()
}

fn serve_replay(address: &str, flaws: Flaws) {
    let replay = std::fs::read_to_string(path_in("COGAME_LOAD_REPLAY_URI")).unwrap();
    web::serve(address, move |request| match &*request.path {
        "/replay" if !flaws.has("no-replay-mode") => {
            let mut socket = request.upgrade();
            socket.send(Message::text(replay.clone())).unwrap();
            next_text(&mut socket);
        }
        "/healthz" | "/client/replay" => request.reply(200),
        _ => request.reply(404),
    });
    hang()
}

pub fn commissioner(reply: String) {
    web::serve(
        &format!("{}:{}", variable("COGAME_HOST"), variable("COGAME_PORT")),
        move |request| {
            if request.path != "/round" {
                return request.reply(200);
            }
            let mut socket = request.upgrade();
            let asked: Value = serde_json::from_str(&next_text(&mut socket).unwrap()).unwrap();
            assert_eq!(asked["active_memberships"][1]["league_id"], asked["league"]["id"]);
            socket.send(Message::text(reply.clone())).unwrap();
            next_text(&mut socket);
        },
    );
    hang()
}
