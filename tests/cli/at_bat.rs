//! AT-BAT: its solution, and its arena. Payments, models and pages are in `tests/python`.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::hub::{Hub, text};
use crate::support::*;

const API: &str = "/api/atbat";

#[test]
#[ignore = "needs Chromium, and Python with x402 and schemathesis"]
fn the_arena_works_with_real_clients() {
    pytest("test_at_bat.py");
}

#[test]
fn solve_prints_the_value_and_every_state() {
    let sandbox = Sandbox::new();
    insta::assert_snapshot!(sandbox.run("solve at-bat").screen());
    let solved = sandbox.run("solve at-bat --json").exits(0).json();
    assert_eq!(
        (
            solved["strategies"].as_array().unwrap().len(),
            &solved["strategies"][0]["value"]
        ),
        (60, &solved["value"])
    );
    sandbox
        .run("solve bot-arena")
        .exits(1)
        .says("no exact solution");
}

#[test]
fn exploit_finds_a_leak_where_there_is_one_and_on_any_runtime() {
    let sandbox = Sandbox::new();
    insta::assert_snapshot!(
        sandbox
            .run("exploit at-bat heuristic -n 6000 --seed 1 -j 2")
            .screen()
    );
    let sound = sandbox
        .run("exploit at-bat equilibrium -n 6000 --seed 1 --json")
        .exits(0)
        .json();
    for interval in [
        &sound["interval"],
        &sound["pitcher"]["interval"],
        &sound["batter"]["interval"],
    ] {
        assert!(
            interval[0].as_f64() < Some(0.0) && interval[1].as_f64() > Some(0.0),
            "{interval}"
        );
    }
    let on = |runtime| {
        sandbox
            .run(&format!(
                "exploit at-bat random -n 24 --seed 1 --runtime {runtime} --json"
            ))
            .exits(0)
            .json()
    };
    assert_eq!(on("process")["pitcher"], on("embedded")["pitcher"]);
}

/// The pitcher's token and the batter's, and their match.
fn pair(hub: &Hub, names: [&str; 2]) -> ([String; 2], String) {
    let tokens = names.map(|name| {
        text(
            &hub.post("", &format!("{API}/register"), json!({"name": name}))
                .is(200)["player_token"],
        )
    });
    let queue = |seat: usize| {
        hub.raw(&tokens[seat], &format!("POST /wargames{API}/queue"), "")
            .is(200)
    };
    assert_eq!(
        [queue(0), queue(0)],
        [json!({"status": "queued"}), json!({"status": "queued"})]
    );
    let id = text(&queue(1)["match_id"]);
    for (seat, mark) in [(0, "A"), (1, "B"), (0, "A")] {
        assert_eq!(
            queue(seat),
            json!({"status": "matched", "match_id": id, "mark": mark})
        );
    }
    (tokens, id)
}

fn finished(hub: &Hub, id: &str) -> Value {
    wait_until("the end", || {
        Some(hub.get("", &format!("{API}/spectate/{id}")).is(200))
            .filter(|view| view["status"] == "finished")
    })
}

