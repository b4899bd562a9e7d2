//! Many episodes in one set of processes.

use sandlot_core::referee::policy_seed;
use serde_json::{Value, json};

use crate::containers::nothing_is_left_of;
use crate::support::docker::scripted_image;
use crate::support::*;

const NINTH: &str = "bottom-of-the-ninth --set innings=2 --seed 1 --jobs 1 --json";
const EPISODES: u64 = 24;

fn sharer(habit: &str) -> String {
    format!("'cmd:./scripted sharer {habit}'")
}

/// A batch with this habit in slot 0.
fn batch(sandbox: &Sandbox, habit: &str, flags: &str) -> Ran {
    let player = sharer(habit);
    sandbox.run(&format!(
        "run-episode {NINTH} {player} heuristic -n {EPISODES} {flags}"
    ))
}

fn shared(ran: &Ran) -> u64 {
    ran.json()["shared_episodes"].as_u64().unwrap_or(0)
}

/// Holds `out` against `alone`: the same files, and the same bytes of results and replay.
pub fn assert_as_alone(sandbox: &Sandbox) {
    let of_episodes = |folder| {
        let mut files = sandbox.files(folder);
        files.retain(|name| name.starts_with("episode-"));
        files
    };
    let files = of_episodes("alone");
    assert!(!files.is_empty());
    assert_eq!(of_episodes("out"), files);
    for name in files
        .iter()
        .filter(|name| name.ends_with("replay") || name.ends_with("results.json"))
    {
        let [out, alone] = ["out", "alone"].map(|folder| sandbox.read(&format!("{folder}/{name}")));
        assert!(out == alone, "{name} differs");
    }
}

#[test]
fn every_bundled_game_and_a_game_on_the_sdk_give_the_same_bytes_as_alone() {
    let sandbox = Sandbox::new();
    let connect_four = format!("bin:{}", example("connect-four").display());
    for game in [
        "bottom-of-the-ninth --set innings=2",
        "at-bat heuristic random",
        "bot-arena heuristic",
        &connect_four,
    ] {
        let line = format!("run-episode {game} --seed 1 -n 10 --jobs 1 --json");
        assert!(
            shared(&sandbox.run(&format!("{line} -o out")).exits(0)) >= 9,
            "{game}"
        );
        assert_eq!(
            shared(
                &sandbox
                    .run(&format!("{line} -o alone --no-sharing"))
                    .exits(0)
            ),
            0
        );
        assert_as_alone(&sandbox);
        let [out, alone] =
            ["out", "alone"].map(|it| sandbox.lines(&format!("{it}/episodes.jsonl")));
        assert_eq!(out[9]["own_fallbacks"], alone[9]["own_fallbacks"]);
    }
}

#[test]
fn the_rust_client_accepts_and_a_comparison_comes_to_the_same_figures() {
    let sandbox = Sandbox::new();
    let starter = example("starter").display().to_string();
    let compare = |flags| {
        sandbox.run(&format!(
            "compare {NINTH} cmd:{starter} heuristic --pairs 12 {flags}"
        ))
    };
    let (out, alone) = (
        compare("-o out").exits(0),
        compare("-o alone --no-sharing").exits(0),
    );
    assert_eq!((shared(&out), shared(&alone)), (22, 0));
    assert!(out.json()["adjusted"].is_object());
    assert_eq!(out.json()["adjusted"], alone.json()["adjusted"]);
    assert_as_alone(&sandbox);
}

#[test]
fn a_contract_only_player_an_artifact_and_some_flags_each_keep_episodes_apart() {
    let sandbox = Sandbox::new();
    let plain = format!("run-episode {NINTH} {} heuristic -n 10", player("play"));
    assert_eq!(shared(&sandbox.run(&plain).exits(0)), 0);
    assert_eq!(shared(&batch(&sandbox, "artifact", "-o out").exits(0)), 0);
    assert_eq!(
        sandbox.read("out/episode-0024/policy_artifact_0.zip"),
        "zip"
    );
    for flag in ["--no-reuse-containers", "--trace", "--follow"] {
        let line = format!("run-episode {NINTH} heuristic -n 8 {flag}");
        assert_eq!(shared(&sandbox.run(&line).exits(0)), 0, "{flag}");
    }
}

#[test]
fn state_that_would_reach_other_episodes_is_noticed_and_chance_is_not_taken_for_it() {
    let sandbox = Sandbox::new();
    let counting = batch(&sandbox, "counts", "-o out").exits(0);
    assert_eq!(shared(&counting.says("sharer counts plays otherwise")), 0);
    batch(&sandbox, "counts", "-o alone --no-sharing").exits(0);
    assert_as_alone(&sandbox);

    let unseeded = batch(&sandbox, "unseeded", "-o out")
        .exits(0)
        .says("cannot check that episodes stay apart");
    assert!(shared(&unseeded) > 0 && !unseeded.stderr.contains("plays otherwise"));
    assert_eq!(unseeded.json()["completed"], EPISODES);
}

#[test]
fn a_death_is_blamed_on_its_own_episode_alone() {
    let sandbox = Sandbox::new();
    let habit = format!("dies={}", policy_seed(20, 0));
    let ran = batch(&sandbox, &habit, "-o out")
        .exits(1)
        .says("will be played alone");
    let summary = ran.json();
    assert_eq!(
        [&summary["failed"], &summary["failures"][0]["episode"]],
        [1, 20]
    );
    assert_eq!(ran.blame(), json!(["player_error", "player", 0]));
    assert!(
        sandbox
            .read("out/episode-0020/logs/policy_agent_0.log")
            .contains("too much")
    );
    batch(&sandbox, &habit, "-o alone --no-sharing").exits(1);
    assert_as_alone(&sandbox);
}

