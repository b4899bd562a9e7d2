//! Each tool on the other's game. `coworld` is always aimed at a closed port of loopback.

use serde_json::{Value, json};

use crate::support::*;

pub fn coworld(sandbox: &Sandbox, line: &str) -> Ran {
    let mut command = sandbox.command("coworld", &format!("{line} --server http://127.0.0.1:1"));
    command
        .env("XDG_CACHE_HOME", sandbox.path("cache"))
        .env("SOFTMAX_CONFIG_DIR", sandbox.path("softmax"));
    sandbox.spawn(command).finish()
}

/// A document with each value replaced by its kind.
fn shape(value: &Value) -> Value {
    match value {
        Value::Object(fields) => fields
            .iter()
            .map(|(key, field)| (key.clone(), shape(field)))
            .collect(),
        Value::Array(items) => items.iter().map(shape).collect(),
        Value::String(_) => json!("string"),
        Value::Number(_) => json!("number"),
        other => other.clone(),
    }
}

#[test]
#[ignore = "needs Docker and coworld"]
fn coworld_certifies_and_plays_our_games_to_the_same_bytes() {
    for game in &games() {
        let sandbox = Sandbox::with_engine();
        sandbox.run(&format!("build {game}")).exits(0);
        coworld(
            &sandbox,
            "certify dist/coworld_manifest.json --no-open-report",
        )
        .exits(0)
        .says("10 steps passed");
        coworld(
            &sandbox,
            "run-episode dist/coworld_manifest.json --variant seeded-demo -o theirs",
        )
        .exits(0);
        sandbox
            .run(&format!("run-episode {game} --variant seeded-demo -o ours"))
            .exits(0);
        for file in ["results.json", "replay"] {
            assert_eq!(
                sandbox.read(&format!("theirs/{file}")),
                sandbox.read(&format!("ours/{file}"))
            );
        }
        sandbox
            .run("run-episode . --variant seeded-demo -o contained")
            .exits(0);
        assert_eq!(
            sandbox.read("contained/replay"),
            sandbox.read("ours/replay")
        );
    }
}

#[test]
#[ignore = "needs Docker, coworld and the image python:3.12-slim"]
fn paint_arena_builds_runs_and_certifies() {
    let sandbox = Sandbox::with_engine();
    let copy = "import coworld, shutil; shutil.copytree(coworld.__path__[0] + '/examples/paintarena', '.', dirs_exist_ok=True)";
    assert!(
        sandbox
            .command("python3", "-c")
            .arg(copy)
            .status()
            .unwrap()
            .success()
    );
    assert!(
        sandbox
            .command("chmod", "+x tools/build_replay_viewer.sh")
            .status()
            .unwrap()
            .success()
    );
    // Its commissioner is in a registry, and its fixture takes 20 seconds.
    sandbox.edit("coworld_manifest_template.json", |template| {
        template.as_object_mut().unwrap().remove("commissioner");
        template["certification"]["game_config"]["max_ticks"] = json!(5);
        template["certification"]["game_config"]["tick_rate"] = json!(60);
    });
    sandbox.run("check").exits(0);
    sandbox.run("build --version 0.0.1").exits(0);
    sandbox
        .run("certify .")
        .exits(0)
        .says("[pass] smoke-episode")
        .says("[pass] variants")
        .says("[pass] drills")
        .says("[warn] public-safe")
        .says("the replay holds the token");
    sandbox
        .run("run-episode . --runtime process -o process")
        .exits(0)
        .says("Scores: 0=");

    sandbox.run("run-episode . -o ours").exits(0);
    coworld(&sandbox, "run-episode dist/coworld_manifest.json -o theirs").exits(0);
    let mut ours = sandbox.files("ours");
    ours.retain(|file| !["batch.json", "episodes.jsonl", "summary.json"].contains(&&**file));
    assert_eq!(ours, sandbox.files("theirs"));
    for file in ours.iter().filter(|file| file.ends_with(".json")) {
        assert_eq!(
            shape(&sandbox.json(&format!("ours/{file}"))),
            shape(&sandbox.json(&format!("theirs/{file}"))),
            "{file}"
        );
    }
}

/// These manifests are other people's, so they are not in the repository.
#[test]
#[ignore = "needs the folder of real manifests that SANDLOT_CORPUS names"]
fn real_manifests_get_coworlds_verdicts() {
    let corpus = std::env::var("SANDLOT_CORPUS").expect("SANDLOT_CORPUS is set");
    let sandbox = Sandbox::new();
    let verdicts = sandbox.read(&format!("{corpus}/verdicts.tsv"));
    assert!(verdicts.lines().count() > 1);
    for row in verdicts
        .lines()
        .skip(1)
        .map(|row| row.split('\t').collect::<Vec<_>>())
    {
        let path = format!("{corpus}/{}/coworld_manifest_template.json", row[0]);
        sandbox
            .run(&format!("check '{path}'"))
            .exits((row[4] != "accept").into());
        sandbox.write("built.json", sandbox.read(&path));
        sandbox.edit("built.json", |manifest| {
            manifest["game"]["version"] = json!("0.0.1")
        });
        let loads = sandbox
            .run("run-episode built.json --variant none-such")
            .stderr
            .contains("has no variant");
        assert_eq!(loads, row[6] == "accept", "{}", row[0]);
    }
}
