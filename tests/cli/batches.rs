//! Batches: their summary, their folder, and being stopped.

use rustix::process::Signal;
use serde_json::json;

use crate::support::*;

const NINTH: &str = "run-episode bottom-of-the-ninth";

#[test]
fn a_batch_goes_on_after_failures_and_ends_in_a_summary() {
    let sandbox = Sandbox::new();
    let every_other =
        "'cmd:sh -c \"rm mark || { touch mark; exec ./scripted player play; }; exit 7\"'";
    let ran = sandbox
        .run(&format!(
            "{NINTH} heuristic {every_other} -n 4 --jobs 1 --keep failed -o out"
        ))
        .exits(1);
    let screen = ran.screen();
    let summary = &screen[screen
        .find("bottom-of-the-ninth, the certification fixture: ")
        .unwrap()..];
    insta::assert_snapshot!(regex::Regex::new(" +").unwrap().replace_all(summary, " "));
    let kept: Vec<_> = sandbox
        .files("out")
        .into_iter()
        .filter(|file| file.ends_with("results.json"))
        .collect();
    assert_eq!(
        kept,
        ["episode-0002/results.json", "episode-0004/results.json"]
    );
}

#[test]
fn the_answer_does_not_depend_on_jobs() {
    let sandbox = Sandbox::new();
    let outcome = |flags: &str| {
        let summary = sandbox
            .run(&format!("{NINTH} -n 30 --keep none -o out --json {flags}"))
            .exits(0)
            .json();
        assert_eq!(summary, sandbox.json("out/summary.json"));
        let lines = sandbox
            .lines("out/episodes.jsonl")
            .into_iter()
            .map(|line| json!([line["episode"], line["seed"], line["scores"]]));
        json!([
            summary["wins"],
            summary["mean_scores"],
            lines.collect::<Vec<_>>()
        ])
    };
    let alone = outcome("--runtime embedded --jobs 1");
    assert_eq!(
        (outcome("--runtime embedded --jobs 7"), outcome("--jobs 5")),
        (alone.clone(), alone)
    );
    assert_eq!(
        sandbox.files("out"),
        ["batch.json", "episodes.jsonl", "summary.json"]
    );
}

#[test]
fn too_many_jobs_are_warned_of_and_recorded() {
    let jobs = std::thread::available_parallelism().unwrap().get() + 1;
    let ran = Sandbox::new()
        .run(&format!("{NINTH} -n {jobs} --jobs {jobs} --json"))
        .exits(0);
    assert_eq!(ran.says("oversubscribes").json()["oversubscribed"], true);
}

#[test]
fn a_folder_is_reused_and_nothing_else_in_it_is_lost() {
    let sandbox = Sandbox::with_game(&[]);
    let run = |flags: &str| {
        sandbox.run(&format!(
            "run-episode game.json --runtime process -o out {flags}"
        ))
    };
    sandbox.write("out/config.json", "the user's");
    run("-n 3 --set 'flaws=[\"private-files\"]'").exits(0);
    assert!(sandbox.path("out/episode-0003/private/note").exists());
    sandbox.write("out/episode-0002/notes.txt", "keep");
    run("")
        .exits(0)
        .says("config.json was not written by sandlot");
    run("--set 'flaws=[\"no-results\"]'")
        .exits(1)
        .says("results_missing");
    assert!(
        !sandbox.path("out/results.json").exists() && !sandbox.path("out/episode-0003").exists()
    );
    assert_eq!(sandbox.files("out/episode-0002"), ["notes.txt"]);
    assert_eq!(sandbox.read("out/config.json.bak"), "the user's");
}

/// Plays at once while fewer than three episodes have started, or `go` exists; else it hangs.
const STUCK_AT_THREE: &str = "'cmd:sh -c \"echo >> started; [ $(wc -l < started) -lt 3 -o -e go ] && \
    exec ./scripted player play; sleep 600 & echo $! > pid.new; mv pid.new pid; wait\"'";

