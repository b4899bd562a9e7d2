//! Games that are only rules: in Rust, and as a child process. `tests/python` has those in Python.

use serde_json::{Value, json};

use crate::support::*;

const RUNTIMES: [&str; 2] = ["process", "embedded"];

/// A game in the shell: slot 0 says a word, and that is its score.
const ECHO: &str = r#"
while read -r request; do
  case "$request" in
    *'"describe"'*) echo '{"protocol": 1, "name": "echo", "slots": 1}' ;;
    *'"start"'*) echo '{"asks": [{"slot": 0, "ask": "say", "view": 7, "legal": [{"word": "a"}]}]}' ;;
    *'"play"'*) echo '{"asks": [], "scores": [1], "narration": ["slot 0 spoke"]}' ;;
    *) echo '{"view": null}' ;;
  esac
done
"#;

/// With the game of `scripted/rules.rs` as `bin:race`.
pub fn with_race(flaw: &str) -> Sandbox {
    let sandbox = Sandbox::new().env("FLAW", flaw);
    std::os::unix::fs::symlink(example("flawed-rules"), sandbox.path("race")).unwrap();
    sandbox
}

fn first_failure(sandbox: &Sandbox, line: &str) -> Value {
    sandbox.run(&format!("{line} -o out")).exits(1);
    let records = sandbox.lines("out/episodes.jsonl");
    let failed = records.iter().find(|record| record["status"] == "failed");
    let failure = failed.unwrap()["failure"].clone();
    assert_eq!(failure["party"], "game", "{failure}");
    failure
}

#[test]
fn rules_play_to_the_same_bytes_on_both_runtimes_with_any_of_their_policies() {
    let sandbox = with_race("print");
    for runtime in RUNTIMES {
        let players = "random slow quick --variant 3-players";
        let line = format!(
            "run-episode bin:race {players} --seed 4 --runtime {runtime} -o {runtime} --json"
        );
        assert_eq!(sandbox.run(&line).exits(0).json()["completed"], 1);
    }
    for file in ["replay", "results.json"] {
        let [one, other] = RUNTIMES.map(|runtime| sandbox.read(&format!("{runtime}/{file}")));
        assert_eq!(one, other);
    }
    let compared = "compare bin:race quick slow --pairs 150 --runtime embedded --keep none --json";
    assert_eq!(sandbox.run(compared).exits(0).json()["pairs"], 150);
}

#[test]
fn the_slots_follow_the_players_or_a_setting() {
    let sandbox = with_race("");
    for (flags, slots) in [
        ("quick slow slow", 3),
        ("--set slots=3", 3),
        ("--variant 2-players", 2),
    ] {
        let line = format!("run-episode bin:race {flags} --runtime embedded --json");
        let ran = sandbox.run(&line).exits(0);
        assert_eq!(ran.json()["players"].as_array().unwrap().len(), slots);
        assert!(!ran.screen().contains("warning"));
    }
    sandbox
        .run("run-episode bin:race --set slots=4")
        .exits(1)
        .says("from 2 to 3");
    let compare = "compare bin:race quick slow --set slots=3 --pairs 2 --runtime embedded";
    sandbox.run(compare).exits(0);
}

#[test]
fn a_replay_is_shown_without_its_rules_and_verified_with_them() {
    let sandbox = with_race("");
    let line = "run-episode bin:race quick drill:illegal -o out";
    sandbox.run(line).exits(0).says("sandlot replay /");
    let told = sandbox.run("replay out --text --html page.html").exits(0);
    insta::assert_snapshot!(Vec::from_iter(told.stdout.lines().take(4)).join("\n"));
    sandbox
        .run("replay bin:race out --verify")
        .exits(0)
        .says("Verified");
    sandbox
        .run("replay out --verify")
        .exits(2)
        .says("needs the rules of race");

    sandbox.edit("out/replay", |replay| replay.sort_all_objects());
    sandbox.run("replay bin:race out --verify").exits(0);
    let sandbox = sandbox.env("FLAW", "no-end");
    sandbox
        .run("replay bin:race out --verify")
        .exits(1)
        .says("it ends before the game does");
    sandbox.edit("out/replay", |replay| {
        replay["steps"][1]["state"]["total"] = 9.into()
    });
    sandbox
        .run("replay out --text")
        .exits(1)
        .says("its sha256 does not match");
}

