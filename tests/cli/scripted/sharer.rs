//! A player that accepts many episodes in one process, and has one habit.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::sleep;
use std::time::Duration;

use sandlot::bottom_of_the_ninth::{self as ninth, Action, Ask};
use sandlot_base::error::Result;
use sandlot_core::{Dice, Legal};
use sandlot_sdk::player::{Agent, Connection, Sharing, say};
use serde_json::Value;

use crate::{chaos, hang, path_in, variable};

static EPISODES: AtomicU64 = AtomicU64::new(0);
static ASKS: AtomicU64 = AtomicU64::new(0);

struct Sharer<'a> {
    habit: &'a str,
    /// A `policy_seed`, or a number of milliseconds.
    value: u64,
}

/// A policy on the typed client, which keeps a count of its asks.
fn counter() -> impl FnMut(&ninth::Observation, &mut Dice) -> Action {
    let mut asks = 0u32;
    move |seen, _| {
        asks += 1;
        match seen.ask {
            Ask::PaSetupFielding => Action::PaSetupFielding {
                shift: ninth::Shift::Standard,
            },
            Ask::PaSetupBatting => Action::PaSetupBatting {
                approach: ninth::Approach::Balanced,
                steal: false,
            },
            Ask::Pitch => Action::Pitch {
                pitch_type: ninth::PitchType::Slider,
                zone: 1 + (asks % 9) as u8,
            },
            Ask::Swing => Action::Swing {
                swing: asks.is_multiple_of(2),
            },
        }
    }
}

pub fn main(habit: &str) {
    match habit {
        "closure" => return ninth::play(counter()).unwrap(),
        "play-each" => return ninth::play_each(counter).unwrap(),
        _ => {}
    }
    let (habit, value) = habit.split_once('=').unwrap_or((habit, "0"));
    let value = value.parse().unwrap();
    let connection = Connection::from_environment(Sharing::Accepted).unwrap();
    let played = connection.play(|_| {
        EPISODES.fetch_add(1, Relaxed);
        Ok(Box::new(Sharer { habit, value }))
    });
    played.unwrap();
    if habit == "artifact" {
        std::fs::write(path_in("COWORLD_PLAYER_ARTIFACT_UPLOAD_URL"), "zip").unwrap();
    }
}

impl Agent for Sharer<'_> {
    fn act(&mut self, frame: &str) -> Result<Option<String>> {
        let frame: Value = serde_json::from_str(frame).unwrap();
        let [seed, ask] = ["policy_seed", "ask_id"].map(|key| frame[key].as_u64().unwrap());
        let (asks, episodes) = (ASKS.fetch_add(1, Relaxed), EPISODES.load(Relaxed));
        let is_its_moment = seed == self.value && ask == 3;
        let mut chance = seed + ask;
        match self.habit {
            "talks" if ask == 1 => {
                say(&format!("seed {seed}, key {}", variable("KEY")));
                println!("for nobody, key {}", variable("KEY"));
            }
            "counts" => chance = asks,
            "unseeded" => chance = getrandom::u64().unwrap(),
            "dies" if is_its_moment => panic!("this seed is too much"),
            "dies-in-company" if episodes > 12 => panic!("too many episodes"),
            "stalls" if is_its_moment => sleep(Duration::from_secs(4)),
            "slow" => sleep(Duration::from_millis(self.value)),
            "errs" if ask == 2 => return Ok(Some("[]".to_owned())),
            "chaos" => suffer(seed, ask, episodes > 1),
            _ => {}
        }
        let action = Legal::pick(&frame["legal"], &mut Dice::new(chance));
        Ok(Some(Value::Object(action).to_string()))
    }
}

impl Drop for Sharer<'_> {
    fn drop(&mut self) {
        if self.habit == "chaos" {
            say("exits 0");
        }
    }
}

/// The fate follows from the seed, so it comes again when the episode is played alone. A process
/// with several episodes is also killed by chance, for which no episode may be blamed.
fn suffer(seed: u64, ask: u64, has_company: bool) {
    match (chaos::fate(seed), ask) {
        (fate, 1) => say(fate),
        ("frozen", 5) => hang(),
        ("killed", 5) => {
            say("exits 137");
            std::process::exit(137);
        }
        ("paused", 5) => sleep(Duration::from_millis(seed / 7 % 800)),
        ("flooding", 5) => (0..6 << 10).for_each(|_| say(&"x".repeat(1 << 10))),
        ("well", 5) if has_company && chaos::fate(getrandom::u64().unwrap()) == "killed" => {
            std::process::abort();
        }
        _ => {}
    }
}
