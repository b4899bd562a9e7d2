//! Uploaded games, as far as that needs no engine.

use super::*;
use crate::hub::digest;

#[test]
fn a_name_is_its_first_uploaders_and_a_version_is_uploaded_once() {
    let team = Team::new("");
    team.write_a_game(&team.ada);
    team.run(&team.ada, "next-version hide-and-guess").exits(1);
    let first = team.upload_the_game(&team.ada, "--version 0.9 --visibility private");
    let second = team.upload_the_game(&team.ada, "--version 0.10");
    assert_eq!(
        team.run(&team.ada, "next-version hide_and_guess")
            .exits(0)
            .stdout,
        "0.11\n"
    );
    team.run(&team.ada, &format!("status {second}"))
        .exits(0)
        .says("Visibility: private")
        .says("Canonical: no");
    assert_eq!(
        team.run(&team.bob, "list --json").json()["entries"]
            .as_array()
            .unwrap()
            .len(),
        games().len()
    );
    team.try_to_ask(&team.ada, request(&first, &["bot", "bot"], 1))
        .is(409);

    let upload = |token: &str, flags: &str| {
        team.run(
            token,
            &format!("upload-coworld game.json --no-wait-hosted-smoke {flags}"),
        )
    };
    upload(&team.ada, "--version 0.9.0")
        .exits(1)
        .says("has a version 0.9.0 already");
    upload(&team.ada, r#"--patch '{"game": {"name": "at_bat"}}'"#)
        .exits(1)
        .says("is taken");
    upload(&team.ada, r#"--patch '{"game": {"name": "a/b"}}'"#)
        .exits(1)
        .says("cannot have a game called");
    upload(&team.ada, r#"--patch '{"game": {"owner": null}}'"#)
        .exits(1)
        .says("game.owner");
    upload(&team.ada, "--image grader=x:1").exits(2);
    upload(&team.bob, "").exits(1).says("is taken");
    upload(&team.bob, r#"--patch '{"game": {"name": "stolen"}}'"#)
        .exits(1)
        .says("no image that you have uploaded");

    let line = format!(
        r#"upload-coworld --from-coworld {first} --version 2 --patch '{{"tags": ["x", "y", "z"]}}' --no-wait-hosted-smoke --json"#
    );
    assert_eq!(
        team.run(&team.ada, &line).exits(0).json()["coworld"]["manifest"]["tags"],
        json!(["x", "y", "z"])
    );
}

#[test]
fn a_manifest_can_name_nothing_that_is_not_its_uploaders() {
    let team = Team::new("");
    team.write_a_game(&team.ada);
    let own = team.sandbox.json("game.json");
    let viewer = |bundle: &str| {
        (
            "/game",
            with(
                own["game"].clone(),
                json!({"replay_viewer": {"bundle": bundle}}),
            ),
        )
    };
    for (place, value) in [
        ("/game/runnable/image", json!("python:3.12-slim")),
        ("/player/0/image", json!("{{SANDLOT_IMAGE}}")),
        viewer("../../etc"),
        viewer(&digest(b"absent")),
    ] {
        let mut manifest = own.clone();
        *manifest.pointer_mut(place).unwrap() = value;
        team.hub
            .post(
                &team.ada,
                &format!("{V2}/coworlds/upload"),
                json!({"manifest": manifest}),
            )
            .is(400);
    }
}

#[test]
fn a_games_files_are_kept_and_served_until_it_is_removed() {
    let team = Team::new("");
    team.write_a_game(&team.ada);
    team.sandbox.make_game_hosted();
    team.sandbox.edit("game.json", |game| {
        game["game"]["replay_viewer"] = json!({"bundle": "viewer"})
    });
    team.sandbox.write("viewer/app.js", "1");
    team.run(&team.ada, "upload-coworld game.json")
        .exits(1)
        .says("no index.html");
    team.sandbox.write("viewer/index.html", "<p>");
    let id = team.upload_the_game(&team.ada, "");
    team.run(&team.ada, "policies remove game").exits(0);

    team.run("", "download hide-and-guess")
        .exits(0)
        .says("hide-and-guess:1");
    let manifest = team
        .sandbox
        .json(&format!("coworld/{id}/coworld_manifest.json"));
    assert_eq!(
        team.sandbox.read(&format!(
            "coworld/{id}/{}",
            text(&manifest["player"][0]["file"])
        )),
        "123"
    );
    let image = text(&manifest["game"]["runnable"]["image"]);
    let (repository, wanted) = image.split_once('/').unwrap().1.split_once('@').unwrap();
    let pulled = team
        .hub
        .get("", &format!("/v2/{repository}/manifests/{wanted}"));
    assert_eq!(digest(pulled.text.as_bytes()), wanted);
    let pulled = pulled.is(200);
    let config = team.hub.get(
        "",
        &format!(
            "/v2/{repository}/blobs/{}",
            text(&pulled["config"]["digest"])
        ),
    );
    assert_eq!(digest(config.text.as_bytes()), pulled["config"]["digest"]);
    let layer = format!(
        "/v2/{repository}/blobs/{}",
        text(&pulled["layers"][0]["digest"])
    );
    team.hub.get("", &layer).is(200);
    // The image leads to no other blob of its owner's.
    team.hub
        .get("", &format!("/v2/{repository}/blobs/{}", digest(b"123")))
        .is(404);

    let blobs = || team.sandbox.files("home/hub/blobs").len();
    let before = blobs();
    team.run(&team.ada, &format!("remove-coworld {id}"))
        .exits(0);
    team.hub.get("", &layer).is(404);
    assert_eq!(blobs(), before - 3);
    team.run("", "download at-bat")
        .exits(1)
        .says("comes with sandlot");
}

#[test]
fn a_secret_is_stored_sealed_and_never_given_back() {
    let team = Team::new("");
    team.write_a_game(&team.ada);
    team.upload_the_game(&team.ada, "");
    team.sandbox.write("key", "a-very-secret-map");
    team.run(&team.ada, "secret put hide_and_guess map key")
        .exits(0);
    let listed = team
        .run(&team.ada, "secret list hide-and-guess --json")
        .exits(0);
    assert_eq!(listed.json()[0]["size_bytes"], 17);
    for file in team.sandbox.files("home") {
        let content = std::fs::read(team.sandbox.path(&format!("home/{file}"))).unwrap_or_default();
        assert!(
            memchr::memmem::find(&content, b"very-secret").is_none(),
            "{file}"
        );
    }
    team.hub
        .raw(
            &team.ada,
            &format!("PUT {V2}/coworlds/secrets/hide-and-guess/large"),
            vec![0; (1 << 20) + 1],
        )
        .is(413);
    team.run(&team.ada, "secret delete hide-and-guess map")
        .exits(0);
    team.run(&team.ada, "secret delete hide-and-guess map")
        .exits(1)
        .says("no such secret");
}

#[test]
fn a_private_game_stays_private_and_an_operators_keeps_its_name_and_its_variables() {
    let team = Team::new("");
    team.write_a_game(&team.ada);
    let first = team.upload_the_game(&team.ada, "--visibility private");
    team.run(&team.ada, &format!("remove-coworld {first}"))
        .exits(0);
    let second = team.upload_the_game(&team.ada, "");
    assert_eq!(
        team.get(&team.ada, &format!("coworlds/{second}"))["visibility"],
        "private"
    );

    team.play_a_league();
    let mut own = manifest("scripted", "none:1", &[]);
    own["game"]["runnable"]["env"] = json!({"KEY": "hunter2"});
    team.set(&format!(
        "INSERT INTO games (id, name, version, origin, manifest) VALUES ('cow_own', 'own', '1', 'operator', '{own}');
        UPDATE leagues SET game_id = 'cow_own'"
    ));
    assert_eq!(
        team.get(&team.bob, "coworlds/own")["manifest"]["game"]["runnable"]["env"],
        json!({})
    );
    let upload = |patch: &str| {
        team.run(
            &team.ada,
            &format!("upload-coworld game.json --version 2 --patch '{patch}'"),
        )
    };
    upload(r#"{"game": {"name": "own"}}"#)
        .exits(1)
        .says("is taken");
    upload(r#"{"reporter": [{"id": "r", "wasm": "/etc/passwd", "attributes": {}}]}"#)
        .exits(1)
        .says("Wasm");
}
