//! What an earlier release stored opens whole. Never change these samples; a new version of a format
//! gets a new one beside them.

use std::path::Path;
use std::process::Command;

use sandlot_run::episode::play::read_report;
use serde_json::json;

use crate::hub::column;
use crate::hub_loop::{Team, request};
use crate::support::*;

const SAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/0.1.0");

fn with_the_samples() -> Sandbox {
    let sandbox = Sandbox::new();
    let copied = Command::new("cp")
        .args(["-R", &format!("{SAMPLES}/.")])
        .arg(sandbox.path(""))
        .status();
    assert!(copied.unwrap().success());
    sandbox
}

/// With the league `sample`.
pub fn with_the_sample_store() -> Sandbox {
    with_the_samples().env(
        "SANDLOT_SECRET_KEY",
        "the key of the sample store, and of no other",
    )
}

#[test]
fn replays_verify() {
    let sandbox = with_the_samples();
    for game in ["bottom-of-the-ninth", "at-bat", "bot-arena"] {
        sandbox
            .run(&format!(
                "replay replays/{game}.json --verify --html page.html"
            ))
            .exits(0)
            .says("Verified");
    }
}

#[test]
fn what_a_game_on_the_sdk_stored_opens() {
    let samples = format!("{ROOT}/tests/data/sdk-1");
    let sandbox = crate::rules::with_race("");
    sandbox
        .run(&format!(
            "replay bin:race {samples}/replay.json --verify --text"
        ))
        .exits(0)
        .says("Slot 0 adds 2");
    let report = read_report(Path::new(&format!("{samples}/rules_fault.json"))).unwrap();
    assert_eq!(report.fault.unwrap().moves.len(), 5);
    let report = read_report(Path::new(&format!("{samples}/rules_report.json"))).unwrap();
    assert_eq!((report.episodes, report.has_secrets), (3000, true));

    // A binary that was built on that SDK describes itself in the same words for ever.
    sandbox.write(
        "old",
        format!("#!/bin/sh\ncat {samples}/description.json\n"),
    );
    sandbox
        .spawn(sandbox.command("chmod", "+x old"))
        .finish()
        .exits(0);
    sandbox.run("check bin:old --strict").exits(0);

    let copy = |name: &str, to: &str| {
        sandbox.write(to, std::fs::read(format!("{samples}/{name}")).unwrap())
    };
    copy("sandlot.json", "mine/sandlot.json");
    sandbox.run("check mine").exits(0).says("py:game.py");
    sandbox.write(
        "mine/dist/coworld_manifest.json",
        manifest("./scripted", "none:1", &[]).to_string(),
    );
    copy("sandlot_sources.json", "mine/dist/sandlot_sources.json");
    sandbox
        .run("run-episode mine")
        .says("has changed since its build");
}

#[test]
fn a_fixture_certifies() {
    let line = "certify at-bat --fixtures fixtures --strict --require snapshots";
    with_the_samples().run(line).exits(0).says("1 fixture");
}

#[test]
fn a_batch_is_resumed_on_its_own_seeds() {
    let sandbox = with_the_samples();
    sandbox
        .run("replay batch --text")
        .exits(1)
        .says("such as batch/episode-0001");
    let stored = sandbox.read("batch/episodes.jsonl");
    let line =
        "run-episode at-bat heuristic random --variant default -n 3 -o batch --resume --json";
    assert_eq!(sandbox.run(line).exits(0).json()["completed"], 3);
    assert!(
        sandbox.read("batch/episodes.jsonl").starts_with(&stored) && stored.lines().count() == 2
    );
    assert_eq!(
        sandbox.lines("batch/episodes.jsonl")[2]["seed"],
        json!(6_946_804_892_712_855_u64)
    );
}

#[test]
fn a_tuning_is_resumed_from_its_steps() {
    let sandbox = Sandbox::with_game(&[]);
    let sample = std::fs::read(format!("{ROOT}/tests/data/tuning-1/tuning.json")).unwrap();
    sandbox.write("out/tuning.json", sample);
    let line = "tune game.json 'cmd:./scripted player aim' --runtime process --opponent bot \
        --param AIM=0..10 --integer AIM --start AIM=4 --steps 12 --pairs 1 --test-pairs 1 \
        -o out --resume --json";
    assert_eq!(sandbox.run(line).exits(0).json()["best"]["AIM"], 7);
    assert!(!sandbox.path("out/step-0002").exists());
}

