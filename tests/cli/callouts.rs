//! The bundled policies that call a service, always aimed at a stand-in on loopback.

use serde_json::{Value, json};

use crate::support::*;

const KEY: &str = "test-key-0123456789";
const SHORT: &str = "--set max_pa_per_half=1 --set max_pitches_per_pa=1";

struct Services {
    sandbox: Sandbox,
    address: String,
    _server: Started,
}

impl Services {
    fn start(sandbox: Sandbox) -> Self {
        let mut server =
            sandbox.spawn(sandbox.command("python3", &format!("{ROOT}/tests/peers/services.py")));
        Self {
            address: server.line_with("http://"),
            sandbox,
            _server: server,
        }
    }

    /// Plays `player` in slot 0, and gives the run, its log and the requests that it made.
    fn play(&self, player: &str, flags: &str) -> (Ran, String, Vec<Value>) {
        self.sandbox.write("requests.jsonl", "");
        let flags = flags.replace("BASE/", &format!("{}/", self.address));
        let ran = self
            .sandbox
            .run(&format!(
                "run-episode bottom-of-the-ninth {player} heuristic {flags} -o out --json"
            ))
            .exits(0);
        (
            ran,
            self.sandbox.read("out/logs/policy_agent_0.log"),
            self.sandbox.lines("requests.jsonl"),
        )
    }

    fn actions(&self, ask: &str) -> Vec<Value> {
        let decisions = self.sandbox.json("out/replay")["decisions"]
            .as_array()
            .unwrap()
            .clone()
            .into_iter();
        decisions
            .filter(|decision| decision["slot"] == 0 && (ask.is_empty() || decision["ask"] == ask))
            .map(|decision| decision["action"].clone())
            .collect()
    }

    fn replay_of_the_heuristic(&self) -> String {
        self.play("heuristic", SHORT);
        self.sandbox.read("out/replay")
    }
}

#[test]
fn with_nothing_set_up_they_play_exactly_as_the_heuristic() {
    let sandbox = Sandbox::new();
    for player in ["heuristic", "daf-jev-decider", "llm"] {
        sandbox
            .run(&format!(
                "run-episode bottom-of-the-ninth {player} --variant default --seed 3 -o {player}"
            ))
            .exits(0);
        assert_eq!(
            sandbox.read(&format!("{player}/replay")),
            sandbox.read("heuristic/replay")
        );
    }
    insta::assert_snapshot!(
        sandbox.read("daf-jev-decider/logs/policy_agent_0.log")
            + &sandbox.read("llm/logs/policy_agent_0.log")
    );
    sandbox
        .run("run-episode bottom-of-the-ninth daf-jev-decider --runtime embedded")
        .exits(1)
        .says("no clock");
}

#[test]
#[ignore = "needs Python with the vendors' SDKs"]
fn jev_makes_one_call_for_each_ask_on_one_connection_and_samples_the_answer() {
    let services = Services::start(Sandbox::new());
    let flags = format!(
        "--variant seeded-demo --secret-env 0:JEV_API_KEY={KEY} --env 0:JEV_BASE_URL=BASE/ok/"
    );
    let (_, log, requests) = services.play("daf-jev-decider", &flags);
    assert_eq!(
        log,
        format!(
            "daf-jev-decider fell back on 0 of {} asks\n",
            services.actions("").len()
        )
    );
    assert_eq!(requests.len(), services.actions("").len());
    for request in &requests {
        assert_eq!(
            request["port"], requests[0]["port"],
            "a second connection was opened"
        );
        assert_eq!(request["headers"]["authorization"], format!("Bearer {KEY}"));
    }
    let [first, last] = [
        json!({"pitch_type": "fastball", "zone": 1}),
        json!({"pitch_type": "changeup", "zone": 9}),
    ];
    let pitches = services.actions("pitch");
    assert!(
        pitches.contains(&first)
            && pitches.contains(&last)
            && pitches.iter().all(|pitch| [&first, &last].contains(&pitch))
    );
    assert!(
        services
            .actions("swing")
            .iter()
            .all(|action| action["swing"] == true)
    );

    let replay = services.sandbox.read("out/replay");
    services.play("daf-jev-decider", &flags);
    assert_eq!(
        services.sandbox.read("out/replay"),
        replay,
        "its sampling is seeded"
    );
}

