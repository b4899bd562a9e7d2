//! `check` and `certify`, from the outside. `mutants` has the games that are broken on purpose.

use std::io::{Read, Write};

use serde_json::{Value, json};

use crate::support::docker::*;
use crate::support::*;

const CERTIFY: &str = "certify game.json --runtime process --json -o out";
const FIXTURE: &str = "certification/hide-and-guess/certification.json";
/// In two parts, so that no scanner takes this file for a leak.
const KEY: [&str; 2] = ["sk-", "a1B2c3D4e5F6g7H8i9J0k1L2"];

fn ask_game(flaws: &[&str]) -> Sandbox {
    let sandbox = Sandbox::with_game(flaws);
    sandbox.edit("game.json", |game| {
        game["game"]["runnable"]["env"] = json!({"SANDLOT_ASK_PROTOCOL": "1"})
    });
    sandbox
}

fn step(ran: &Ran, id: &str) -> Value {
    ran.json()["steps"]
        .as_array()
        .unwrap()
        .iter()
        .find(|step| step["id"] == id)
        .unwrap()
        .clone()
}

/// The steps with this status.
fn with_status(ran: &Ran, status: &str) -> Vec<String> {
    let steps = ran.json()["steps"].as_array().unwrap().clone().into_iter();
    steps
        .filter(|step| step["status"] == status)
        .map(|step| step["id"].as_str().unwrap().to_owned())
        .collect()
}

#[track_caller]
fn assert_step(ran: &Ran, id: &str, status: &str, words: &str) {
    let step = step(ran, id);
    assert!(
        step["status"] == status && step["detail"].as_str().unwrap().contains(words),
        "{step:#}"
    );
}

#[test]
fn our_games_pass_strictly_on_the_fixtures_in_the_repository() {
    let sandbox = Sandbox::new();
    let required =
        "--strict --require snapshots,determinism,variants,drills,hidden-information,public-safe";
    insta::assert_snapshot!(
        sandbox
            .run(&format!(
                "certify bottom-of-the-ninth {required} --fixtures {ROOT}/certification -o out"
            ))
            .screen()
    );
    assert!(sandbox.path("out/results.json").exists() && !sandbox.path("out/steps").exists());

    let embedded = sandbox
        .run("certify bottom-of-the-ninth --strict --runtime embedded --json -o out")
        .exits(0);
    assert_eq!(
        with_status(&embedded, "skip"),
        [
            "images-reachable",
            "snapshots",
            "drills",
            "hidden-information"
        ]
    );
    assert_step(&embedded, "snapshots", "skip", "4 of 7 fixtures matched");
}

#[test]
fn the_fixtures_cover_every_ending() {
    let endings = ["walk-off", "bottom-skipped", "tie-to-home", "regulation"];
    for name in endings {
        let fixture = Sandbox::new().json(&format!(
            "{ROOT}/certification/bottom-of-the-ninth/{name}.json"
        ));
        assert_eq!(fixture["results"]["end"], name.replace('-', "_"));
    }
}

#[test]
fn check_reports_everything_at_once_with_no_engine() {
    let sandbox = Sandbox::with_game(&[]);
    sandbox.edit("game.json", |game| {
        game["game"]
            .as_object_mut()
            .unwrap()
            .shift_remove("version");
        game["game"]["runnable"]["image"] = json!("{{GAME_IMAGE}}");
        game["game"]["replay_viewer"] = json!({"bundle": "viewer"});
    });
    sandbox.write("compose.yaml", "services: {gaem: {image: g}}");
    sandbox.run("check game.json").exits(0);
    sandbox.run("check game.json --strict").exits(1);
    sandbox.write("untagged.json", sandbox.read("game.json"));
    sandbox.edit("untagged.json", |game| game["tags"] = Value::Null);
    sandbox
        .run("check untagged.json")
        .exits(1)
        .says("tags: is required");
    sandbox.edit("game.json", |game| {
        game["game"]["results_schema"]["type"] = json!("objekt");
        game["game"]["runnable"]["env"] = json!({"API_KEY": KEY.concat(), "LEVEL": 3});
        game["player"][0]["descripton"] = game["player"][0]
            .as_object_mut()
            .unwrap()
            .shift_remove("description")
            .unwrap();
        game["variants"][0]["game_config"]["seed"] = json!(1001);
    });
    insta::assert_snapshot!(sandbox.run("check game.json").screen());
    sandbox
        .run(&format!(
            "check {ROOT}/manifests/bottom-of-the-ninth --strict"
        ))
        .exits(0);
}