#[test]
fn each_fault_is_the_games_and_comes_with_its_seed_and_its_moves() {
    let cases = [
        ("panic", "panic: ten is too round", "after 5 moves:"),
        ("no-end", "the game has no end", "after 100 moves:"),
        ("view", "a view is not JSON", "with the seed 8, after"),
        (
            "chance",
            "chance comes from elsewhere than the seed",
            "with the seed 8, after",
        ),
        ("loop", "an endless loop", "after 2 moves:"),
    ];
    let check = |(flaw, message, way): (&str, &str, &str), runtime| {
        let line = format!("run-episode bin:race quick --seed 8 --runtime {runtime}");
        let failure = first_failure(&with_race(flaw), &line);
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        assert!(text(&failure["message"]).contains(message), "{failure}");
        assert!(text(&failure["causes"][0]).contains(way), "{failure}");
        assert_eq!(failure["causes"][1], r#"  1. slot 0: {"add":2}"#);
        if flaw == "panic" {
            assert!(
                text(&failure["log_tail"][0]).contains("scripted/rules.rs:"),
                "{failure}"
            );
        }
    };
    // An endless loop takes ten seconds to show, so the runtimes wait together.
    std::thread::scope(|scope| {
        for runtime in RUNTIMES {
            scope.spawn(move || cases.into_iter().for_each(|case| check(case, runtime)));
        }
    });
}

#[test]
fn a_crash_of_the_program_fails_only_the_episode_that_caused_it() {
    let sandbox = with_race("abort");
    let failure = first_failure(
        &sandbox,
        "run-episode bin:race --runtime embedded --seed 1 -n 12 --keep none",
    );
    assert_eq!(failure["causes"][0], "with the seed 3, before any move");
    let records = sandbox.lines("out/episodes.jsonl");
    let failed = records.iter().filter(|it| it["status"] == "failed");
    assert_eq!((records.len(), failed.count()), (12, 1));
}

#[test]
fn sound_rules_are_certified_with_their_secrets_tried() {
    with_race("")
        .run("certify bin:race --strict --update-snapshots --timeout-seconds 300")
        .exits(0)
        .says("no fault in 3000 random episodes; nobody could tell");
    let starter = example("starter-game");
    let line = format!(
        "run-episode bin:{} --set stones=0 --seed 1 -o out",
        starter.display()
    );
    let sandbox = Sandbox::new();
    sandbox.run(&line).exits(0);
    assert!(sandbox.json("out/replay")["steps"][0]["state"]["stones"].as_u64() <= Some(6));
}

#[test]
fn certify_finds_each_flaw_by_its_shortest_way() {
    for (flaw, found, way) in [
        ("panic", "ten is too round", "after 5 moves:"),
        ("view", "a view is not JSON", "after 2 moves:"),
        (
            "leak",
            "a secret leaks: slot 1 must not know",
            "after 2 moves:",
        ),
        ("chance", "view.total differs", "before any move"),
        ("no-end", "the game has no end", "after 100 moves:"),
    ] {
        let line = "certify bin:race --only rules --timeout-seconds 300";
        let ran = with_race(flaw).run(line).exits(1);
        ran.says("rules_faulty").says(found).says(way);
    }
}

#[test]
fn rules_in_any_language_play_as_a_child_process() {
    let sandbox = Sandbox::new();
    // As a program on Windows may print it: with a byte order mark, CRLF and floats for integers.
    let printed = "echo() { printf '\\357\\273\\277%s \\r\\n' \"$1\"; }";
    sandbox.write("plain.sh", ECHO);
    sandbox.write(
        "odd.sh",
        printed.to_owned() + &ECHO.replace(r#""slot": 0"#, r#""slot": 0.0"#),
    );
    for (file, runtime) in [("plain", "process"), ("odd", "embedded")] {
        let line = format!("run-episode 'cmd:sh {file}.sh' --runtime {runtime} -o {file}");
        sandbox.run(&line).exits(0);
    }
    assert_eq!(sandbox.read("odd/replay"), sandbox.read("plain/replay"));
    sandbox
        .run("replay plain --text")
        .says("random (Slot 0)")
        .says("Slot 0 spoke");
}

#[test]
fn a_child_that_breaks_the_protocol_is_told_how() {
    let sandbox = Sandbox::new();
    for (right, wrong, told) in [
        (
            r#""protocol": 1"#,
            r#""protocol": 2"#,
            "they speak protocol 2",
        ),
        (
            r#""slots": 1"#,
            r#""slots": 0"#,
            "slots must be from 1 to 256",
        ),
        (
            r#""slots": 1"#,
            r#""slots": 1, "titel": "E""#,
            "unknown field `titel`",
        ),
        (
            r#""echo""#,
            r#""An Echo""#,
            "cannot name a game and its image",
        ),
        (
            r#""echo""#,
            r#""at-bat""#,
            "a bundled game is called at-bat",
        ),
        (
            r#""slot": 0"#,
            r#""slot": 1"#,
            "slot 1 is asked, and the slots are 0 to 0",
        ),
        (r#"[{"word": "a"}]"#, "[]", "has no legal action"),
        (r#"[{"word": "a"}]"#, "[3]", "asks[0].legal[0]"),
        (
            r#""view": 7"#,
            r#""view": 7, "fallback": {"word": "b"}"#,
            "the fallback",
        ),
        (
            r#""scores": [1]"#,
            r#""scores": [1, 2]"#,
            "ended with 2 scores for 1 slot",
        ),
        (
            r#""scores": [1]"#,
            r#""scores": [1], "results": {"seed": 1}"#,
            "cannot have `seed`",
        ),
        (
            r#"*'"play"'*)"#,
            r#"*'"play"'*) echo debug;"#,
            "belongs on standard error: debug",
        ),
        (
            r#"*'"play"'*)"#,
            r#"*'"play"'*) exit 3;"#,
            "their process ended (exit status: 3)",
        ),
        (
            r#"{"asks": [], "#,
            r#"{"fault": "oops", "traceback": "at line 4", "#,
            "| at line 4",
        ),
    ] {
        assert!(ECHO.contains(right), "{right}");
        sandbox.write("rules.sh", ECHO.replace(right, wrong));
        sandbox
            .run("run-episode 'cmd:sh rules.sh'")
            .exits(1)
            .says(told);
    }
}

#[test]
fn secrets_that_name_no_draw_are_not_certified() {
    let sandbox = Sandbox::new();
    let rules = ECHO.replace(r#""slots": 1"#, r#""slots": 1, "answers": ["secrets"]"#);
    sandbox.write(
        "rules.sh",
        rules.replace(
            r#"{"view": null}"#,
            r#"{"view": null, "secrets": ["crad"]}"#,
        ),
    );
    let line = "certify 'cmd:sh rules.sh' --only rules --timeout-seconds 15";
    sandbox.run(line).exits(1).says("the rules name");
}

#[test]
fn what_rules_cannot_do_is_refused_with_a_way_on() {
    let sandbox = with_race("");
    sandbox.write("nim.py", "");
    for (line, told) in [
        ("run-episode py:none.py", "there is no file none.py"),
        ("run-episode nim.py", "write py:nim.py"),
        ("run-episode py:nim", "write it like py:nim.py"),
        ("run-episode cargo:.", "there is no file ./Cargo.toml"),
        ("run-episode bin:race quik", "did you mean `quick`"),
        (
            "run-episode bin:race --runtime docker",
            "`sandlot build bin:race` makes one",
        ),
        (
            "run-episode bin:race llm --runtime embedded",
            "it has no clock",
        ),
        ("run-episode bin:race --set size=3", "size"),
        ("admin league create bin:race", "this needs a built game"),
    ] {
        sandbox.run(line).exits(1).says(told);
    }
}

#[test]
fn a_batch_is_not_resumed_with_other_rules() {
    let sandbox = with_race("");
    sandbox.run("run-episode bin:race -n 2 -o out").exits(0);
    let resume = "run-episode bin:race -n 3 -o out --resume --json";
    assert_eq!(sandbox.run(resume).exits(0).json()["completed"], json!(3));
    let mut changed = std::fs::read(sandbox.path("race")).unwrap();
    changed.push(0);
    std::fs::remove_file(sandbox.path("race")).unwrap();
    sandbox.write("race", changed);
    sandbox
        .spawn(sandbox.command("chmod", "+x race"))
        .finish()
        .exits(0);
    sandbox.run(resume).exits(1).says("its manifest was");
}

#[test]
#[ignore = "needs Python with OpenSpiel, and a browser"]
fn rules_in_python() {
    pytest("test_rules.py");
}

#[test]
#[ignore = "needs Python with OpenSpiel"]
fn every_game_of_openspiels() {
    pytest("test_openspiel.py");
}
