//! `compare` and `tournament`.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::*;

const COMPARE: &str = "compare bottom-of-the-ninth";
const QUICK: &str = "--runtime embedded --set innings=2";

fn figures(summary: &Value) -> Value {
    [
        "pairs",
        "pentanomial",
        "score",
        "elo",
        "elo_interval",
        "margin",
        "llr",
        "verdict",
        "conclusion",
    ]
    .iter()
    .map(|key| summary[key].clone())
    .collect()
}

#[test]
fn a_comparison_ends_in_a_sentence_and_a_report() {
    let sandbox = Sandbox::new();
    insta::assert_snapshot!(
        sandbox
            .run(&format!(
                "{COMPARE} heuristic random {QUICK} --seed 1 --pairs 60 --jobs 1 -o out"
            ))
            .screen()
    );
    let (report, worst) = (
        sandbox.read("out/report.html"),
        sandbox.json("out/summary.json")["worst_losses"][0].clone(),
    );
    let replay = format!("{}/replay", worst["folder"].as_str().unwrap());
    assert!(
        report.contains("href=\"./loss-1.html\"")
            && report.contains(&format!(
                "/out/{}</code>",
                worst["folder"].as_str().unwrap()
            ))
            && sandbox.read("out/loss-1.html").contains("A: heuristic")
            && report.matches("<svg").count() == 2
            && !report.contains("NaN")
    );
    let scores = &sandbox.json(&format!("out/{replay}"))["results"]["scores"];
    let slot = worst["slot"].as_u64().unwrap() as usize;
    assert_eq!(
        worst["margin"],
        scores[slot].as_f64().unwrap() - scores[1 - slot].as_f64().unwrap()
    );
}

#[test]
fn a_pair_shares_a_drawn_seed_and_swaps_the_slots() {
    let sandbox = Sandbox::new();
    let summary = sandbox
        .run(&format!(
            "{COMPARE} heuristic heuristic {QUICK} --pairs 40 -o out --json"
        ))
        .exits(0)
        .json();
    assert_eq!(
        json!([
            summary["pentanomial"],
            summary["elo_interval"],
            summary["verdict"]
        ]),
        json!([[0, 0, 40, 0, 0], null, null])
    );
    let seeds: Vec<_> = sandbox
        .lines("out/episodes.jsonl")
        .iter()
        .map(|line| line["seed"].as_u64().unwrap())
        .collect();
    assert!(
        seeds.chunks(2).all(|pair| pair[0] == pair[1])
            && seeds.iter().collect::<std::collections::HashSet<_>>().len() == 40
    );
}

#[test]
fn a_sequential_test_stops_at_the_same_pair_whatever_the_jobs_or_the_runtime() {
    let sandbox = Sandbox::new();
    let run = |flags: &str| {
        figures(&sandbox.run(&format!("{COMPARE} heuristic random --set innings=2 --seed 1 --sprt 0,150 --json {flags}")).exits(0).json())
    };
    let alone = run("--runtime embedded --jobs 1");
    assert!(
        alone[7] == "H1" && alone[0].as_u64().unwrap() < 100,
        "{alone}"
    );
    assert_eq!(
        [
            run("--runtime embedded --jobs 3"),
            run("--jobs 5"),
            run("--jobs 5 --resume")
        ],
        [alone.clone(), alone.clone(), alone]
    );
}

#[test]
fn a_requirement_turns_the_finding_into_an_exit_code() {
    let sandbox = Sandbox::new();
    for (rest, code) in [
        ("heuristic random --require better", 0),
        ("random heuristic", 0),
        ("random heuristic --require not-worse", 1),
        ("random random --require better", 1),
        ("random random --require not-worse", 0),
        ("random heuristic --sprt -50,0 --require not-worse", 1),
        ("random heuristic --sprt 0,300", 2),
        ("random heuristic --sprt 5,5", 2),
    ] {
        sandbox
            .run(&format!("{COMPARE} {rest} {QUICK} --seed 1 --keep none"))
            .exits(code);
    }
}

#[test]
fn an_interrupted_comparison_resumes_on_its_pairs_seeds() {
    let sandbox = Sandbox::new();
    let stuck = "'cmd:sh -c \"echo >> started; [ $(wc -l < started) -ne 4 ] && exec ./scripted player play; touch stuck; sleep 600\"'";
    let line =
        format!("{COMPARE} {stuck} heuristic --set innings=2 --pairs 3 --jobs 1 -o out --json");
    let run = sandbox.start(&line);
    wait_until("the fourth episode", || {
        sandbox.path("stuck").exists().then_some(())
    });
    run.signal(Signal::INT);
    assert_eq!(run.finish().exits(130).json()["pairs"], 1);
    assert_eq!(
        sandbox.run(&format!("{line} --resume")).exits(0).json()["pairs"],
        3
    );
    let lines = sandbox.lines("out/episodes.jsonl");
    assert!(lines.len() == 6 && lines[2]["seed"] == lines[3]["seed"]);
}

