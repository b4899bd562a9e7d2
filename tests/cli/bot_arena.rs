//! Bot Arena's lobby and arenas. MCP, Stripe, the agent and the pages are in `tests/python`.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::http::{Reply, send};
use crate::support::hub::{Hub, text};
use crate::support::*;

const REQUEST: &str = "/arena/v1/runs/request";

#[test]
#[ignore = "needs Chromium, and Python with mcp, stripe and schemathesis"]
fn the_arena_works_with_real_clients() {
    pytest("test_bot_arena.py");
}

fn register(sandbox: &Sandbox, hub: &Hub, name: &str) -> String {
    sandbox
        .run(&format!("admin approve {name}@example.org"))
        .exits(0);
    let agent = hub
        .post(
            "",
            "/arena/v1/register",
            json!({"name": name, "email": format!("{name}@example.org")}),
        )
        .is(200);
    format!("{}:{}", text(&agent["agent_id"]), text(&agent["api_key"]))
}

struct Run<'a> {
    hub: &'a Hub,
    key: String,
    path: String,
}

impl<'a> Run<'a> {
    fn request(hub: &'a Hub, key: &str, wish: Value) -> Self {
        Self {
            hub,
            key: key.to_owned(),
            path: format!(
                "/arena/v1/runs/{}",
                text(&hub.post(key, REQUEST, wish).is(200)["run_id"])
            ),
        }
    }

    fn status(&self) -> Value {
        self.hub.get(&self.key, &self.path).is(200)
    }

    fn with(&self, field: &str) -> Value {
        wait_until(field, || {
            Some(self.status()).filter(|status| status.get(field).is_some())
        })
    }

    fn session(&self) -> String {
        text(&self.with("session_key")["session_key"])
    }

    fn verified_results(&self, sandbox: &Sandbox) -> Value {
        sandbox.write(
            "replay",
            wait_until("the replay", || {
                Some(self.hub.get("", &format!("{}/replay", self.path)))
                    .filter(|reply| reply.status == 200)
            })
            .text,
        );
        sandbox.run("replay replay --verify").exits(0);
        sandbox.json("replay")["results"].take()
    }
}

fn test_run(game: u8, ticks: u32, milliseconds: u32) -> Value {
    json!({"game_id": format!("game-{game}"), "test": true, "config": {"ticks": ticks, "tick_speed_ms": milliseconds}})
}

fn call(hub: &Hub, session: &str, connection: &str, tool: &str, args: Value) -> Reply {
    let headers = [
        ("authorization", &*format!("Bearer {session}")),
        ("x-connection-id", connection),
    ];
    let body = json!({"tool": tool, "args": args}).to_string();
    send(
        "POST",
        &format!("{}/mcp/tools/call", hub.url),
        &headers[..1 + usize::from(!connection.is_empty())],
        body.into(),
    )
    .unwrap()
}

fn events(hub: &Hub, session: &str) -> impl Iterator<Item = Value> + use<> {
    let mut stream = TcpStream::connect(hub.url.trim_start_matches("http://")).unwrap();
    write!(
        stream,
        "GET /mcp/events HTTP/1.0\r\nAuthorization: Bearer {session}\r\n\r\n"
    )
    .unwrap();
    BufReader::new(stream)
        .lines()
        .map_while(Result::ok)
        .filter_map(|line| serde_json::from_str(line.strip_prefix("data: ")?).ok())
}

