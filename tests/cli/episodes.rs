//! Episodes that go well, and what they leave.

use serde_json::json;

use crate::support::*;

const NINTH: &str = "run-episode bottom-of-the-ninth";

#[test]
fn the_first_command_of_the_readme() {
    let sandbox = Sandbox::new();
    insta::assert_snapshot!(
        sandbox
            .run(&format!("{NINTH} --variant seeded-demo"))
            .screen()
    );
    insta::assert_snapshot!(sandbox.files("coworld-results").join("\n"));
}

#[test]
fn processes_and_function_calls_write_the_same_bytes() {
    let sandbox = Sandbox::new();
    for runtime in ["process", "embedded"] {
        let line = format!(
            "{NINTH} heuristic random --variant default --seed 41 -n 3 --verify-replay --runtime {runtime} -o {runtime}"
        );
        sandbox.run(&line).exits(0);
    }
    for file in [
        "episode-0001/replay",
        "episode-0003/replay",
        "episode-0003/results.json",
    ] {
        assert_eq!(
            sandbox.read(&format!("process/{file}")),
            sandbox.read(&format!("embedded/{file}"))
        );
    }
    assert_eq!(
        sandbox.json("process/episode-0003/results.json")["seed"],
        43
    );
}

#[test]
fn each_episode_draws_its_own_seed_within_the_games_range() {
    let sandbox = Sandbox::with_game(&[]);
    sandbox
        .run("run-episode game.json --runtime process --variant default -n 4")
        .exits(0);
    let seeds: Vec<_> = sandbox
        .lines("results/episodes.jsonl")
        .iter()
        .map(|line| line["seed"].as_u64().unwrap())
        .collect();
    assert!(
        seeds.iter().all(|&seed| seed <= 1000) && seeds.iter().any(|&seed| seed != seeds[0]),
        "{seeds:?}"
    );
    assert_eq!(
        sandbox.json("results/episode-0004/replay")["seed"],
        seeds[3]
    );

    sandbox.edit("game.json", |game| {
        game["game"]["config_schema"]["properties"]["seed"] = json!({"type": ["string", "null"]})
    });
    sandbox.edit("game.json", |game| {
        game["certification"]["game_config"] = json!({})
    });
    sandbox
        .run("run-episode game.json --runtime process -n 2")
        .exits(0)
        .says("takes no integer `seed`");
}

#[test]
fn a_first_fallback_is_shown_with_its_reason_and_a_limit_stops_the_run() {
    let sandbox = Sandbox::new();
    let ran = sandbox
        .run(&format!(
            "{NINTH} heuristic {} -n 3 --json",
            player("garbage")
        ))
        .exits(0);
    assert_eq!(
        ran.stderr.matches("slot 1 had its first fallback").count(),
        1,
        "{}",
        ran.stderr
    );
    assert_eq!(
        ran.json()["fallbacks"],
        json!([0, ran.json()["fallbacks_by_reason"][1]["invalid_json"]])
    );
    ran.says("invalid_json: the reply is not JSON");

    let silent = format!(
        "{NINTH} heuristic {} -n 50 --set action_timeout_seconds=0.5 --max-fallbacks 1 --json",
        player("listen")
    );
    let summary = sandbox
        .run(&silent)
        .exits(1)
        .says("timeout: no reply within 500 ms")
        .json();
    assert_eq!(
        json!([summary["stopped"], summary["completed"]]),
        json!(["max_fallbacks", 0])
    );
}

#[test]
fn a_slow_start_has_its_own_allowance() {
    let line = format!(
        "{NINTH} {} heuristic --set action_timeout_seconds=1 --json",
        player("connect sleep=1.5 play")
    );
    let sandbox = Sandbox::new();
    assert_eq!(
        sandbox.run(&line).says("startup_grace_seconds").json()["fallbacks"][0],
        1,
        "the late reply costs no second ask"
    );
    assert_eq!(
        sandbox
            .run(&format!("{line} --set startup_grace_seconds=60"))
            .json()["fallbacks"][0],
        0
    );
}

#[test]
fn follow_and_trace_show_what_a_player_said_as_text() {
    let sandbox = Sandbox::new();
    let ran = sandbox.run(&format!(
        "{NINTH} heuristic {} --follow --trace -o out",
        player("say=\x1b[31mhello garbage=1 play")
    ));
    assert!(
        !ran.exits(0)
            .says("[slot 1] \\u{1b}[31mhello")
            .says("[game] listening")
            .stderr
            .contains('\x1b')
    );
    let trace = sandbox.lines("out/trace_1.jsonl");
    assert_eq!(
        json!([trace[0]["frame"]["ask"], trace[1]["text"]]),
        json!(["pa_setup_batting", "?\x1b[2J"])
    );
    assert_eq!(trace[2]["frame"]["rejected"]["reason"], "invalid_json");
    assert_eq!(trace.last().unwrap()["frame"]["type"], "final");
}

#[test]
fn an_external_slot_waits_for_whoever_has_its_address() {
    let sandbox = Sandbox::new();
    let mut run = sandbox.start(&format!("{NINTH} external heuristic -o out --json"));
    let url = run
        .line_with("COWORLD_PLAYER_WS_URL=")
        .split('\'')
        .nth(1)
        .unwrap()
        .to_owned();
    assert!(
        sandbox
            .command(SANDLOT, "player random")
            .env("COWORLD_PLAYER_WS_URL", url)
            .status()
            .unwrap()
            .success()
    );
    assert_eq!(run.finish().exits(0).json()["fallbacks"], json!([0, 0]));
    assert_eq!(
        sandbox.json("out/config.json")["action_timeout_seconds"],
        600
    );
}

