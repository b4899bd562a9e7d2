//! `init player`, and what it writes.

use serde_json::json;

use crate::support::docker::docker;
use crate::support::*;

const NINTH: &str = "bottom-of-the-ninth";

#[test]
fn a_starter_goes_only_into_an_empty_folder() {
    let sandbox = Sandbox::new();
    sandbox.run("init player bot").exits(0).says("py:player.py");
    assert_eq!(
        sandbox.files("bot"),
        [
            ".coworld-project",
            ".dockerignore",
            ".gitignore",
            "Dockerfile",
            "README.md",
            "player.py",
            "rules.md",
            "sandlot_player.py"
        ]
    );
    assert!(sandbox.read("bot/rules.md").contains("5 is the center"));
    sandbox
        .run("init player bot --language rust")
        .exits(2)
        .says("not an empty folder");
}

#[test]
#[ignore = "needs Python with websockets"]
fn the_python_starter_plays_legal_games_that_repeat() {
    let sandbox = Sandbox::new().env("http_proxy", "http://127.0.0.1:1");
    sandbox.run("init player bot").exits(0);
    sandbox.run(&format!("certify {NINTH} --player 'cmd:python3 bot/player.py' --strict --require answers-legally")).exits(0);
    for output in ["a", "b"] {
        sandbox.run(&format!("run-episode {NINTH} 'cmd:python3 bot/player.py' --variant default --seed 1 -o {output}")).exits(0);
    }
    assert_eq!(sandbox.read("a/replay"), sandbox.read("b/replay"));
    sandbox
        .run(&format!(
            "run-episode {NINTH} 'cmd:python3 -S bot/player.py' heuristic"
        ))
        .exits(1)
        .says("-m pip install websockets");
}

#[test]
#[ignore = "needs Docker, the image python:3.12-slim, and Python with coworld"]
fn the_starter_game_passes_both_certifiers_and_a_stale_build_is_named() {
    let sandbox = Sandbox::with_engine();
    sandbox.run("init game mine --language raw").exits(0);
    sandbox.run("build --project mine --version 0.1.0").exits(0);
    sandbox
        .run("certify mine --strict --update-snapshots")
        .exits(0)
        .says("snapshots: wrote");
    crate::coworld::coworld(
        &sandbox,
        "certify mine/dist/coworld_manifest.json --no-open-report",
    )
    .exits(0);
    sandbox.edit("mine/coworld_manifest_template.json", |game| {
        game["variants"][0]["id"] = "new".into()
    });
    sandbox
        .run("run-episode mine --variant new")
        .exits(1)
        .says("has changed since its build");
}

#[test]
#[ignore = "needs Docker, and the image python:3.12-slim"]
fn the_python_starters_image_runs_its_own_module_or_another() {
    let sandbox = Sandbox::with_engine();
    sandbox.run("init player bot").exits(0);
    sandbox.write(
        "bot/other.py",
        "import player\nprint('the other one')\nplayer.main()\n",
    );
    docker(&format!(
        "build -q -t sandlot-test-starter:1 {}",
        sandbox.path("bot").display()
    ));
    for (flags, log) in [
        ("", ""),
        ("--run python --run -m --run other", "the other one\n"),
    ] {
        let summary = sandbox
            .run(&format!(
                "run-episode {NINTH} sandlot-test-starter:1 heuristic {flags} -o out --json"
            ))
            .exits(0)
            .json();
        assert_eq!(
            json!([
                summary["runtime"],
                summary["fallbacks"],
                sandbox.read("out/logs/policy_agent_0.log")
            ]),
            json!(["docker", [0, 0], log])
        );
    }
}

