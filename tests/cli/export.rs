//! `export`. `tests/python/package` has `coworld` and pyarrow read what it writes.

use std::fs;

use serde_json::{Value, json};

use crate::support::*;

const NINTH: &str = "bottom-of-the-ninth";

fn decisions(events: &[Value]) -> Vec<&Value> {
    let is_a_decision = |event: &&Value| event["event_type"] == "decision";
    events.iter().filter(is_a_decision).collect()
}

#[test]
fn a_released_batch_gives_the_sample_of_the_format() {
    let sandbox = Sandbox::new();
    sandbox
        .run(&format!("export {ROOT}/tests/data/0.1.0/batch -o new/out"))
        .exits(0)
        .says("of 2 episodes to new/out");
    let sample = fs::read_to_string(format!("{ROOT}/tests/data/export-1/decisions.jsonl"));
    assert_eq!(sandbox.read("new/out"), sample.unwrap());
}

#[test]
fn a_decision_has_the_frame_that_was_sent_and_what_was_played() {
    let sandbox = Sandbox::new();
    let play = format!("run-episode {NINTH} heuristic drill:illegal --trace -o out");
    sandbox.run(&play).exits(0);
    sandbox.run("export out -o out.jsonl").exits(0);
    let events = sandbox.lines("out.jsonl");
    let (replay, decisions) = (sandbox.json("out/replay"), decisions(&events));
    assert_eq!(
        decisions.len(),
        replay["decisions"].as_array().unwrap().len()
    );
    for (index, decision) in decisions.iter().enumerate() {
        let stored = &replay["decisions"][index];
        let score = &replay["results"]["scores"][stored["slot"].as_u64().unwrap() as usize];
        assert_eq!(decision["executed_action"], stored["action"]);
        assert_eq!(decision["fallback_origin"], stored["fallback"]);
        assert_eq!(decision["reward"]["final_score"].as_f64(), score.as_f64());
    }
    assert!(decisions.iter().any(|it| it["action_status"] == "fallback"));

    let trace = sandbox.lines("out/trace_0.jsonl");
    let frames = trace.iter().map(|line| &line["frame"]);
    let asks = frames.filter(|frame| frame["type"] == "observation");
    let sent = asks.map(|it| {
        json!({"ask": it["ask"], "legal": it["legal"], "state": it["state"], "events": it["events"]})
    });
    let own = decisions.iter().filter(|it| it["seat"] == "0");
    assert!(own.map(|it| it["observation"].clone()).eq(sent));
}

#[test]
fn a_comparison_names_the_player_who_sat_in_each_slot() {
    let sandbox = Sandbox::new();
    let compare = "compare at-bat heuristic random -n 1 --runtime embedded -o out";
    sandbox.run(compare).exits(0);
    sandbox.run("export out -o out.jsonl").exits(0);
    let events = sandbox.lines("out.jsonl");
    let summaries = events.iter().filter(|it| it["event_type"] == "episode");
    let pitchers = summaries.map(|it| &it["participant_outcomes"]["0"]["policy"]);
    assert_eq!(pitchers.collect::<Vec<_>>(), ["heuristic", "random"]);
}

#[test]
fn another_games_own_trajectory_is_passed_on_under_ids_that_differ() {
    let sandbox = Sandbox::with_game(&[]);
    sandbox
        .run("run-episode game.json --runtime process -n 2 -o out")
        .exits(0);
    sandbox
        .run("export out -o out.jsonl")
        .exits(1)
        .says("COGAME_SAVE_TRAJECTORY_URI");
    let decision = json!({"episode_id": "e", "seat": "1", "executed_action": {"bid": 3}});
    let whole = json!({"episode": {"episode_id": "e"}, "decisions": [decision]});
    for episode in ["0001", "0002"] {
        let saved = format!("\u{feff}{whole}\r\n\r\n");
        sandbox.write(&format!("out/episode-{episode}/trajectory.jsonl"), saved);
    }
    sandbox
        .run("export out -o out.jsonl")
        .exits(0)
        .says("2 decisions of 2 episodes");
    let events = sandbox.lines("out.jsonl");
    let ids: Vec<_> = events.iter().map(|it| &it["episode_id"]).collect();
    assert!(ids[0] == ids[1] && ids[1] != ids[2] && ids[2] == ids[3]);
    assert_eq!(events[2]["executed_action"], json!({"bid": 3}));

    sandbox.write("out/episode-0002/trajectory.jsonl", "\n{\"seat\": 1}\n");
    sandbox
        .run("export out -o out.parquet")
        .exits(1)
        .says("trajectory.jsonl:2: this is no trajectory event");
}

#[test]
fn a_refused_export_leaves_every_file_as_it_was() {
    let sandbox = Sandbox::new();
    let play = "run-episode at-bat --runtime embedded -n 3";
    sandbox.run(&format!("{play} -o out")).exits(0);
    sandbox.run(&format!("{play} -o bare --keep none")).exits(0);
    let journal = sandbox.read("out/episodes.jsonl");
    sandbox.write("mine", "kept");
    sandbox.run("export . -o mine").exits(1).says("no batch");
    sandbox
        .run("export bare -o mine")
        .exits(1)
        .says("--keep all");
    sandbox
        .run("export out -o out/episodes.jsonl")
        .exits(2)
        .says("the batch's own files");
    sandbox.edit("out/episode-0003/replay", |replay| {
        replay["results"]["scores"] = json!([7, 7]);
    });
    sandbox
        .run("export out -o mine")
        .exits(1)
        .says("episode-0003/replay is not a valid replay");
    assert_eq!(sandbox.read("mine"), "kept");
    assert_eq!(sandbox.read("out/episodes.jsonl"), journal);

    fs::remove_dir_all(sandbox.path("out/episode-0003")).unwrap();
    sandbox
        .run("export out -o mine")
        .exits(0)
        .says("left out 1 episode whose files were not kept");
}
