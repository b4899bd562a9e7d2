//! `tune`. `tests/python/test_rules.py` has it find an optimum through noise, in rules in Python.

use serde_json::{Value, json};

use crate::support::*;

const TUNE: &str = "tune game.json 'cmd:./scripted player aim' --runtime process --seed 1";
const AIM: &str = "--param AIM=0..10 --integer AIM --start AIM=4";
const SMALL: &str = "--opponent bot --slots 1 --pairs 1 --test-pairs 8";

fn tune(sandbox: &Sandbox, flags: &str) -> Ran {
    sandbox.run(&format!("{TUNE} {SMALL} {flags}"))
}

fn seeds(sandbox: &Sandbox, batch: &str) -> Vec<u64> {
    let records = sandbox.lines(&format!("out/{batch}/episodes.jsonl"));
    let mut seeds = Vec::from_iter(records.iter().filter_map(|record| record["seed"].as_u64()));
    seeds.sort();
    seeds.dedup();
    seeds
}

#[test]
fn it_finds_a_planted_optimum_and_tests_it_on_fresh_seeds() {
    let sandbox = Sandbox::with_game(&[]);
    let ran = tune(&sandbox, &format!("{AIM} --steps 12 -o out")).exits(0);
    insta::assert_snapshot!(ran.screen());
    let summary = sandbox.json("out/summary.json");
    assert_eq!(summary["best"], json!({"AIM": 7}));
    assert_eq!(summary["finding"], "better");
    assert_eq!(summary["path"].as_array().unwrap().len(), 12);
    assert_eq!(seeds(&sandbox, "step-0012"), [12]);
    assert_eq!(seeds(&sandbox, "test-after-0012"), Vec::from_iter(13..=20));
    assert!(sandbox.read("out/report.html").contains("<polyline"));
}

#[test]
fn it_claims_nothing_for_a_parameter_that_does_nothing() {
    let flags = "--param IDLE=0..1 --env AIM=6 --steps 3 --json";
    let summary = tune(&Sandbox::with_game(&[]), flags).exits(0).json();
    assert_eq!(summary["best"], summary["start"]);
    assert_eq!(summary["finding"], "unclear");
    let conclusion = summary["conclusion"].as_str().unwrap();
    assert!(conclusion.contains("not shown to be better"), "{summary}");
}

#[test]
fn a_resumed_search_ends_where_an_unbroken_one_does() {
    let sandbox = Sandbox::with_game(&[]);
    let outcome = |flags: &str| -> Value {
        let summary = tune(&sandbox, &format!("{AIM} {flags} --json"));
        let summary = summary.exits(0).json();
        json!([summary["path"], summary["best"], summary["conclusion"]])
    };
    outcome("--steps 2 -o out");
    let second_step = sandbox.read("out/step-0002/episodes.jsonl");
    assert_eq!(
        outcome("--steps 4 -o out --resume"),
        outcome("--steps 4 -o whole")
    );
    assert_eq!(sandbox.read("out/step-0002/episodes.jsonl"), second_step);

    for (flags, why) in [
        (format!("{AIM} --steps 3"), "has 4 steps already"),
        (format!("{AIM} --env X=1"), "is not this one"),
        ("--param AIM=0..9".to_owned(), "its parameters were"),
    ] {
        let resumed = tune(&sandbox, &format!("{flags} -o out --resume"));
        resumed.exits(1).says(why);
    }
}

#[test]
fn a_new_search_replaces_the_last_and_keeps_the_users_files() {
    let sandbox = Sandbox::with_game(&[]);
    tune(&sandbox, &format!("{AIM} --steps 3 -o out")).exits(0);
    sandbox.write("out/step-0003/notes.txt", "mine");
    tune(&sandbox, &format!("{AIM} --steps 1 -o out")).exits(0);
    assert_eq!(sandbox.files("out/step-0003"), ["notes.txt"]);
    assert!(!sandbox.path("out/step-0002").exists());
    assert!(!sandbox.path("out/test-after-0003").exists());
}

#[test]
fn a_policy_that_cannot_read_its_values_ends_the_search() {
    tune(&Sandbox::with_game(&[]), "--param AIM=0.1..0.9")
        .exits(1)
        .says("step 1 had no sound block")
        .says("--integer");
}

#[test]
fn mistakes_are_found_before_anything_is_played() {
    let sandbox = Sandbox::with_game(&[]);
    let too_many = String::from_iter((0..65).map(|number| format!("--param P{number}=0..1 ")));
    for (flags, why) in [
        ("--param AIM", "write it like SWING=0..1"),
        ("--param AIM=1..1", "HIGH greater than LOW"),
        ("--param AIM=0..nan", "keep its numbers within"),
        ("--param A-B=0..1", "a name holds letters"),
        ("--param AIM=0..1 --start AIM=2", "--start from 0 to 1"),
        ("--param AIM=0..1 --start AMI=1", "no parameter `AMI`"),
        ("--param AIM=0..1.5 --integer AIM", "give whole numbers"),
        ("--param AIM=0..1 --env AIM=1", "AIM is given twice"),
        ("--param AIM=0..1 --env B:X=1", "given to one side only"),
        (&too_many, "1 to 64 parameters"),
    ] {
        tune(&sandbox, &format!("{flags} -o out"))
            .exits(2)
            .says(why);
        assert!(!sandbox.path("out").exists());
    }
}