#[test]
fn a_death_that_no_episode_repeats_fails_none_and_leaves_a_mark() {
    let sandbox = Sandbox::new();
    let ran = batch(&sandbox, "dies-in-company", "-o out")
        .exits(0)
        .says("exited with status 101");
    assert_eq!(ran.json()["completed"], EPISODES);
    assert!(
        sandbox
            .read("out/episodes.jsonl")
            .contains("failed_under_reuse")
    );
}

#[test]
fn a_late_reply_costs_only_its_own_episode() {
    let sandbox = Sandbox::new();
    let habit = format!("stalls={}", policy_seed(20, 0));
    batch(&sandbox, &habit, "-o out")
        .exits(0)
        .says("did not answer a frame within 3");
    let is_late = |record: &&Value| record["fallbacks"][0]["timeout"] != 0;
    let records = sandbox.lines("out/episodes.jsonl");
    let late: Vec<_> = records
        .iter()
        .filter(is_late)
        .map(|it| &it["episode"])
        .collect();
    assert_eq!(late, [20]);
}

#[test]
fn a_slow_player_misses_no_deadline() {
    let line = format!(
        "run-episode at-bat {} heuristic -n 18 --jobs 1 --seed 1 --json",
        sharer("slow=100")
    );
    let ran = Sandbox::new()
        .run(&format!("{line} --set action_timeout_seconds=3"))
        .exits(0);
    assert_eq!(
        (shared(&ran), &ran.json()["fallbacks"]),
        (17, &json!([0, 0]))
    );
}

#[test]
fn an_illegal_answer_falls_back_as_it_does_alone() {
    let sandbox = Sandbox::new();
    let ran = batch(&sandbox, "errs", "-o out").exits(0);
    assert_eq!(
        (shared(&ran), &ran.json()["fallbacks"]),
        (EPISODES - 1, &json!([EPISODES, 0]))
    );
    assert!(
        sandbox
            .read("out/episode-0009/logs/game.stdout.log")
            .contains("illegal_action")
    );
    batch(&sandbox, "errs", "-o alone --no-sharing").exits(0);
    assert_as_alone(&sandbox);
    batch(&sandbox, "errs", "-o out --max-fallbacks 3").exits(1);
}

#[test]
fn output_is_masked_reaches_its_episode_and_outlives_a_resume() {
    let sandbox = Sandbox::new();
    let flags = "-o out --secret-env 0:KEY=a-long-secret";
    batch(&sandbox, "talks", flags).exits(0);
    let log = sandbox.read("out/episode-0020/logs/policy_agent_0.log");
    let (pointer, own) = log.split_once("]\n").unwrap();
    assert_eq!(own, format!("seed {}, key ***\n", policy_seed(20, 0)));
    let rest = format!(
        "out/episode-0020/logs/{}",
        pointer.rsplit(' ').next().unwrap()
    );
    batch(&sandbox, "talks", &format!("{flags} --resume")).exits(0);
    assert!(sandbox.read(&rest).starts_with("for nobody, key ***\n"));
    batch(&sandbox, "well", "-o out").exits(0);
    assert!(!sandbox.path("out/shared-logs").exists());
}

#[test]
fn an_interrupted_batch_resumes_with_each_episode_once() {
    let sandbox = Sandbox::new();
    let line = format!(
        "compare {NINTH} {} heuristic --plain --pairs 150 -o out",
        sharer("well")
    );
    let run = sandbox.start(&line);
    let journal = || std::fs::read_to_string(sandbox.path("out/episodes.jsonl")).ok();
    wait_until("a shared episode", || {
        journal().filter(|it| it.contains("shared"))
    });
    run.signal(rustix::process::Signal::INT);
    run.finish();
    sandbox.run(&format!("{line} --resume")).exits(0);
    let records = sandbox.lines("out/episodes.jsonl");
    assert!(
        records
            .iter()
            .map(|it| it["episode"].as_u64().unwrap())
            .eq(1..=300)
    );
}

#[test]
#[ignore = "needs Docker"]
fn an_image_shares_and_is_blamed_as_a_process_is() {
    let sandbox = Sandbox::with_engine();
    let habit = format!("dies={}", policy_seed(EPISODES, 0));
    let player = format!(
        "{} heuristic --run scripted --run sharer --run {habit}",
        scripted_image()
    );
    let run = sandbox.start(&format!(
        "run-episode {NINTH} {player} -n {EPISODES} --reuse-containers -o out"
    ));
    let pid = run.id();
    let ran = run.finish().exits(1).says("this seed is too much");
    nothing_is_left_of(pid);
    let ran = ran.says("while episodes shared their processes");
    assert_eq!(ran.json()["failures"][0]["episode"], EPISODES);
    batch(&sandbox, &habit, "-o alone --no-sharing").exits(1);
    assert_as_alone(&sandbox);
}

#[test]
fn a_policy_with_a_state_for_each_episode_shares_and_a_closure_with_one_state_does_not() {
    let sandbox = Sandbox::new();
    for (client, expected) in [("play-each", EPISODES - 1), ("closure", 0)] {
        let ran = batch(&sandbox, client, "-o out").exits(0);
        assert_eq!(shared(&ran), expected, "{client}");
        assert!(!ran.stderr.contains("plays otherwise"), "{client}");
        batch(&sandbox, client, "-o alone --no-sharing").exits(0);
        assert_as_alone(&sandbox);
    }
}
