//! The Python starter.

use serde_json::json;

use crate::support::docker::docker;
use crate::support::*;

#[test]
#[ignore = "needs Python with websockets"]
fn the_starter_plays_legal_games_that_repeat() {
    let sandbox = Sandbox::new().env("http_proxy", "http://127.0.0.1:1");
    for output in ["a", "b"] {
        let line = format!(
            "run-episode bottom-of-the-ninth 'cmd:python3 {ROOT}/policies/python/player.py' --variant default --seed 1 -n 4 -o {output} --json"
        );
        assert_eq!(sandbox.run(&line).exits(0).json()["fallbacks"], json!([0, 0]));
    }
    assert_eq!(sandbox.read("a/episode-0004/replay"), sandbox.read("b/episode-0004/replay"));
}

#[test]
#[ignore = "needs Python"]
fn the_starter_says_when_websockets_is_missing() {
    let line = format!(
        "run-episode bottom-of-the-ninth 'cmd:python3 -I -S {ROOT}/policies/python/player.py' heuristic"
    );
    Sandbox::new().run(&line).exits(1).says("-m pip install websockets");
}

#[test]
#[ignore = "needs Docker, and the image python:3.12-slim"]
fn the_starter_builds_and_plays_as_a_container() {
    docker(&format!("build -q -t sandlot-test-starter:1 {ROOT}/policies/python"));
    let summary = Sandbox::with_engine()
        .run("run-episode bottom-of-the-ninth sandlot-test-starter:1 heuristic --json")
        .exits(0)
        .json();
    assert_eq!(json!([summary["runtime"], summary["fallbacks"]]), json!(["docker", [0, 0]]));
}