fn stuck_batch(sandbox: &Sandbox) -> (Started, String, String) {
    let line = format!("{NINTH} heuristic {STUCK_AT_THREE} -n 5 --jobs 1 -o out --json");
    let run = sandbox.start(&line);
    (
        run,
        wait_until("the third episode", || {
            std::fs::read_to_string(sandbox.path("pid")).ok()
        }),
        line,
    )
}

fn resumes_to_the_end(sandbox: &Sandbox, line: &str) {
    sandbox.write("go", "");
    let summary = sandbox.run(&format!("{line} --resume")).exits(0).json();
    assert_eq!(
        json!([summary["completed"], summary["partial"]]),
        json!([5, false])
    );
    assert_eq!(
        sandbox.read("started").len(),
        6,
        "only the episode that was cut off is played twice"
    );
    let seeds: Vec<_> = sandbox
        .lines("out/episodes.jsonl")
        .iter()
        .map(|line| line["seed"].clone())
        .collect();
    assert_eq!(seeds, [1, 2, 3, 4, 5]);
    assert!(
        sandbox
            .files("out")
            .iter()
            .all(|file| !file.starts_with(['.', 'c'])),
        "{:?}",
        sandbox.files("out")
    );
}

#[test]
fn an_interrupted_batch_keeps_what_is_done_and_resumes() {
    for signal in [Signal::INT, Signal::TERM] {
        let sandbox = Sandbox::new();
        let (run, grandchild, line) = stuck_batch(&sandbox);
        sandbox
            .run(&line)
            .exits(1)
            .says("another sandlot is writing");
        run.signal(signal);
        let summary = run.finish().exits(130).json();
        assert_eq!(
            json!([summary["completed"], summary["failed"], summary["partial"]]),
            json!([2, 0, true])
        );
        assert!(!is_alive(&grandchild));
        sandbox
            .run(&format!("{line} --resume --seed 8"))
            .exits(1)
            .says("its config was");
        resumes_to_the_end(&sandbox, &line);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn the_next_run_removes_what_a_killed_one_left_and_not_a_live_ones() {
    let sandbox = Sandbox::new();
    let (run, grandchild, line) = stuck_batch(&sandbox);
    sandbox.run("clean").exits(0);
    assert!(is_alive(&grandchild));
    run.signal(Signal::KILL);
    run.finish();
    sandbox.write(
        "out/episodes.jsonl",
        sandbox.read("out/episodes.jsonl") + r#"{"episode":3,"se"#,
    );
    resumes_to_the_end(&sandbox, &line);
    assert!(!is_alive(&grandchild));
}

#[test]
fn a_players_stray_children_end_with_it() {
    let sandbox = Sandbox::new();
    let leaves_group = if cfg!(target_os = "linux") {
        "setsid"
    } else {
        ""
    };
    let forks = format!(
        "'cmd:sh -c \"sleep 600 & echo $! > a; {leaves_group} sleep 600 & echo $! > b; exec ./scripted player play\"'"
    );
    sandbox.run(&format!("{NINTH} heuristic {forks}")).exits(0);
    assert!(!is_alive(&sandbox.read("a")));
    wait_until("the kill to land", || {
        (!is_alive(&sandbox.read("b"))).then_some(())
    });
}

#[test]
fn an_embedded_batch_can_be_interrupted() {
    let sandbox = Sandbox::new();
    let run = sandbox.start(&format!(
        "{NINTH} --runtime embedded -n 1000000000 --keep none -o out --json"
    ));
    wait_until("an episode", || {
        sandbox
            .path("out/episodes.jsonl")
            .metadata()
            .ok()
            .filter(|file| file.len() > 0)
    });
    run.signal(Signal::INT);
    assert_eq!(
        run.finish().exits(130).json()["completed"],
        sandbox.lines("out/episodes.jsonl").len()
    );
}
