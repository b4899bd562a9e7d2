//! Runs a good player, and now and then does it harm at a moment of chance. The first line of its
//! log says what it did, so that a soak can check the blame.

use std::process::{Command, exit};
use std::thread::sleep;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

fn below(limit: u64) -> u64 {
    getrandom::u64().unwrap() % limit
}

pub fn play() {
    // A short soak needs more harm in each episode to see every kind.
    let rarity = crate::variable("RARITY").parse().unwrap_or(2000);
    let (fate, steps) = match below(rarity) {
        0 => ("frozen", "play"),
        1..=30 => ("killed", "play"),
        31..=90 => ("paused", "play"),
        91..=150 => ("flooding", "play=3 flood=5000 flood-log=6 play"),
        _ => ("well", "play"),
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
