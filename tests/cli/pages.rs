//! `play` and `replay`. What needs a browser is in `tests/python`.

use std::io::Write;

use flate2::write::{GzEncoder, ZlibEncoder};
use rustix::process::Signal;
use serde_json::json;

use crate::support::http::get;
use crate::support::*;

fn link(started: &mut Started, label: &str) -> String {
    started.line_with(label).split_once(": ").unwrap().1.to_owned()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packer = GzEncoder::new(Vec::new(), Default::default());
    packer.write_all(bytes).and_then(|()| packer.finish()).unwrap()
}

#[test]
#[ignore = "needs Chromium, and Python with Playwright"]
fn the_pages_work_in_a_browser() {
    pytest("test_pages.py");
}

#[test]
fn a_replay_verifies_however_it_was_saved_and_not_once_it_is_changed() {
    let sandbox = Sandbox::new();
    sandbox.run("run-episode bottom-of-the-ninth --variant seeded-demo -o out").exits(0);
    let replay = sandbox.read("out/replay");
    let mut sorted = sandbox.json("out/replay");
    sorted.sort_all_objects();
    let mut zlib = ZlibEncoder::new(Vec::new(), Default::default());
    zlib.write_all(replay.as_bytes()).unwrap();
    sandbox.write("saved", format!("\u{feff}{sorted:#}").replace('\n', "\r\n"));
    sandbox.write("replay.gz", gzip(replay.as_bytes()));
    sandbox.write("replay.z", zlib.finish().unwrap());
    let told = sandbox.run("replay out --text").exits(0).says("Top of inning 1").stdout;
    for copy in ["saved", "replay.gz", "bottom-of-the-ninth replay.z"] {
        assert_eq!(sandbox.run(&format!("replay {copy} --verify --text")).exits(0).stdout, told);
    }

    let changes = [
        ("cut", replay.as_bytes()[..replay.len() / 2].to_vec(), "ends too early"),
        ("cut.gz", gzip(replay.as_bytes())[..200].to_vec(), "cut short"),
        ("renamed", replay.replacen("Home", "Me", 1).into(), "was changed"),
        (
            "moved",
            replay.replacen(r#""swing":false"#, r#""swing":true"#, 1).into(),
            "does not verify",
        ),
        ("other", b"[1]".to_vec(), "give its manifest too"),
    ];
    for (name, content, why) in changes {
        sandbox.write(name, content);
        sandbox.run(&format!("replay {name} --verify")).exits(1).says(why);
    }
    sandbox.run("replay out/replay --html out/../out/replay").exits(2);
    assert_eq!(sandbox.read("out/replay"), replay);
}

#[test]
fn another_games_replay_is_served_by_the_game_or_by_its_bundle() {
    let sandbox = Sandbox::with_game(&[]);
    sandbox.run("run-episode game.json --runtime process -o out").exits(0);
    sandbox.write("replay.gz", gzip(sandbox.read("out/replay").as_bytes()));
    sandbox.run("replay game.json replay.gz --verify").exits(2).says("not bundled");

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

    sandbox.edit("game.json", |game| game["game"]["replay_viewer"] = json!({"bundle": "viewer"}));
    sandbox.run("replay game.json replay.gz").exits(1).says("viewer bundle");
    sandbox.write("viewer/index.html", "<p>viewer");
    let mut viewer = sandbox.start("replay game.json replay.gz");
    let page = link(&mut viewer, "Replay client");
    let (origin, fragment) = page.split_once("/index.html#").unwrap();
    let (_, replay) = url::form_urlencoded::parse(fragment.as_bytes()).next().unwrap();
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
    assert!(page.header("content-security-policy").starts_with("default-src 'none'"));
    game.signal(Signal::INT);
    let ran = game.finish().exits(130).says("action_timeout_seconds is 120");
    assert!(!ran.stdout.contains("client 1"));
}
