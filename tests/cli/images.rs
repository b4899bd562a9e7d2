//! Images that change or go while sandlot uses them. `.ci/engine` runs these on Docker's
//! containerd store too, which deletes an image when its name is built again.

use rustix::process::Signal;
use serde_json::json;

use crate::containers::run_flags;
use crate::support::docker::*;
use crate::support::registry::Registry;
use crate::support::*;

fn tags_held_by(pid: u32) -> Vec<String> {
    let tags = docker("images --format {{.Tag}} sandlot-in-use");
    tags.lines()
        .filter(|tag| tag.contains(&format!("-{pid}-")))
        .map(str::to_owned)
        .collect()
}

#[test]
#[ignore = "needs Docker"]
fn a_batch_keeps_its_image_when_the_name_is_built_again_or_removed() {
    const NAME: &str = "sandlot-test-moving:1";
    let sandbox = Sandbox::with_contained_game(&[]);
    for is_removed in [false, true] {
        sandbox.derive_image(NAME, "ENV VERSION=first");
        let flags = run_flags("print=VERSION play");
        let mut run = sandbox.start(&format!(
            "run-episode game.json {NAME} {flags} -n 3 --jobs 1 --no-reuse-containers --follow -o out"
        ));
        let pid = run.id();
        run.line_with("Playing");
        run.signal(Signal::STOP);
        match is_removed {
            true => drop(docker(&format!("rmi {NAME}"))),
            false => sandbox.derive_image(NAME, "ENV VERSION=second"),
        }
        run.signal(Signal::CONT);
        let ran = run.finish().exits(0);
        assert_eq!(ran.stderr.matches("first").count(), 6, "{}", ran.stderr);
        assert_eq!(tags_held_by(pid), [""; 0]);
    }
}

#[test]
#[ignore = "needs Docker"]
fn a_batch_is_resumed_after_a_rebuild_only_if_the_image_is_unchanged() {
    const NAME: &str = "sandlot-test-rebuilt:1";
    let sandbox = Sandbox::with_contained_game(&[]);
    let run_after_building = |lines: &str, flags: &str| {
        sandbox.derive_image(NAME, lines);
        sandbox.run(&format!("run-episode game.json {NAME} -n 2 -o out {flags}"))
    };
    run_after_building("ENV LEVEL=1", "").exits(0);
    run_after_building("ENV LEVEL=1\nLABEL built=again", "--resume").exits(0);
    run_after_building("ENV LEVEL=2", "--resume").exits(1);
}

#[test]
#[ignore = "needs Docker"]
fn the_tags_of_a_killed_run_are_swept_and_those_of_a_live_one_are_not() {
    let sandbox = Sandbox::with_contained_game(&[]);
    let flags = run_flags("say=up hang");
    let mut run = sandbox.start(&format!(
        "run-episode game.json {SCRIPTED} {flags} --follow"
    ));
    let pid = run.id();
    run.line_with("[slot 1] up");
    sandbox.run("clean").exits(0);
    assert_eq!(tags_held_by(pid).len(), 1);
    run.signal(Signal::KILL);
    run.finish();
    sandbox.run("run-episode game.json -o next").exits(0);
    wait_until("the tag to go", || {
        tags_held_by(pid).is_empty().then_some(())
    });
    docker(&format!("inspect {SCRIPTED}"));
}

#[test]
#[ignore = "needs Docker"]
fn an_image_with_no_name_is_still_there_after_a_run() {
    let sandbox = Sandbox::with_contained_game(&[]);
    sandbox.write(
        "image/Dockerfile",
        format!("FROM {SCRIPTED}\nENV NAMELESS=1\n"),
    );
    let id = docker(&format!("build -q {}", sandbox.path("image").display()));
    sandbox.run(&format!("run-episode game.json {id}")).exits(0);
    docker(&format!("rmi {id}"));
}

#[test]
#[ignore = "needs Docker"]
fn a_stale_login_does_not_stop_the_pull_of_a_public_image() {
    let (registry, sandbox) = (Registry::start(), Sandbox::with_contained_game(&[]));
    let logins = json!({"auths": {&registry.host: {"auth": "b2xkOmV4cGlyZWQ="}}});
    sandbox.write("client/config.json", logins.to_string());
    let client = sandbox.path("client").display().to_string();
    let (sandbox, name) = (
        sandbox.env("DOCKER_CONFIG", &client),
        format!("{}/bot", registry.host),
    );
    sandbox
        .spawn(sandbox.command("docker", &format!("pull {name}")))
        .finish()
        .exits(1);

    // The image is empty, so the run ends when it looks for a command in it.
    sandbox
        .run(&format!("run-episode game.json {name}"))
        .exits(1)
        .says("--run PROGRAM");
    docker(&format!("rmi {name}"));
}
