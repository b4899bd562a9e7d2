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
    let repeat = ran
        .stderr
        .lines()
        .find_map(|line| line.strip_prefix("  repeat: sandlot "))
        .unwrap();
    sandbox.run(&format!("{repeat} -o again")).exits(1);
    assert_eq!(
        sandbox.read("again/results.json"),
        results,
        "the command repeats the episode"
    );
    assert_eq!(
        sandbox.json("out/player_status.json")["players"][1]["exit_code"],
        3
    );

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
            .run(&format!(
                "run-episode bottom-of-the-ninth {} heuristic --json",
                player(steps)
            ))
            .exits(1);
        assert_eq!(
            (ran.blame(), &ran.json()["scored"]),
            (json!(["player_error", "player", 0]), &json!(1))
        );
    }
}

#[test]
fn a_player_that_quits_quietly_does_not_stall_the_game() {
    let ran = Sandbox::new()
        .run("run-episode bottom-of-the-ninth heuristic cmd:true --json")
        .exits(0);
    assert_ne!(
        ran.says("exited with status 0 before the game was over")
            .json()["fallbacks"][1],
        0
    );
}

#[test]
fn another_game_stops_waiting_for_a_dead_player() {
    let ran = Sandbox::with_game(&[])
        .run(&format!("{GAME} bot cmd:false"))
        .exits(1);
    assert_eq!(
        (ran.blame(), &ran.json()["scored"]),
        (json!(["player_error", "player", 1]), &json!(1))
    );
}

#[test]
fn a_game_that_cannot_go_on_without_a_dead_player_is_stopped() {
    let ran = Sandbox::with_game(&["needs-everyone"])
        .run(&format!("{GAME} bot cmd:false"))
        .exits(1);
    assert_eq!(
        ran.says("did not finish without it").blame(),
        json!(["player_error", "player", 1])
    );
}

#[test]
fn players_that_follow_a_crashing_game_are_not_blamed() {
    let ran = Sandbox::with_game(&["crash-mid-game"])
        .run(&format!("{GAME} {} -n 10", player("play exit=1")));
    assert_eq!(
        ran.json()["failures_by_party"],
        json!({"player": 0, "game": 10, "host": 0})
    );
    assert_eq!(ran.exits(1).json()["mean_scores"], json!([null, null]));
}

#[test]
fn a_player_that_never_exits_is_stopped() {
    let line = format!(
        "{GAME} bot {} --player-exit-timeout-seconds 1",
        player("play hang")
    );
    let ran = Sandbox::with_game(&[])
        .run(&line)
        .exits(1)
        .says("still running 1 s after the game");
    assert_eq!(ran.blame(), json!(["episode_inconclusive", "player", 1]));
}

