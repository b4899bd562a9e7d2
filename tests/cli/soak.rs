//! Players that are killed, paused and flooding at random. `benches/soak` plays ten thousand episodes.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::containers::{nothing_is_left_of, run_flags};
use crate::support::docker::scripted_image;
use crate::support::*;

#[test]
#[ignore = "needs Docker"]
fn harm_at_random_is_blamed_rightly_and_leaks_nothing() {
    let given = std::env::var("SOAK_EPISODES")
        .ok()
        .map(|count| count.parse().unwrap());
    let (episodes, rarity) = given.map_or((40, 400), |count: u64| (count, 2000));
    let fresh = episodes.div_ceil(25).max(4);
    soak(episodes - fresh, rarity, "--reuse-containers");
    soak(fresh, rarity.min(800), "--no-reuse-containers");
}

fn soak(episodes: u64, rarity: u32, containers: &str) {
    let (sandbox, began) = (Sandbox::with_engine(), Instant::now());
    let mut run = sandbox.start(&format!(
        "run-episode bottom-of-the-ninth {} {} --env RARITY={rarity} -n {episodes} --jobs 2 {containers} \
         --set action_timeout_seconds=0.5 --set innings=2 --player-exit-timeout-seconds 5 -o out --json",
        scripted_image(),
        run_flags("chaos"),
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
        check_blame(&sandbox, record)
            .into_iter()
            .for_each(|fate| *fates.entry(fate).or_insert(0) += 1);
    }
    let (early, late) = samples.split_at(samples.len() / 2);
    let [early, late] = [early, late]
        .map(|half| [0, 1].map(|of| half.iter().map(|sample| sample[of]).max().unwrap_or(0)));
    println!(
        "{episodes} episodes, {containers}, in {:.0?}: {} failed; {fates:?}; peak descriptors and KiB {early:?}, then {late:?}",
        began.elapsed(),
        summary["failed"],
    );
    // A few episodes need not have reached their peak by half-way.
    assert!(episodes < 200 || late[0] <= early[0] + 20 && late[1] <= early[1] * 5 / 4);
}

/// Open descriptors, and resident memory.
fn usage(pid: u32) -> Option<[usize; 2]> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let memory = status
        .lines()
        .find_map(|line| line.strip_prefix("VmRSS:"))?;
    let descriptors = std::fs::read_dir(format!("/proc/{pid}/fd")).ok()?.count();
    Some([
        descriptors,
        memory.trim_end_matches("kB").trim().parse().ok()?,
    ])
}

/// Holds the record against what the players' logs say really happened, and gives their fates.
fn check_blame(sandbox: &Sandbox, record: &Value) -> [String; 2] {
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
        let fell_back = record["fallbacks"][slot]
            .as_object()
            .unwrap()
            .values()
            .any(|count| count != 0);
        assert!(!fell_back && failure["slot"] != slot, "{fates:?} {record}");
    }
    fates
}
