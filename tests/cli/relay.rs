//! Games and players that call a language model through the relay.

use serde_json::{Value, json};

use crate::support::docker::scripted_image;
use crate::support::upstream::KEY;
use crate::support::*;

const SCRIPTED: &str = "game.json --runtime process --set action_timeout_seconds=300";
const NINTH: &str = "bottom-of-the-ninth --variant default --set innings=2 --set max_pa_per_half=2 --set action_timeout_seconds=300";

fn environment(sandbox: &Sandbox, log: &str) -> Value {
    sandbox.lines(log)[0]["env"].clone()
}

#[test]
#[ignore = "needs Chromium, and Python with openai, anthropic and boto3"]
fn the_providers_own_clients_and_a_browser_work_with_it() {
    pytest("test_relay.py");
}

#[test]
fn the_game_and_the_players_that_ask_get_an_address_each_and_never_the_key() {
    let (sandbox, upstream) = Sandbox::with_game(&["asks-a-model"])
        .env("OPENROUTER_API_KEY", "another-key")
        .with_an_upstream();
    sandbox.set_slots(3);
    let flags = format!(
        "{} --llm-model mine --llm-model 1:theirs:8b --env 0:COWORLD_LLM_ENABLED=true",
        upstream.flag
    );
    let ran = sandbox.run(&format!(
        "run-episode {SCRIPTED} {} {flags} -o out",
        player("report consult")
    ));
    insta::assert_snapshot!(
        ran.exits(0)
            .screen()
            .lines()
            .skip_while(|line| !line.starts_with("calls"))
            .take(4)
            .collect::<Vec<_>>()
            .join("\n")
    );

    let [first, second, third] =
        [0, 1, 2].map(|slot| environment(&sandbox, &format!("out/logs/policy_agent_{slot}.log")));
    let endpoint = first["COWORLD_LLM_ENDPOINT"].as_str().unwrap();
    assert_eq!(first["OPENAI_BASE_URL"], format!("{endpoint}/v1"));
    assert_eq!(
        json!([
            first["COWORLD_LLM_MODEL"],
            second["COWORLD_LLM_MODEL"],
            first["OPENROUTER_API_KEY"]
        ]),
        json!(["mine", "theirs:8b", null])
    );
    assert!(second["COWORLD_LLM_ENDPOINT"] != endpoint && third["COWORLD_LLM_ENDPOINT"].is_null());
    // A log would show the key as `***`, so the variable that holds it must be gone.
    assert!(
        [first, second, third]
            .iter()
            .all(|env| env["UPSTREAM_KEY"].is_null())
    );
    sandbox.assert_the_key_is_not_in("out");

    let models = |caller| -> Vec<_> {
        sandbox
            .lines(&format!("out/llm_calls_{caller}.jsonl"))
            .iter()
            .map(|call| call["model"].clone())
            .collect()
    };
    assert_eq!(
        [models("0"), models("1"), models("game")],
        [vec!["mine"; 5], vec!["theirs:8b"; 6], vec!["mine"]]
    );
}

#[test]
fn a_recorded_batch_repeats_to_the_byte_with_no_upstream_no_key_and_no_seed() {
    let (sandbox, upstream) = Sandbox::new().with_an_upstream();
    let line = format!("run-episode {NINTH} llm daf-jev-decider -n 3 --json");
    let paid = sandbox.run(&format!(
        "{line} {} --llm-model m --llm-record calls.jsonl -j 2 -o paid",
        upstream.flag
    ));
    let (paid, calls) = (paid.exits(0).json(), sandbox.paid_calls().len());
    assert_eq!(
        (&paid["own_fallbacks"], &paid["llm_total"]["calls"]),
        (&json!([0, 0]), &json!(calls))
    );
    drop(upstream);

    let sandbox = sandbox.env("SANDLOT_LLM_KEY", "");
    let free = sandbox
        .run(&format!("{line} --llm-replay calls.jsonl -j 1 -o free"))
        .exits(0)
        .json();
    assert_eq!(
        json!([
            free["llm_total"]["replayed_calls"],
            free["llm_total"]["cost_usd"]
        ]),
        json!([calls, 0.0])
    );
    assert_eq!(
        free["llm"]["slots"][1]["input_tokens"],
        paid["llm"]["slots"][1]["input_tokens"]
    );
    for episode in 1..=3 {
        let replay = |folder| sandbox.read(&format!("{folder}/episode-000{episode}/replay"));
        assert_eq!(replay("paid"), replay("free"));
    }

    let seed = &paid["first_seed"];
    let alone = format!(
        "run-episode {NINTH} llm daf-jev-decider --seed {seed} --llm-replay calls.jsonl -o alone"
    );
    sandbox.write(
        "prompt.txt",
        "\u{feff}Always bunt.\r\n---\r\nNow: {{position}}\r\n",
    );
    sandbox
        .run(&format!("{alone} --llm-prompt 0:prompt.txt"))
        .exits(1)
        .says("a request of slot 0 is not in the recording")
        .says("now:      Always bunt.")
        .says("--llm-prompt 0:prompt.txt --llm-replay calls.jsonl");
}