#[test]
fn the_lobby_admits_approved_addresses_and_queues_their_runs() {
    let sandbox = Sandbox::new();
    let hub = sandbox.serve("--arenas 1");
    let register_as = |email: &str| {
        hub.post(
            "",
            "/arena/v1/register",
            json!({"name": "n", "description": "d", "email": email}),
        )
    };
    hub.post(
        "",
        "/arena/v1/waitlist",
        json!({"email": " Ada@Example.org"}),
    )
    .is(200);
    register_as("ada@example.org").is(403);
    sandbox
        .run("admin approve")
        .exits(0)
        .says("ada@example.org");
    sandbox.run("admin approve ADA@example.org").exits(0);
    assert_eq!(
        ["ada@EXAMPLE.org", "Ada@example.org"]
            .map(|email| register_as(email).is(200)["free_runs"].clone()),
        [1, 0]
    );

    let keys = ["a", "b", "c"].map(|name| register(&sandbox, &hub, name));
    let (id, key) = keys[0].split_once(':').unwrap();
    for wrong in [
        key,
        &format!("{id}:x"),
        &format!("{}:{key}", &keys[1][..36]),
    ] {
        hub.get(wrong, "/arena/v1/status").is(401);
    }
    for wish in [
        json!({"game_id": "game-3"}),
        json!({"config": {"ticks": 5}}),
        test_run(1, 0, 5),
        json!({"test": "yes"}),
    ] {
        hub.post(&keys[0], REQUEST, wish).is(422);
    }
    let runs = keys
        .each_ref()
        .map(|key| Run::request(&hub, key, json!({})));
    assert_eq!(
        (
            &runs[0].with("session_key")["arena_url"],
            &runs[2].status()["position"]
        ),
        (&json!(hub.url), &json!(2))
    );
    hub.raw(&keys[0], &format!("POST {REQUEST}"), "").is(409);
    hub.get(&keys[1], &runs[0].path).is(404);
    hub.get("", &format!("{}/result", runs[0].path)).is(404);
    hub.raw(&keys[0], "POST /arena/v1/payment/checkout", "")
        .is(503);
    hub.raw(&keys[1], &format!("DELETE {}", runs[1].path), "")
        .is(200);
    assert_eq!(runs[2].status()["position"], 1);
    let free_runs = |hub: &Hub| {
        keys.each_ref()
            .map(|key| hub.get(key, "/arena/v1/status").is(200)["free_runs"].clone())
    };
    assert_eq!(free_runs(&hub), [0, 1, 0]);

    let result = format!("{}/result", runs[0].path);
    hub.process.signal(Signal::KILL);
    hub.process.finish();
    let hub = sandbox.serve("");
    assert_eq!(
        (
            hub.get("", &result).is(200)["failure_reason"].clone(),
            free_runs(&hub)
        ),
        (json!("sim_error"), [1, 1, 1].map(Value::from))
    );
}

#[test]
fn where_runs_cost_money_test_runs_are_few_and_short() {
    let sandbox = Sandbox::new()
        .env("SANDLOT_STRIPE_KEY", "sk_test_key")
        .env("SANDLOT_STRIPE_WEBHOOK_SECRET", "whsec_secret");
    let hub = sandbox.serve("--stripe-url http://127.0.0.1:1");
    let key = register(&sandbox, &hub, "a");
    hub.post(&key, REQUEST, test_run(1, 201, 1)).is(422);
    for _ in 0..20 {
        let run = Run::request(&hub, &key, test_run(1, 1, 1));
        call(&hub, &run.session(), "", "get_simulation_info", json!({})).is(200);
        run.with("sol_health");
    }
    hub.post(&key, REQUEST, test_run(1, 1, 1)).is(429);
    hub.post(&key, REQUEST, json!({})).is(200);
}

#[test]
fn each_tool_has_its_shape_and_a_stop_ends_the_stream_properly() {
    let sandbox = Sandbox::new();
    let hub = sandbox.serve("");
    // A tick so slow that everything here happens before the first.
    let key = register(&sandbox, &hub, "a");
    let session = Run::request(&hub, &key, test_run(1, 5, 10_000)).session();
    let mut stream = events(&hub, &session);
    assert!(stream.next().unwrap()["connection_id"].is_string());
    let mars = json!({"planet_id": "sol-mars"});
    let fixed = json!({"planet_id": "sol-mars", "pricing_strategy": "fixed", "target_prices": {"food": 10, "raw_fuel": 5}, "reasoning": "why"});
    let mut transcript = String::new();
    for (tool, args, part) in [
        ("set_strategy", &fixed, ""),
        ("claim_planet", &mars, ""),
        ("claim_planet", &mars, ""),
        (
            "set_strategy",
            &json!({"planet_id": "sol-mars", "pricing_strategy": "aggressive"}),
            "",
        ),
        ("set_strategy", &fixed, ""),
        ("get_strategy", &mars, ""),
        ("get_planet_state", &json!({"planet_id": "sol-hub"}), ""),
        ("get_stockout_estimate", &mars, ""),
        ("get_market_overview", &json!({}), "/planets/sol-mars"),
        ("list_planets", &json!({}), "/planets/4"),
        ("get_simulation_info", &json!(null), "/sectors/1"),
        ("release_planet", &mars, ""),
        ("get_planet_state", &json!({"planet_id": "sol-marz"}), ""),
        ("get_planet", &mars, ""),
    ] {
        let result = call(&hub, &session, "", tool, args.clone()).is(200)["result"].take();
        transcript += &format!("{tool}{part}: {}\n", result.pointer(part).unwrap());
    }
    insta::assert_snapshot!(transcript.replace(&key[..36], "[agent]"));
    assert_eq!(
        hub.get(&session, "/mcp/tools/list").is(200)["tools"]
            .as_array()
            .unwrap()
            .len(),
        9
    );
    assert_eq!(
        hub.get(&session, "/api/galaxy").is(200)["travel_ticks"][0][4],
        19
    );
    hub.get(&key, "/api/galaxy").is(401);

    hub.process.signal(Signal::TERM);
    let last = stream.last().unwrap();
    assert_eq!(
        [&last["type"], &last["scores"], &last["failure_reason"]],
        [&json!("sim_complete"), &json!(null), &json!("sim_error")]
    );
    hub.process.finish().exits(0);
}