#[test]
#[ignore = "needs Python with websockets, the crate registry, and a minute to compile"]
fn every_games_starters_stand_alone_and_play_legal_games() {
    for game in &games() {
        let (sandbox, target) = (
            Sandbox::new(),
            format!("{}/starter", env!("CARGO_TARGET_TMPDIR")),
        );
        sandbox
            .run(&format!("init player bot --language rust --game {game}"))
            .exits(0);
        let built = sandbox
            .command(
                env!("CARGO"),
                &format!("build --quiet --manifest-path bot/Cargo.toml --target-dir {target}"),
            )
            .output()
            .unwrap();
        assert!(
            built.status.success() && built.stderr.is_empty(),
            "{}",
            String::from_utf8_lossy(&built.stderr)
        );
        sandbox
        .run(&format!(
            "certify {game} --player cmd:{target}/debug/policy --strict --require answers-legally"
        ))
        .exits(0);
        sandbox
            .run(&format!("init player snake --game {game}"))
            .exits(0);
        sandbox.run(&format!("certify {game} --player 'cmd:python3 snake/player.py' --strict --require answers-legally")).exits(0);
    }
}

#[test]
fn a_starter_is_named_after_its_folder() {
    let sandbox = Sandbox::new();
    for (folder, name) in [
        ("kuhn/", "kuhn"),
        ("a/Kuhn Poker_2!", "kuhn-poker-2"),
        ("围棋", "my-game"),
    ] {
        sandbox
            .run(&format!("init game '{folder}' --language raw"))
            .exits(0)
            .says(&format!("the game {name} "));
        let template = sandbox.json(&format!("{folder}/coworld_manifest_template.json"));
        assert_eq!(template["game"]["name"], name);
        assert!(
            sandbox
                .read(&format!("{folder}/compose.yaml"))
                .contains(&format!(" {name}:latest"))
        );
        sandbox.run(&format!("check '{folder}'")).exits(0);
    }
    sandbox.run("init player slugger").exits(0);
    assert!(
        sandbox
            .read("slugger/README.md")
            .contains("docker build -t slugger:dev")
    );
}

#[test]
fn a_project_plays_as_processes_with_no_build() {
    let sandbox = Sandbox::new();
    let template = "mine/coworld_manifest_template.json";
    let mut game = manifest("./program", "{{GAME_IMAGE}}", &[]);
    game["game"]
        .as_object_mut()
        .unwrap()
        .shift_remove("version");
    sandbox.write(template, format!("{game:#}"));
    std::os::unix::fs::symlink(scripted(), sandbox.path("mine/program")).unwrap();
    for given in ["mine", template] {
        sandbox
            .run(&format!("run-episode {given} --runtime process"))
            .exits(0)
            .says("/results/replay --runtime process\n");
    }
    sandbox
        .start("replay mine mine/results --runtime process")
        .line_with("Replay client");
    sandbox
        .run("run-episode mine")
        .exits(1)
        .says("`--runtime process` needs no build");

    let text = sandbox.read(template).replace("\"owner\"", "\"onwer\"");
    let line = text
        .lines()
        .position(|line| line.contains("onwer"))
        .unwrap()
        + 1;
    sandbox.write(template, text);
    sandbox
        .run("run-episode mine --runtime process")
        .exits(1)
        .says(&format!("{template}:{line}:"));
}

#[test]
#[ignore = "needs Python with websockets"]
fn the_starter_game_counts_each_kind_of_fallback_and_is_certified_with_no_build() {
    let sandbox = Sandbox::new();
    sandbox.run("init game kuhn --language raw").exits(0);
    let short = "--set action_timeout_seconds=1 --set rounds=2 --runtime process -o out";
    for (steps, reason) in [("listen", "timeout"), ("connect", "disconnected")] {
        sandbox
            .run(&format!(
                "run-episode kuhn baseline {} {short}",
                player(steps)
            ))
            .exits(0);
        assert_eq!(sandbox.json("out/results.json")["fallbacks"][1][reason], 2);
    }
    for (reply, reason) in [("'?'", "invalid_json"), ("'{}'", "illegal_action")] {
        let source = sandbox.read("kuhn/player.py");
        let (start, _) = source.split_once("socket.send(").unwrap();
        sandbox.write("bad.py", format!("{start}socket.send({reply})\n"));
        let ran = sandbox.run(&format!(
            "run-episode kuhn baseline 'cmd:python3 bad.py' {short}"
        ));
        ran.exits(0).says(&format!("2 {reason}"));
    }
    sandbox
        .run("certify kuhn --runtime process --strict --update-snapshots")
        .exits(0);
}
