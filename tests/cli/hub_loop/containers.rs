//! Uploaded games and policies, really played.

use super::*;
use crate::containers::run_flags;
use crate::support::docker::{SCRIPTED, docker};

/// A hub with an engine, and `game.json` with these flaws.
fn team(flaws: &[&str]) -> Team {
    Team::of(
        Sandbox::with_contained_game(flaws),
        "--jobs 2 --timeout-seconds 120",
    )
}

impl Team {
    fn upload_a_player(&self, token: &str, name: &str, steps: &str) {
        let line = format!(
            "upload-policy {SCRIPTED} -n {name} --secret-env KEY={name}-0123456789 {}",
            run_flags(steps)
        );
        self.run(token, &line).exits(0);
    }

    pub fn board_after(&self, episodes: u64) -> Value {
        let board = || self.hub.get("", "/api/leagues/spring").is(200);
        wait_until("the league", || {
            Some(board()).filter(|board| board["episodes"] == episodes)
        })
    }
}

#[test]
#[ignore = "needs Docker"]
fn an_uploaded_game_is_certified_confined_and_played_against_a_rival() {
    let team = team(&["reads-its-secret"]);
    team.sandbox.edit("game.json", |game| {
        game["game"]["runnable"]["env"] = json!({"MAP_URL": "secret://coworld/hide-and-guess/map"})
    });
    let uploaded = team
        .run(&team.ada, "upload-coworld game.json --version 0.10")
        .exits(0)
        .says("Canonical: yes")
        .stdout;
    let game = uploaded
        .lines()
        .find_map(|line| line.strip_prefix("Coworld: "))
        .unwrap();
    let reports = column(
        &team.sandbox,
        "SELECT report FROM games WHERE report IS NOT NULL",
    )
    .concat();
    assert!(
        reports.contains("snapshots") && !reports.contains("home/hub"),
        "{reports}"
    );
    team.sandbox.write("map", "a-very-secret-map");
    team.run(&team.ada, "secret put hide-and-guess map map")
        .exits(0);
    team.sandbox
        .run("admin league create hide-and-guess --id spring --pairs 1")
        .exits(0);
    team.upload_a_player(&team.bob, "rival", "print=KEY play");
    team.run(&team.bob, "submit rival -l spring --wait")
        .exits(0);
    team.upload_a_player(&team.ada, "mine", "say=hello artifact play-last");

    let played = team.play(&team.ada, request(game, &["mine", "bob/rival"], 2));
    assert_eq!(played["completed_count"], 2, "{played}");
    let (id, episode) = (text(&played["id"]), text(&played["episodes"][0]["id"]));
    team.run(&team.ada, &format!("xp-request download {id} -d out"))
        .exits(0);
    let files = [
        "game.log",
        "policy_agent_0.log",
        "policy_artifact_0.zip",
        "replay",
        "results.json",
    ];
    assert_eq!(team.sandbox.files(&format!("out/{episode}")), files);
    let file = |name: &str| team.sandbox.read(&format!("out/{episode}/{name}"));
    assert_eq!(
        [file("policy_agent_0.log"), file("policy_artifact_0.zip")],
        ["hello\n", "zip"]
    );
    assert!(
        file("game.log").contains(r#"the map is Some("***")"#),
        "{}",
        file("game.log")
    );
    let results = team.sandbox.json(&format!("out/{episode}/results.json"));
    assert_eq!(
        (&results["map_size"], &results["root_is_writable"]),
        (&json!(17), &json!(false))
    );
    team.run(&team.ada, &format!("episode-logs {episode} --agent 1"))
        .exits(1)
        .says("no policy of yours");
    assert!(
        team.run(&team.bob, &format!("episode-logs {episode} --agent 1"))
            .exits(0)
            .stdout
            .contains("***")
    );

    let line = "compare hide-and-guess policy:mine bot --opponent bob/rival:v1 --slots 1 --blocks 1 --json";
    assert_eq!(
        team.run(&team.ada, line).exits(0).json()["margin"]["mean"],
        -5.0
    );

    let flood = json!({"game_config_overrides": {"flaws": ["floods-its-folder"]}});
    let flooded = team.play(&team.ada, with(request(game, &["bot", "bot"], 1), flood));
    let episode = text(&flooded["episodes"][0]["id"]);
    team.run(&team.bob, &format!("episode-logs {episode} --game"))
        .exits(0)
        .says("its files passed 512");
}

#[test]
#[ignore = "needs Docker"]
fn the_highest_certified_version_is_canonical_and_a_league_of_one_slot_follows_it() {
    let team = team(&["scores-what-is-hidden"]);
    team.sandbox.set_slots(1);
    team.run(&team.ada, "upload-coworld game.json --version 0.9")
        .exits(0);
    team.sandbox
        .run("admin league create hide-and-guess --id spring --pairs 2")
        .exits(0);
    let crashing = r#"--patch '{"game": {"runnable": {"run": ["scripted", "game", "crash"]}}}'"#;
    let failed = team.run(
        &team.ada,
        &format!("upload-coworld game.json --version 0.10 {crashing}"),
    );
    failed
        .exits(1)
        .says("Canonical: no")
        .says("Failed step: smoke-episode")
        .says("the map is missing");
    team.run(&team.ada, "show hide-and-guess")
        .says("hide-and-guess:0.9");
    let mended = team
        .run(&team.ada, "upload-coworld game.json --version 0.10 --json")
        .exits(0)
        .json();
    assert_eq!(
        team.get("", "leagues/spring")["game"]["coworld_id"],
        mended["coworld"]["id"]
    );

    team.upload_a_player(&team.bob, "high", "play-last");
    team.run(&team.bob, "submit high -l spring --wait").exits(0);
    let leader = &team.board_after(4)["standings"][0];
    assert_eq!(
        (&leader["label"], &leader["score"]),
        (&json!("bob/high:v1"), &json!(1.0))
    );

    // The engine pulls the game's image from the hub.
    let id = text(&mended["coworld"]["id"]);
    team.run("", "download hide-and-guess").exits(0);
    team.sandbox
        .run(&format!("run-episode {id} -o out"))
        .exits(0)
        .says("pulling");
    docker(&format!(
        "rmi {}",
        text(&team.get("", &format!("coworlds/{id}"))["manifest"]["game"]["runnable"]["image"])
    ));
}

#[test]
#[ignore = "needs Docker"]
fn a_game_hosted_league_plays_files() {
    let team = team(&[]);
    team.sandbox.make_game_hosted();
    // On the hub this name is also a file's, which must not be seated in the player's place.
    team.sandbox.write("bot", "a file of the hub's");
    team.run(&team.ada, "upload-coworld game.json").exits(0);
    team.sandbox
        .run("admin league create hide-and-guess --id spring --pairs 2")
        .exits(0);
    team.sandbox.write("mine.txt", "12345");
    team.run(&team.bob, "upload-policy --file mine.txt")
        .exits(0);
    team.run(&team.bob, "submit mine -l spring --wait").exits(0);
    let leader = &team.board_after(4)["standings"][0];
    assert_eq!(
        (&leader["label"], &leader["score"]),
        (&json!("bob/mine:v1"), &json!(1.0))
    );
    let played = team.play(&team.bob, request("hide-and-guess", &["mine", "bot"], 1));
    assert_eq!(played["episodes"][0]["scores_by_slot"], json!([5.0, 3.0]));
    team.sandbox.set_slots(65);
    team.run(&team.ada, "upload-coworld game.json --version 2")
        .exits(1)
        .says("up to 64 slots");
    team.sandbox.set_slots(64);
    team.sandbox.write("bot.txt", vec![0; 5 << 20]);
    team.run(&team.ada, "upload-coworld game.json --version 2")
        .exits(1)
        .says("may hold 256");
    team.upload_a_player(&team.bob, "image", "play");
    team.try_to_ask(&team.bob, request("hide-and-guess", &["image", "bot"], 1))
        .is(400);
}