#[test]
fn a_run_follows_the_clock_past_a_deaf_reader_and_replays_to_its_scores() {
    let sandbox = Sandbox::new();
    let hub = sandbox.serve("");
    let run = Run::request(&hub, &register(&sandbox, &hub, "a"), test_run(1, 1000, 1));
    let session = run.session();
    let _deaf = events(&hub, &session);
    call(&hub, &session, "", "get_simulation_info", json!({})).is(200);
    let status = run.with("sol_health");
    assert_eq!(
        [
            &status["sol_health"],
            &status["galaxy_wealth"],
            &status["leaderboard_rank"]
        ],
        [
            &json!(0.533324854810068),
            &json!(140909.00108923778),
            &json!(null)
        ]
    );
    assert_eq!(
        hub.get("", "/arena/v1/leaderboard").is(200),
        json!({"game_id": "game-1", "entries": []})
    );
    let kinds = |events: Vec<Value>| {
        events
            .iter()
            .map(|event| text(&event["type"]))
            .collect::<Vec<_>>()
    };
    assert_eq!(
        kinds(events(&hub, &session).collect()),
        ["connection_ready", "sim_started", "sim_complete"]
    );
    let polled = hub
        .post(&session, "/mcp/poll", json!({"last_tick": 7}))
        .is(200);
    assert_eq!(
        kinds(polled["events"].as_array().unwrap().clone()),
        ["tick_update", "sim_complete"]
    );
    assert_eq!(
        call(
            &hub,
            &session,
            "",
            "claim_planet",
            json!({"planet_id": "sol-hub"})
        )
        .is(200)["result"]["success"],
        false
    );

    let busy = Run::request(&hub, &run.key, test_run(1, 400, 5));
    let session = busy.session();
    for turn in 0.. {
        let args = json!({"planet_id": "sol-hub", "pricing_strategy": "fixed", "target_prices": {"food": turn % 9, "x": 1}, "refinery_priority": "off"});
        let tool = [
            "claim_planet",
            "set_strategy",
            "set_strategy",
            "release_planet",
        ][turn % 4];
        if call(&hub, &session, "", tool, args).is(200)["result"]["success"] == false {
            break;
        }
    }
    assert_eq!(
        busy.verified_results(&sandbox)["galaxy_wealth"],
        busy.with("sol_health")["galaxy_wealth"]
    );
}

