//! Projects of games that are only rules: their file, their starters, and their builds.

use crate::coworld::coworld;
use crate::rules::with_race;
use crate::support::*;

#[test]
fn a_project_file_works_as_people_save_it_and_names_its_mistakes() {
    let sandbox = with_race("");
    let file = "mine/sandlot.json";
    sandbox.write(
        file,
        "\u{feff}{\"format\": 1.0,\r\n \"rules\": \" bin:../race \"}\r\n",
    );
    sandbox
        .run("run-episode mine --runtime embedded")
        .exits(0)
        .says("mine/results");
    // A folder's code reaches this machine only when the user says so.
    sandbox
        .run("run-episode mine")
        .exits(1)
        .says("`--runtime process` needs no build");
    sandbox.write(file, r#"{"format": 1, "rules": "cmd:touch ran"}"#);
    sandbox
        .run("check mine --strict")
        .exits(0)
        .says("were not run");
    assert!(!sandbox.path("mine/ran").exists());
    for (text, told) in [
        (
            r#"{"format": 2, "rule": 1}"#,
            "has format 2, and this sandlot reads 1",
        ),
        (
            r#"{"format": 1, "rule": "py:a.py"}"#,
            "mine/sandlot.json:1:20: unknown field `rule`",
        ),
        (r#"{"format": 1, "rules": "a.py"}"#, "`a.py` names no rules"),
    ] {
        sandbox.write(file, text);
        sandbox.run("check mine").exits(1).says(told);
    }
}

#[test]
fn each_starter_has_a_workflow_and_the_rust_one_its_own_sdk() {
    let sandbox = Sandbox::new();
    for (language, test) in [
        ("python", "unittest"),
        ("rust", "cargo test"),
        ("raw", "sandlot check"),
    ] {
        sandbox
            .run(&format!("init game {language}/2048 --language {language}"))
            .exits(0);
        let workflow = sandbox.read(&format!("{language}/2048/.github/workflows/certify.yml"));
        assert!(workflow.contains(test) && workflow.contains("certify . --strict"));
    }
    assert!(
        sandbox
            .read("rust/2048/Cargo.toml")
            .contains(r#"name = "game-2048""#)
    );
    assert!(
        sandbox
            .path("rust/2048/sandlot/crates/sandlot-sdk/src/lib.rs")
            .is_file()
    );
}

fn passes_both_certifiers(sandbox: &Sandbox, project: &str) {
    sandbox
        .run(&format!("build --project {project} --version 0.1.0"))
        .exits(0);
    sandbox
        .run(&format!("certify {project} --strict --update-snapshots"))
        .exits(0)
        .says("[pass] rules")
        .says("its viewer loaded it in a browser");
    let manifest = format!("{project}/dist/coworld_manifest.json");
    coworld(sandbox, &format!("certify {manifest} --no-open-report"))
        .exits(0)
        .says("10 steps passed");
    // The fixture that the containers have just recorded holds for the rules on this machine.
    let here = format!("certify {project} --runtime embedded --only snapshots");
    sandbox.run(&here).exits(0).says("1 of 1 fixture matched");
}

fn copy(sandbox: &Sandbox, example: &str, to: &str) -> usize {
    let text = std::fs::read_to_string(format!("{ROOT}/examples/{example}")).unwrap();
    sandbox.write(to, &text);
    text.lines().count()
}

#[test]
#[ignore = "needs Docker, the image python:3.12-slim, a browser, and Python with coworld"]
fn kuhn_poker_is_built_and_certified_and_a_stale_build_is_named() {
    let sandbox = Sandbox::with_engine().env("SANDLOT_BROWSER", BROWSER);
    assert!(copy(&sandbox, "kuhn-poker/kuhn.py", "kuhn/kuhn.py") <= 60);
    copy(&sandbox, "kuhn-poker/sandlot.json", "kuhn/sandlot.json");
    sandbox.write("kuhn/key.txt", "no image may hold this");
    passes_both_certifiers(&sandbox, "kuhn");
    let listed = docker::docker("run --rm --entrypoint ls kuhn-poker:latest /game");
    assert_eq!(listed.trim(), "kuhn.py");
    sandbox.write("kuhn/kuhn.py", sandbox.read("kuhn/kuhn.py") + "\n");
    sandbox
        .run("run-episode kuhn")
        .exits(0)
        .says("kuhn/kuhn.py has changed since its build");
}

#[test]
#[ignore = "needs Docker, a package cache for cargo, a browser, and Python with coworld"]
fn connect_four_is_built_and_certified_in_a_new_rust_project() {
    let sandbox = Sandbox::with_engine().env("SANDLOT_BROWSER", BROWSER);
    sandbox.run("init game four --language rust").exits(0);
    let test = || {
        let cargo = sandbox.command("cargo", "test --release --manifest-path four/Cargo.toml");
        sandbox
            .spawn(cargo)
            .finish()
            .exits(0)
            .says("obeys_the_laws ... ok");
    };
    test();
    assert!(copy(&sandbox, "connect-four/src/main.rs", "four/src/main.rs") <= 150);
    test();
    passes_both_certifiers(&sandbox, "four");
}
