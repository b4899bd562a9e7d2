//! `check` and `certify`, against games that are broken on purpose.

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
    ran.json()["steps"].as_array().unwrap().iter().find(|step| step["id"] == id).unwrap().clone()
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
        ["images-reachable", "snapshots", "drills", "hidden-information"]
    );
    assert_step(&embedded, "snapshots", "skip", "4 of 7 fixtures matched");
}

#[test]
fn the_fixtures_cover_every_ending() {
    let endings = ["walk-off", "bottom-skipped", "tie-to-home", "regulation"];
    for name in endings {
        let fixture =
            Sandbox::new().json(&format!("{ROOT}/certification/bottom-of-the-ninth/{name}.json"));
        assert_eq!(fixture["results"]["end"], name.replace('-', "_"));
    }
}

#[test]
fn check_reports_everything_at_once_with_no_engine() {
    let sandbox = Sandbox::with_game(&[]);
    sandbox.edit("game.json", |game| {
        game["game"].as_object_mut().unwrap().shift_remove("version");
        game["game"]["runnable"]["image"] = json!("{{GAME_IMAGE}}");
        game["game"]["replay_viewer"] = json!({"bundle": "viewer"});
    });
    sandbox.write("compose.yaml", "services: {gaem: {image: g}}");
    sandbox.run("check game.json").exits(0);
    sandbox.run("check game.json --strict").exits(1);
    sandbox.write("untagged.json", sandbox.read("game.json"));
    sandbox.edit("untagged.json", |game| game["tags"] = Value::Null);
    sandbox.run("check untagged.json").exits(1).says("tags: is required");
    sandbox.edit("game.json", |game| {
        game["game"]["results_schema"]["type"] = json!("objekt");
        game["game"]["runnable"]["env"] = json!({"API_KEY": KEY.concat(), "LEVEL": 3});
        game["player"][0]["descripton"] =
            game["player"][0].as_object_mut().unwrap().shift_remove("description").unwrap();
        game["variants"][0]["game_config"]["seed"] = json!(1001);
    });
    insta::assert_snapshot!(sandbox.run("check game.json").screen());
    sandbox.run(&format!("check {ROOT}/manifests/bottom-of-the-ninth --strict")).exits(0);
}

#[test]
fn each_of_coworlds_steps_fails_for_its_own_reason() {
    let flawed = |flaw: &'static str| {
        move |game: &mut Value| {
            game["game"]["runnable"]["run"] = json!(["./scripted", "game", flaw])
        }
    };
    let role = |kind: &str, run: Value| json!({"type": kind, "id": "other", "name": "n", "description": "d", "image": "x:1", "run": run});
    type Change<'a> = &'a dyn Fn(&mut Value);
    let cases: [(Change, &str, &str, &str); 12] = [
        (
            &|game| game["surprise"] = json!(1),
            "matriculate",
            "manifest_invalid",
            "surprise: unknown field",
        ),
        (
            &|game| game["game"]["replay_viewer"] = json!({"bundle": "v"}),
            "matriculate",
            "manifest_invalid",
            "index.html does not exist",
        ),
        (
            &|game| game["certification"]["game_config"]["seed"] = json!("x"),
            "matriculate",
            "manifest_invalid",
            "certification.game_config.seed",
        ),
        (&flawed("crash"), "smoke-episode", "game_unhealthy", "| the map is missing"),
        (
            &flawed("deaf-global"),
            "smoke-episode",
            "game_contract_violation",
            "does not answer a ping",
        ),
        (&flawed("bad-results"), "results-conform", "results_malformed", "results.scores"),
        (
            &|game| game["game"]["results_schema"]["type"] = json!(7),
            "results-conform",
            "results_malformed",
            "not valid JSON Schema",
        ),
        (&flawed("no-replay"), "replay-present", "replay_missing", "COGAME_SAVE_REPLAY_URI"),
        (&flawed("no-replay-mode"), "replay-loadable", "replay_unloadable", "status 404"),
        (
            &|game| game["player"].as_array_mut().unwrap().push(role("player", json!([]))),
            "players-run",
            "players_missing",
            "`other` never plays",
        ),
        (
            &|game| game["reporter"] = json!([{"wasm": "game.json", "id": "r", "attributes": {}}]),
            "supporting-roles",
            "reporter_failed",
            "attributes.purpose",
        ),
        (
            &|game| {
                game["commissioner"] =
                    json!([role("commissioner", json!(["./scripted", "commissioner", "{}"]))])
            },
            "supporting-roles",
            "commissioner_protocol_failed",
            "schedule_rounds_response",
        ),
    ];
    std::thread::scope(|scope| {
        for (change, id, reason, words) in cases {
            let sandbox = Sandbox::with_game(&[]);
            sandbox.edit("game.json", change);
            scope.spawn(move || {
                let ran = sandbox.run(CERTIFY).exits(1);
                assert_eq!(
                    (with_status(&ran, "fail"), &step(&ran, id)["reason"]),
                    (vec![id.to_owned()], &json!(reason))
                );
                assert_step(&ran, id, "fail", words);
                assert!(sandbox.read("out/certification_report.html").contains("Not certified"));
            });
        }
    });
}

