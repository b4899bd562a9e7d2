//! Each way in which an episode fails, and who answers for it.

use serde_json::{Value, json};

use crate::support::*;

const GAME: &str = "run-episode game.json --runtime process --json";

fn game_fault(error_type: &str) -> Value {
    json!([error_type, "game", null])
}

#[test]
fn a_crashed_player_is_named_and_the_results_are_kept() {
    let sandbox = Sandbox::new();
    let ran = sandbox.run(&format!(
        "run-episode bottom-of-the-ninth heuristic {} --variant default -o out",
        player("say=boom exit=3")
    ));
    let results = sandbox.read("out/results.json");
    let repeat =
        ran.stderr.lines().find_map(|line| line.strip_prefix("  repeat: sandlot ")).unwrap();
    sandbox.run(&format!("{repeat} -o again")).exits(1);
    assert_eq!(sandbox.read("again/results.json"), results, "the command repeats the episode");
    assert_eq!(sandbox.json("out/player_status.json")["players"][1]["exit_code"], 3);

    let ran = sandbox.run(&format!(
        "run-episode bottom-of-the-ninth heuristic {} -o out",
        player("say=boom exit=3")
    ));
    insta::assert_snapshot!(ran.screen());
}

#[test]
fn a_player_that_dies_mid_game_or_after_it_is_blamed() {
    for steps in ["play=5 exit=1", "play exit=1"] {
        let ran = Sandbox::new()
            .run(&format!("run-episode bottom-of-the-ninth {} heuristic --json", player(steps)))
            .exits(1);
        assert_eq!(
            (ran.blame(), &ran.json()["scored"]),
            (json!(["player_error", "player", 0]), &json!(1))
        );
    }
}

#[test]
fn a_player_that_quits_quietly_does_not_stall_the_game() {
    let ran =
        Sandbox::new().run("run-episode bottom-of-the-ninth heuristic cmd:true --json").exits(0);
    assert_ne!(ran.says("exited with status 0 before the game was over").json()["fallbacks"][1], 0);
}

#[test]
fn another_game_stops_waiting_for_a_dead_player() {
    let ran = Sandbox::with_game(&[]).run(&format!("{GAME} bot cmd:false")).exits(1);
    assert_eq!(
        (ran.blame(), &ran.json()["scored"]),
        (json!(["player_error", "player", 1]), &json!(1))
    );
}

#[test]
fn a_game_that_cannot_go_on_without_a_dead_player_is_stopped() {
    let ran =
        Sandbox::with_game(&["needs-everyone"]).run(&format!("{GAME} bot cmd:false")).exits(1);
    assert_eq!(ran.says("did not finish without it").blame(), json!(["player_error", "player", 1]));
}

#[test]
fn players_that_follow_a_crashing_game_are_not_blamed() {
    let ran = Sandbox::with_game(&["crash-mid-game"])
        .run(&format!("{GAME} {} -n 10", player("play exit=1")));
    assert_eq!(ran.json()["failures_by_party"], json!({"player": 0, "game": 10, "host": 0}));
    assert_eq!(ran.exits(1).json()["mean_scores"], json!([null, null]));
}

#[test]
fn a_player_that_never_exits_is_stopped() {
    let line = format!("{GAME} bot {} --player-exit-timeout-seconds 1", player("play hang"));
    let ran = Sandbox::with_game(&[]).run(&line).exits(1).says("still running 1 s after the game");
    assert_eq!(ran.blame(), json!(["episode_inconclusive", "player", 1]));
}

#[test]
fn each_flaw_of_a_game_has_coworlds_error_type() {
    for (flaw, error_type, words) in [
        ("crash", "game_unhealthy", "the map is missing"),
        ("no-player-page", "game_contract_violation", "GET /client/player gave status 404"),
        ("accepts-bad-token", "game_contract_violation", "for a wrong token"),
        ("no-results", "results_missing", "COGAME_RESULTS_URI"),
        ("links-results", "results_missing", "plain file"),
        ("bad-results", "results_malformed", "results.scores"),
        ("no-replay", "replay_missing", "COGAME_SAVE_REPLAY_URI"),
        ("no-replay-mode", "replay_unloadable", "status 404"),
    ] {
        let ran = Sandbox::with_game(&[flaw])
            .run(&format!("{GAME} --verify-replay"))
            .exits(1)
            .says(words);
        assert_eq!(ran.blame(), game_fault(error_type), "{flaw}");
    }
}

#[test]
fn a_wait_that_runs_out_names_its_phase_and_its_flag() {
    for (flaws, error_type, phase) in [
        (&["never-healthy"][..], "game_unhealthy", "game start-up"),
        (&["hang"], "episode_timeout", "play"),
    ] {
        let ran = Sandbox::with_game(flaws).run(&format!("{GAME} --timeout-seconds 2")).exits(1);
        let ran = ran.says("within 2 s").says("time spent: ").says("--timeout-seconds raises");
        assert_eq!(
            (ran.blame(), &ran.json()["failures"][0]["phase"]),
            (game_fault(error_type), &json!(phase))
        );
    }
}

#[test]
fn a_spectator_feed_must_speak() {
    let ran = Sandbox::with_game(&["mute-global", "hang"])
        .run(GAME)
        .exits(1)
        .says("/global sent nothing");
    assert_eq!(ran.blame(), game_fault("game_contract_violation"));
}

#[test]
fn time_spent_waiting_for_a_slot_is_that_slots_fault() {
    for (steps, words) in [("listen", "asks time out"), ("hang", "never connected")] {
        let line = format!(
            "run-episode bottom-of-the-ninth heuristic {} --set action_timeout_seconds=0.5 --timeout-seconds 3 --json",
            player(steps)
        );
        assert_eq!(
            Sandbox::new().run(&line).exits(1).says(words).blame(),
            json!(["episode_timeout", "player", 1])
        );
    }
}

#[test]
fn a_game_may_blame_a_player() {
    let ran = Sandbox::with_game(&["blames-slot-1"]).run(GAME).exits(1).says("it cheated");
    assert_eq!(ran.blame(), json!(["player_error", "player", 1]));
}

#[test]
fn a_game_that_is_over_before_the_probes_has_not_failed() {
    Sandbox::with_game(&["instant"]).run(&format!("{GAME} cmd:true")).exits(0);
}

#[test]
fn a_game_whose_port_is_taken_gets_another() {
    let sandbox = Sandbox::with_game(&[]);
    let script = "[ -e port ] && exec ./scripted game; echo $COGAME_PORT > port.new; mv port.new port; \
                  until [ -e taken ]; do sleep 0.02; done; exec ./scripted game";
    sandbox.edit("game.json", |game| game["game"]["runnable"]["run"] = json!(["sh", "-c", script]));
    let run = sandbox.start(GAME);
    let port = wait_until("a port", || std::fs::read_to_string(sandbox.path("port")).ok());
    let _squatter = std::net::TcpListener::bind(format!("127.0.0.1:{}", port.trim())).unwrap();
    sandbox.write("taken", "");
    assert_eq!(run.finish().exits(0).json()["completed"], 1);
}
