//! `play` and `replay`. What needs a browser is in `tests/python`.

use std::io::Write;

use flate2::write::{GzEncoder, ZlibEncoder};
use rustix::process::Signal;
use serde_json::json;

use crate::support::http::get;
use crate::support::*;

fn link(started: &mut Started, label: &str) -> String {
    started
        .line_with(label)
        .split_once(": ")
        .unwrap()
        .1
        .to_owned()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packer = GzEncoder::new(Vec::new(), Default::default());
    packer
        .write_all(bytes)
        .and_then(|()| packer.finish())
        .unwrap()
}

#[test]
#[ignore = "needs Chromium, and Python with Playwright"]
fn the_pages_work_in_a_browser() {
    pytest("test_pages.py");
}

#[test]
fn a_replay_verifies_however_it_was_saved_and_not_once_it_is_changed() {
    let sandbox = Sandbox::new();
    sandbox
        .run("run-episode bottom-of-the-ninth --variant seeded-demo -o out")
        .exits(0);
    let replay = sandbox.read("out/replay");
    let mut sorted = sandbox.json("out/replay");
    sorted.sort_all_objects();
    let mut zlib = ZlibEncoder::new(Vec::new(), Default::default());
    zlib.write_all(replay.as_bytes()).unwrap();
    sandbox.write("saved", format!("\u{feff}{sorted:#}").replace('\n', "\r\n"));
    sandbox.write("replay.gz", gzip(replay.as_bytes()));
    sandbox.write("replay.z", zlib.finish().unwrap());
    sandbox.write("copy", &replay);
    let told = sandbox
        .run("replay copy --text")
        .exits(0)
        .says("Top of inning 1")
        .stdout;
    for copy in ["saved", "replay.gz", "bottom-of-the-ninth replay.z"] {
        assert_eq!(
            sandbox
                .run(&format!("replay {copy} --verify --text"))
                .exits(0)
                .stdout,
            told
        );
    }

    let changes = [
        (
            "cut",
            replay.as_bytes()[..replay.len() / 2].to_vec(),
            "ends too early",
        ),
        (
            "cut.gz",
            gzip(replay.as_bytes())[..200].to_vec(),
            "cut short",
        ),
        (
            "renamed",
            replay.replacen("Home", "Me", 1).into(),
            "was changed",
        ),
        (
            "moved",
            replay
                .replacen(r#""swing":false"#, r#""swing":true"#, 1)
                .into(),
            "does not verify",
        ),
        ("other", b"[1]".to_vec(), "give its manifest too"),
    ];
    for (name, content, why) in changes {
        sandbox.write(name, content);
        sandbox
            .run(&format!("replay {name} --verify"))
            .exits(1)
            .says(why);
    }
    sandbox
        .run("replay out/replay --html out/../out/replay")
        .exits(2);
    assert_eq!(sandbox.read("out/replay"), replay);
}

#[test]
fn a_replay_in_its_output_folder_says_who_played_in_every_game() {
    let sandbox = Sandbox::new();
    for game in games() {
        sandbox
            .run(&format!("run-episode {game} random -o {game}/out"))
            .exits(0);
        let before = sandbox.read(&format!("{game}/out/replay"));
        let told = sandbox
            .run(&format!("replay {game}/out --text --html page.html"))
            .exits(0);
        let (story, _) = told.stdout.split_once("\n\n").unwrap();
        assert!(
            story.contains("random (") && told.stdout.contains("\nslot 0: random ("),
            "{game}"
        );
        assert!(
            sandbox.read("page.html").contains(r#""name":"random ("#),
            "{game}"
        );
        assert!(
            !before.contains("random (") && sandbox.read(&format!("{game}/out/replay")) == before
        );
    }
}

#[test]
fn the_names_follow_the_sides_of_a_comparison_and_never_a_replay_from_elsewhere() {
    let sandbox = Sandbox::new();
    sandbox
        .run("compare bottom-of-the-ninth heuristic random --pairs 2 --seed 1 -o out")
        .exits(0);
    let told = |episode: u8| {
        sandbox
            .run(&format!("replay out/episode-000{episode}/replay --text"))
            .exits(0)
    };
    told(3)
        .says("heuristic (Home)\n")
        .says("random (Away) bats");
    told(4)
        .says("random (Home)\n")
        .says("heuristic (Away) bats");
    sandbox.write(
        "out/episode-0004/replay",
        sandbox.read("out/episode-0001/replay"),
    );
    told(4).says("slot 0: Home\nslot 1: Away\n");
}

#[test]
fn a_replay_gives_the_detail_of_a_fallback_that_the_terminal_gave() {
    let sandbox = Sandbox::new();
    let ran = sandbox
        .run("run-episode bottom-of-the-ninth drill:illegal heuristic -o out")
        .exits(0);
    let warning = ran
        .stderr
        .lines()
        .find(|line| line.contains("first fallback"))
        .unwrap();
    let (_, detail) = warning.split_once("illegal_action: ").unwrap();
    let told = sandbox.run("replay out --text --html page.html").exits(0);
    told.says(&format!(
        "[drill:illegal (Home) fell back on pa_setup_fielding: illegal_action: {detail}]"
    ));
    assert!(
        sandbox
            .read("page.html")
            .contains(&json!(detail).to_string())
    );
}

#[test]
fn another_games_replay_is_served_by_the_game_or_by_its_bundle() {
    let sandbox = Sandbox::with_game(&[]);
    sandbox
        .run("run-episode game.json --runtime process -o out")
        .exits(0);
    sandbox.write("replay.gz", gzip(sandbox.read("out/replay").as_bytes()));
    sandbox
        .run("replay game.json replay.gz --verify")
        .exits(2)
        .says("not bundled");

    let mut viewer = sandbox.start("replay game.json replay.gz --runtime process");
    let page = link(&mut viewer, "Replay client");
    assert_eq!(get(&page).status, 200);
    let (mut socket, _) =
        tungstenite::connect(page.replace("http", "ws").replace("/client", "")).unwrap();
    assert!(!socket.read().unwrap().is_empty());
    viewer.signal(Signal::INT);
    viewer.finish().exits(0);
    assert!(
        tungstenite::connect(page.replace("http", "ws"))
            .is_err_and(|error| matches!(error, tungstenite::Error::Url(_)))
    );

    sandbox.edit("game.json", |game| {
        game["game"]["replay_viewer"] = json!({"bundle": "viewer"})
    });
    sandbox
        .run("replay game.json replay.gz")
        .exits(1)
        .says("viewer bundle");
    sandbox.write("viewer/index.html", "<p>viewer");
    assert_eq!(
        sandbox.start("replay game.json out").line_with("slot 1"),
        "slot 1: bot"
    );
    let mut viewer = sandbox.start("replay game.json replay.gz");
    let page = link(&mut viewer, "Replay client");
    let (origin, rest) = page.split_once("/index.html?").unwrap();
    let (query, fragment) = rest.split_once('#').unwrap();
    assert_eq!(query, fragment);
    let (_, replay) = url::form_urlencoded::parse(fragment.as_bytes())
        .next()
        .unwrap();
    assert_eq!(get(&replay).text, sandbox.read("out/replay"));
    let index = get(&format!("{origin}/index.html"));
    assert!(
        index.text == "<p>viewer" && index.header("content-security-policy").contains("'self'")
    );
    assert_eq!(get(&format!("{origin}/..%2fgame.json")).status, 404);
}

#[test]
fn play_links_every_slot_of_another_game_and_only_the_people_of_ours() {
    let sandbox = Sandbox::with_game(&[]);
    sandbox
        .run("play game.json --runtime process")
        .exits(0)
        .says("Player client 1: http")
        .says("/client/admin")
        .says("tmp/coworld-play-");

    let mut game = sandbox.start("play bottom-of-the-ninth --listen 0 -o out");
    let page = get(&link(&mut game, "Player client 0"));
    assert!(
        page.header("content-security-policy")
            .starts_with("default-src 'none'")
    );
    game.signal(Signal::INT);
    let ran = game
        .finish()
        .exits(130)
        .says("action_timeout_seconds is 120");
    assert!(!ran.stdout.contains("client 1"));
}

#[test]
fn play_gives_two_commands_names_that_differ_and_hide_their_arguments() {
    let sandbox = Sandbox::new();
    sandbox.write("old.sh", "exec ./scripted player play");
    let names = |players: &str| {
        sandbox
            .run(&format!("play at-bat {players} -o out"))
            .exits(0);
        let config = sandbox.json("out/config.json");
        json!([config["players"][0]["name"], config["players"][1]["name"]])
    };
    assert_eq!(
        names(&format!("'cmd:sh old.sh key' {}", player("play"))),
        json!(["old.sh", "./scripted"])
    );
    assert_eq!(
        names("'cmd:sh -e old.sh' 'cmd:sh -u old.sh'"),
        json!(["Policy 0", "Policy 1"])
    );
}
