//! Uploading policies, playing them, and certifying them.

use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::docker::*;
use crate::support::*;

const NINTH: &str = "run-episode bottom-of-the-ninth";
const SECRET: &str = "test-secret-0123456789";

fn holds(sandbox: &Sandbox, folder: &str, text: &str) -> bool {
    let read = |file: &String| std::fs::read(sandbox.path(folder).join(file)).unwrap();
    sandbox
        .files(folder)
        .iter()
        .any(|file| String::from_utf8_lossy(&read(file)).contains(text))
}

/// A player that prints its key in two writes, and fails unless the key is `value`.
fn needs_key(value: &str) -> String {
    let reversed: String = value.chars().rev().collect();
    format!(
        "'cmd:sh -c \"[ $(echo $API_KEY | rev) = {reversed} ] && exec ./scripted player print=API_KEY play\"'"
    )
}

#[test]
fn a_stored_secret_reaches_its_slot_and_is_never_seen_again() {
    let sandbox = Sandbox::new().env("API_KEY", SECRET);
    let uploaded = sandbox
        .run(&format!(
            "upload-policy {} --name bot --secret-env API_KEY",
            needs_key(SECRET)
        ))
        .exits(0);
    let uploaded = uploaded
        .says("Upload complete: bot:v1")
        .says("home/store.sqlite");
    let played = sandbox
        .run(&format!(
            "{NINTH} policy:bot {} -o out --follow --json",
            player("report play")
        ))
        .exits(0);
    assert_eq!(
        (
            sandbox.read("out/logs/policy_agent_0.log"),
            &played.json()["players"][0]
        ),
        ("<***>\n".to_owned(), &json!("policy:bot:v1"))
    );
    assert_eq!(
        sandbox.json("out/logs/policy_agent_1.log")["env"]["API_KEY"],
        Value::Null
    );

    let shown = ["list", "list --json", "show bot", "show bot:v1 --json"].map(|line| {
        sandbox
            .run(&format!("policies {line}"))
            .exits(0)
            .says("API_KEY")
    });
    assert!(
        shown
            .iter()
            .chain([&uploaded, &played])
            .all(|ran| !ran.screen().contains(SECRET))
    );
    assert!(!holds(&sandbox, "home", SECRET) && !holds(&sandbox, "out", SECRET));
    let modes = ["home", "home/secret.key", "home/store.sqlite"]
        .map(|path| sandbox.path(path).metadata().unwrap().permissions().mode() & 0o777);
    assert_eq!(modes, [0o700, 0o600, 0o600]);
}

#[test]
fn secrets_change_without_a_new_version() {
    let sandbox = Sandbox::new();
    sandbox
        .run(&format!(
            "upload-policy {} -n bot --secret-env API_KEY=an-older-key --secret-env B=another-one",
            needs_key(SECRET)
        ))
        .exits(0);
    sandbox
        .run(&format!("{NINTH} policy:bot heuristic"))
        .exits(1)
        .says("repeat: sandlot run-episode bottom-of-the-ninth policy:bot:v1 heuristic --seed 1");
    sandbox.write(
        "new.env",
        format!("\u{feff}# rotated\r\nexport API_KEY='{SECRET}'\r\n"),
    );
    let changed = sandbox
        .run("policies secrets bot --secret-env-file new.env --remove B --json")
        .exits(0)
        .json();
    assert_eq!(
        json!([changed["version"], changed["secrets"]]),
        json!([1, ["API_KEY"]])
    );
    sandbox
        .run(&format!("{NINTH} policy:bot heuristic"))
        .exits(0);
    sandbox
        .run("upload-policy cmd:true -n bot")
        .exits(0)
        .says("bot:v1 has the secret API_KEY");
}

#[test]
fn versions_count_up_and_are_never_used_twice() {
    let sandbox = Sandbox::new();
    let upload = |player: &str| {
        sandbox
            .run(&format!(
                "upload-policy {player} --game bottom-of-the-ninth -n bot --json"
            ))
            .exits(0)
            .json()["version"]
            .clone()
    };
    assert_eq!([upload("random"), upload("daf-jev-decider")], [1, 2]);
    sandbox.run("policies remove bot:v2").exits(0);
    assert_eq!(upload("heuristic"), 3);
    sandbox
        .run(&format!("{NINTH} policy:bot:v2"))
        .exits(1)
        .says("it has v1, v3");
    sandbox
        .run(&format!("{NINTH} policy:bott"))
        .exits(1)
        .says("did you mean `bot`?");
    sandbox
        .run(&format!(
            "{NINTH} policy:bot:v1 policy:bot --runtime embedded -o a"
        ))
        .exits(0);
    sandbox
        .run(&format!("{NINTH} random heuristic -o b"))
        .exits(0);
    assert_eq!(sandbox.read("a/replay"), sandbox.read("b/replay"));
}

