//! Batches whose episodes share their processes, beside `coworld`.

use std::cell::RefCell;

use serde_json::Value;

use crate::containers::NINE;
use crate::measure::{Bench, interleave, verdict};

const STARTER: &str = "sandlot-bench-python:1";
/// Half of a 95% interval that is a point wide on each side.
const HALF_WIDTH: f64 = 0.01;

pub fn bundled(bench: &Bench) {
    batch(bench, NINE, 300.0);
}

pub fn starter(bench: &Bench) {
    batch(bench, &seat_the_starter(bench), 100.0);
}

fn batch(bench: &Bench, line: &str, target: f64) {
    const EPISODES: f64 = 2000.0;
    const ALONE: f64 = 100.0;
    let [one, five, ours, alone] = interleave(
        3,
        [
            ("coworld, 1 episode", &|| bench.coworld(line)),
            ("coworld, 5 episodes", &|| {
                bench.coworld(&format!("{line} -n 5"))
            }),
            ("sandlot, 2,000 episodes, the whole command", &|| {
                bench.watched_sandlot(&format!("{line} -n {EPISODES}"));
            }),
            (
                "sandlot, 100 in reused containers with --no-sharing",
                &|| {
                    bench.sandlot(&format!(
                        "{line} -n {ALONE} --reuse-containers --no-sharing"
                    ));
                },
            ),
        ],
    );
    let (theirs, ours, alone) = (4.0 / (five - one), EPISODES / ours, ALONE / alone);
    println!(
        "  episodes a second: {ours:.1}, or {alone:.1} with --no-sharing, against {theirs:.2}"
    );
    bench.report();
    verdict("sandlot / coworld", ours / theirs, target..);
}

/// The first run finds how many pairs each way of counting needs.
pub fn time_to_a_verdict(bench: &Bench) {
    const TRIAL_PAIRS: f64 = 3000.0;
    let line = seat_the_starter(bench);
    let compare = format!("compare even.json {STARTER} heuristic --pairs");
    let half_width =
        |interval: &Value| (interval[1].as_f64().unwrap() - interval[0].as_f64().unwrap()) / 2.0;
    let trial = bench.summary(&format!("{compare} {TRIAL_PAIRS} --keep none"));
    let adjusted = &trial["adjusted"];
    let pairs = (TRIAL_PAIRS * (half_width(&adjusted["interval"]) / HALF_WIDTH).powi(2)).ceil();
    let plain = (2.0 * pairs * adjusted["variance_ratio"].as_f64().unwrap()).ceil();

    let widths = RefCell::new(Vec::new());
    let ours = || {
        // The game is solved anew each time, as it is for a new user.
        let _ = std::fs::remove_dir_all(bench.path("cache"));
        let summary = bench.watched_summary(&format!("{compare} {pairs}"));
        widths
            .borrow_mut()
            .push(100.0 * half_width(&summary["adjusted"]["interval"]));
    };
    let [one, five, ours] = interleave(
        3,
        [
            ("coworld, 1 episode", &|| bench.coworld(&line)),
            ("coworld, 5 episodes", &|| {
                bench.coworld(&format!("{line} -n 5"))
            }),
            ("sandlot compare, the whole command", &ours),
        ],
    );
    let theirs = one + (plain - 1.0) * (five - one) / 4.0;
    let (episodes, widths) = (2.0 * pairs, widths.into_inner());
    println!(
        "  sandlot: {episodes} episodes, to ±{widths:.2?} points; coworld: {plain} episodes, in {theirs:.0} s"
    );
    bench.report();
    verdict("coworld / sandlot", theirs / ours, 3000.0..);
}

/// Builds the Python starter's image, and gives a command that plays it against `heuristic`.
fn seat_the_starter(bench: &Bench) -> String {
    if !bench.path("starter").exists() {
        bench.sandlot("init player starter");
        bench.run("docker", &format!("build -q -t {STARTER} starter"));
    }
    // `coworld` gives all images one command, so two different ones have to be in the manifest.
    let mut manifest = bench.json("even.json");
    let mut player = manifest["player"][0].clone();
    (player["id"], player["image"]) = ("starter".into(), STARTER.into());
    player["run"] = ["python", "player.py"].into();
    manifest["player"].as_array_mut().unwrap().push(player);
    manifest["certification"]["players"][0]["player_id"] = "starter".into();
    bench.write("starter.json", &manifest);
    NINE.replace("even.json", "starter.json")
}
