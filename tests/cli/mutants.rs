//! `certify` by mutation: each broken game breaks one clause of the contract, and must fail in the
//! step that owns it. Each odd game keeps the contract, and must pass.
//!
//! `benches/certify-mutants` runs these many times on a busy machine.

use std::sync::Mutex;

use serde_json::{Value, json};

use crate::support::*;

const CERTIFY: &str = "certify game.json --runtime process --strict --json -o out";
const FIXTURE: &str = "certification/hide-and-guess/first.json";
/// Most of a certification is waiting, so more of them fit than there are cores.
const AT_ONCE: usize = 6;

/// A step, and for each game that it must fail, the switches and words that the message must have.
/// A switch is a flaw of the scripted game's, or with `+` a change that [`change`] makes.
type Broken = (&'static str, &'static [(&'static str, &'static str)]);

#[rustfmt::skip]
const BROKEN: [Broken; 13] = [
    ("matriculate", &[
        ("+unknown-field", "surprise: unknown field"),
        ("+no-tags", "tags: is required"),
        ("+tokens-not-required", "tokens"),
        ("+fixture-breaks-schema", "certification.game_config.seed"),
        ("+missing-viewer", "index.html does not exist"),
    ]),
    ("smoke-episode", &[
        ("crash", "game_unhealthy: the game exited with status 4"),
        ("never-healthy +impatient", "did not answer /healthz with 200"),
        ("health-204 +impatient", "did not answer /healthz with 200"),
        ("wrong-port +impatient", "did not answer /healthz with 200"),
        ("instant", "exited before it had answered /healthz"),
        ("no-player-page", "GET /client/player gave status 404"),
        ("player-page-redirects", "GET /client/player gave status 302"),
        ("no-global-page", "GET /client/global gave status 404"),
        ("accepts-bad-token", "opened and sent a message for a wrong token"),
        ("bad-token-stays-open", "opened and stayed open for a wrong token"),
        ("bad-token-404", "gave status 404 for a wrong token"),
        ("bad-token-takes-the-slot", "/player refused the right token of slot 0"),
        ("page-spends-token", "/player refused the right token of slot 0"),
        ("fails-on-good-tokens", "/player refused the right token of slot"),
        ("no-global", "/global was refused with status 404"),
        ("mute-global", "/global sent nothing"),
        ("empty-global", "the first message on /global is empty"),
        ("deaf-global", "/global does not answer a ping"),
        ("dies-with-its-viewer +slow-players", "the game exited with status 8"),
        ("ignores-players +declared-wait", "the game ended before slot 0 had connected"),
        ("hang +impatient", "episode_timeout: the game did not finish"),
        ("crash-mid-game", "the game exited with status 5"),
        ("exits-3", "the game exited with status 3"),
        ("never-exits +impatient", "wrote its results, but did not exit"),
        ("writes-status", "the game wrote player_status.json"),
        ("blames-slot-9", "it blames slot 9, which does not exist"),
        ("blames-without-a-message", "missing field `message`"),
        ("+player-exits-1", "player_error: slot 0 (bot) exited with status 1"),
    ]),
    ("results-conform", &[
        ("no-results", "results_missing"),
        ("links-results", "must write a plain file"),
        ("results-cut-short", "results.json is not valid"),
        ("results-in-a-list", "it must be an object"),
        ("bad-results", "results.scores"),
        ("nan-scores", "results.scores[1] is NaN"),
        ("one-score", "has 1 score for 2 slots"),
        ("no-scores +any-results", "results.scores is missing"),
        ("placeholder-results", "was there before the game was over"),
        ("+unusable-results-schema", "not valid JSON Schema"),
    ]),
    ("replay-present", &[("no-replay", "COGAME_SAVE_REPLAY_URI")]),
    ("replay-loadable", &[
        ("replay-mode-crashes", "exited with status 9 in replay mode"),
        ("no-replay-page", "GET /client/replay gave status 404"),
        ("no-replay-mode", "/replay was refused with status 404"),
        ("replay-mode-sends-nothing", "/replay closed before its first message"),
        ("+blank-viewer", "never asks for the replay"),
    ]),
    ("players-run", &[
        ("+unseated-player", "`other` never plays"),
        ("asks-nobody", "none sent a message"),
        ("+player-never-connects", "slot 0 (bot) never got into the game"),
        ("no-seat-logs +game-hosted", "must write logs/policy_agent_0.log"),
    ]),
    ("supporting-roles", &[
        ("+incomplete-reporter", "attributes.purpose"),
        ("+mute-commissioner", "schedule_rounds_response"),
    ]),
    ("snapshots", &[("+stale-fixture", "this is the first difference")]),
    ("determinism", &[
        ("random-results", "on seed 1 differ at results.luck"),
        ("clock-dice", "on seed 1 differ at results.luck"),
        ("random-results +no-seed", "which has no seed, differ at results.luck"),
    ]),
    ("variants", &[("+crashing-variant", "variant default: game_unhealthy")]),
    ("drills", &[
        ("waits-for-ever +impatient", "when slot 1 never connects: episode_timeout"),
        ("waits-for-ever +no-deadline-fields +impatient", "has no player_connect_timeout_seconds"),
        ("no-deadline +impatient", "when slot 1 stays silent, or slot 1"),
        ("no-deadline +no-deadline-fields +impatient", "has no action_timeout_seconds"),
        ("no-deadline-for-slot-0 +impatient", "when slot 0 stays silent: episode_timeout"),
        ("needs-everyone +impatient", "slot 1 drops mid-game: episode_timeout"),
        ("chokes-on-garbage", "when slot 1 sends garbage: game_unhealthy"),
        ("chokes-on-wrong-shapes", "when slot 1 sends JSON of the wrong shape"),
        ("no-score-for-the-absent", "when slot 1 never connects: results.scores[1]"),
        ("blames-the-other", "player_failure.json blames slot 0, which did nothing wrong"),
        ("hides-fallbacks +ask-protocol", "results.fallbacks[1] counts no"),
        ("takes-late-replies +ask-protocol", "took a late reply"),
    ]),
    ("hidden-information", &[
        ("shows-guesser +ask-protocol +secret-asks", "slot 1 can tell what was answered to `hide`, from frames[0].state.odd"),
        ("shows-spectators +ask-protocol +secret-asks", "a spectator can tell"),
    ]),
    ("public-safe", &[
        ("token-in-replay", "the replay holds the token of slot 0"),
        ("token-in-results", "results.json holds the token of slot 0"),
        ("token-in-feed", "the spectator feed holds the token of slot 0"),
        ("token-on-page", "/client/global holds the token of slot 0"),
        ("token-in-frames", "slot 0 is sent the token of slot 1"),
        ("takes-any-slots-token", "/player lets the token of slot 0 into slot 1"),
        ("token-is-optional", "/player lets no token into slot 1"),
    ]),
];