#[test]
fn a_wrong_or_missing_key_is_named_and_harms_nothing() {
    let sandbox = Sandbox::new();
    let upload = format!(
        "upload-policy {} -n bot --secret-env API_KEY={SECRET}",
        needs_key(SECRET)
    );
    let play = format!("{NINTH} policy:bot");
    sandbox.run(&upload).exits(0);
    let key = sandbox.read("home/secret.key");
    std::fs::remove_file(sandbox.path("home/secret.key")).unwrap();
    let with_key = |line: &str, key: &str| {
        let mut command = sandbox.command(SANDLOT, line);
        command.env("SANDLOT_SECRET_KEY", key);
        sandbox.spawn(command).finish()
    };
    for line in [&upload, &play] {
        sandbox.run(line).exits(1).says("secret.key is missing");
        with_key(line, &"0".repeat(64))
            .exits(1)
            .says("is not the one");
        with_key(line, "short").exits(1).says("shorter than 32");
    }
    assert_eq!(
        sandbox.run("policies list --json").json()["policies"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
    with_key(&play, &key).exits(0);
    assert!(!sandbox.path("home/secret.key").exists());
}

#[test]
fn concurrent_and_killed_uploads_lose_nothing_that_was_acknowledged() {
    let sandbox = Sandbox::new();
    let line = format!(
        "upload-policy {} -n bot --secret-env API_KEY={SECRET} --json",
        needs_key(SECRET)
    );
    let runs: Vec<_> = (0..36).map(|_| sandbox.start(&line)).collect();
    for run in runs.iter().step_by(2) {
        run.signal(Signal::KILL);
        std::thread::sleep(std::time::Duration::from_millis(3));
    }
    let survivors = runs.into_iter().map(Started::finish).skip(1).step_by(2);
    let acknowledged: Vec<_> = survivors
        .map(|ran| ran.exits(0).json()["id"].clone())
        .collect();
    let listed = sandbox.run("policies list --json").json()["policies"]
        .as_array()
        .unwrap()
        .clone();
    assert!(
        acknowledged
            .iter()
            .all(|id| listed.iter().any(|policy| policy["id"] == *id))
    );
    assert!(
        listed
            .iter()
            .zip(1..)
            .all(|(policy, version)| policy["version"] == version
                && policy["secrets"] == json!(["API_KEY"]))
    );
    sandbox
        .run(&format!("{NINTH} policy:bot:v1 policy:bot"))
        .exits(0);
}

#[test]
fn a_file_is_stored_as_it_was_for_a_game_hosted_game() {
    let sandbox = Sandbox::with_game(&[]);
    sandbox.make_game_hosted();
    sandbox.write("mine.txt", "12345");
    sandbox
        .run("upload-policy --file mine.txt --secret-env A=b")
        .exits(2);
    sandbox
        .run("upload-policy --file mine.txt --title Mine")
        .exits(0)
        .says("mine:v1");
    sandbox.write("mine.txt", "");
    sandbox
        .run("run-episode game.json policy:mine bot --runtime process")
        .exits(0)
        .says("Scores: 0=5, 1=3");
    sandbox
        .run(&format!("{NINTH} policy:mine"))
        .exits(1)
        .says("not game-hosted");
}

#[test]
fn a_secret_is_never_stored_in_the_clear() {
    let sandbox = Sandbox::new();
    for flags in [
        format!("'cmd:bot --key {SECRET}' --secret-env A={SECRET}"),
        format!("cmd:bot --env API_KEY={SECRET}"),
    ] {
        assert!(
            !sandbox
                .run(&format!("upload-policy {flags}"))
                .exits(1)
                .says("in the clear")
                .stderr
                .contains(SECRET)
        );
    }
}

#[test]
#[ignore = "needs Docker"]
fn an_uploaded_image_is_pinned_until_it_is_pruned() {
    let sandbox = Sandbox::with_engine();
    let build = |steps: &str| {
        sandbox.derive_image(
            "sandlot-test-upload:dev",
            &format!(
                "LABEL run={}\nCMD {}",
                std::process::id(),
                json!(steps.split(' ').collect::<Vec<_>>())
            ),
        )
    };
    build("scripted player print=API_KEY play");
    let uploaded = sandbox
        .run(&format!(
            "upload-policy sandlot-test-upload:dev --secret-env API_KEY={SECRET} --json"
        ))
        .exits(0)
        .json();
    let id = docker("images -q --no-trunc sandlot-test-upload:dev");
    build("scripted player exit=1");
    let line = format!("{NINTH} policy:sandlot-test-upload heuristic -o out");
    sandbox.run(&line).exits(0);
    assert_eq!(sandbox.read("out/logs/policy_agent_0.log"), "<***>\n");
    docker(&format!("rmi {}", uploaded["image"].as_str().unwrap()));
    let is_gone = || !docker("images -aq --no-trunc").contains(&id);
    wait_until("the run's own name to go", || is_gone().then_some(()));
    sandbox
        .run(&line)
        .exits(1)
        .says("is no longer on this machine");

    let second = sandbox
        .run("upload-policy sandlot-test-upload:dev --json")
        .exits(0)
        .json();
    sandbox.run("policies remove sandlot-test-upload").exits(0);
    assert_eq!(
        docker(&format!("images -q {}", second["image"].as_str().unwrap())),
        ""
    );

    sandbox.derive_image(
        "sandlot-test-upload:leaky",
        &format!("ENV JEV_API_KEY={SECRET}\nCMD scripted"),
    );
    let refused = sandbox
        .run("upload-policy sandlot-test-upload:leaky")
        .exits(1)
        .says("its environment holds a value for JEV_API_KEY");
    assert!(!refused.says("--secret-env").stderr.contains(SECRET));
}

#[test]
fn certifying_a_policy_finds_each_way_that_it_can_be_unfit() {
    let cases = [
        (
            player("play"),
            "",
            "pass pass pass pass pass",
            "pa_setup_batting, pa_setup_fielding, pitch, swing",
        ),
        (
            player("say=boom exit=1"),
            "",
            "fail skip skip skip skip",
            "| boom",
        ),
        (
            "cmd:true".to_owned(),
            "",
            "fail skip skip skip skip",
            "must connect",
        ),
        (
            player("play=9 garbage=1 play"),
            "",
            "pass fail pass pass pass",
            "(ask 10): invalid_json",
        ),
        (
            player("listen"),
            "--set action_timeout_seconds=0.2",
            "pass skip fail skip pass",
            "timeout: no reply",
        ),
        (
            player("play=1 sleep=4.1 play"),
            "--set action_timeout_seconds=5 --jobs 4",
            "pass pass warn pass pass",
            "of the 5 s allowed",
        ),
        (
            player("play exit=2"),
            "",
            "pass pass pass fail pass",
            "exited with status 2",
        ),
        (
            needs_key(SECRET),
            "--secret-env API_KEY",
            "pass pass pass pass warn",
            "with its secrets withheld",
        ),
    ];
    std::thread::scope(|scope| {
        for (player, flags, expected, words) in cases {
            scope.spawn(move || {
                let sandbox = Sandbox::new().env("API_KEY", SECRET);
                let ran = sandbox.run(&format!(
                    "certify bottom-of-the-ninth --player {player} {flags} --json -o out"
                ));
                let ran = ran.exits(expected.contains("fail").into()).says(words);
                let statuses: Vec<_> = ran.json()["steps"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|step| step["status"].as_str().unwrap().to_owned())
                    .collect();
                assert_eq!(statuses.join(" "), expected, "{}", ran.stderr);
                assert!(!holds(&sandbox, "out", SECRET));
            });
        }
    });
}

#[test]
fn a_user_lists_and_removes_their_own_policies_on_a_hub() {
    let sandbox = Sandbox::new();
    let (hub, ada, bob) = (
        sandbox.serve(""),
        sandbox.token("ada"),
        sandbox.token("bob"),
    );
    let run = |token: &str, line: &str| sandbox.run_against(&hub.url, token, line);
    for content in ["one", "two"] {
        sandbox.write("bot.txt", content);
        run(&ada, "upload-policy --file bot.txt --name mine").exits(0);
    }
    run(&ada, "policies")
        .exits(0)
        .says("mine:v1")
        .says("mine:v2");
    assert_eq!(
        run(&ada, "policies show mine --json").exits(0).json()["version"],
        2
    );
    run(&ada, "policies secrets mine --remove KEY")
        .exits(2)
        .says("upload a new version");
    run(&bob, "policies list")
        .exits(0)
        .says("You have no policies on http://");
    run(&bob, "policies remove mine")
        .exits(1)
        .says("you have no policy mine");
    run(&ada, "policies remove mine:v2")
        .exits(0)
        .says("Removed mine:v2\n");
    let left = run(&ada, "policies --json").exits(0).json()["policies"].take();
    assert_eq!(json!([left[0]["version"], left[1]]), json!([1, null]));
}