#[test]
fn coworlds_steps_fail_with_its_reasons_and_our_own_only_warn() {
    for (flaw, id, status, reason) in [
        ("crash", "smoke-episode", "fail", "game_unhealthy"),
        (
            "no-player-page",
            "smoke-episode",
            "fail",
            "game_contract_violation",
        ),
        (
            "bad-results",
            "results-conform",
            "fail",
            "results_malformed",
        ),
        ("no-replay", "replay-present", "fail", "replay_missing"),
        (
            "no-replay-mode",
            "replay-loadable",
            "fail",
            "replay_unloadable",
        ),
        ("nan-scores", "results-conform", "warn", "results_malformed"),
        ("asks-nobody", "players-run", "warn", "players_missing"),
        ("random-results", "determinism", "warn", "not_deterministic"),
        ("token-in-replay", "public-safe", "warn", "secret_exposed"),
    ] {
        let ran = Sandbox::with_game(&[flaw]).run(&format!("{CERTIFY} --only {id}"));
        let found = (
            with_status(&ran, status),
            &step(&ran, id)["reason"],
            ran.code,
        );
        assert_eq!(
            found,
            (
                vec![id.to_owned()],
                &json!(reason),
                Some((status == "fail").into())
            )
        );
    }
}

#[test]
fn one_step_can_be_run_alone_and_certifies_nothing() {
    let sandbox = Sandbox::with_game(&["chokes-on-garbage"]);
    let ran = sandbox
        .run(&format!("{CERTIFY} --strict --only determinism"))
        .exits(0);
    assert_eq!(
        with_status(&ran, "pass"),
        [
            "matriculate",
            "smoke-episode",
            "results-conform",
            "determinism"
        ]
    );
    assert!(ran.json()["partial"] == true && !ran.stderr.contains("Certified"));
    sandbox
        .run(&format!("{CERTIFY} --only snapshots"))
        .exits(1)
        .says("could not run");
    let ran = Sandbox::with_game(&["crash"])
        .run(&format!("{CERTIFY} --only matriculate"))
        .exits(0);
    assert_eq!(ran.json()["steps"].as_array().unwrap().len(), 1);
}

#[test]
fn drills_come_last_and_what_the_budget_cuts_off_is_no_pass() {
    let line = format!("{CERTIFY} --strict --jobs 1 --timeout-seconds 100 --budget-seconds 20");
    let ran = Sandbox::with_game(&["no-deadline"]).run(&line).exits(1);
    assert_step(&ran, "drills", "fail", "--budget-seconds ran out");
    assert_step(
        &ran,
        "public-safe",
        "pass",
        "a slot opens only to its own token",
    );
}