#[test]
fn a_secret_follows_its_side_from_slot_to_slot() {
    let sandbox = Sandbox::new()
        .env("ONE", "the-secret-of-a")
        .env("TWO", "the-secret-of-b");
    let sees = |sandbox: &Sandbox, episode: u8, slot: u8| {
        let env = sandbox.json(&format!(
            "out/episode-000{episode}/logs/policy_agent_{slot}.log"
        ))["env"]
            .take();
        ["ONE", "TWO"].map(|name| !env[name].is_null())
    };
    let reporter = player("report play");
    sandbox.run(&format!("{COMPARE} {reporter} {reporter} --set innings=2 --pairs 1 --secret-env ONE --secret-env B:TWO -o out")).exits(0);
    assert_eq!(
        [(1, 0), (2, 1), (1, 1), (2, 0)].map(|(episode, slot)| sees(&sandbox, episode, slot)),
        [[true, false], [true, false], [false, true], [false, true]]
    );

    let line = format!(
        "tournament bottom-of-the-ninth {reporter} {reporter} random --set innings=2 --pairs 1 -o out"
    );
    sandbox.run(&format!("{line} --secret-env ONE")).exits(2);
    sandbox
        .run(&format!("{line} --secret-env 2:ONE --secret-env 1:TWO"))
        .exits(0);
    assert_eq!(
        [sees(&sandbox, 1, 0), sees(&sandbox, 1, 1)],
        [[false, false], [false, true]]
    );
}

#[test]
fn a_games_fault_voids_a_pair_and_a_players_forfeits_it() {
    let run = |flaw, a| {
        Sandbox::with_game(&[flaw])
            .run(&format!(
                "compare game.json {a} bot --runtime process --pairs 2 --json"
            ))
            .exits(1)
            .json()
    };
    let voided = run("no-results", "bot");
    assert_eq!(
        json!([voided["pairs"], voided["voided"]["game"], voided["elo"]]),
        json!([0, 2, null])
    );
    let blamed = run("blames-slot-1", "bot");
    assert_eq!(
        json!([
            blamed["pentanomial"],
            blamed["a"]["failures"],
            blamed["margin"]["mean"]
        ]),
        json!([[0, 0, 2, 0, 0], 2, null])
    );
}

#[test]
fn few_pairs_or_a_side_that_always_fails_prove_nothing() {
    let sandbox = Sandbox::new();
    let line = format!("{COMPARE} heuristic random {QUICK} --seed 1 --pairs 5 --json");
    let few = sandbox.run(&line).json();
    assert!(
        few["los"].as_f64().unwrap() > 0.975 && few["finding"] == "unclear",
        "{few}"
    );
    sandbox
        .run("compare at-bat random cmd:false --pairs 2")
        .exits(1)
        .says("B failed in every episode");
}

#[test]
fn more_than_two_slots_are_compared_in_blocks_or_as_teams() {
    let sandbox = Sandbox::with_game(&[]);
    sandbox.make_game_hosted();
    sandbox.edit("game.json", |game| {
        game["game"]["config_schema"]["properties"]["tokens"]["maxItems"] = json!(4);
        game["variants"][0]["game_config"]["num_agents"] = json!(4);
    });
    sandbox.write("large", "12345");
    sandbox.write("small", "1");
    let run = |flags: &str| {
        sandbox
            .run(&format!(
                "compare game.json large small --runtime process --pairs 2 -o out --json {flags}"
            ))
            .exits(0)
            .json()
    };
    let blocks = run("");
    assert_eq!(
        json!([blocks["margin"]["mean"], blocks["elo"], blocks["identical"]]),
        json!([4.0, null, true])
    );
    let scores: Vec<_> = sandbox
        .lines("out/episodes.jsonl")
        .iter()
        .map(|line| line["scores"].clone())
        .collect();
    assert_eq!(
        (scores.len(), &scores[2], &scores[3]),
        (
            16,
            &json!([3.0, 5.0, 3.0, 3.0]),
            &json!([3.0, 1.0, 3.0, 3.0])
        )
    );
    assert_eq!(run("--rank --slots 1")["margin"]["mean"], 3.0);
    assert_eq!(run("--team 0,2")["pentanomial"], json!([0, 0, 0, 0, 2]));
}

#[test]
fn a_tournament_gives_ratings_a_cross_table_and_a_safe_csv() {
    let sandbox = Sandbox::new();
    insta::assert_snapshot!(sandbox.run(&format!("tournament bottom-of-the-ninth random heuristic random {QUICK} --seed 1 --jobs 1 --keep none -o out")).screen());

    let sandbox = Sandbox::with_game(&[]);
    sandbox.write(
        "game.json",
        sandbox
            .read("game.json")
            .replace("\"bot\"", r#""=1+\"<b>""#),
    );
    sandbox.run("tournament game.json '=1+\"<b>' '=1+\"<b>' --runtime process --pairs 1 --csv table.csv").exits(0);
    assert!(
        sandbox
            .read("table.csv")
            .contains("\r\n1,\"'=1+\"\"<b>\",0.0,"),
        "{}",
        sandbox.read("table.csv")
    );
    sandbox
        .run("compare game.json '=1+\"<b>' '=1+\"<b>' --runtime process --pairs 1")
        .exits(0);
    assert!(
        !sandbox.read("results/report.html").contains("<b>")
            && !sandbox.path("results/standings.csv").exists()
    );
}
