//! Runs a good player, and now and then does it harm at a moment of chance. The first line of its
//! log says what it did, so that a soak can check the blame.

use std::process::{Command, exit};
use std::thread::sleep;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

fn below(limit: u64) -> u64 {
    getrandom::u64().unwrap() % limit
}

/// What befalls a player that has drawn this number.
pub fn fate(drawn: u64) -> &'static str {
    // A short soak needs more harm in each episode to see every kind.
    match drawn % crate::variable("RARITY").parse().unwrap_or(2000) {
        0 => "frozen",
        1..=30 => "killed",
        31..=90 => "paused",
        91..=150 => "flooding",
        _ => "well",
    }
}

pub fn play() {
    let fate = fate(below(u64::MAX));
    let steps = match fate {
        "flooding" => "play=3 flood=5000 flood-log=6 play",
        _ => "play",
    };
    println!("{fate}");
    let mut player = Command::new("scripted")
        .arg("player")
        .args(steps.split(' '))
        .spawn()
        .unwrap();
    let signal = |signal| kill_process(Pid::from_child(&player), signal).unwrap();
    if !["well", "flooding"].contains(&fate) {
        sleep(Duration::from_micros(below(15_000)));
        signal(if fate == "killed" {
            Signal::KILL
        } else {
            Signal::STOP
        });
    }
    if fate == "paused" {
        sleep(Duration::from_millis(below(800)));
        signal(Signal::CONT);
    }
    // It may have finished before the harm came.
    let code = player.wait().unwrap().code().unwrap_or(137);
    println!("\nexits {code}");
    exit(code)
}
