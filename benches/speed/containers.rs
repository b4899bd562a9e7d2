//! Episodes in containers, beside `coworld` and the bare engine.

use std::cell::Cell;

use serde_json::{Value, json};

use crate::engine::Bare;
use crate::measure::{Bench, interleave, sandlot, verdict};

const NINE: &str = "run-episode even.json --variant default";

pub fn reused(bench: &Bench) {
    const EPISODES: u32 = 500;
    let missed = Cell::new(0);
    let ours = || {
        let summary = bench.summary(&format!("{NINE} -n {EPISODES} --reuse-containers"));
        missed.set(
            missed.get()
                + (0..2)
                    .filter_map(|slot| summary["fallbacks"][slot].as_u64())
                    .sum::<u64>(),
        );
    };
    let [one, five, ours] = interleave(
        3,
        [
            ("coworld, 1 episode", &|| bench.coworld(NINE)),
            ("coworld, 5 episodes", &|| {
                bench.coworld(&format!("{NINE} -n 5"))
            }),
            (
                "sandlot, 500 episodes in reused containers, the whole command",
                &ours,
            ),
        ],
    );
    let (theirs, ours) = (4.0 / (five - one), f64::from(EPISODES) / ours);
    println!(
        "  episodes a second: {ours:.1} against {theirs:.2}; fallbacks: {}",
        missed.get()
    );
    verdict("sandlot / coworld", ours / theirs, 100.0..);
}

/// The cluster is up only for its own runs, so that it takes no time from its peer.
pub fn kubernetes(bench: &Bench) {
    const EPISODES: f64 = 2000.0;
    let rig = concat!(env!("CARGO_MANIFEST_DIR"), "/.ci/cluster");
    let line = format!("{NINE} -n {EPISODES} --jobs 2 --reuse-containers");
    let game = bench.json("even.json")["game"]["runnable"]["image"]
        .as_str()
        .unwrap()
        .to_owned();
    let rate = |name: &str, summary: Value| {
        let rate = EPISODES / summary["seconds"].as_f64().unwrap();
        println!(
            "  {rate:9.1}    episodes a second {name}; fallbacks: {}",
            summary["fallbacks"]
        );
        rate
    };
    bench.run(rig, "install");
    for _ in 0..2 {
        let here = rate("in reused containers", bench.summary(&line));
        let flags = format!(
            "--runtime kubernetes --map-image sandlot={game} --json -o {}",
            bench.new_folder()
        );
        let script = format!(
            "with sh -c '{rig} load {game} && {rig} run {} {line} {flags}'",
            sandlot()
        );
        let there = rate(
            "on Kubernetes",
            serde_json::from_str(&bench.run(rig, &script)).unwrap(),
        );
        verdict("Kubernetes / reused containers", there / here, 0.5..);
    }
}

pub fn fresh(bench: &Bench) {
    let bare = Bare::new(
        bench.json("even.json")["game"]["runnable"]["image"]
            .as_str()
            .unwrap(),
    );
    let [floor, ours, networked, theirs] = interleave(
        9,
        [
            (
                "bare engine: create, start and remove 3 containers",
                &|| bare.three_containers(),
            ),
            ("sandlot, the whole command", &|| bench.sandlot(NINE)),
            ("sandlot, both players on a network", &|| {
                bench.sandlot(&format!("{NINE} daf-jev-decider --env ANY=1"))
            }),
            ("coworld", &|| bench.coworld(NINE)),
        ],
    );
    verdict("sandlot / bare engine", ours / floor, ..=1.25);
    verdict("coworld / sandlot", theirs / ours, 4.0..);
    println!(
        "  with both players on a network: {:.2} times the bare engine, {:.2} times faster than coworld",
        networked / floor,
        theirs / networked
    );
}

pub fn paint_arena(bench: &Bench) {
    bench.run("python3", r#"-c "import coworld, shutil; shutil.copytree(coworld.__path__[0] + '/examples/paintarena', 'paint')""#);
    let mut template = bench.json("paint/coworld_manifest_template.json");
    template.as_object_mut().unwrap().remove("commissioner");
    template["game"]
        .as_object_mut()
        .unwrap()
        .remove("replay_viewer");
    template["certification"]["game_config"]["max_ticks"] = json!(1);
    template["certification"]["game_config"]["tick_rate"] = json!(60);
    bench.write("paint/coworld_manifest_template.json", &template);
    bench.sandlot("build --project paint --version 0.0.1");
    let line = "run-episode paint/dist/coworld_manifest.json -n 20";
    let [theirs, ours] = interleave(
        1,
        [
            ("coworld, 20 episodes", &|| bench.coworld(line)),
            ("sandlot, in reused containers", &|| {
                bench.sandlot(&format!("{line} --reuse-containers"))
            }),
        ],
    );
    verdict("coworld / sandlot", theirs / ours, 5.0..);
}

pub fn certify(bench: &Bench) {
    let line = format!(
        "certify . --strict --fixtures {}/certification -o report",
        env!("CARGO_MANIFEST_DIR")
    );
    let [theirs, contained, bare] = interleave(
        3,
        [
            ("coworld, 10 steps", &|| {
                bench.coworld("certify dist/coworld_manifest.json --no-open-report")
            }),
            ("sandlot, 16 steps in containers", &|| bench.sandlot(&line)),
            ("sandlot, with no Docker", &|| {
                bench.sandlot(&format!("{line} --runtime process"))
            }),
        ],
    );
    verdict("in containers / coworld", contained / theirs, ..=1.0);
    verdict("with no Docker / coworld", bare / theirs, ..=0.1);
}

pub fn memory(bench: &Bench) {
    let theirs = bench.peak_memory("coworld", &bench.aimed_at_loopback(&format!("{NINE} -n 2")));
    let [few, many] = [100, 1000].map(|episodes| {
        bench.peak_memory(
            sandlot(),
            &format!("{NINE} -n {episodes} --reuse-containers"),
        )
    });
    println!(
        "  peak MiB: coworld {theirs:.1}; sandlot {few:.1} at 100 episodes, {many:.1} at 1,000"
    );
    verdict("sandlot / coworld", many / theirs, ..0.5);
    verdict("1,000 episodes / 100", many / few, ..=1.0);
}