#[test]
fn calls_to_a_model_are_replayed_from_a_recording_and_from_a_fixture() {
    let samples = format!("{ROOT}/tests/data/relay-1");
    let sandbox = Sandbox::with_game(&["asks-a-model"]);
    let line = format!(
        "run-episode game.json --runtime process --llm-replay {samples}/calls.jsonl -o out"
    );
    sandbox.run(&line).exits(0);
    assert_eq!(
        sandbox.json("out/results.json")["remarks"],
        json!([r#"{"call":2}"#, r#"{"call":1}"#])
    );
    let line = format!("certify game.json --runtime process --fixtures {samples} --only snapshots");
    sandbox.run(&line).exits(0).says("1 of 1 fixture matched");

    sandbox.write(
        "home/store.sqlite",
        std::fs::read(format!("{samples}/store.sqlite")).unwrap(),
    );
    let budgets = sandbox.run("admin llm-budget --json").exits(0).json();
    assert_eq!(
        budgets["entries"],
        json!([{"user": "ada", "budget_usd": 2.5, "spent_usd": 0.25}])
    );
}

#[test]
fn a_store_gives_its_policy_its_secret_and_the_hubs_records() {
    let sandbox = with_the_sample_store();
    assert_eq!(
        sandbox.run("policies show kept --json").exits(0).json()["secrets"],
        json!(["API_KEY"])
    );
    sandbox
        .run("run-episode at-bat policy:kept random")
        .exits(0);

    let hub = sandbox.serve("");
    let board = hub.get("", "/api/leagues/sample").is(200);
    assert_eq!(board["standings"].as_array().unwrap().len(), 2, "{board}");
    for (table, route) in [
        ("episodes", "/api/episodes/ID/replay"),
        ("at_bats", "/api/atbat/replay/ID"),
        ("runs", "/arena/v1/runs/ID/replay"),
    ] {
        let id = column(&sandbox, &format!("SELECT CAST(id AS TEXT) FROM {table}")).remove(0);
        sandbox
            .run(&format!(
                "replay {}{} --verify",
                hub.url,
                route.replace("ID", &id)
            ))
            .exits(0);
    }
}

#[test]
fn a_leagues_old_pairs_become_its_rounds() {
    let sandbox = with_the_sample_store();
    // The released store with a second league, whose game came from a file.
    let stored = json!({"path": sandbox.path("game.json"), "text": manifest("scripted", "none:1", &[]).to_string()});
    let add = format!(
        "INSERT INTO leagues (id, name, game, terms, manifest)
        SELECT 'own', 'own', 'hide-and-guess', terms, '{stored}' FROM leagues RETURNING id"
    );
    assert_eq!(column(&sandbox, &add), ["own"]);
    let team = Team::of(sandbox, "");

    let round = team.get("", "rounds/round_1");
    assert_eq!(
        (&round["status"], &round["results"][1]["score"]),
        (&json!("completed"), &json!(0.5))
    );
    let episode = team.get(&team.ada, "episode-requests/ereq_2");
    let labels = [0, 1].map(|slot| &episode["participants"][slot]["label"]);
    assert_eq!(
        (labels, &episode["seed"]),
        (
            [&json!("heuristic"), &json!("random")],
            &json!(254_662_454_059_202_u64)
        )
    );
    let listed = team.get(
        &team.ada,
        "episode-requests/download-manifest?ids=ereq_2&include=replay",
    );
    assert_eq!(
        listed["entries"][0]["size"],
        team.hub.get("", "/api/episodes/2/replay").text.len()
    );

    let own = team.get("", "leagues/own")["game"]["coworld_id"].take();
    let game = team.get("", &format!("coworlds/{}", own.as_str().unwrap()));
    assert_eq!(
        (&game["version"], game["manifest"].to_string()),
        (&json!("1"), stored["text"].as_str().unwrap().to_owned())
    );
    assert_eq!(
        team.play(&team.ada, request("at-bat", &["random"; 2], 1))["episodes"][0]["id"],
        "ereq_3"
    );
}

#[test]
fn a_store_gives_its_games_their_secrets_and_its_requests() {
    let sandbox = Sandbox::new().env(
        "SANDLOT_SECRET_KEY",
        "the key of the sample store, and of no other",
    );
    sandbox.write(
        "home/store.sqlite",
        std::fs::read(format!("{ROOT}/tests/data/store-6/store.sqlite")).unwrap(),
    );
    let team = Team::of(sandbox, "--keep-days 65535");
    team.run(&team.ada, "status hide-and-guess")
        .exits(0)
        .says("Canonical: yes");
    // A secret can be added only under the key that opens the stored one.
    team.run(
        &team.ada,
        "secret put hide-and-guess second home/hub/address",
    )
    .exits(0);
    team.run(&team.ada, "secret list hide-and-guess")
        .exits(0)
        .says("map");
    team.run(&team.ada, "results div_sample")
        .exits(0)
        .says("heuristic");
    let request = team.get(&team.ada, "experience-requests")["entries"][0]["id"].take();
    team.run(&team.ada, &format!("xp-request download {request} -d out"))
        .exits(0);
    let receipts = team.sandbox.lines("out/manifest.jsonl");
    team.sandbox
        .run(&format!("replay out/{} --verify", receipts[1]["path"]))
        .exits(0);
}

#[test]
fn a_store_keeps_its_leagues_luck_and_an_older_one_counts_its_pairs_as_they_ended() {
    let sandbox = Sandbox::new();
    let sample = |name| std::fs::read(format!("{ROOT}/tests/data/{name}/store.sqlite")).unwrap();
    sandbox.write("home/store.sqlite", sample("store-7"));
    let board = sandbox.serve("").get("", "/api/leagues/sample").is(200);
    let leader = &board["standings"][0];
    assert!(leader["adjusted"]["rating"].as_f64() > Some(0.0));
    assert_ne!(leader["adjusted"]["score"], leader["score"]);

    let older = with_the_sample_store();
    older.run("admin league list").exits(0);
    let query = "SELECT format('%d %g %g', is_adjusted,
        4 * adjusted_sum - (c ->> 1) - 2 * (c ->> 2) - 3 * (c ->> 3) - 4 * (c ->> 4),
        16 * adjusted_squares - (c ->> 1) - 4 * (c ->> 2) - 9 * (c ->> 3) - 16 * (c ->> 4))
        FROM (SELECT *, pentanomial AS c FROM pairings) WHERE adjusted_sum > 0 LIMIT 1";
    assert_eq!(crate::hub::column(&older, query), ["0 0 0"]);
}
