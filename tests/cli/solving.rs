//! `solve`, `review` and `exploit` on Bottom of the Ninth.

use serde_json::Value;

use crate::support::*;

const NINTH: &str = "bottom-of-the-ninth";
const SHORT: &str = "--set innings=2 --seed 1";

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[test]
fn solve_gives_the_value_of_a_config_and_proves_it() {
    let sandbox = Sandbox::new();
    insta::assert_snapshot!(
        sandbox
            .run(&format!("solve {NINTH} --set innings=2"))
            .screen()
    );
    let small = "--set innings=3 --set max_pa_per_half=4 --set max_pitches_per_pa=2";
    let line = format!("solve {NINTH} {small} --verify --json");
    let solved = sandbox.run(&line).exits(0).json();
    let gains = solved["best_response_gains"].as_array().unwrap();
    assert!(gains.len() == 2 && gains.iter().all(|gain| number(gain) < 1e-9));
    assert_eq!(solved["strategies"].as_array().unwrap().len(), 3);
    for (flags, said) in [
        ("--set innings=12", "maximum of 9"),
        ("--variant x", "default"),
    ] {
        sandbox
            .run(&format!("solve {NINTH} {flags}"))
            .exits(1)
            .says(said);
    }
    sandbox
        .run("solve bot-arena")
        .exits(1)
        .says("no exact solution");
}

#[test]
fn a_solution_is_read_from_the_cache_unless_that_is_damaged() {
    let sandbox = Sandbox::new();
    let solve = || {
        let line = format!("solve {NINTH} --set innings=2 --json");
        number(&sandbox.run(&line).exits(0).json()["value"])
    };
    let value = solve();
    assert!((value - 0.7253090275).abs() < 1e-10);
    let file = format!("home/cache/{}", sandbox.files("home/cache")[0]);
    let stored = sandbox.read(&file);
    let (digest, content) = stored.split_once('\n').unwrap();
    let changed = content.replace(&value.to_string(), "0.25");
    for damaged in [format!("{digest}\n{changed}"), String::new()] {
        sandbox.write(&file, damaged);
        assert_eq!((solve(), sandbox.read(&file)), (value, stored.clone()));
    }
    let digest = sandlot_base::text::sha256_hex(changed.as_bytes());
    sandbox.write(&file, format!("{digest}\n{changed}"));
    assert_eq!(solve(), 0.25);
}

#[test]
fn the_equilibrium_plays_alike_on_any_runtime_and_a_review_finds_no_fault_in_it() {
    let sandbox = Sandbox::new();
    for runtime in ["process", "embedded"] {
        let flags = format!("{SHORT} --set action_timeout_seconds=300 --runtime {runtime}");
        let line = format!("run-episode {NINTH} equilibrium random {flags} -o {runtime}");
        sandbox.run(&line).exits(0);
    }
    assert_eq!(
        sandbox.read("process/replay"),
        sandbox.read("embedded/replay")
    );
    insta::assert_snapshot!(sandbox.run("review process").screen());
    let review = sandbox.run("review process/replay --json").exits(0).json();
    let costs = review["decisions"].as_array().unwrap().iter();
    let costs: f64 = costs.map(|decision| number(&decision["cost"])).sum();
    assert_eq!(review["slots"][0]["lost"], 0.0);
    assert!((number(&review["slots"][1]["lost"]) - costs).abs() < 1e-12);
}

#[test]
fn a_review_of_a_batch_adds_up_each_players_situations() {
    let sandbox = Sandbox::new();
    let compare = format!("compare {NINTH} random equilibrium {SHORT} --runtime embedded");
    sandbox.run(&format!("{compare} -n 100 -o out")).exits(0);
    insta::assert_snapshot!(sandbox.run("review out").screen());
    let report = sandbox.read("out/report.html");
    assert!(report.contains("Where A and B differ") && report.contains("fielding at a 0-0 count"));
    sandbox
        .run(&format!("{compare} -n 2 --keep none -o bare"))
        .exits(0);
    sandbox.run("review bare").exits(1).says("--keep all");
}

#[test]
fn review_takes_released_replays_and_refuses_what_it_cannot_grade() {
    let sandbox = Sandbox::new();
    let sample = |game| format!("{ROOT}/tests/data/0.1.0/replays/{game}.json");
    let review = sandbox.run(&format!("review {} --json", sample("at-bat")));
    let pitcher = &review.exits(0).json()["slots"][0];
    assert!((number(&pitcher["expected"]) - (1.0 - 0.5037400973)).abs() < 1e-9);
    let refused = sandbox.run(&format!("review {}", sample("bot-arena")));
    refused.exits(1).says("no exact solution of bot-arena");
    let replay = std::fs::read_to_string(sample(NINTH)).unwrap();
    sandbox.write("saved", format!("\u{feff}{}", replay.replace('\n', "\r\n")));
    sandbox.run("review saved").exits(0).says("worst decisions");
    sandbox.write(
        "changed",
        replay.replacen("\"swing\":true", "\"swing\":false", 1),
    );
    sandbox
        .run("review changed")
        .exits(1)
        .says("does not verify");
}

#[test]
fn exploit_takes_much_from_random_and_nothing_from_the_equilibrium() {
    let sandbox = Sandbox::new();
    let exploit = |rest: &str| {
        sandbox
            .run(&format!("exploit {NINTH} {rest} {SHORT}"))
            .exits(0)
    };
    insta::assert_snapshot!(exploit("random -n 240 -j 2").screen());
    let sound = exploit("equilibrium -n 120 --json").json();
    let [low, high] = [0, 1].map(|end| number(&sound["interval"][end]));
    assert!(low < 0.0 && 0.0 < high && high < 0.03, "{sound}");

    let [child, embedded] = ["process", "embedded"].map(|runtime| {
        let flags = format!("--runtime {runtime} --set action_timeout_seconds=300 -j 1");
        exploit(&format!("random -n 12 {flags} --json")).json()
    });
    assert_eq!(child["situations"], embedded["situations"]);
    let parts = child["situations"].as_array().unwrap().iter();
    let parts: f64 = parts.map(|part| number(&part["gain"])).sum();
    assert!((parts - number(&child["gain"])).abs() < 1e-9);
    let broken = sandbox.run(&format!("exploit {NINTH} cmd:false -n 6 {SHORT}"));
    broken.exits(1).says("failed in every episode");
}

#[test]
fn a_policy_that_learns_to_beat_the_response_is_measured_by_the_equilibrium() {
    // In a short game `heuristic` has no time to learn.
    let line = format!("exploit {NINTH} heuristic -n 90 --seed 1 --json");
    let found = Sandbox::new().run(&line).exits(0).json();
    assert_eq!(found["adapts"], true);
    assert!(number(&found["interval"][0]) > 0.0, "{found}");
}
