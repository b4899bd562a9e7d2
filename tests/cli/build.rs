//! `build`.

use std::os::unix::fs::PermissionsExt;
use std::sync::Mutex;

use serde_json::json;

use crate::support::docker::*;
use crate::support::registry::Registry;
use crate::support::*;

const TEMPLATE: &str = "game/coworld_manifest_template.json";
/// Held while a build has images for its contexts, since one test checks that none are left.
static CONTEXTS: Mutex<()> = Mutex::new(());

fn project(sandbox: &Sandbox) {
    sandbox.write(
        TEMPLATE,
        manifest("scripted", "{{MY_GAME_IMAGE}}", &[]).to_string(),
    );
    sandbox.edit(TEMPLATE, |template| {
        drop(template["game"].as_object_mut().unwrap().remove("version"))
    });
    let compose = "\u{feff}x-contexts:\r\n  game: &context ${GAME_CONTEXT:-.}\r\nservices:\r\n  my-game:\r\n    \
        image: sandlot-test-built:${TAG}\r\n    build: {context: *context, dockerfile: docker/Game, target: wanted, \
        network: host, args: [LEVEL=3], additional_contexts: {engine: ../engine}}\r\n";
    sandbox.write("game/compose.yaml", compose);
    sandbox.write("game/.env", "TAG=latest");
    sandbox.write("engine/rules", "fair");
    let stages =
        "ARG LEVEL\nLABEL level=$LEVEL\nCOPY --from=engine rules /\nFROM scratch\nCOPY absent /\n";
    sandbox.write(
        "game/docker/Game",
        format!("FROM {SCRIPTED} AS wanted\n{stages}"),
    );
}

#[test]
fn a_template_is_checked_before_an_engine_is_needed() {
    let sandbox = Sandbox::new();
    project(&sandbox);
    sandbox
        .run("build --project game --version 1")
        .exits(3)
        .says("no container engine");
    sandbox.edit(TEMPLATE, |template| {
        template["game"]["version"] = json!("1");
        template["player"][0]["image"] = json!("{{MYGAME_IMAGE}}");
        template["variants"][0]["game_config"]["seed"] = json!("x");
    });
    insta::assert_snapshot!(sandbox.run("build --project game --version 1").screen());
}

#[test]
#[ignore = "needs Docker"]
fn a_project_builds_into_a_manifest_that_runs() {
    let _alone = CONTEXTS.lock();
    scripted_image();
    let sandbox = Sandbox::with_engine();
    project(&sandbox);
    sandbox.edit(TEMPLATE, |template| {
        template["game"]["replay_viewer"] = json!({"bundle": "viewer"})
    });
    sandbox
        .run("build --project game --version 1")
        .exits(1)
        .says("build_replay_viewer.sh is missing");
    sandbox.write(
        "game/tools/build_replay_viewer.sh",
        "#!/bin/sh\nmkdir -p \"$1\" && cp compose.yaml \"$1/index.html\"",
    );
    std::fs::set_permissions(
        sandbox.path("game/tools/build_replay_viewer.sh"),
        PermissionsExt::from_mode(0o755),
    )
    .unwrap();

    let ran = sandbox.run("build --project game --version 1.2").exits(0);
    assert_eq!(
        ran.stdout,
        format!(
            "Built Coworld manifest: {}\n",
            sandbox.path("game/dist/coworld_manifest.json").display()
        )
    );
    let built = sandbox.json("game/dist/coworld_manifest.json");
    let id = docker("inspect -f {{.Id}} sandlot-test-built:latest");
    assert_eq!(
        built["player"][0]["image"],
        format!("sandlot-test-built:coworld-{}", &id[7..19])
    );
    assert_eq!(
        json!([
            built["game"]["version"],
            built["game"]["replay_viewer"],
            built["grader"]
        ]),
        json!(["1.2", {"bundle": "viewer"}, []])
    );
    assert_eq!(
        docker(&format!("inspect -f {{{{.Config.Labels.level}}}} {id}")),
        "3"
    );
    assert_eq!(docker("images -q sandlot-context"), "");
    assert!(sandbox.path("game/dist/viewer/index.html").exists());
    sandbox.run("run-episode game").exits(0);
}

