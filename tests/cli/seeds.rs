//! Seeds as manifests and people write them.

use serde_json::{Value, json};

use crate::support::*;

const RUN: &str = "run-episode game.json --runtime process -n 2 -o out";

fn game_with_seed(seed: Value) -> Sandbox {
    let sandbox = Sandbox::with_game(&[]);
    sandbox.edit("game.json", |game| {
        game["game"]["config_schema"]["properties"]["seed"] = json!({"type": "integer"});
        game["certification"]["game_config"]["seed"] = seed;
    });
    sandbox
}

/// Each episode's seed as it was recorded, after checking that the game was given the same.
fn seeds(sandbox: &Sandbox) -> Vec<Value> {
    let seed = |line: &Value| {
        let config = sandbox.json(&format!(
            "out/{}/config.json",
            line["folder"].as_str().unwrap()
        ));
        assert_eq!(config["seed"], line["seed"]);
        line["seed"].clone()
    };
    sandbox
        .lines("out/episodes.jsonl")
        .iter()
        .map(seed)
        .collect()
}

#[test]
fn a_manifests_negative_seed_asks_for_a_draw_and_a_users_is_played() {
    let sandbox = game_with_seed(json!(-1));
    sandbox.run(RUN).exits(0);
    let drawn: Vec<_> = seeds(&sandbox)
        .iter()
        .map(|seed| seed.as_u64().unwrap())
        .collect();
    assert!(drawn[0].abs_diff(drawn[1]) > 1, "{drawn:?}");
    sandbox.run(&format!("{RUN} --seed -7")).exits(0);
    assert_eq!(seeds(&sandbox), [-7, -6]);
}

#[test]
fn a_seed_may_use_all_of_64_bits_and_no_more() {
    let sandbox = game_with_seed(json!(u64::MAX - 1));
    for flags in ["", "--resume", "--seed 18446744073709551614"] {
        sandbox.run(&format!("{RUN} {flags}")).exits(0);
        assert_eq!(seeds(&sandbox), [u64::MAX - 1, u64::MAX]);
    }
    sandbox
        .run(&format!("{RUN} --seed {}", u64::MAX))
        .exits(1)
        .says("would pass 2^64");
    for flags in ["--seed 18446744073709551616", "--set seed=1e30"] {
        sandbox
            .run(&format!("{RUN} {flags}"))
            .exits(1)
            .says("cannot be kept exactly");
    }
}