#[test]
fn a_sound_game_passes_and_says_what_it_skipped() {
    let sandbox = Sandbox::with_game(&[]);
    sandbox.edit("game.json", |game| {
        let run = json!(["./scripted", "commissioner", r#"{"type":"schedule_rounds_response"}"#]);
        game["commissioner"] = json!([{"type": "commissioner", "id": "c", "name": "n", "description": "d", "image": "x:1", "run": run}]);
    });
    let ran = sandbox.run(&format!("{CERTIFY} --strict")).exits(0);
    assert_eq!(with_status(&ran, "skip"), ["images-reachable", "snapshots", "hidden-information"]);
    assert!(sandbox.path("out/commissioners/c/commissioner.stderr.log").exists());
    assert_step(
        &sandbox.run(&format!("{CERTIFY} --require snapshots")).exits(1),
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
        sandbox.run(&format!("{} {flags}", CERTIFY.replace("game.json", "dist/game.json")))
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

    sandbox.edit(FIXTURE, |fixture| fixture["ignore"] = json!(["results.finished.*"]));
    sandbox.write(FIXTURE, format!("\u{feff}{}", sandbox.read(FIXTURE).replace('\n', "\r\n")));
    assert_step(&certify("--strict").exits(0), "snapshots", "pass", "1 of 1 fixture matched");

    sandbox.edit(FIXTURE, |fixture| fixture["replay"]["decisions"][3]["action"]["n"] = json!(2));
    let ran = certify("").exits(1);
    assert_eq!(step(&ran, "snapshots")["findings"][0]["path"], "replay.decisions[3]");
    assert_step(&ran, "snapshots", "fail", r#"got:      {"slot":1,"ask":"guess","action":{"n":1}"#);
    assert!(sandbox.path("out/steps/snapshots-certification/replay").exists());
    certify("--update-snapshots").exits(0);
    assert!(
        !sandbox.path("out/steps").exists()
            && sandbox.json(FIXTURE)["results"]["finished"]["at"] == "<ignored>"
    );

    sandbox.write("certification/hide-and-guess/typo.json", "{\n\"sede\": 1}");
    assert_step(&certify("").exits(1), "snapshots", "fail", "typo.json:2:6: unknown field `sede`");
}

#[test]
fn each_further_step_warns_of_its_own_flaw() {
    let cases = [
        ("random-results", "determinism", "differ at results.luck"),
        ("waits-for-ever", "drills", "when slot 1 never connects: episode_timeout"),
        ("no-deadline", "drills", "when slot 1 stays silent: episode_timeout"),
        ("no-deadline", "drills", "when slot 1 never reads: episode_timeout"),
        ("needs-everyone", "drills", "when slot 1 drops mid-game: episode_timeout"),
        ("chokes-on-garbage", "drills", "when slot 1 sends garbage: game_unhealthy"),
        ("hides-fallbacks", "drills", "when slot 1 floods: results.fallbacks[1] counts no"),
        ("takes-late-replies", "drills", "took a late reply"),
        (
            "shows-guesser",
            "hidden-information",
            "slot 1 can tell what was answered to `hide`, from frames[0].state.odd",
        ),
        ("shows-spectators", "hidden-information", "a spectator can tell"),
        ("token-in-replay", "public-safe", "the replay holds the token of slot 0"),
        ("token-in-feed", "public-safe", "the spectator feed holds the token of slot 0"),
    ];
    std::thread::scope(|scope| {
        for (flaw, id, words) in cases {
            scope.spawn(move || {
                let sandbox = ask_game(&[flaw]);
                sandbox.write(FIXTURE, r#"{"secret_asks": {"hide": "guess"}}"#);
                let ran = sandbox
                    .run(&format!("{CERTIFY} --update-snapshots --timeout-seconds 10"))
                    .exits(0);
                assert_step(&ran, id, "warn", words);
                assert_eq!(with_status(&ran, "warn"), [id], "{flaw}: {}", ran.stderr);
            });
        }
    });
}

#[test]
fn a_variant_that_crashes_fails_only_under_strict() {
    let sandbox = Sandbox::with_game(&[]);
    sandbox
        .edit("game.json", |game| game["variants"][0]["game_config"]["flaws"] = json!(["crash"]));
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
    let sandbox = Sandbox::with_game(&[]);
    sandbox.edit("game.json", |game| {
        drop(
            game["game"]["config_schema"]["properties"]
                .as_object_mut()
                .unwrap()
                .remove("player_connect_timeout_seconds"),
        )
    });
    let ran = sandbox.run(&format!("{CERTIFY} --strict --timeout-seconds 5")).exits(0);
    assert_step(&ran, "drills", "skip", "absent ran out of time");

    let ran = Sandbox::with_game(&["hang"]).run(&format!("{CERTIFY} --budget-seconds 1")).exits(1);
    assert_step(&ran, "smoke-episode", "fail", "--budget-seconds raises it");
}

#[test]
fn sources_are_looked_up_only_on_request_and_at_worst_warn() {
    let github = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let sandbox = Sandbox::with_game(&["crash"])
        .env("GITHUB_API_URL", &format!("http://{}", github.local_addr().unwrap()));
    sandbox.edit("game.json", |game| {
        game["game"]["runnable"]["source_url"] =
            json!("https://github.com/team/game/tree/main/server");
        game["player"][0]["source_url"] = json!("https://github.com/team/gone");
    });
    assert_step(&sandbox.run(CERTIFY), "source-resolves", "skip", "--check-sources");
    std::thread::spawn(move || {
        for mut stream in github.incoming().flatten() {
            let mut request = [0; 2048];
            let size = stream.read(&mut request).unwrap();
            let (status, body) =
                match str::from_utf8(&request[..size]).unwrap().split(' ').nth(1).unwrap() {
                    "/repos/team/game/contents/server?ref=main" => (200, r#"[{"name":"main.py"}]"#),
                    "/repos/team/game/contents?ref=main" => (200, r#"[{"name":"Dockerfile"}]"#),
                    _ => (404, ""),
                };
            write!(stream, "HTTP/1.1 {status} X\r\nConnection: close\r\n\r\n{body}").unwrap();
        }
    });
    let sources =
        step(&sandbox.run(&format!("{CERTIFY} --check-sources --strict")), "source-resolves");
    assert_eq!(
        (&sources["status"], sources["findings"].as_array().unwrap().len()),
        (&json!("warn"), 1),
        "{sources:#}"
    );
    assert!(sources["detail"].as_str().unwrap().contains("team/gone: unresolved"));
}

#[test]
fn every_report_keeps_a_games_text_as_text() {
    let sandbox = Sandbox::with_game(&[]).env("GITHUB_ACTIONS", "true");
    sandbox.edit("game.json", |game| game["<script>&\n::error::\u{1b}%"] = json!(1));
    let ran = sandbox.run("certify game.json -o out --junit reports/junit.xml").exits(1);
    let commands: Vec<_> =
        ran.stdout.lines().filter(|line| line.trim().starts_with("::")).collect();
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
    let run = sandbox.start(&format!("certify . --strict --fixtures {ROOT}/certification --json"));
    let pid = run.id();
    assert_eq!(with_status(&run.finish().exits(0), "pass").len(), 16);
    assert_eq!([owned_by(pid, "container"), owned_by(pid, "network")], [[""; 0]; 2]);
}

#[test]
#[ignore = "needs Docker"]
fn an_image_must_be_there_and_hold_no_key() {
    let sandbox = Sandbox::with_contained_game(&["crash"]);
    sandbox.edit("game.json", |game| game["player"][0]["image"] = json!("absent:1"));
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
    sandbox.edit("game.json", |game| game["player"][0]["image"] = json!("sandlot-test-leaky:1"));
    let ran = sandbox.run("certify game.json --json");
    assert_step(&ran, "public-safe", "warn", "its history holds a value for JEV_API_KEY");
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
                .run(&format!("run-episode {game} random --seed 3 --runtime {runtime} -o out"))
                .exits(0);
            sandbox.read("out/replay")
        });
        assert_eq!(replays[0], replays[1]);
    }
}