#[test]
fn a_sound_game_passes_and_says_what_it_skipped() {
    let sandbox = Sandbox::with_game(&[]);
    sandbox.edit("game.json", |game| {
        let run = json!(["./scripted", "commissioner", r#"{"type":"schedule_rounds_response"}"#]);
        game["commissioner"] = json!([{"type": "commissioner", "id": "c", "name": "n", "description": "d", "image": "x:1", "run": run}]);
    });
    let ran = sandbox.run(&format!("{CERTIFY} --strict")).exits(0);
    assert_eq!(
        with_status(&ran, "skip"),
        ["images-reachable", "snapshots", "hidden-information"]
    );
    assert!(
        sandbox
            .path("out/commissioners/c/commissioner.stderr.log")
            .exists()
    );
    assert_step(
        &sandbox
            .run(&format!("{CERTIFY} --require snapshots"))
            .exits(1),
        "snapshots",
        "fail",
        "it is required",
    );
    assert_step(
        &sandbox.run(&format!("{CERTIFY} --fixtures home")).exits(1),
        "snapshots",
        "fail",
        "no fixtures in home",
    );
}

#[test]
fn a_game_hosted_game_must_write_each_slots_log() {
    for (flaws, code) in [(&[][..], 0), (&["no-seat-logs"], 1)] {
        let sandbox = Sandbox::with_game(flaws);
        sandbox.make_game_hosted();
        let ran = sandbox.run(&format!("{CERTIFY} --strict")).exits(code);
        assert_eq!(with_status(&ran, "fail"), ["players-run"][..code as usize]);
    }
}

#[test]
fn snapshots_are_written_compared_and_explained() {
    let sandbox = ask_game(&["timestamps"]);
    sandbox.write("dist/game.json", sandbox.read("game.json"));
    let certify = |flags: &str| {
        sandbox.run(&format!(
            "{} {flags}",
            CERTIFY.replace("game.json", "dist/game.json")
        ))
    };
    assert_step(
        &certify("--update-snapshots").exits(0),
        "determinism",
        "warn",
        "differ at results.finished.at",
    );
    assert_step(
        &certify("").exits(1),
        "snapshots",
        "fail",
        "results.finished.at: this is the first difference",
    );

    sandbox.edit(FIXTURE, |fixture| {
        fixture["ignore"] = json!(["results.finished.*"])
    });
    sandbox.write(
        FIXTURE,
        format!("\u{feff}{}", sandbox.read(FIXTURE).replace('\n', "\r\n")),
    );
    assert_step(
        &certify("--strict").exits(0),
        "snapshots",
        "pass",
        "1 of 1 fixture matched",
    );

    sandbox.edit(FIXTURE, |fixture| {
        fixture["replay"]["decisions"][3]["action"]["n"] = json!(2)
    });
    let ran = certify("").exits(1);
    assert_eq!(
        step(&ran, "snapshots")["findings"][0]["path"],
        "replay.decisions[3]"
    );
    assert_step(
        &ran,
        "snapshots",
        "fail",
        r#"got:      {"slot":1,"ask":"guess","action":{"n":1}"#,
    );
    assert!(
        sandbox
            .path("out/steps/snapshots-certification/replay")
            .exists()
    );
    certify("--update-snapshots").exits(0);
    assert!(
        !sandbox.path("out/steps").exists()
            && sandbox.json(FIXTURE)["results"]["finished"]["at"] == "<ignored>"
    );

    sandbox.write("certification/hide-and-guess/typo.json", "{\n\"sede\": 1}");
    assert_step(
        &certify("").exits(1),
        "snapshots",
        "fail",
        "typo.json:2:6: unknown field `sede`",
    );
}

#[test]
fn a_variant_that_crashes_fails_only_under_strict() {
    let sandbox = Sandbox::with_game(&[]);
    sandbox.edit("game.json", |game| {
        game["variants"][0]["game_config"]["flaws"] = json!(["crash"])
    });
    assert_step(
        &sandbox.run(CERTIFY).exits(0),
        "variants",
        "warn",
        "variant default: game_unhealthy",
    );
    assert_step(
        &sandbox.run(&format!("{CERTIFY} --strict")).exits(1),
        "variants",
        "fail",
        "| the map is missing",
    );
}

#[test]
fn running_out_of_time_is_a_skip_only_where_nothing_could_be_shortened() {
    let sandbox = Sandbox::with_game(&["waits-for-ever"]);
    sandbox.edit("game.json", |game| {
        drop(
            game["game"]["config_schema"]["properties"]
                .as_object_mut()
                .unwrap()
                .remove("player_connect_timeout_seconds"),
        )
    });
    let ran = sandbox
        .run(&format!("{CERTIFY} --timeout-seconds 8"))
        .exits(0);
    assert_step(
        &ran,
        "drills",
        "skip",
        "absent: the game was still waiting after 8 s",
    );

    let ran = Sandbox::with_game(&["hang"])
        .run(&format!("{CERTIFY} --budget-seconds 1"))
        .exits(1);
    assert_step(&ran, "smoke-episode", "fail", "--budget-seconds raises it");
}

#[test]
fn sources_are_looked_up_only_on_request_and_at_worst_warn() {
    let github = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let sandbox = Sandbox::with_game(&["crash"]).env(
        "GITHUB_API_URL",
        &format!("http://{}", github.local_addr().unwrap()),
    );
    sandbox.edit("game.json", |game| {
        game["game"]["runnable"]["source_url"] =
            json!("https://github.com/team/game/tree/main/server");
        game["player"][0]["source_url"] = json!("https://github.com/team/gone");
    });
    assert_step(
        &sandbox.run(CERTIFY),
        "source-resolves",
        "skip",
        "--check-sources",
    );
    std::thread::spawn(move || {
        for mut stream in github.incoming().flatten() {
            let mut request = [0; 2048];
            let size = stream.read(&mut request).unwrap();
            let (status, body) = match str::from_utf8(&request[..size])
                .unwrap()
                .split(' ')
                .nth(1)
                .unwrap()
            {
                "/repos/team/game/contents/server?ref=main" => (200, r#"[{"name":"main.py"}]"#),
                "/repos/team/game/contents?ref=main" => (200, r#"[{"name":"Dockerfile"}]"#),
                _ => (404, ""),
            };
            write!(
                stream,
                "HTTP/1.1 {status} X\r\nConnection: close\r\n\r\n{body}"
            )
            .unwrap();
        }
    });
    let sources = step(
        &sandbox.run(&format!("{CERTIFY} --check-sources --strict")),
        "source-resolves",
    );
    assert_eq!(
        (
            &sources["status"],
            sources["findings"].as_array().unwrap().len()
        ),
        (&json!("warn"), 1),
        "{sources:#}"
    );
    assert!(
        sources["detail"]
            .as_str()
            .unwrap()
            .contains("team/gone: unresolved")
    );
}

#[test]
fn every_report_keeps_a_games_text_as_text() {
    let sandbox = Sandbox::with_game(&[]).env("GITHUB_ACTIONS", "true");
    sandbox.edit("game.json", |game| {
        game["<script>&\n::error::\u{1b}%"] = json!(1)
    });
    let ran = sandbox
        .run("certify game.json -o out --junit reports/junit.xml")
        .exits(1);
    let commands: Vec<_> = ran
        .stdout
        .lines()
        .filter(|line| line.trim().starts_with("::"))
        .collect();
    assert!(
        commands.len() == 1 && commands[0].starts_with("::error file=game.json,line="),
        "{commands:?}"
    );
    assert!(commands[0].contains(r"title=matriculate::<script>&\n::error::\u{1b}%25"));
    for report in
        ["out/certification_report.html", "reports/junit.xml"].map(|name| sandbox.read(name))
    {
        assert!(
            report.contains("&lt;script&gt;&amp;")
                && !report.contains("<script")
                && !report.contains('\x1b')
        );
    }
    assert!(
        sandbox
            .read("reports/junit.xml")
            .contains(r#"tests="16" failures="1" errors="0" skipped="15""#)
    );
}

#[test]
#[ignore = "needs Docker"]
fn our_games_pass_every_step_in_containers() {
    let sandbox = Sandbox::with_engine();
    sandbox.run("build bottom-of-the-ninth").exits(0);
    let run = sandbox.start(&format!(
        "certify . --strict --fixtures {ROOT}/certification --json"
    ));
    let pid = run.id();
    assert_eq!(with_status(&run.finish().exits(0), "pass").len(), 16);
    assert_eq!(
        [owned_by(pid, "container"), owned_by(pid, "network")],
        [[""; 0]; 2]
    );
}

#[test]
#[ignore = "needs Docker"]
fn an_image_must_be_there_and_hold_no_key() {
    let sandbox = Sandbox::with_contained_game(&["crash"]);
    sandbox.edit("game.json", |game| {
        game["player"][0]["image"] = json!("absent:1")
    });
    assert_step(
        &sandbox.run("certify game.json --json").exits(1),
        "images-reachable",
        "fail",
        "absent:1 (player.0)",
    );

    sandbox.derive_image(
        "sandlot-test-leaky:1",
        &format!("ENV JEV_API_KEY={}\nENV JEV_API_KEY=", KEY.concat()),
    );
    sandbox.edit("game.json", |game| {
        game["player"][0]["image"] = json!("sandlot-test-leaky:1")
    });
    let ran = sandbox.run("certify game.json --json");
    assert_step(
        &ran,
        "public-safe",
        "warn",
        "its history holds a value for JEV_API_KEY",
    );
    assert!(!(ran.stdout + &ran.stderr).contains(KEY[1]));
}

#[test]
fn every_bundled_game_passes_strictly_and_plays_alike_on_every_runtime() {
    let sandbox = Sandbox::new();
    for game in games().iter().filter(|game| *game != "bottom-of-the-ninth") {
        sandbox
            .run(&format!(
                "certify {game} --strict --require snapshots,determinism,variants,drills"
            ))
            .exits(0);
        let replays = ["process", "embedded"].map(|runtime| {
            sandbox
                .run(&format!(
                    "run-episode {game} random --seed 3 --runtime {runtime} -o out"
                ))
                .exits(0);
            sandbox.read("out/replay")
        });
        assert_eq!(replays[0], replays[1]);
    }
}