#[test]
#[ignore = "needs Docker"]
fn our_image_is_the_same_each_time_and_holds_only_what_it_needs() {
    let sandbox = Sandbox::with_engine();
    let build = |line: &str, output: &str| {
        sandbox
            .run(&format!(
                "{line} --version 0.1.0 --output {}",
                sandbox.path(output).display()
            ))
            .exits(0);
        sandbox.json(output)
    };
    let built = build(
        &format!("build --project {ROOT}/manifests/bottom-of-the-ninth"),
        "a.json",
    );
    assert_eq!(built, build("build bottom-of-the-ninth", "b.json"));
    let image = built["game"]["runnable"]["image"].as_str().unwrap();
    assert_eq!(
        docker(&format!("inspect -f {{{{.Config.User}}}} {image}")),
        ""
    );
    let container = docker(&format!("create {image}"));
    docker(&format!(
        "cp {container}:/etc/ssl/certs/ca-certificates.crt {}",
        sandbox.path("roots").display()
    ));
    docker(&format!("rm {container}"));
    assert!(sandbox.read("roots").contains("BEGIN CERTIFICATE"));
}

/// A project whose game is the service `my-game` of this compose file.
fn project_of(compose: &str) -> Sandbox {
    let sandbox = Sandbox::with_engine();
    project(&sandbox);
    std::fs::remove_file(sandbox.path("game/compose.yaml")).unwrap();
    sandbox.write("game/docker-compose.yml", compose);
    sandbox
}

/// Builds, and gives the images of the game and of its player.
fn built_images(sandbox: &Sandbox) -> [String; 2] {
    sandbox.run("build --project game --version 1").exits(0);
    let built = sandbox.json("game/dist/coworld_manifest.json");
    [&built["game"]["runnable"], &built["player"][0]]
        .map(|role| role["image"].as_str().unwrap().to_owned())
}

#[test]
#[ignore = "needs Docker"]
fn an_image_is_pinned_to_a_digest_only_if_its_registry_has_that() {
    let registry = Registry::start();
    let [own, public, unpushed] =
        ["own", "public", "unpushed"].map(|name| format!("{}/{name}", registry.host));
    let sandbox = project_of(&format!(
        "services: {{my-game: {{image: '{own}', build: .}}}}"
    ));
    sandbox.write(
        "game/Dockerfile",
        format!("FROM {}\nENV OWN=1\n", scripted_image()),
    );
    sandbox.edit(TEMPLATE, |template| {
        template["player"][0]["image"] = json!(public)
    });
    let first = built_images(&sandbox);
    assert!(
        first[0].starts_with(&format!("{own}:coworld-")),
        "{first:?}"
    );
    assert_eq!(first[1], format!("{public}@{}", registry.digest));
    assert_eq!(
        built_images(&sandbox),
        first,
        "an unchanged project keeps its names"
    );

    sandbox.derive_image(&unpushed, "ENV UNPUSHED=1");
    sandbox.edit(TEMPLATE, |template| {
        template["player"][0]["image"] = json!(unpushed)
    });
    let [game, player] = built_images(&sandbox);
    assert!(
        player.starts_with(&format!("{unpushed}:coworld-")),
        "{player}"
    );
    docker(&format!("rmi {game} {player} {own} {public} {unpushed}"));
}

#[test]
#[ignore = "needs Docker"]
fn a_chain_of_services_builds_in_order_and_pulls_only_what_is_not_built_here() {
    let _alone = CONTEXTS.lock();
    let registry = Registry::start();
    let compose = "
include: [../engine/compose.yaml]
services:
  my-game:
    image: sandlot-test-top:1
    build: {pull: true, args: {MODE: 0755}, additional_contexts: {middle: 'service:middle', files: ../engine}}
  middle:
    image: sandlot-test-middle:1
    build: {dockerfile_inline: 'FROM bottom', additional_contexts: {bottom: 'service:bottom'}}
  broken: {image: unused, profiles: [debug], build: absent}
";
    let (sandbox, base) = (project_of(compose), format!("{}/base", registry.host));
    sandbox.write(
        "engine/compose.yaml",
        "services: {bottom: {image: 'sandlot-test-bottom:1', build: .}}",
    );
    sandbox.write(
        "engine/Dockerfile",
        format!("FROM scratch\nCOPY rules /\nLABEL from={base}\n"),
    );
    let stages = "FROM middle\nCOPY --from=files rules /copy\nARG MODE\nLABEL mode=$MODE\n";
    sandbox.write(
        "game/Dockerfile",
        format!("FROM {base} AS unused\n{stages}"),
    );
    let [game, _] = built_images(&sandbox);
    let labels = docker(&format!(
        "inspect -f '{{{{.Config.Labels.mode}}}} {{{{.Config.Labels.from}}}}' {game}"
    ));
    assert_eq!(labels, format!("0755 {base}"));
    docker(&format!(
        "rmi {game} {base} sandlot-test-top:1 sandlot-test-middle:1 sandlot-test-bottom:1"
    ));
}
