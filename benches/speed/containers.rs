//! Episodes in containers, beside `coworld` and the bare engine.

use std::path::Path;

use serde_json::Value;

use crate::engine::Bare;
use crate::measure::{Bench, interleave, sandlot, verdict};

pub const NINE: &str = "run-episode even.json --variant default";

/// The cluster is up only for its own runs, so that it takes no time from its peer.
pub fn kubernetes(bench: &Bench) {
    const EPISODES: f64 = 2000.0;
    let rig = concat!(env!("CARGO_MANIFEST_DIR"), "/.ci/cluster");
    let line = format!("{NINE} -n {EPISODES} --jobs 2 --reuse-containers --no-sharing");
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
    let starter = Path::new(env!("CARGO_BIN_EXE_sandlot")).with_file_name("examples/starter");
    std::fs::create_dir(bench.path("user")).unwrap();
    std::fs::copy(starter, bench.path("user/starter")).unwrap();
    let dockerfile = "FROM python:3.12-slim\nCOPY starter /\nCMD [\"/starter\"]\n";
    std::fs::write(bench.path("user/Dockerfile"), dockerfile).unwrap();
    bench.run("docker", "build -q -t sandlot-bench-rust:1 user");
    let users = format!("{NINE} sandlot-bench-rust:1 sandlot-bench-rust:1");
    let [floor, ours, two_images, _, unhurried, theirs] = interleave(
        9,
        [
            (
                "bare engine: create, start and remove 3 containers",
                &|| bare.three_containers(),
            ),
            ("sandlot, the whole command", &|| bench.sandlot(NINE)),
            ("sandlot, two images of a user's", &|| {
                bench.watched_sandlot(&users)
            }),
            (
                "  and then until its containers and its network are gone",
                &|| bare.await_no_network(),
            ),
            ("the same with --no-reuse-containers", &|| {
                bench.sandlot(&format!("{users} --no-reuse-containers"))
            }),
            ("coworld", &|| bench.coworld(NINE)),
        ],
    );
    bench.report();
    verdict("sandlot / bare engine", ours / floor, ..=1.25);
    verdict("coworld / sandlot", theirs / ours, 4.0..);
    verdict("two images / bare engine", two_images / floor, ..=1.1);
    println!(
        "  {:9.2}    the same with --no-reuse-containers",
        unhurried / floor
    );
}

pub fn certify(bench: &Bench) {
    let line = format!(
        "certify . --strict --fixtures {}/certification",
        env!("CARGO_MANIFEST_DIR")
    );
    let steps = [
        "results-conform",
        "replay-loadable",
        "players-run",
        "supporting-roles",
    ];
    let only = steps.map(|step| format!("--only {step}")).join(" ");
    let [theirs, contained, same_steps, bare] = interleave(
        3,
        [
            ("coworld, 10 steps", &|| {
                bench.coworld("certify dist/coworld_manifest.json --no-open-report")
            }),
            ("sandlot, 16 steps in containers", &|| {
                bench.watched_sandlot(&line)
            }),
            ("sandlot, only coworld's steps", &|| {
                bench.sandlot(&format!("{line} {only}"))
            }),
            ("sandlot, with no Docker", &|| {
                bench.sandlot(&format!("{line} --runtime process"))
            }),
        ],
    );
    bench.report();
    verdict("in containers / coworld", contained / theirs, ..=0.5);
    println!(
        "  {:9.2}    the same for only coworld's steps",
        same_steps / theirs
    );
    verdict("with no Docker / coworld", bare / theirs, ..=0.1);
}

pub fn memory(bench: &Bench) {
    let theirs = bench.peak_memory("coworld", &bench.aimed_at_loopback(&format!("{NINE} -n 2")));
    let [few, many] = [100, 1000].map(|episodes| {
        bench.peak_memory(
            sandlot(),
            &format!("{NINE} -n {episodes} --reuse-containers --no-sharing"),
        )
    });
    println!(
        "  peak MiB: coworld {theirs:.1}; sandlot {few:.1} at 100 episodes, {many:.1} at 1,000"
    );
    verdict("sandlot / coworld", many / theirs, ..0.5);
    verdict("1,000 episodes / 100", many / few, ..=1.0);
}