const SOUND: [&str; 19] = [
    "",
    "very-fast",
    "slow-start",
    "+slow-players",
    "lingers",
    "+no-seed",
    "scratch-files",
    "+one-slot",
    "+fifty-slots",
    "+players-leave-early",
    "+game-hosted",
    "+ask-protocol +secret-asks",
    "bad-token-closes replay-page-redirects",
    "binary-replay nan-elsewhere",
    "writes-in-halves",
    "slow-replay",
    "gives-up",
    "own-deadline-field +turn-seconds",
    "no-replay-mode +viewer",
];

fn change(sandbox: &Sandbox, game: &mut Value, name: &str) {
    let role = |kind: &str, run: Value| json!({"type": kind, "id": "other", "name": "n", "description": "d", "image": "x:1", "run": run});
    let steps = |steps: &[&str]| json!([&["./scripted", "player"], steps].concat());
    let remove =
        |object: &mut Value, key: &str| drop(object.as_object_mut().unwrap().shift_remove(key));
    let fields = &mut game["game"]["config_schema"]["properties"];
    match name {
        "unknown-field" => game["surprise"] = json!(1),
        "no-tags" => remove(game, "tags"),
        "tokens-not-required" => game["game"]["config_schema"]["required"] = json!([]),
        "fixture-breaks-schema" => game["certification"]["game_config"]["seed"] = json!("x"),
        "missing-viewer" | "blank-viewer" | "viewer" => {
            game["game"]["replay_viewer"] = json!({"bundle": "viewer"});
            match name {
                "blank-viewer" => sandbox.write("viewer/index.html", "<!doctype html><body>"),
                "viewer" => sandbox.write("viewer/index.html", VIEWER),
                _ => {}
            }
        }
        "declared-wait" => {
            game["certification"]["game_config"]["player_connect_timeout_seconds"] = json!(50)
        }
        "player-exits-1" => game["player"][0]["run"] = steps(&["play", "exit=1"]),
        "player-never-connects" => game["player"][0]["run"] = steps(&[]),
        "slow-players" => game["player"][0]["run"] = steps(&["sleep=3", "play"]),
        "players-leave-early" => game["player"][0]["run"] = steps(&["play=2"]),
        "any-results" => game["game"]["results_schema"] = json!({}),
        "unusable-results-schema" => game["game"]["results_schema"]["type"] = json!(7),
        "unseated-player" => game["player"]
            .as_array_mut()
            .unwrap()
            .push(role("player", json!([]))),
        "incomplete-reporter" => {
            game["reporter"] = json!([{"wasm": "game.json", "id": "r", "attributes": {}}])
        }
        "mute-commissioner" => {
            game["commissioner"] = json!([role(
                "commissioner",
                json!(["./scripted", "commissioner", "{}"])
            )])
        }
        "stale-fixture" => {
            sandbox.write(FIXTURE, r#"{"results": {"scores": [9, 9]}, "replay": {}}"#)
        }
        "secret-asks" => {
            let fixture = r#"{"secret_asks": {"hide": "guess"}, "ignore": ["results", "replay"], "results": 0}"#;
            sandbox.write(FIXTURE, fixture);
        }
        "crashing-variant" => game["variants"][0]["game_config"]["flaws"] = json!(["crash"]),
        "ask-protocol" => game["game"]["runnable"]["env"] = json!({"SANDLOT_ASK_PROTOCOL": "1"}),
        "no-seed" => {
            remove(fields, "seed");
            game["certification"]["game_config"] = json!({});
        }
        "no-deadline-fields" | "turn-seconds" => {
            remove(fields, "action_timeout_seconds");
            match name {
                "turn-seconds" => fields["turn_seconds"] = json!({"type": "number", "default": 20}),
                _ => remove(fields, "player_connect_timeout_seconds"),
            }
        }
        "game-hosted" | "impatient" | "one-slot" | "fifty-slots" => {}
        _ => panic!("there is no change {name}"),
    }
}

const VIEWER: &str = "<!doctype html><body><script>
fetch(new URLSearchParams(location.hash.slice(1)).get('replay'))
  .then(reply => reply.text()).then(text => document.body.append(text))</script>";

fn mutant(switches: &str) -> Sandbox {
    let (changes, flaws): (Vec<_>, Vec<_>) = switches
        .split_whitespace()
        .partition(|it| it.starts_with('+'));
    let sandbox = Sandbox::with_game(&flaws);
    sandbox.edit("game.json", |game| {
        changes
            .iter()
            .for_each(|name| change(&sandbox, game, &name[1..]))
    });
    for change in changes {
        match change {
            "+game-hosted" => sandbox.make_game_hosted(),
            "+one-slot" => sandbox.set_slots(1),
            "+fifty-slots" => sandbox.set_slots(50),
            _ => {}
        }
    }
    sandbox
}

/// Each step that failed, with all that it says.
fn failures(sandbox: &Sandbox, switches: &str) -> Vec<(String, String)> {
    // A game that hangs would otherwise take a minute for each episode.
    let limits = if switches.contains("+impatient") {
        "--timeout-seconds 12 --budget-seconds 300"
    } else {
        ""
    };
    let ran = sandbox.run(&format!("{CERTIFY} {limits}"));
    let (verdict, text) = (ran.json(), |value: &Value| {
        value.as_str().unwrap().to_owned()
    });
    let failed = verdict["steps"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|step| step["status"] == "fail");
    let failed: Vec<_> = failed
        .map(|step| (text(&step["id"]), text(&step["detail"])))
        .collect();
    assert_eq!(ran.code == Some(0), failed.is_empty(), "{switches}");
    assert_eq!(
        sandbox
            .read("out/certification_report.html")
            .contains("Not certified"),
        !failed.is_empty()
    );
    failed
}

/// Tries every case, and only then fails, so that one run shows all that are wrong.
fn try_all(cases: Vec<(&str, Option<(&str, &str)>)>) {
    let (queue, wrong) = (Mutex::new(cases.into_iter()), Mutex::new(Vec::new()));
    let next = || queue.lock().unwrap().next();
    let work = || {
        while let Some((switches, expected)) = next() {
            let failed = failures(&mutant(switches), switches);
            let is_right = match (expected, &failed[..]) {
                (Some((owner, words)), [(step, detail)]) => step == owner && detail.contains(words),
                (expected, failed) => expected.is_none() && failed.is_empty(),
            };
            println!(
                "mutant {}: {switches}",
                if is_right { "right" } else { "WRONG" }
            );
            wrong
                .lock()
                .unwrap()
                .extend((!is_right).then(|| format!("`{switches}` gave {failed:#?}")));
        }
    };
    std::thread::scope(|scope| (0..AT_ONCE).for_each(|_| drop(scope.spawn(work))));
    let wrong = wrong.into_inner().unwrap();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn each_broken_game_fails_in_the_step_that_owns_its_clause() {
    let rows = BROKEN.iter().flat_map(|&(step, rows)| {
        rows.iter()
            .map(move |&(switches, words)| (switches, Some((step, words))))
    });
    try_all(rows.collect());
}

#[test]
fn each_odd_but_sound_game_passes() {
    try_all(SOUND.map(|switches| (switches, None)).into());
}

#[test]
#[ignore = "needs a browser"]
fn a_viewer_bundle_is_opened_in_a_browser() {
    for (page, flaw) in [
        (VIEWER.to_owned(), None),
        (
            VIEWER.replace("location.hash.slice(1)", "location.search"),
            None,
        ),
        (
            VIEWER.replace("document.body.append(text)", "text"),
            Some("shows a blank page"),
        ),
        (
            VIEWER.replace("document.body.append", "draw"),
            Some("draw is not defined"),
        ),
        (
            VIEWER.replace("fetch(", "document.write('Loading'); false && fetch("),
            Some("never asks"),
        ),
    ] {
        let sandbox = mutant("+viewer").env("SANDLOT_BROWSER", BROWSER);
        sandbox.write("viewer/index.html", page);
        let ran = sandbox.run(&format!("{CERTIFY} --only replay-loadable"));
        ran.exits(flaw.is_some().into())
            .says(flaw.unwrap_or("loaded it in a browser"));
        assert!(sandbox.path("out/replay_viewer.png").exists());
    }
}
