//! A verdict carries its caveats: in its last sentence, its JSON, its report and its exit code.

use serde_json::{Value, json};

use crate::support::*;

const COMPARE: &str = "compare game.json --runtime process --seed 0 -o out";

/// Checks that a comparison has this caveat in all four places, and gives its summary.
#[track_caller]
fn assert_caveat(sandbox: &Sandbox, line: &str, kind: &str, words: &str) -> Value {
    let ran = sandbox.run(&format!("{line} --require not-worse")).exits(1);
    let (last, summary) = (
        ran.stdout.lines().last().unwrap(),
        sandbox.json("out/summary.json"),
    );
    assert!(last.contains(words) && !last.contains("so use A"), "{last}");
    assert_eq!(
        (
            summary["conclusion"].as_str(),
            summary["caveats"][0]["kind"].as_str()
        ),
        (Some(last), Some(kind))
    );
    assert!(sandbox.read("out/report.html").contains(words));
    summary
}

#[test]
fn void_pairs_withhold_the_verdict() {
    let line = format!("{COMPARE} bot bot --pairs 4");
    let summary = assert_caveat(
        &Sandbox::with_game(&["dies-on-odd-seeds"]),
        &line,
        "void",
        "2 of 4 pairs are void (2 as the game failed)",
    );
    assert_eq!(summary["finding"], "unclear");
}

#[test]
fn a_baseline_that_never_connects_is_not_beaten() {
    let words = "B hardly played in every episode (it never connected)";
    let line = format!("{COMPARE} bot cmd:true --pairs 1");
    assert_caveat(
        &Sandbox::with_game(&["reports-no-fallbacks"]),
        &line,
        "hardly_played",
        words,
    );
    let line = "compare bottom-of-the-ninth heuristic cmd:true --set innings=2 --pairs 1 -o out";
    assert_caveat(&Sandbox::new(), line, "hardly_played", words);
}

#[test]
fn a_players_own_fallbacks_count() {
    let sandbox = Sandbox::with_game(&[]);
    let own = r#"'cmd:./scripted player play "say=mine fell back on 4 of 5 asks"'"#;
    let line = format!("{COMPARE} {own} bot --pairs 2");
    let summary = assert_caveat(
        &sandbox,
        &line,
        "hardly_played",
        "A hardly played in every episode (16 fallbacks)",
    );
    assert_eq!(
        json!([summary["a"]["fallbacks"], summary["a"]["own_fallbacks"]]),
        json!([16, 16])
    );
    sandbox
        .run(&format!("run-episode game.json --runtime process {own}"))
        .says("4 of its own");

    // With no model to ask, this policy plays the heuristic throughout.
    let line = "compare bottom-of-the-ninth llm heuristic --set innings=2 --set action_timeout_seconds=0.2 --pairs 1 -o out \
                --env COWORLD_LLM_ENDPOINT=http://127.0.0.1:1 --env COWORLD_LLM_MODEL=m";
    assert_caveat(
        &Sandbox::new(),
        line,
        "hardly_played",
        "A hardly played in every episode",
    );
}

#[test]
fn fallbacks_that_a_game_does_not_report_are_unknown() {
    let sandbox = Sandbox::with_game(&["reports-no-fallbacks"]);
    for line in [
        "run-episode game.json --runtime process -o out",
        &format!("{COMPARE} bot bot --pairs 1"),
    ] {
        let ran = sandbox.run(line).exits(0);
        assert!(
            ran.stdout
                .lines()
                .any(|row| row.contains("bot") && row.contains("unknown")),
            "{}",
            ran.stdout
        );
    }
    assert_eq!(
        sandbox.json("out/summary.json")["a"]["fallbacks_reported"],
        false
    );
}

