//! A hub's games, requests and leagues. With no engine, it can still play a bundled game's own
//! policies, which is enough for most of these.

mod access;
mod comparisons;
mod containers;
mod games;
mod requests;
mod sharing;

use serde_json::{Value, json};

use crate::hub::{column, image};
use crate::support::hub::{Hub, text};
use crate::support::*;

pub const V2: &str = "/observatory/v2";
const NINTH: &str = "cow_bottom-of-the-ninth";

/// A hub, and two of its users.
pub struct Team {
    // It comes first, so that it has stopped before its folder is removed.
    pub hub: Hub,
    pub sandbox: Sandbox,
    pub ada: String,
    pub bob: String,
}

/// A request for episodes of `game` between these players.
pub fn request(game: &str, players: &[&str], episodes: usize) -> Value {
    let roster: Vec<_> = players
        .iter()
        .map(|name| json!({"player": {"policy_ref": name}}))
        .collect();
    json!({"coworld_id": game, "roster": roster, "num_episodes": episodes})
}

/// One that needs no engine.
pub fn house_request(episodes: usize) -> Value {
    request(NINTH, &["heuristic", "random"], episodes)
}

/// `document` with these fields in place of its own.
pub fn with(mut document: Value, fields: Value) -> Value {
    document
        .as_object_mut()
        .unwrap()
        .extend(fields.as_object().unwrap().clone());
    document
}

impl Team {
    pub fn new(flags: &str) -> Self {
        Self::of(Sandbox::new(), flags)
    }

    pub fn of(sandbox: Sandbox, flags: &str) -> Self {
        let (ada, bob) = (sandbox.token("ada"), sandbox.token("bob"));
        Self {
            hub: sandbox.serve(&format!("--rate-limit 0 {flags}")),
            sandbox,
            ada,
            bob,
        }
    }

    /// Kills the hub, and starts it again with these flags.
    pub fn restart(&mut self, flags: &str) {
        self.hub.process.signal(rustix::process::Signal::KILL);
        wait_until("the hub to die", || {
            self.hub.process.has_exited().then_some(())
        });
        self.hub = self.sandbox.serve(&format!("--rate-limit 0 {flags}"));
    }

    /// A verb of ours, with the hub and the token in the environment.
    pub fn run(&self, token: &str, line: &str) -> Ran {
        let mut command = self.sandbox.command(SANDLOT, line);
        command
            .env("SANDLOT_TOKEN", token)
            .env("SANDLOT_SERVER", &self.hub.url);
        self.sandbox.spawn(command).finish()
    }

    pub fn get(&self, token: &str, route: &str) -> Value {
        self.hub.get(token, &format!("{V2}/{route}")).is(200)
    }

    pub fn try_to_ask(&self, token: &str, body: Value) -> http::Reply {
        self.hub
            .post(token, &format!("{V2}/experience-requests"), body)
    }

    /// Gives the request's id.
    pub fn ask(&self, token: &str, body: Value) -> String {
        text(&self.try_to_ask(token, body).is(200)["id"])
    }

    /// Gives the request once it has ended.
    pub fn ended(&self, token: &str, id: &str) -> Value {
        let route = format!("experience-requests/{id}");
        wait_until(id, || {
            Some(self.get(token, &route)).filter(|request| request["completed_at"].is_string())
        })
    }

    pub fn play(&self, token: &str, body: Value) -> Value {
        self.ended(token, &self.ask(token, body))
    }

    /// A query of the store that gives one number.
    pub fn number(&self, query: &str) -> i64 {
        column(&self.sandbox, &format!("SELECT CAST(({query}) AS TEXT)"))[0]
            .parse()
            .unwrap()
    }

    /// Changes the store, for a state that it would take an engine to reach.
    pub fn set(&self, statements: &str) {
        let store = rusqlite::Connection::open(self.sandbox.path("home/store.sqlite")).unwrap();
        store.execute_batch(statements).unwrap();
    }

    /// A version whose image cannot run. Gives its id.
    pub fn upload_a_policy(&self, token: &str, name: &str) -> String {
        self.sandbox.write("bot.tar", image(&[name], false));
        text(
            &self
                .run(token, &format!("upload-policy bot.tar -n {name} --json"))
                .exits(0)
                .json()["id"],
        )
    }

    /// Writes `game.json`, the scripted game with such an image, which is on the hub already.
    pub fn write_a_game(&self, token: &str) {
        self.upload_a_policy(token, "game");
        let image = text(&self.get(token, "container_images")[0]["id"]);
        self.sandbox
            .write("game.json", manifest("scripted", &image, &[]).to_string());
    }

    /// Uploads that with these flags. Gives the version's id.
    pub fn upload_the_game(&self, token: &str, flags: &str) -> String {
        let line = format!("upload-coworld game.json --no-wait-hosted-smoke --json {flags}");
        text(&self.run(token, &line).exits(0).json()["coworld"]["id"])
    }

    /// The league `spring`, in which the Ninth's own policies have played three rounds.
    pub fn play_a_league(&self) {
        let line = "admin league create bottom-of-the-ninth --id spring --no-certify --pairs 3";
        self.sandbox
            .run(&format!("{line} --house heuristic --house random"))
            .exits(0);
        wait_until("the league", || {
            (self.hub.get("", "/api/leagues/spring").is(200)["episodes"] == 6).then_some(())
        });
    }

    /// Puts a version into play in `spring`, with no pairs to play.
    pub fn admit(&self, token: &str, name: &str) {
        self.run(token, &format!("submit {name} -l spring"))
            .exits(0);
        self.set("BEGIN IMMEDIATE;
            INSERT INTO pairings (one, other, is_due) SELECT new.id, old.id, 0 FROM entrants new, entrants old
                WHERE new.status = 'pending' AND old.status = 'active';
            UPDATE entrants SET status = 'active', report = '[]' WHERE status = 'pending';
            UPDATE leagues SET revision = revision + 1;
            COMMIT");
    }
}

#[test]
#[ignore = "needs Docker, .ci/compose-peers, Chromium, and Python with coworld"]
fn the_loop_works_with_coworld_and_in_a_browser() {
    pytest("test_hub_loop.py");
}