#[test]
fn an_at_bat_hides_each_commit_and_outlives_a_kill_once_it_is_over() {
    let sandbox = Sandbox::new();
    let hub = sandbox.serve("");
    let stored_mentions = || {
        let read = |name: &String| std::fs::read(sandbox.path(&format!("home/{name}"))).unwrap();
        let stored: Vec<_> = sandbox.files("home").iter().flat_map(read).collect();
        String::from_utf8_lossy(&stored).matches("changeup").count()
    };
    // The store holds the game's manifest, whose rules name every pitch.
    let in_the_rules = stored_mentions();
    let (([pitcher, batter], id), ([stranger, _], cut_off)) =
        (pair(&hub, ["House Heater", "b"]), pair(&hub, ["c", "d"]));
    let throw =
        |token: &str, body: Value| hub.post(token, &format!("{API}/match/{id}/throw"), body);
    let error = |reply: crate::support::http::Reply, status| text(&reply.is(status)["error"]);

    assert_eq!(
        error(throw("", json!({"choice": "take"})), 401),
        "unauthorized"
    );
    assert_eq!(
        error(throw(&sandbox.token("ada"), json!({"choice": "take"})), 401),
        "unauthorized"
    );
    assert_eq!(
        error(throw(&stranger, json!({"choice": "slider"})), 403),
        "not_seated"
    );
    assert_eq!(
        error(throw(&batter, json!({"choice": "slider"})), 400),
        "illegal_choice"
    );
    assert_eq!(
        error(
            hub.raw(&batter, &format!("POST {API}/match/{id}/throw"), "{"),
            400
        ),
        "bad_request"
    );
    assert_eq!(
        error(hub.get("", &format!("{API}/spectate/none")), 404),
        "unknown_match"
    );
    assert_eq!(
        error(hub.get("", &format!("{API}/replay/{id}")), 409),
        "match_live"
    );

    let acknowledged = throw(
        &pitcher,
        json!({"choice": "knuckleball", "taunt": " read\nthis "}),
    )
    .is(200);
    let misspelt = json!({"choice": "changeup", "tuant": "ha"});
    let answer = hub
        .post(&stranger, &format!("{API}/match/{cut_off}/throw"), misspelt)
        .is(200);
    assert_eq!(
        answer["warning"],
        "the key `tuant` is ignored; did you mean `taunt`?"
    );
    assert_eq!(
        error(throw(&pitcher, json!({"choice": "slider"})), 409),
        "already_committed"
    );
    let open = hub.get("", &format!("{API}/spectate/{id}")).is(200);
    assert_eq!(
        (&open["committed"], &open["seats"]["A"]["house"]),
        (&json!({"A": true, "B": false}), &json!(false))
    );
    assert!(
        !format!("{open}{acknowledged}").contains("knuckle") && !format!("{open}").contains("read")
    );
    throw(&batter, json!({"choice": "power"})).is(200);
    assert_eq!(
        error(
            throw(&batter, json!({"choice": "take", "pitch_number": 1})),
            409
        ),
        "pitch_not_open"
    );
    throw(&batter, json!({"choice": "contact"})).is(200);
    throw(&pitcher, json!({"choice": "sinker"})).is(200);
    hub.process.signal(Signal::KILL);
    let log = hub.process.finish().stderr;
    assert!(stored_mentions() == in_the_rules && !log.contains("changeup"));

    let hub = sandbox.serve("");
    let ledger = hub.get("", &format!("{API}/replay/{id}")).is(200);
    assert_eq!(
        ledger["result"],
        json!({"scores": [0.0, 1.0], "winner": 1, "end": "bases", "pitches": 2, "strikes": 0, "balls": 0, "bases": 6, "violations": [0, 1]})
    );
    assert_eq!(
        (
            &ledger["history"][0]["pitcher_taunt"],
            &ledger["history"][0]["outcome"]
        ),
        (&json!("read this"), &json!("home_run"))
    );
    sandbox
        .run(&format!("replay {}{API}/replay/{id} --verify", hub.url))
        .exits(0);
    assert_eq!(
        error(
            hub.post(
                &batter,
                &format!("{API}/match/{id}/throw"),
                json!({"choice": "take"})
            ),
            409
        ),
        "match_over"
    );
    assert_eq!(finished(&hub, &cut_off)["result"]["end"], "void");
}

#[test]
fn ten_violations_miss_the_clock_and_two_silent_seats_void_the_at_bat() {
    let sandbox = Sandbox::new();
    let hub = sandbox.serve("");
    let ([pitcher, batter], id) = pair(&hub, ["a", "b"]);
    let throw = |token: &str, choice: Value| {
        hub.post(
            token,
            &format!("{API}/match/{id}/throw"),
            json!({"choice": choice}),
        )
        .status
    };
    assert_eq!(
        [0; 11].map(|number| throw(&pitcher, number.into()))[8..],
        [400, 400, 409]
    );
    throw(&batter, "power".into());
    assert_eq!(
        hub.get("", &format!("{API}/spectate/{id}")).is(200)["history"][0]["outcome"],
        "clock_ball"
    );

    drop(hub);
    let hub = sandbox.serve("--pitch-seconds 0.01");
    let queue = |token: &str| hub.raw(token, &format!("POST {API}/queue"), "").is(200);
    let id = [&pitcher, &batter].map(|token| queue(token))[1]["match_id"].clone();
    assert_eq!(finished(&hub, &text(&id))["history"][0]["outcome"], "void");
    assert_eq!(
        [
            queue(&pitcher)["match_id"].clone(),
            queue(&pitcher)["status"].clone()
        ],
        [id, json!("queued")]
    );
}

#[test]
fn with_no_model_the_house_plays_the_equilibrium_and_says_so() {
    let sandbox = Sandbox::new().env("SANDLOT_LLM_API", "none");
    let hub = sandbox.serve("--house-games 1");
    let id = text(&hub.raw("", &format!("POST {API}/house/start"), "").is(200)["match_id"]);
    hub.raw("", &format!("POST {API}/house/start"), "").is(429);
    let view = finished(&hub, &id);
    assert_eq!(
        view["seats"]["B"],
        json!({"name": "House Slugger", "agent_id": null, "house": true, "policy": "equilibrium"})
    );
    assert_ne!(view["result"]["end"], "void");
}