#[test]
fn an_episode_request_gives_the_config_and_the_players() {
    let sandbox = Sandbox::with_game(&[]);
    let seat = |step| json!({"type": "player", "image": "x", "run": ["./scripted", "player", step, "play"]});
    let mut request = json!({"manifest": sandbox.json("game.json"), "game_config": {"seed": 9}, "players": [seat("say=a"), seat("say=b")]});
    sandbox.write("request.json", request.to_string());
    sandbox
        .run("run-episode game.json request.json --runtime process")
        .exits(0);
    assert_eq!(
        (
            sandbox.read("results/logs/policy_agent_1.log"),
            &sandbox.json("results/replay")["seed"]
        ),
        ("b\n".into(), &json!(9))
    );
    sandbox
        .run("run-episode game.json request.json --variant default")
        .exits(2);
    request["manifest"]["game"]["owner"] = json!("someone else");
    sandbox.write("request.json", request.to_string());
    sandbox
        .run("run-episode game.json request.json --runtime process")
        .exits(1)
        .says("manifest: differs");
}

#[test]
fn a_game_hosted_game_is_given_files_and_need_not_exit() {
    let sandbox = Sandbox::with_game(&[]);
    sandbox.make_game_hosted();
    sandbox.write("folder/main.py", "print()");
    sandbox
        .run("run-episode game.json --runtime process")
        .exits(0)
        .says("Scores: 0=3, 1=3");
    sandbox
        .run("run-episode game.json bot.txt folder --runtime process")
        .exits(0);
    assert!(
        std::fs::read(sandbox.path("results/players/1/file"))
            .unwrap()
            .starts_with(b"PK")
    );
    assert_eq!(sandbox.read("results/logs/policy_agent_1.log"), "played");
    sandbox
        .run("run-episode game.json bot.txt --runtime process")
        .exits(2);
}

#[test]
fn random_plays_any_game_on_the_ask_protocol() {
    let sandbox = Sandbox::with_game(&[]);
    sandbox.edit("game.json", |game| {
        game["game"]["runnable"]["env"] = json!({"SANDLOT_ASK_PROTOCOL": "1"})
    });
    assert_eq!(
        sandbox
            .run("scrimmage game.json random --runtime process --json")
            .exits(0)
            .json()["fallbacks"],
        json!([0, 0])
    );
}

#[test]
fn a_manifest_as_windows_saves_it_works() {
    let sandbox = Sandbox::with_game(&[]);
    sandbox.write(
        "game.json",
        format!(
            "\u{feff}  {}\r\n",
            sandbox.read("game.json").replace('\n', "\r\n")
        ),
    );
    sandbox
        .run(&format!(
            "run-episode file://{} --runtime process",
            sandbox.path("game.json").display()
        ))
        .exits(0);
}

#[test]
fn without_an_engine_only_our_own_commands_run_on_the_host() {
    let sandbox = Sandbox::with_game(&[]);
    sandbox
        .run("run-episode game.json")
        .exits(3)
        .says("--runtime process");

    let template = std::fs::read_to_string(format!(
        "{ROOT}/manifests/bottom-of-the-ninth/coworld_manifest_template.json"
    ));
    sandbox.write(
        "ours.json",
        template.unwrap().replace("{{SANDLOT_IMAGE}}", "sandlot:x"),
    );
    sandbox.edit("ours.json", |ours| {
        ours["game"]["version"] = json!("1");
        ours["game"]["runnable"]["env"]["SANDLOT_TRACE"] = json!("1");
    });
    assert_eq!(
        sandbox
            .run("run-episode ours.json --json")
            .exits(0)
            .says("plays as processes")
            .json()["runtime"],
        "process"
    );
    assert!(
        !sandbox.path("results/trace_0.jsonl").exists(),
        "the manifest's env reached the host"
    );
    sandbox
        .run("run-episode ours.json --runtime process")
        .exits(0);
    assert!(sandbox.path("results/trace_0.jsonl").exists());
}

#[test]
fn a_log_flood_is_capped() {
    let sandbox = Sandbox::new();
    sandbox
        .run(&format!(
            "{NINTH} heuristic {} -o out",
            player("say=head flood-log=40 say=tail play")
        ))
        .exits(0);
    let log = sandbox.read("out/logs/policy_agent_1.log");
    assert!(
        log.len() < 6 << 20
            && log.starts_with("head")
            && log.ends_with("tail\n")
            && log.contains("[sandlot cut ")
    );
}

#[test]
fn proxies_are_kept_out_of_the_way() {
    let sandbox = Sandbox::new()
        .env("HTTP_PROXY", "http://127.0.0.1:1")
        .env("http_proxy", "http://127.0.0.1:1")
        .env("no_proxy", "a.example")
        .env("NO_PROXY", "a.example");
    sandbox
        .run(&format!(
            "{NINTH} heuristic {} -o out",
            player("report play")
        ))
        .exits(0);
    assert_eq!(
        sandbox.json("out/logs/policy_agent_1.log")["env"]["no_proxy"],
        "a.example,127.0.0.1"
    );
}

#[test]
fn doctor_says_what_works_without_an_engine() {
    let findings = Sandbox::new().run("doctor --json").exits(0).json()["findings"].clone();
    let ok = |id: &str| {
        findings
            .as_array()
            .unwrap()
            .iter()
            .find(|finding| finding["id"] == id)
            .unwrap()["ok"]
            .clone()
    };
    assert_eq!([ok("process"), ok("docker")], [true, false]);
}

#[test]
fn scores_that_do_not_fit_the_slots_are_remarked_on() {
    let line = "run-episode game.json --runtime process";
    Sandbox::with_game(&["one-score"])
        .run(line)
        .exits(0)
        .says("a number for each slot");
}