#[test]
#[ignore = "needs Python with the vendors' SDKs"]
fn jev_plays_the_heuristic_whatever_goes_wrong_and_says_so_once() {
    let services = Services::start(Sandbox::new());
    let expected = services.replay_of_the_heuristic();
    for (mode, why, calls) in [
        ("401", "status 401", 1),
        ("429", "status 429", 1),
        ("529", "status 529", 8),
        ("slow", "within 1.2 s", 8),
        ("malformed", "not JSON", 8),
        ("huge", "larger than 1 MiB", 8),
        ("illegal", "not legal", 8),
    ] {
        let (ran, log, requests) = services.play(
            "daf-jev-decider",
            &format!("{SHORT} --secret-env 0:JEV_API_KEY={KEY} --env 0:JEV_BASE_URL=BASE/{mode}"),
        );
        assert_eq!(
            (services.sandbox.read("out/replay"), requests.len()),
            (expected.clone(), calls),
            "{mode}"
        );
        assert!(
            log.lines().count() == 2 && log.ends_with("fell back on 8 of 8 asks\n"),
            "{log}"
        );
        assert!(!(ran.says(why).stderr + &log).contains(KEY));
    }
}

#[test]
#[ignore = "needs Python with the vendors' SDKs"]
fn llm_speaks_both_apis_and_takes_coworlds_variables() {
    let mut services = Services::start(Sandbox::new());
    services.sandbox = services
        .sandbox
        .env(
            "COWORLD_LLM_ENDPOINT",
            &format!("{}/flaky", services.address),
        )
        .env("COWORLD_LLM_MODEL", "m");
    for (flags, header, value, calls) in [
        ("--use-llm".to_owned(), "authorization", Value::Null, 9),
        (
            format!(
                "--env COWORLD_LLM_MODEL=m --env OPENAI_BASE_URL=BASE/ok/v1 --secret-env 0:OPENAI_API_KEY={KEY}"
            ),
            "authorization",
            json!(format!("Bearer {KEY}")),
            8,
        ),
        (
            format!(
                "--env COWORLD_LLM_MODEL=m --env ANTHROPIC_BASE_URL=BASE/ok --secret-env 0:ANTHROPIC_API_KEY={KEY}"
            ),
            "x-api-key",
            json!(KEY),
            8,
        ),
    ] {
        let (_, log, requests) = services.play("llm", &format!("{SHORT} {flags}"));
        assert_eq!(
            (&*log, requests.len(), &requests[0]["headers"][header]),
            ("llm fell back on 0 of 8 asks\n", calls, &value)
        );
        assert!(
            requests[0]["body"]
                .to_string()
                .contains("There are no extra innings"),
            "the rules are in the prompt"
        );
        assert_eq!(
            services.actions("pitch")[0],
            json!({"pitch_type": "changeup", "zone": 9})
        );
    }
}

#[test]
#[ignore = "needs Python with the vendors' SDKs"]
fn llm_falls_back_inside_the_deadline_unless_told_not_to() {
    let services = Services::start(Sandbox::new());
    let flags = |mode| {
        format!(
            "{SHORT} --env COWORLD_LLM_MODEL=m --env OPENAI_BASE_URL=BASE/{mode}/v1 --set action_timeout_seconds=2.5"
        )
    };
    for (mode, why) in [
        ("slow", "no answer came within"),
        ("429", "status 429"),
        ("illegal", "is not legal"),
    ] {
        let (ran, log, _) = services.play("llm", &flags(mode));
        assert_eq!(
            (
                ran.says(why).json()["fallbacks"][0].clone(),
                log.lines().last()
            ),
            (json!(0), Some("llm fell back on 8 of 8 asks"))
        );
    }
    let (ran, ..) = services.play(
        "llm",
        &format!(
            "{} --env SANDLOT_LLM_FALLBACK=off --set action_timeout_seconds=0.2",
            flags("401")
        ),
    );
    assert_eq!(ran.json()["fallbacks_by_reason"][0]["timeout"], 8);
}

