//! Hide and guess, on the ask protocol: slot 0 hides a number, and each other slot guesses it.
//!
//! It shares no code with sandlot's referee. It is sound unless it is given flaws, as arguments
//! or in its config's `flaws`. Some of those are only oddities, which the contract allows.

use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};

use crate::door::{Door, Spectators, is_timeout};
use crate::ending::{finish, host_players};
use crate::web::{self, Message, Socket};
use crate::{Flaws, hang, models, path_in, servers, variable};

const ROUNDS: u64 = 5;

struct Game {
    flaws: Flaws,
    tokens: Value,
    timeout: Duration,
    seats: Vec<Option<Socket>>,
    spectators: Spectators,
    events: Vec<Vec<Value>>,
    fallbacks: Vec<Value>,
    decisions: Vec<Value>,
    /// Late replies that each slot may yet send.
    debts: Vec<usize>,
}

pub fn main(flaws: &[String]) {
    let mut flaws = Flaws(flaws.to_vec());
    if !variable("COGAME_LOAD_REPLAY_URI").is_empty() {
        return servers::replay(flaws);
    }
    let config: Value =
        serde_json::from_slice(&std::fs::read(path_in("COGAME_CONFIG_URI")).unwrap()).unwrap();
    flaws
        .0
        .extend(serde_json::from_value::<Vec<String>>(config["flaws"].clone()).unwrap_or_default());
    println!("tokens: {}", config["tokens"]);
    start_up(&flaws);
    let ((arrive, arrivals), (leave, viewers)) = (mpsc::channel(), mpsc::channel());
    let spectators = Spectators::default();
    let door = Door::new(
        flaws.clone(),
        config["tokens"].clone(),
        arrive,
        leave,
        spectators.clone(),
    );
    let address = if flaws.has("wrong-port") {
        "127.0.0.1:0".to_owned()
    } else {
        web::address()
    };
    web::serve(&address, move |request| door.handle(request));
    if !variable("COGAME_PLAYER_SEATS_URI").is_empty() {
        viewers.recv().unwrap();
        host_players(&flaws);
    } else if flaws.has("ignores-players") {
        viewers.recv().unwrap();
        return finish(&flaws, json!({"scores": [0, 0]}), json!({}));
    }

    let seconds = |key: &str| config[key].as_f64().map(Duration::from_secs_f64);
    let patience =
        seconds("player_connect_timeout_seconds").filter(|_| !flaws.has("waits-for-ever"));
    let no_fallbacks =
        json!({"timeout": 0, "invalid_json": 0, "illegal_action": 0, "disconnected": 0});
    let slots = config["tokens"].as_array().unwrap().len();
    let deadline = if flaws.has("own-deadline-field") {
        "turn_seconds"
    } else {
        "action_timeout_seconds"
    };
    let mut game = Game {
        timeout: seconds(deadline).unwrap_or(Duration::from_secs(5)),
        seats: gather(
            &arrivals,
            slots,
            patience.unwrap_or(Duration::from_secs(180)),
        ),
        flaws: flaws.clone(),
        tokens: config["tokens"].clone(),
        spectators,
        events: vec![Vec::new(); slots],
        fallbacks: vec![no_fallbacks; slots],
        decisions: Vec::new(),
        debts: vec![0; slots],
    };
    if flaws.has("placeholder-results") {
        finish(&flaws, json!({"scores": [0, 0]}), json!({}));
        std::thread::sleep(Duration::from_millis(700));
    }
    let mut results = game.play();
    if flaws.has("asks-a-model") {
        let for_a_slot = models::ask("Speak for slot 1.", "X-Coworld-Player-Slot: 1\r\n");
        results["remarks"] = json!([models::ask("Sum it up.", ""), for_a_slot]);
    }
    if flaws.has("reads-its-secret") {
        let secret = web::call("GET", &variable("MAP_URL"), "");
        println!("the map is {secret:?}");
        results["map_size"] = json!(secret.map(|secret| secret.len()));
        results["root_is_writable"] = json!(std::fs::write("/trial", "").is_ok());
    }
    if flaws.has("timestamps") {
        results["finished"] = json!({"at": format!("{:?}", SystemTime::now())});
    }
    if flaws.has("random-results") {
        results["luck"] = json!(variable("COWORLD_EPISODE_ID"));
    }
    if flaws.has("clock-dice") {
        results["luck"] = json!(
            SystemTime::now()
                .duration_since(UNIX_EPOCH)
                .unwrap()
                .as_secs()
        );
    }
    if flaws.has("token-in-results") {
        results["config"] = config.clone();
    }
    let mut replay = json!({"seed": config["seed"], "decisions": game.decisions});
    if flaws.has("replay-without-seed") {
        replay["seed"].take();
    }
    if flaws.has("token-in-replay") {
        replay["config"] = config.clone();
    }
    if flaws.has("dies-on-odd-seeds") && config["seed"].as_u64().unwrap() % 2 == 1 {
        std::process::exit(5);
    }
    if !flaws.has("very-fast") {
        let _ = viewers.recv_timeout(Duration::from_secs(1));
    }
    finish(&flaws, results, replay);
}

