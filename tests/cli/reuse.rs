//! `--reuse-containers`: faster, and otherwise the same.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::containers::{inspect, nothing_is_left_of, run_flags};
use crate::support::docker::*;
use crate::support::*;

fn container(sandbox: &Sandbox, episode: u8, slot: usize) -> Value {
    sandbox.json(&format!("out/episode-000{episode}/player_containers.json"))["players"][slot]["inspection"]["container_id"].clone()
}

#[test]
fn a_supervisor_refuses_to_run_outside_a_container() {
    Sandbox::new()
        .run("supervise .")
        .exits(2)
        .says("first process");
}

#[test]
#[ignore = "needs Docker"]
fn a_container_serves_one_policy_in_either_slot_and_the_bytes_are_the_same() {
    let sandbox = Sandbox::with_engine();
    let line = "compare bottom-of-the-ninth heuristic random --seed 1 --pairs 2 --jobs 1 --json";
    let run = sandbox.start(&format!("{line} --runtime docker -o out"));
    let pid = run.id();
    assert_eq!(run.finish().exits(0).json()["reused_containers"], true);
    nothing_is_left_of(pid);
    assert_eq!(
        [container(&sandbox, 2, 1), container(&sandbox, 3, 0)],
        [container(&sandbox, 1, 0), container(&sandbox, 1, 0)]
    );
    assert_ne!(container(&sandbox, 1, 0), container(&sandbox, 2, 0));
    sandbox
        .run(&format!("{line} --runtime embedded -o peer"))
        .exits(0);
    for file in ["episode-0004/replay", "episode-0004/results.json"] {
        assert_eq!(
            sandbox.read(&format!("out/{file}")),
            sandbox.read(&format!("peer/{file}"))
        );
    }
}

#[test]
#[ignore = "needs Docker"]
fn no_process_or_shared_file_carries_over_and_logs_stay_apart() {
    let sandbox = Sandbox::with_contained_game(&[]);
    sandbox
        .run(&format!(
            "run-episode game.json {SCRIPTED} {} -n 3 --jobs 1 --reuse-containers -o out",
            run_flags("report fork artifact play")
        ))
        .exits(0);
    assert_eq!(container(&sandbox, 1, 0), container(&sandbox, 3, 0));
    assert_ne!(container(&sandbox, 3, 0), container(&sandbox, 3, 1));
    let report = sandbox.json("out/episode-0003/logs/policy_agent_0.log");
    assert_eq!(
        json!([
            report["processes"],
            report["artifacts"],
            report["no_new_privileges"],
            report["sees_workspace"]
        ]),
        json!([2, 0, "1", false])
    );
    assert_eq!(
        sandbox.read("out/episode-0003/policy_artifact_0.zip"),
        "zip"
    );
}

#[test]
#[ignore = "needs Docker"]
fn blame_is_the_same_and_a_failed_container_is_replaced() {
    let sandbox = Sandbox::with_contained_game(&[]);
    sandbox.edit("game.json", |game| {
        game["player"][0]["resources"] = json!({"limits": {"memory": "48Mi"}})
    });
    let run = |flags: &str| {
        sandbox.run(&format!("run-episode game.json bot {SCRIPTED} {flags} -n 2 --jobs 1 --reuse-containers -o out --json")).exits(1)
    };
    for (flags, words) in [
        (" --run absent".to_owned(), "could not be started"),
        (
            run_flags("eat-memory=200"),
            "ran out of memory (its limit is 48 MiB)",
        ),
        (run_flags("say=boom exit=137"), "exited with status 137"),
    ] {
        let ran = run(&flags).says(words);
        assert_eq!(
            (ran.blame(), &ran.json()["failures_by_party"]["player"]),
            (json!(["player_error", "player", 1]), &json!(2))
        );
    }
    assert_ne!(container(&sandbox, 1, 1), container(&sandbox, 2, 1));
    assert_eq!(
        sandbox.read("out/episode-0002/logs/policy_agent_1.log"),
        "boom\n"
    );
}

#[test]
#[ignore = "needs Docker"]
fn a_supervisor_holds_no_secret_and_goes_with_its_runner() {
    let sandbox = Sandbox::with_contained_game(&[]);
    let mut run = sandbox.start(&format!("run-episode game.json {SCRIPTED} {} --follow --reuse-containers --secret-env KEY=sk-0123456789", run_flags("print=KEY hang")));
    run.line_with("[slot 0] <***>");
    run.line_with("[slot 1] <***>");
    let (pid, names) = (run.id(), owned_by(run.id(), "container"));
    assert!(
        names.len() == 3
            && names
                .iter()
                .all(|name| !inspect(name).to_string().contains("sk-0123"))
    );
    run.signal(Signal::KILL);
    run.finish();
    wait_until("its containers to stop", || {
        (!docker("ps").contains(&names[0])).then_some(())
    });
    sandbox.run("clean").exits(0);
    nothing_is_left_of(pid);
}

#[test]
#[ignore = "needs Docker"]
fn what_an_episode_leaves_in_a_container_fails_no_sound_game() {
    let line = "run-episode game.json -n 10 --jobs 1 --reuse-containers -o out";
    let sandbox = Sandbox::with_contained_game(&["folder-in-tmp"]);
    sandbox.derive_image("sandlot-test-tmp:1", "WORKDIR /tmp");
    sandbox.edit("game.json", |game| {
        game["game"]["runnable"]["image"] = json!("sandlot-test-tmp:1")
    });
    assert!(!sandbox.run(line).exits(0).stderr.contains("warning"));
    assert_eq!(container(&sandbox, 1, 0), container(&sandbox, 3, 0));

    let sandbox = Sandbox::with_contained_game(&["folder-in-root"]);
    sandbox
        .run(line)
        .exits(0)
        .says("episode 2 failed in reused containers")
        .says("--no-reuse-containers");
    let repeated: Vec<_> = sandbox
        .lines("out/episodes.jsonl")
        .iter()
        .map(|line| line["failed_under_reuse"] == true)
        .collect();
    assert_eq!(
        repeated,
        [
            false, true, false, true, false, true, false, true, false, false
        ]
    );
    sandbox
        .run("certify game.json --strict")
        .exits(0)
        .says("every bundled player connected");
}

#[test]
#[ignore = "needs Docker"]
fn a_reused_container_shows_that_its_player_never_connected() {
    let sandbox = Sandbox::with_contained_game(&["reports-no-fallbacks"]);
    let line = format!(
        "compare game.json bot {SCRIPTED} {} --pairs 1 --require not-worse",
        run_flags("exit=0")
    );
    sandbox
        .run(&line)
        .exits(1)
        .says("B hardly played in every episode (it never connected)");
}

#[test]
#[ignore = "needs Docker"]
fn the_games_own_command_is_never_offered_for_a_player() {
    let sandbox = Sandbox::with_contained_game(&[]);
    sandbox.derive_image("sandlot-test-shared:1", r#"CMD ["scripted", "game"]"#);
    sandbox.write(
        "game.json",
        sandbox
            .read("game.json")
            .replace(SCRIPTED, "sandlot-test-shared:1"),
    );
    sandbox.edit("game.json", |game| {
        game["player"][0]["run"] = json!(["scripted", "player", "exit=1"])
    });
    for players in ["", "sandlot-test-shared:1"] {
        let ran = sandbox
            .run(&format!("run-episode game.json {players}"))
            .exits(1)
            .says("its command is");
        assert!(!ran.stderr.contains("--run scripted"), "{}", ran.stderr);
    }
}