#[test]
fn each_flaw_of_a_game_has_coworlds_error_type() {
    for (flaw, error_type, words) in [
        ("crash", "game_unhealthy", "the map is missing"),
        (
            "no-player-page",
            "game_contract_violation",
            "GET /client/player gave status 404",
        ),
        (
            "accepts-bad-token",
            "game_contract_violation",
            "for a wrong token",
        ),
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
        let ran = Sandbox::with_game(flaws)
            .run(&format!("{GAME} --timeout-seconds 2"))
            .exits(1);
        let ran = ran
            .says("within 2 s")
            .says("time spent: ")
            .says("--timeout-seconds raises");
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
    let ran = Sandbox::with_game(&["blames-slot-1"])
        .run(GAME)
        .exits(1)
        .says("it cheated");
    assert_eq!(ran.blame(), json!(["player_error", "player", 1]));
}

#[test]
fn a_game_that_is_over_before_the_probes_has_not_failed() {
    Sandbox::with_game(&["instant"])
        .run(&format!("{GAME} cmd:true"))
        .exits(0);
}

#[test]
fn a_game_whose_port_is_taken_gets_another() {
    let sandbox = Sandbox::with_game(&[]);
    let script = "[ -e port ] && exec ./scripted game; echo $COGAME_PORT > port.new; mv port.new port; \
                  until [ -e taken ]; do sleep 0.02; done; exec ./scripted game";
    sandbox.edit("game.json", |game| {
        game["game"]["runnable"]["run"] = json!(["sh", "-c", script])
    });
    let run = sandbox.start(GAME);
    let port = wait_until("a port", || {
        std::fs::read_to_string(sandbox.path("port")).ok()
    });
    let _squatter = std::net::TcpListener::bind(format!("127.0.0.1:{}", port.trim())).unwrap();
    sandbox.write("taken", "");
    assert_eq!(run.finish().exits(0).json()["completed"], 1);
}

#[test]
fn timely_replies_that_use_up_the_episode_are_the_players_fault() {
    let line = format!(
        "run-episode bottom-of-the-ninth {} heuristic --timeout-seconds 4 --json",
        player("ponder")
    );
    let ran = Sandbox::new()
        .run(&line)
        .exits(1)
        .says("kept the referee waiting for");
    assert_eq!(ran.blame(), json!(["episode_timeout", "player", 0]));
}

#[test]
fn nobody_is_named_where_a_foreign_game_and_the_users_player_could_each_be_slow() {
    let sandbox = Sandbox::with_game(&["no-deadline"]);
    let line = format!("{GAME} bot {} --timeout-seconds 2 -o out", player("listen"));
    let ran = sandbox
        .run(&line)
        .exits(1)
        .says("does not report whom it waits for");
    assert_eq!(ran.blame(), json!(["episode_timeout", "unknown", null]));
    assert_eq!(ran.json()["failures_by_party"]["unknown"], 1);
}

#[test]
fn a_player_that_starts_after_a_short_wait_is_not_blamed() {
    let line = format!(
        "{GAME} bot {} --set player_connect_timeout_seconds=0.5",
        player("sleep=4 play")
    );
    let ran = Sandbox::with_game(&[])
        .run(&line)
        .exits(1)
        .says("player_connect_timeout_seconds");
    assert!(
        ["unknown", "host"].contains(&ran.blame()[1].as_str().unwrap()),
        "{}",
        ran.stderr
    );
}

#[test]
fn a_player_of_a_foreign_game_may_leave_when_it_is_done() {
    let ran = Sandbox::with_game(&["lingers"])
        .run(&format!("{GAME} {}", player("play=2")))
        .exits(0);
    assert!(!ran.stderr.contains("warning"), "{}", ran.stderr);
}

#[test]
fn a_game_that_stays_up_after_its_files_is_stopped_and_its_results_count() {
    let sandbox = Sandbox::with_game(&["never-exits"]);
    assert_eq!(sandbox.run(GAME).exits(0).json()["scored"], 1);
    // These players wait for a close that never comes.
    let sandbox = Sandbox::with_game(&["never-exits", "keeps-sockets"]);
    let line = format!(
        "{GAME} {} --player-exit-timeout-seconds 3",
        player("play exit=1")
    );
    assert_eq!(sandbox.run(&line).exits(0).json()["scored"], 1);
    let sandbox = Sandbox::with_game(&["never-exits", "no-replay"]);
    assert_eq!(
        sandbox
            .run(&format!("{GAME} --timeout-seconds 5"))
            .exits(0)
            .json()["scored"],
        1
    );
}

#[test]
fn the_survivors_of_a_crash_get_to_write_their_artifacts() {
    for (flaws, other) in [
        (&[][..], "play exit=1"),
        (&[], "exit=1"),
        (&["crash-mid-game"], "play"),
    ] {
        let sandbox = Sandbox::with_game(flaws);
        sandbox
            .run(&format!(
                "{GAME} {} {} -o out",
                player(other),
                player("play sleep=1 artifact")
            ))
            .exits(1);
        assert_eq!(sandbox.read("out/policy_artifact_1.zip"), "zip", "{other}");
    }
}

#[test]
fn a_variable_that_no_program_could_take_is_refused_beforehand() {
    let sandbox = Sandbox::with_game(&[]);
    sandbox.write("big.env", format!("MODEL={}\n", "x".repeat(200_000)));
    let ran = sandbox
        .run(&format!("{GAME} --secret-env-file big.env -o out"))
        .exits(1);
    assert!(
        !ran.says("big.env: MODEL has").stderr.contains("xxx") && !sandbox.path("out").exists()
    );
}

#[test]
fn a_pause_of_sandlot_is_the_hosts_fault_and_is_played_again() {
    let sandbox = Sandbox::with_game(&[]);
    let slow = "'cmd:sh -c \"touch started; exec ./scripted player ponder\"'";
    let line = format!("{GAME} {slow} --set action_timeout_seconds=2 -o out");
    let run = sandbox.start(&line);
    wait_until("the players", || {
        sandbox.path("started").exists().then_some(())
    });
    std::thread::sleep(std::time::Duration::from_millis(1500));
    run.signal(rustix::process::Signal::STOP);
    std::thread::sleep(std::time::Duration::from_secs(5));
    run.signal(rustix::process::Signal::CONT);
    assert_eq!(
        run.finish().exits(3).says("stood still").blame(),
        json!(["platform_error", "host", null])
    );
    assert_eq!(
        sandbox.run(&format!("{line} --resume")).json()["completed"],
        1
    );
}

#[test]
#[ignore = "needs leave to mount"]
fn a_full_disk_is_the_hosts_fault() {
    let sandbox = Sandbox::with_game(&[]);
    let script = r#"head -c 8000000 /dev/zero >"${COGAME_SAVE_TRAJECTORY_URI#file://}" && exec ./scripted game"#;
    sandbox.edit("game.json", |game| {
        game["game"]["runnable"]["run"] = json!(["sh", "-c", script])
    });
    let run = format!("{SANDLOT} {GAME} -o disk/out");
    sandbox.write(
        "run.sh",
        format!("mkdir disk; mount -t tmpfs -o size=4m none disk; {run} >&2; echo $? >status; mount -o remount,size=40m disk; {run} --resume"),
    );
    let ran = sandbox
        .spawn(sandbox.command("unshare", "--mount sh run.sh"))
        .finish()
        .exits(0);
    assert_eq!(
        (sandbox.read("status").trim(), &ran.json()["completed"]),
        ("3", &json!(1))
    );
}

#[test]
#[cfg(target_os = "linux")]
fn a_game_is_not_stopped_while_it_writes_its_replay() {
    let sandbox = Sandbox::with_game(&["slow-replay", "never-exits"]);
    sandbox.run(&format!("{GAME} -o out")).exits(0);
    assert_eq!(sandbox.read("out/replay"), "first, last");
}