#[test]
#[ignore = "needs Python with the vendors' SDKs"]
fn llm_reads_another_games_rules_from_its_manifest() {
    let Services {
        sandbox,
        address,
        _server,
    } = Services::start(Sandbox::with_game(&[]));
    sandbox.edit("game.json", |game| {
        game["game"]["runnable"]["env"] = json!({"SANDLOT_ASK_PROTOCOL": "1"});
        game["game"]["docs"]["readme"]["value"] = json!("Guess what was hidden.");
    });
    sandbox.run(&format!("run-episode game.json llm bot --runtime process --env COWORLD_LLM_MODEL=m --env OPENAI_BASE_URL={address}/ok/v1")).exits(0);
    assert!(
        sandbox.lines("requests.jsonl")[0]["body"]["messages"][0]["content"]
            .as_str()
            .unwrap()
            .ends_with("Guess what was hidden.")
    );
    assert_eq!(
        sandbox.json("results/replay")["decisions"][0]["action"]["n"],
        3
    );
}

const CHAT: &str = "--env COWORLD_LLM_MODEL=m --env OPENAI_BASE_URL=BASE/ok/v1";
const MESSAGES: &str = "--env COWORLD_LLM_MODEL=m --env ANTHROPIC_BASE_URL=BASE/ok";

#[test]
#[ignore = "needs Python with the vendors' SDKs"]
fn a_model_has_room_to_think_and_its_effort_can_be_set() {
    let services = Services::start(Sandbox::new());
    for (route, effort) in [
        (CHAT, "/reasoning_effort"),
        (MESSAGES, "/output_config/effort"),
    ] {
        let (_, log, requests) = services.play(
            "llm",
            &format!("{SHORT} {route} --env SANDLOT_LLM_EFFORT=low"),
        );
        assert_eq!(log, "llm fell back on 0 of 8 asks\n");
        assert_eq!(requests[0]["body"].pointer(effort), Some(&json!("low")));
        let (ran, ..) = services.play(
            "llm",
            &format!("{SHORT} {route} --env SANDLOT_LLM_MAX_TOKENS=100"),
        );
        ran.says("in 100 tokens, thinking included; raise SANDLOT_LLM_MAX_TOKENS");
    }
}

#[test]
#[ignore = "needs Python with the vendors' SDKs"]
fn llm_leaves_out_what_a_service_refuses_and_says_so() {
    let services = Services::start(Sandbox::new());
    for (route, refused_calls) in [
        (MESSAGES.to_owned(), 0),
        (CHAT.replace("/ok/", "/picky/"), 4),
    ] {
        let flags = format!("{SHORT} {route} --env SANDLOT_LLM_TEMPERATURE=0.5");
        let (ran, log, requests) = services.play("llm", &flags);
        ran.says("ignores SANDLOT_LLM_TEMPERATURE");
        assert!(log.ends_with("llm fell back on 0 of 8 asks\n"), "{log}");
        assert_eq!(requests.len(), 8 + refused_calls);
    }
}

#[test]
#[ignore = "needs Python with the vendors' SDKs"]
fn a_games_field_for_reasoning_draws_no_refusal_and_is_filled() {
    let Services {
        sandbox,
        address,
        _server,
    } = Services::start(Sandbox::new());
    let route = MESSAGES.replace("BASE/", &format!("{address}/"));
    sandbox
        .run(&format!(
            "run-episode bot-arena llm {route} --set ticks=2 --set action_timeout_seconds=60 -o results"
        ))
        .exits(0);
    assert!(
        sandbox
            .read("results/logs/policy_agent_0.log")
            .starts_with("llm fell back on 0 of")
    );
    let order = &sandbox.json("results/replay")["decisions"][0]["action"]["strategies"][0];
    assert_eq!(order["reasoning"], "sol-mars");
}