#[test]
fn game_two_binds_each_governor_to_its_hub_and_goes_on_without_the_absent() {
    let sandbox = Sandbox::new();
    let hub = sandbox.serve("--gate-seconds 6 --gather-seconds 3 --silence-seconds 1");
    let runs = ["a", "b", "c", "d"]
        .map(|name| register(&sandbox, &hub, name))
        .map(|key| Run::request(&hub, &key, test_run(2, 150, 20)));
    let sessions = runs.each_ref().map(Run::session);
    assert!(text(&runs[1].status()["arena_url"]).ends_with(&format!(
        "?hub_id=alpha-hub&agent_id={}",
        &runs[1].key[..36]
    )));
    let [mut sol, mut replaced, mut alpha] = [0, 1, 1].map(|slot| {
        let mut stream = events(&hub, &sessions[slot]).peekable();
        stream.peek();
        stream
    });
    let [sol_id, stale, current] = [&mut sol, &mut replaced, &mut alpha]
        .map(|stream| text(&stream.next().unwrap()["connection_id"]));
    let claim = |connection: &str, planet: &str| {
        call(
            &hub,
            &sessions[1],
            connection,
            "claim_planet",
            json!({"planet_id": planet}),
        )
    };
    assert_eq!(
        claim("", "alpha-hub").is(400),
        json!({"detail": "Multi-session tool routing requires X-Connection-Id header"})
    );
    claim(&stale, "alpha-hub").is(409);
    assert_eq!(replaced.next(), None);
    hub.get(&sessions[1], "/api/galaxy?hub_id=sol-hub").is(403);
    assert_eq!(
        claim(&current, "sol-hub").is(200)["result"]["error"],
        "Planet 'sol-hub' is outside your bound hub 'alpha-hub'"
    );
    claim(&current, "alpha-hub").is(200);
    call(
        &hub,
        &sessions[1],
        &current,
        "set_strategy",
        json!({"planet_id": "alpha-hub", "reasoning": "my plan"}),
    )
    .is(200);
    hub.post(&sessions[2], "/mcp/poll", json!({})).is(200);
    assert!(
        !call(&hub, &sessions[0], &sol_id, "list_planets", json!({}))
            .text
            .contains("my plan")
    );

    let [sol, alpha] = std::thread::scope(|scope| {
        [sol, alpha]
            .map(|stream| scope.spawn(|| stream.collect::<Vec<_>>()))
            .map(|reader| reader.join().unwrap())
    });
    let planet = |events: &[Value], id: &str| {
        events[events.len() - 2]["snapshot"]["planets"][id]["current_strategy"].clone()
    };
    assert_eq!(
        [
            planet(&sol, "alpha-hub")["reasoning"].clone(),
            planet(&alpha, "alpha-hub")["reasoning"].clone()
        ],
        ["", "my plan"]
    );
    assert_eq!(planet(&sol, "trappist1-hub")["pricing_strategy"], "fixed");
    assert_eq!(
        [2, 3].map(|slot| runs[slot].status()["failure_reason"].clone()),
        ["agent_disconnected", "connection_timeout"]
    );
    let (scores, results) = (
        &alpha.last().unwrap()["scores"],
        runs[1].verified_results(&sandbox),
    );
    assert_eq!(
        [&scores["hub_id"], &scores["sol_health"]],
        [
            &results["sectors"][1]["hub_id"],
            &results["sectors"][1]["health"]
        ]
    );
}

#[test]
fn compare_tells_governors_apart_in_a_game_for_one() {
    let compared = Sandbox::new().run("compare bot-arena heuristic random --set ticks=400 --pairs 6 --runtime embedded --keep none").exits(0);
    compared.says("A is better than B");
}

#[test]
fn an_agent_that_was_refused_waits_for_approval() {
    let sandbox = Sandbox::new();
    let hub = sandbox.serve("");
    let try_as = |email: &str| {
        hub.post(
            "",
            "/arena/v1/register",
            json!({"name": "ada", "email": email}),
        )
    };
    try_as("Ada@example.org").is(403);
    try_as("nobody").is(403);
    let waiting = sandbox
        .run("admin approve")
        .exits(0)
        .says("ada@example.org")
        .stdout;
    assert_eq!(waiting.lines().count(), 2);
    sandbox.run("admin approve ada@example.org").exits(0);
    try_as("Ada@example.org").is(200);
}

#[test]
fn the_reference_agents_link_leads_to_its_run() {
    let sandbox = Sandbox::new();
    let hub = sandbox.serve("");
    let page = |more: &str| {
        hub.get("", &format!("/viewer/?arena=127.0.0.1:8080{more}"))
            .text
    };
    let start = |name: &str| {
        let key = register(&sandbox, &hub, name);
        let run = Run::request(&hub, &key, json!({"test": true, "config": {"ticks": 1e2}}))
            .with("session_key");
        (
            key.split(':').next().unwrap().to_owned(),
            text(&run["run_id"]),
        )
    };
    let shows = |page: String, run_id: &str| page.contains(&json!({"id": run_id}).to_string());
    assert!(page("").contains("No run is under way"));
    let (ada, first) = start("ada");
    assert!(shows(page(""), &first));
    let (_, second) = start("bob");
    assert!(
        [&first, &second]
            .iter()
            .all(|id| page("").contains(&format!("run_id={id}")))
    );
    assert!(shows(
        page(&format!("?hub_id=sol-hub&agent_id={ada}")),
        &first
    ));
}