#[test]
fn a_cache_pays_only_for_new_episodes() {
    let (sandbox, upstream) = Sandbox::with_game(&[]).with_an_upstream();
    let line = format!(
        "run-episode {SCRIPTED} {} bot --use-llm {} --llm-record c --llm-replay c -o out",
        player("consult"),
        upstream.flag
    );
    sandbox.run(&line).exits(0);
    let replay = sandbox.read("out/replay");
    sandbox.run(&line).exits(0).says("5 (5 replayed)");
    assert_eq!(
        (sandbox.read("out/replay"), sandbox.paid_calls().len()),
        (replay, 5)
    );
    sandbox.run(&format!("{line} --llm-model another")).exits(0);
    assert_eq!(sandbox.paid_calls().len(), 10);
}

#[test]
fn reaching_the_budget_stops_a_batch_and_resuming_finishes_it() {
    let (sandbox, upstream) = Sandbox::with_game(&[]).with_an_upstream();
    let line = format!(
        "run-episode {SCRIPTED} {} --use-llm {} -n 8 -j 3 -o out --json",
        player("consult"),
        upstream.flag
    );
    let ran = sandbox
        .run(&format!("{line} --llm-budget 0.455"))
        .exits(1)
        .says("--resume");
    let stopped = ran.says("has reached its --llm-budget of $0.455").json();
    assert_eq!(
        json!([stopped["stopped"], stopped["failures_by_party"]["player"]]),
        json!(["llm_budget", 0])
    );
    assert_eq!(
        (
            sandbox.paid_calls().len(),
            &stopped["llm_total"]["cost_usd"]
        ),
        (45, &json!(0.45))
    );

    sandbox
        .run(&format!("{line} --resume --llm-model another"))
        .exits(1)
        .says("--llm-model has changed");
    let resumed = sandbox
        .run(&format!("{line} --resume --llm-budget 5"))
        .exits(0)
        .json();
    assert_eq!(
        json!([resumed["completed"], resumed["llm"]["slots"][0]["calls"]]),
        json!([8, 40])
    );
}

#[test]
fn a_budget_that_cannot_be_kept_is_refused() {
    let (sandbox, upstream) = Sandbox::with_game(&[]).with_an_upstream();
    let line = format!(
        "run-episode {SCRIPTED} {} --use-llm --llm-budget 1 -n 5 -o out",
        player("consult")
    );
    let priceless = format!("{line} {}/priceless", upstream.flag);
    sandbox.run(&priceless).exits(1).says("--llm-price 1,5");
    assert_eq!(sandbox.paid_calls().len(), 1);
    let priced = sandbox
        .run(&format!("{priceless} --llm-price 1,5 --json"))
        .exits(0)
        .json();
    assert_eq!(priced["llm_total"]["cost_usd"], 0.0075);
}