#[test]
fn equal_episodes_are_one_sample_and_seedless_ones_are_unpaired() {
    let seedless = |flaws| {
        let sandbox = Sandbox::with_game(flaws);
        sandbox.edit("game.json", |game| {
            game["game"]["config_schema"]["properties"]
                .as_object_mut()
                .unwrap()
                .remove("seed");
            game["certification"]["game_config"] = json!({});
        });
        sandbox
    };
    let line = "compare game.json bot bot --runtime process -o out --pairs";
    assert_caveat(
        &seedless(&[]),
        &format!("{line} 3"),
        "one_sample",
        "the game takes no seed",
    );
    assert_caveat(
        &seedless(&[]),
        &format!("{line} 1"),
        "unpaired_seeds",
        "shared no seed",
    );
    let ignores_its_seed = Sandbox::with_game(&["replay-without-seed"]);
    assert_caveat(
        &ignores_its_seed,
        &format!("{line} 3"),
        "one_sample",
        "the seed changed nothing",
    );
}

#[test]
fn a_test_that_allows_a_loss_never_finds_better() {
    let line = "compare bottom-of-the-ninth random random --runtime embedded --set innings=2 --seed 1 --keep none --sprt -50,0 --json";
    let sandbox = Sandbox::new();
    assert_eq!(
        sandbox
            .run(&format!("{line} --require not-worse"))
            .exits(0)
            .json()["finding"],
        "not_worse"
    );
    sandbox
        .run(&format!("{line} --require better"))
        .exits(1)
        .says("give --require not-worse");
}

#[test]
fn a_tournament_names_the_player_that_was_broken() {
    let sandbox = Sandbox::with_game(&[]);
    let ran = sandbox
        .run("tournament game.json bot bot cmd:false --runtime process --pairs 1 -o out")
        .exits(1);
    let words = "cmd:false failed in every episode";
    assert!(
        ran.stdout.lines().last().unwrap().contains(words),
        "{}",
        ran.stdout
    );
    assert_eq!(
        sandbox.json("out/summary.json")["caveats"][0]["player"],
        "cmd:false"
    );
    assert_eq!(sandbox.read("out/standings.csv").matches(words).count(), 1);

    let crowd = vec!["bot"; 65].join(" ");
    sandbox
        .run(&format!("tournament game.json {crowd}"))
        .exits(2)
        .says("at most 64 players");
}

#[test]
fn a_block_of_many_slots_seats_each_player_with_its_own_variables() {
    let sandbox = Sandbox::with_game(&[]);
    sandbox.set_slots(300);
    let (a, b) = (player("print=KEY play-last"), player("print=KEY play"));
    let line = format!("{COMPARE} {a} {b} --slots 0,299 --pairs 1 -j 1 --env KEY=of-a --json");
    let summary = sandbox.run(&line).exits(0).json();
    assert_eq!(summary["a"]["slots"]["0"]["mean_score"], 5.0 * 299.0);
    let logs = [(1, 0), (2, 0), (3, 299), (4, 299)].map(|(episode, slot)| {
        sandbox.read(&format!(
            "out/episode-000{episode}/logs/policy_agent_{slot}.log"
        ))
    });
    assert_eq!(logs, ["<of-a>\n", "<>\n", "<of-a>\n", "<>\n"]);
}

#[test]
fn a_block_of_thousands_of_slots_starts_in_little_memory() {
    let sandbox = Sandbox::with_game(&["crash"]).capped();
    sandbox.set_slots(2000);
    let run = sandbox.start(&format!("{COMPARE} bot bot --pairs 1 -j 1"));
    wait_until("the first episode", || {
        sandbox.path("out/episode-0001").exists().then_some(())
    });
    run.signal(rustix::process::Signal::INT);
    run.finish().exits(130);
}

#[test]
fn a_policy_that_never_speaks_is_neither_rated_nor_certified() {
    let (sandbox, mute) = (
        Sandbox::with_game(&["reports-no-fallbacks"]),
        player("listen"),
    );
    let line = format!("{COMPARE} bot {mute} --pairs 1 --set action_timeout_seconds=0.05");
    assert_caveat(
        &sandbox,
        &line,
        "hardly_played",
        "B hardly played in every episode (it sent nothing)",
    );
    let line = format!(
        "certify game.json --runtime process --player {mute} --set action_timeout_seconds=0.05"
    );
    sandbox
        .run(&line)
        .exits(1)
        .says("sent no message in any episode");
}