fn start_up(flaws: &Flaws) {
    if flaws.has("crash") {
        eprintln!("the map is missing");
        std::process::exit(4);
    }
    if flaws.has("floods-its-folder") {
        let flood = std::fs::File::create(path_in("COGAME_RESULTS_URI").with_file_name("flood"));
        flood.unwrap().set_len(1 << 30).unwrap();
        hang();
    }
    if flaws.has("slow-start") {
        std::thread::sleep(Duration::from_secs(3));
    }
    // Each of these fails if an earlier episode's is still there.
    for (flaw, folder) in [
        ("folder-in-tmp", "/tmp/frames"),
        ("folder-in-root", "/frames"),
    ] {
        if flaws.has(flaw) {
            std::fs::create_dir_all("/tmp")
                .and_then(|()| std::fs::create_dir(folder))
                .unwrap();
        }
    }
    if flaws.has("instant") {
        finish(flaws, json!({"scores": [1, 0]}), json!({}));
        std::process::exit(0);
    }
}

fn gather(
    arrivals: &Receiver<(usize, Socket)>,
    slots: usize,
    patience: Duration,
) -> Vec<Option<Socket>> {
    let (mut seats, began): (Vec<_>, _) = ((0..slots).map(|_| None).collect(), Instant::now());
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
        let mut scores = vec![0; self.seats.len()];
        if self.flaws.has("hang") {
            hang();
        }
        for round in (1..=ROUNDS)
            .filter(|_| !self.flaws.has("asks-nobody"))
            .collect::<Vec<_>>()
        {
            let hidden = self.ask(0, "hide", round, json!({}));
            if self.flaws.has("shows-spectators") {
                self.broadcast(&json!({"hidden": hidden}));
            }
            let state = if self.flaws.has("shows-guesser") {
                json!({"odd": hidden % 2})
            } else {
                json!({})
            };
            if self.flaws.has("scores-what-is-hidden") {
                scores[0] += hidden;
            }
            let mut guess = None;
            for slot in 1..self.seats.len() {
                guess = Some(self.ask(slot, "guess", round, state.clone()));
                scores[if guess == Some(hidden) { slot } else { 0 }] += 1;
            }
            let reveal = json!({"event": "reveal", "hidden": hidden, "guess": guess});
            self.events
                .iter_mut()
                .for_each(|events| events.push(reveal.clone()));
            self.broadcast(&reveal);
        }
        if self.flaws.has("crash-mid-game") {
            std::process::exit(5);
        }
        let mut results = json!({"scores": scores, "fallbacks": self.fallbacks});
        if self.flaws.has("reports-no-fallbacks") {
            results["fallbacks"].take();
        }
        if self.flaws.has("no-score-for-the-absent") && self.seats.iter().any(Option::is_none) {
            results["scores"][1].take();
        }
        for socket in self
            .seats
            .iter_mut()
            .flatten()
            .filter(|_| !self.flaws.has("keeps-sockets"))
        {
            let _ = socket.send(Message::text(
                json!({"type": "final", "results": results}).to_string(),
            ));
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
        let mut frame = json!({
            "type": "observation", "game": "hide-and-guess", "slot": slot, "ask": ask, "ask_id": ask_id,
            "timeout_seconds": self.timeout.as_secs_f64(), "policy_seed": slot, "legal": {"n": [1, 2, 3]},
            "state": state, "events": std::mem::take(&mut self.events[slot]),
        });
        if self.flaws.has("token-in-frames") {
            frame["tokens"] = self.tokens.clone();
        }
        let answer = self.answer(slot, &frame);
        self.debts[slot] = if answer == Err("timeout") {
            self.debts[slot] + 1
        } else {
            0
        };
        match answer {
            Err("disconnected") if self.flaws.has("needs-everyone") => hang(),
            Err("invalid_json") if self.flaws.has("chokes-on-garbage") => std::process::exit(6),
            Err("illegal_action") if self.flaws.has("chokes-on-wrong-shapes") => {
                std::process::exit(7)
            }
            Err(_) if self.flaws.has("gives-up") => give_up(slot),
            Err(_) if self.flaws.has("blames-the-other") => give_up(1 - slot),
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
        socket
            .send(Message::text(frame.to_string()))
            .map_err(|_| "disconnected")?;
        let is_endless =
            self.flaws.has("no-deadline") || slot == 0 && self.flaws.has("no-deadline-for-slot-0");
        let due = Instant::now()
            + if is_endless {
                Duration::from_secs(600)
            } else {
                self.timeout
            };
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
                    return Err(if is_timeout(&error) {
                        "timeout"
                    } else {
                        "disconnected"
                    });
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

/// Ends the episode with no results, and puts that down to a slot.
fn give_up(slot: usize) -> ! {
    let failure = json!({"message": "it made no move", "failed_policy_index": slot});
    std::fs::write(path_in("COGAME_PLAYER_FAILURE_URI"), failure.to_string()).unwrap();
    std::process::exit(0)
}