#[test]
fn an_upstream_that_is_down_or_refuses_the_key_is_nobodys_loss() {
    let (sandbox, upstream) = Sandbox::new().with_an_upstream();
    let sandbox = sandbox.env("SANDLOT_LLM_KEY", "a-wrong-key");
    // With its fallback off and this deadline, only the relay can end the episode soon.
    let line = format!(
        "compare {NINTH} llm heuristic --env SANDLOT_LLM_FALLBACK=off --llm-model m --seed 1 -j 1 -o out --json"
    );
    for (flag, words) in [
        (&*upstream.flag, "refuses the key"),
        ("--llm-upstream http://127.0.0.1:1", "cannot be reached"),
    ] {
        let found = sandbox
            .run(&format!("{line} {flag}"))
            .exits(3)
            .says(words)
            .json();
        assert_eq!(
            json!([found["pairs"], found["a"]["failures"], found["stopped"]]),
            json!([0, 0, "host_failures"])
        );
    }
}

#[test]
fn a_comparison_shows_what_each_side_spent_and_its_model_follows_it() {
    let (sandbox, upstream) = Sandbox::with_game(&[]).with_an_upstream();
    let flags = format!(
        "{} --llm-model A:big --llm-model B:small --llm-slot-budget 0.03 --pairs 2 -o out",
        upstream.flag
    );
    let ran = sandbox.run(&format!(
        "compare {SCRIPTED} {0} {0} {flags}",
        player("consult")
    ));
    let ran = ran
        .exits(0)
        .says("this slot's limit for an episode, $0.03, is used up");
    let table: Vec<_> = ran
        .stdout
        .lines()
        .skip_while(|line| !line.starts_with("calls"))
        .take(3)
        .collect();
    insta::assert_snapshot!(table.join("\n"));
    assert!(sandbox.read("out/report.html").contains("$0.12"));
    let model = |episode| {
        sandbox.lines(&format!("out/episode-000{episode}/llm_calls_0.jsonl"))[0]["model"].clone()
    };
    assert_eq!([model(1), model(2)], ["big", "small"]);
}

#[test]
fn a_fixture_holds_its_recording_and_certifies_offline() {
    let (sandbox, upstream) = Sandbox::with_game(&["asks-a-model"]).with_an_upstream();
    let line = "certify game.json --runtime process --only snapshots,determinism -o out";
    sandbox
        .run(&format!(
            "{line} {} --llm-model m --update-snapshots",
            upstream.flag
        ))
        .exits(0);
    let path = "certification/hide-and-guess/certification.json";
    let (text, fixture) = (sandbox.read(path), sandbox.json(path));
    assert!(
        fixture["format"] == 2 && fixture["results"]["remarks"][0].is_string(),
        "{fixture}"
    );
    sandbox
        .run(&format!(
            "{line} {} --llm-model m --update-snapshots",
            upstream.flag
        ))
        .exits(0);
    drop(upstream);
    sandbox
        .run(&format!("{line} --update-snapshots"))
        .exits(0)
        .says("1 of 1 fixture matched");
    assert_eq!(sandbox.read(path), text);

    sandbox.write(path, text.replace("Sum it up.", "Sum it all up."));
    sandbox
        .run(line)
        .exits(1)
        .says("snapshot_mismatch")
        .says("recorded: Sum it all up.");
}

#[test]
fn mistakes_are_found_before_anything_is_played() {
    let sandbox = Sandbox::new();
    sandbox.write("notes.txt", "my notes\n");
    sandbox.write("prompt.txt", "Play.\n---\n{{stat}}\n");
    let local = "--llm-upstream http://127.0.0.1:1";
    let mut screens = String::new();
    for flags in [
        "--llm-budget 1".to_owned(),
        "--llm-record calls.jsonl".to_owned(),
        "--llm-replay missing.jsonl".to_owned(),
        "--llm-prompt prompt.txt".to_owned(),
        local.to_owned(),
        format!("--llm-upstream http://me:{KEY}@127.0.0.1:1"),
        format!("{local} --llm-api-key-env {KEY}"),
        format!("{local} --llm-record notes.txt"),
        format!("{local} --llm-model 2:m"),
        format!("{local} --llm-price 5"),
    ] {
        let screen = sandbox
            .run(&format!("run-episode at-bat llm {flags}"))
            .screen();
        assert!(!screen.contains(KEY), "{screen}");
        screens += &format!("$ {flags}\n{screen}\n");
    }
    insta::assert_snapshot!(screens);
    sandbox
        .run(&format!("run-episode at-bat random {local}"))
        .exits(0)
        .says("no call reached the relay");
}

