//! Players that are killed, paused and flooding at random. `benches/soak` plays ten thousand episodes.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::containers::{nothing_is_left_of, run_flags};
use crate::support::docker::scripted_image;
use crate::support::*;

/// With so many, one descriptor lost in each episode is twice what [`check_for_leaks`] allows.
const FEWEST_EPISODES: u64 = 40;
const DESCRIPTORS_OF_NOISE: usize = 10;

/// Only on an idle machine does a healthy player meet every deadline of half a second.
#[derive(Clone, Copy, PartialEq)]
enum Machine {
    Idle,
    MaybeBusy,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mode {
    Fresh,
    Reused,
    Shared,
}

#[derive(Clone, Copy)]
struct Usage {
    descriptors: usize,
    resident_kib: usize,
}

#[test]
#[ignore = "needs Docker"]
fn harm_at_random_is_blamed_rightly_and_leaks_nothing() {
    match given_episodes() {
        Some(episodes) => {
            let fresh = u64::div_ceil(episodes, 25).max(FEWEST_EPISODES);
            let reused = episodes.saturating_sub(fresh).max(FEWEST_EPISODES);
            soak(reused, 2000, Mode::Reused, Machine::Idle);
            soak(fresh, 800, Mode::Fresh, Machine::Idle);
        }
        None => {
            soak(2 * FEWEST_EPISODES, 600, Mode::Reused, Machine::MaybeBusy);
            soak(FEWEST_EPISODES, 600, Mode::Fresh, Machine::MaybeBusy);
        }
    }
}

#[test]
#[ignore = "needs Docker"]
fn harm_to_shared_processes_is_blamed_on_the_right_episodes() {
    match given_episodes() {
        Some(episodes) => soak(4 * episodes, 40_000, Mode::Shared, Machine::Idle),
        None => soak(2000, 40_000, Mode::Shared, Machine::MaybeBusy),
    }
}

fn given_episodes() -> Option<u64> {
    let given = std::env::var("SOAK_EPISODES").ok();
    given.map(|count| count.parse().unwrap())
}

fn soak(episodes: u64, rarity: u32, mode: Mode, machine: Machine) {
    let (player, containers) = match mode {
        Mode::Fresh => (run_flags("chaos"), "--no-reuse-containers"),
        Mode::Reused => (run_flags("chaos"), "--reuse-containers"),
        Mode::Shared => (
            "--run scripted --run sharer --run chaos".to_owned(),
            "--reuse-containers",
        ),
    };
    let (sandbox, began) = (Sandbox::with_engine(), Instant::now());
    let mut run = sandbox.start(&format!(
        "run-episode bottom-of-the-ninth {} {player} --env RARITY={rarity} -n {episodes} --jobs 2 {containers} \
         --set action_timeout_seconds=0.5 --set innings=2 --player-exit-timeout-seconds 5 -o out --json",
        scripted_image(),
    ));
    let (pid, mut samples) = (run.id(), Vec::new());
    let journal =
        || std::fs::metadata(sandbox.path("out/episodes.jsonl")).map_or(0, |file| file.len());
    let mut progress = (0, Instant::now());
    while !run.has_exited() {
        samples.extend(usage(pid).filter(|_| journal() > 0));
        progress = if journal() == progress.0 {
            progress
        } else {
            (journal(), Instant::now())
        };
        assert!(progress.1.elapsed() < Duration::from_secs(300), "it hangs");
        std::thread::sleep(Duration::from_millis(100));
    }
    let summary = run.finish().json();
    nothing_is_left_of(pid);

    let (mut records, mut fates) = (sandbox.lines("out/episodes.jsonl"), BTreeMap::new());
    records.sort_by_key(|record| record["episode"].as_u64());
    assert!(
        records
            .iter()
            .map(|record| record["episode"].as_u64().unwrap())
            .eq(1..=episodes)
    );
    for record in &records {
        check_blame(&sandbox, record, machine)
            .into_iter()
            .for_each(|fate| *fates.entry(fate).or_insert(0) += 1);
    }
    let shared = summary["shared_episodes"].as_u64().unwrap_or(0);
    println!(
        "{episodes} episodes, {mode:?}, in {:.0?}: {} failed, {shared} shared; {fates:?}",
        began.elapsed(),
        summary["failed"],
    );
    assert_eq!(shared > 0, mode == Mode::Shared);
    check_for_leaks(&samples);
}

/// Compares the medians of the run's two halves. Peaks would depend on which harm fell where.
fn check_for_leaks(samples: &[Usage]) {
    let (first_half, second_half) = samples.split_at(samples.len() / 2);
    let medians = |of: fn(&Usage) -> usize| {
        [first_half, second_half].map(|half| {
            let mut values: Vec<_> = half.iter().map(of).collect();
            values.sort();
            values[values.len() / 2]
        })
    };
    let descriptors = medians(|usage| usage.descriptors);
    let memory = medians(|usage| usage.resident_kib);
    println!("in each half: {descriptors:?} descriptors, {memory:?} KiB");
    assert!(
        descriptors[1] <= descriptors[0] + DESCRIPTORS_OF_NOISE,
        "descriptors leak: {descriptors:?}"
    );
    assert!(
        memory[1] <= memory[0] * 5 / 4,
        "memory leaks: {memory:?} KiB"
    );
}

fn usage(pid: u32) -> Option<Usage> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let memory = status
        .lines()
        .find_map(|line| line.strip_prefix("VmRSS:"))?;
    Some(Usage {
        descriptors: std::fs::read_dir(format!("/proc/{pid}/fd")).ok()?.count(),
        resident_kib: memory.trim_end_matches("kB").trim().parse().ok()?,
    })
}

/// Holds the record against what the players' logs say really happened, and gives their fates.
fn check_blame(sandbox: &Sandbox, record: &Value, machine: Machine) -> [String; 2] {
    let folder = record["folder"].as_str().unwrap();
    let logs =
        [0, 1].map(|slot| sandbox.read(&format!("out/{folder}/logs/policy_agent_{slot}.log")));
    let fates = logs
        .each_ref()
        .map(|log| log.lines().next().unwrap_or_default().to_owned());
    let due = |slot: usize| match logs[slot].lines().last() {
        Some("exits 0") => None,
        Some(last) if last.starts_with("exits") => Some(json!(["player_error", "player", slot])),
        _ => Some(json!(["episode_inconclusive", "player", slot])),
    };
    let (failure, due): (_, Vec<_>) = (&record["failure"], (0..2).filter_map(due).collect());
    let blame = json!([failure["error_type"], failure["party"], failure["slot"]]);
    assert!(
        due.contains(&blame) || due.is_empty() && failure.is_null(),
        "{fates:?} {record}"
    );
    assert!(record["scores"].is_array(), "{record}");
    for slot in (0..2).filter(|&slot| fates[slot] == "well") {
        let mut counts = record["fallbacks"][slot].as_object().unwrap().clone();
        if machine == Machine::MaybeBusy {
            counts.remove("timeout");
        }
        let fell_back = counts.values().any(|count| count != 0);
        assert!(!fell_back && failure["slot"] != slot, "{fates:?} {record}");
    }
    fates
}
