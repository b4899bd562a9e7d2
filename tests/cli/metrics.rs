//! `compare --metric`, its figures for each slot, and `--estimate`.

use serde_json::Value;

use crate::hub_loop::Team;
use crate::support::*;

const NINTH: &str = "compare bottom-of-the-ninth heuristic random --set innings=2 --seed 1";
const AT_BAT: &str = "compare at-bat heuristic random --seed 1";

fn embedded(sandbox: &Sandbox, line: &str) -> Value {
    let line = format!("{line} --runtime embedded --json");
    sandbox.run(&line).exits(0).json()
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[test]
fn a_metric_decides_in_place_of_the_points() {
    let sandbox = Sandbox::new();
    let usual = embedded(&sandbox, &format!("{AT_BAT} -n 100"));
    let more = embedded(&sandbox, &format!("{AT_BAT} -n 100 --metric scores"));
    let less = embedded(
        &sandbox,
        &format!("{AT_BAT} -n 100 --metric scores --minimize"),
    );
    assert_eq!(more["margin"], usual["margin"]);
    assert_eq!(more["margin_by_slot"], usual["margin_by_slot"]);
    assert_eq!([&more["finding"], &less["finding"]], ["better", "worse"]);
    assert_eq!(more["metric"]["a"], less["metric"]["a"]);
    assert!((number(&more["metric"]["a"]) - number(&usual["score"])).abs() < 1e-12);
    let test = embedded(&sandbox, &format!("{AT_BAT} --metric scores --sprt 0,0.15"));
    assert_eq!([&test["sprt"]["model"], &test["verdict"]], ["margin", "H1"]);
}

#[test]
fn a_number_of_the_whole_episode_counts_for_slot_0() {
    let sandbox = Sandbox::new();
    let line = format!("{AT_BAT} -n 30 --metric pitches --runtime embedded -j 1 -o out");
    insta::assert_snapshot!(sandbox.run(&line).screen());
    let pitches = |episode| {
        let results = sandbox.json(&format!("out/episode-{episode:04}/results.json"));
        number(&results["pitches"])
    };
    let differences = (1..60).step_by(2).map(|it| pitches(it) - pitches(it + 1));
    let margin = number(&sandbox.json("out/summary.json")["margin"]["mean"]);
    assert!((margin - differences.sum::<f64>() / 30.0).abs() < 1e-12);
    let other = sandbox.run(&format!("{} --resume", line.replace("pitches", "balls")));
    other.exits(1).says("its metric was");
}

#[test]
fn any_games_results_have_metrics_and_a_wrong_name_ends_the_run_early() {
    let sandbox = Sandbox::with_game(&[]);
    let line = "compare game.json bot bot --runtime process -n 2 --metric scores --json";
    assert!(sandbox.run(line).exits(0).json()["metric"]["a"].is_f64());
    let line = format!(
        "{NINTH} --runtime embedded -n 100000 --metric fallbacks.timeot --keep none -o out"
    );
    sandbox.run(&line).exits(1).says("fallbacks.timeout");
    assert!(sandbox.lines("out/episodes.jsonl").len() < 10_000);
}

#[test]
fn a_hub_reads_the_metric_as_this_machine_does() {
    let team = Team::new("");
    let flags = "--seed 1 -n 5 --metric bases";
    let line = format!("compare at-bat policy:heuristic policy:random {flags} --json");
    let there = team.run(&team.ada, &line).exits(0).json();
    let here = embedded(
        &team.sandbox,
        &format!("compare at-bat heuristic random {flags}"),
    );
    assert_eq!(
        [&there["metric"], &there["margin"]],
        [&here["metric"], &here["margin"]]
    );
}

#[test]
fn a_run_of_the_estimated_length_has_the_error_that_was_planned() {
    let sandbox = Sandbox::new();
    let pilot = embedded(
        &sandbox,
        &format!("{NINTH} --estimate 1.5 -n 150 --keep none"),
    );
    let forecast = &pilot["forecast"];
    assert!(number(&forecast["plain_pairs"]) > 2.0 * number(&forecast["pairs"]));
    let pace = number(&pilot["seconds"]) / 150.0;
    assert!((number(&forecast["seconds"]) - pace * number(&forecast["pairs"])).abs() < 1e-6);
    let line = format!(
        "{} -n {} --keep none",
        NINTH.replace("seed 1", "seed 900"),
        forecast["pairs"]
    );
    let interval = &embedded(&sandbox, &line)["adjusted"]["interval"];
    // A gap is found four times in five if it is 2.8 standard errors.
    let error = (number(&interval[1]) - number(&interval[0])) / 2.0 / 1.96;
    assert!((2.2..3.5).contains(&(0.015 / error)), "{error}");

    let level = "compare at-bat random random --runtime embedded -n 5 --estimate 1";
    sandbox
        .run(level)
        .exits(0)
        .says("n/a, as no two pairs came out differently");
    sandbox
        .run(&format!("{AT_BAT} --estimate 0"))
        .exits(2)
        .says("above 0");
    let estimate = |gap| {
        sandbox.run(&format!(
            "{AT_BAT} --runtime embedded -n 20 --estimate {gap}"
        ))
    };
    estimate("80").exits(2).says("smaller gap");
    estimate("1e-300").exits(0).says("that a run can have");
}

#[test]
fn a_metric_that_is_constant_or_sometimes_missing_is_called_that() {
    let sandbox = Sandbox::new();
    let constant = embedded(
        &sandbox,
        &format!("{NINTH} -n 20 --metric fallbacks.timeout"),
    );
    assert_eq!(constant["caveats"], serde_json::json!([]));
    let line = format!("{NINTH} -n 20 --metric line_score.0.1 --runtime embedded");
    sandbox
        .run(&line)
        .exits(1)
        .says("as the results lacked the metric");
}

#[test]
fn a_forfeit_counts_as_the_worst_number_of_its_round() {
    // The game blames slot 1 and writes no results, so no episode has a number to stand in.
    let blaming = Sandbox::with_game(&["blames-slot-1"]);
    let line = "compare game.json bot bot --runtime process -n 1 --metric scores --json";
    assert_eq!(blaming.run(line).exits(1).json()["pairs"], 0);
    let line = "compare game.json cmd:false bot --opponent bot --slots 0 --runtime process -n 2 --metric scores --set action_timeout_seconds=60 --json";
    let compared = Sandbox::with_game(&["gives-up"]).run(line).exits(1).json();
    assert_eq!([&compared["pairs"], &compared["a"]["failures"]], [2, 2]);
    assert_eq!(compared["margin"]["mean"], 0.0);
    assert!(compared["metric"]["a"].is_null() && compared["metric"]["b"].is_f64());
}