#[test]
#[ignore = "needs Docker"]
fn containers_reach_it_fresh_or_reused_and_hold_no_key() {
    let (sandbox, upstream) = Sandbox::with_contained_game(&["asks-a-model"]).with_an_upstream();
    let run = "--run scripted --run player --run report --run consult";
    let line = format!(
        "run-episode game.json {} {run} --use-llm {} -n 3 -j 1 --json",
        scripted_image(),
        upstream.flag
    );
    for (folder, flag) in [("fresh", ""), ("reused", "--reuse-containers")] {
        let summary = sandbox
            .run(&format!("{line} {flag} -o {folder}"))
            .exits(0)
            .json();
        assert_eq!(
            json!([
                summary["llm_total"]["calls"],
                summary["llm_total"]["refused_calls"]
            ]),
            json!([36, 0])
        );
        let env = |episode| {
            environment(
                &sandbox,
                &format!("{folder}/episode-000{episode}/logs/policy_agent_0.log"),
            )
        };
        assert_ne!(
            env(1)["COWORLD_LLM_ENDPOINT"],
            env(2)["COWORLD_LLM_ENDPOINT"]
        );
        // A log would show the key as this.
        assert!(
            env(1)
                .as_object()
                .unwrap()
                .values()
                .all(|value| value != "***")
        );
    }
    // Bundled players have no network at all, unless they call out.
    let line = format!(
        "run-episode {NINTH} llm heuristic --runtime docker {} --llm-model m -o ours --json",
        upstream.flag
    );
    assert_eq!(
        sandbox.run(&line).exits(0).json()["own_fallbacks"],
        json!([0, 0])
    );
}

#[test]
#[ignore = "needs Docker"]
fn on_a_hub_a_policy_with_no_way_out_calls_within_its_owners_budget() {
    let (sandbox, upstream) = Sandbox::with_contained_game(&[]).with_an_upstream();
    sandbox
        .run("admin league create game.json --id spring --pairs 2")
        .exits(0);
    let hub = sandbox.serve(&format!("{} --llm-user-budget 9", upstream.flag));
    let (ada, bob) = (sandbox.token("ada"), sandbox.token("bob"));
    // Its certification takes 20 calls, and its first episode five more.
    sandbox.run("admin llm-budget ada 0.27").exits(0);
    let upload = format!(
        "upload-policy {} -n bot --run scripted --run player --run consult --use-llm",
        scripted_image()
    );
    sandbox.run_against(&hub.url, &ada, &upload).exits(0);
    sandbox
        .run_against(&hub.url, &ada, "submit bot --league spring --wait")
        .exits(0);
    // Episode 1 is its certification.
    wait_until("both pairs", || {
        (hub.get("", "/api/episodes/5").status == 200).then_some(())
    });

    assert_eq!(sandbox.paid_calls().len(), 27);
    assert_eq!(
        hub.get(&ada, "/api/llm-budget").is(200),
        json!({"user": "ada", "budget_usd": 0.27, "spent_usd": 0.27})
    );
    assert_eq!(hub.get(&bob, "/api/llm-budget").is(200)["budget_usd"], 9.0);
    assert_eq!(
        hub.get(&ada, "/api/episodes/2/llm-calls/0")
            .text
            .matches(r#""cost_usd":0.01"#)
            .count(),
        5
    );
    assert!(
        hub.get(&ada, "/api/episodes/4/llm-calls/0")
            .text
            .contains("spend_limit")
    );
    hub.get(&bob, "/api/episodes/2/llm-calls/0").is(404);

    // Whoever asks for an episode pays for a rival's five calls in it.
    let roster = ["ada/bot", "bot"].map(|name| json!({"player": {"policy_ref": name}}));
    let request = json!({"target": {"league_id": "spring"}, "roster": roster});
    hub.post(&bob, "/observatory/v2/experience-requests", request)
        .is(200);
    let spent = |token: &str| hub.get(token, "/api/llm-budget").is(200)["spent_usd"].take();
    wait_until("its cost", || (spent(&bob) != 0.0).then_some(()));
    assert_eq!([spent(&ada), spent(&bob)], [0.27, 0.05]);
    sandbox.assert_the_key_is_not_in("home");
}
