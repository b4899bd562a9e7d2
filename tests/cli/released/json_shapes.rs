//! The keys of every `--json` output, and the types of their values.
//!
//! Each case fixes its seed and gives players ample time, so that its shape does not depend on
//! chance or on the machine's load.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::assert_unchanged;
use super::help::every_help;
use crate::formats::with_the_sample_store;
use crate::hub::{column, image};
use crate::hub_loop::{Team, house_request, with};
use crate::support::docker::scripted_image;
use crate::support::hub::text;
use crate::support::{ROOT, Ran, Sandbox};

const EMBEDDED: &str = "--runtime embedded --seed 1 --jobs 1";
const PATIENT: &str = "--seed 1 --set action_timeout_seconds=300";

/// For each path in a document, such as `.steps[].id`, the types of the values found there.
type Shape = BTreeMap<String, BTreeSet<&'static str>>;

fn add_to_shape(shape: &mut Shape, path: &str, value: &Value) {
    let type_name = match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "float",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(items) => {
            for item in items {
                add_to_shape(shape, &format!("{path}[]"), item);
            }
            "array"
        }
        Value::Object(fields) => {
            for (key, field) in fields {
                add_to_shape(shape, &format!("{path}.{key}"), field);
            }
            "object"
        }
    };
    shape.entry(path.to_owned()).or_default().insert(type_name);
}

/// Pins a run's exit code and the shape of its output. `name` is `VERB` or `VERB.CASE`, with `_`
/// between the words of a verb.
fn assert_shape(name: &str, ran: Ran) {
    let mut text = format!("exit {}\n", ran.code.unwrap());
    if ran.stdout.is_empty() {
        text.push_str("nothing on stdout\n");
    } else {
        let mut shape = Shape::new();
        add_to_shape(&mut shape, "$", &ran.json());
        for (path, types) in shape {
            text.push_str(&format!("{path}: {}\n", Vec::from_iter(types).join(" | ")));
        }
    }
    // The test harness shows this only if the test fails.
    eprintln!("{name}:\n{}", ran.stderr);
    assert_unchanged("json", name, &text);
}

impl Sandbox {
    fn assert_shape(&self, name: &str, line: &str) {
        assert_shape(name, self.run(&format!("{line} --json")));
    }
}

#[test]
fn every_verb_that_takes_the_flag_has_a_pinned_shape() {
    let snapshots = Sandbox::new().files(&format!("{ROOT}/tests/cli/released/snapshots/json"));
    let mut helps = every_help();
    helps.retain(|help| help.sub_verbs.is_empty() && help.text.contains("--json"));
    assert!(!helps.is_empty());
    for help in helps {
        let prefix = format!("{}.", help.verb.replace(' ', "_"));
        let is_pinned = snapshots.iter().any(|file| file.starts_with(&prefix));
        assert!(is_pinned, "no snapshot shows `{} --json`", help.verb);
    }
}

#[test]
fn episodes() {
    let sandbox = Sandbox::new();
    for game in ["bottom-of-the-ninth", "at-bat", "bot-arena"] {
        let line = format!("run-episode {game} {EMBEDDED} -o {game}");
        sandbox.assert_shape(&format!("run-episode.{game}"), &line);
    }
    let batch = format!("run-episode at-bat heuristic random {PATIENT} -n 2 --jobs 1 -o batch");
    sandbox.assert_shape("run-episode.process", &batch);
    sandbox.assert_shape("run-episode.unknown-game", "run-episode no-such-game");
    sandbox.assert_shape("run-episode.misuse", "run-episode at-bat -n 0");
    sandbox.assert_shape(
        "run-episode.no-engine",
        "run-episode at-bat --runtime docker",
    );
    sandbox.assert_shape(
        "scrimmage",
        &format!("scrimmage at-bat random {PATIENT} -o scrimmage"),
    );
    sandbox.assert_shape(
        "play",
        &format!("play at-bat heuristic random {PATIENT} -o play"),
    );
}

#[test]
fn failed_episodes() {
    let line = format!("run-episode game.json --runtime process {PATIENT}");
    Sandbox::with_game(&["crash"]).assert_shape("run-episode.game-fails", &line);
    Sandbox::with_game(&["blames-slot-1"]).assert_shape("run-episode.player-fails", &line);
}

#[test]
fn contests() {
    let sandbox = Sandbox::new();
    let ninth = format!("bottom-of-the-ninth heuristic random --set innings=2 {EMBEDDED}");
    sandbox.assert_shape(
        "compare.pairs",
        &format!("compare {ninth} --pairs 40 -o pairs"),
    );
    sandbox.assert_shape(
        "compare.sprt",
        &format!("compare {ninth} --sprt 0,150 -o sprt"),
    );
    let blocks = format!("compare bot-arena heuristic random --set ticks=40 {EMBEDDED}");
    sandbox.assert_shape("compare.blocks", &format!("{blocks} --blocks 2 -o blocks"));
    sandbox.assert_shape(
        "tournament",
        &format!("tournament {ninth} --pairs 40 -o tournament"),
    );
    sandbox.assert_shape(
        "compare.metric",
        &format!("compare {ninth} --pairs 40 --metric scores --estimate 1 -o metric"),
    );
    sandbox.assert_shape("review.replay", "review pairs/episode-0001");
    sandbox.assert_shape("review.batch", "review pairs");
    sandbox.assert_shape("solve.ninth", "solve bottom-of-the-ninth --set innings=2");
    sandbox.assert_shape(
        "exploit.ninth",
        &format!("exploit bottom-of-the-ninth random --set innings=2 {EMBEDDED} -n 30 -o ninth"),
    );
    sandbox.assert_shape("solve", "solve at-bat");
    sandbox.assert_shape(
        "exploit",
        &format!("exploit at-bat random {EMBEDDED} -n 400 -o exploit"),
    );
}

#[test]
fn calls_to_models() {
    let (sandbox, upstream) = Sandbox::with_game(&["asks-a-model"]).with_an_upstream();
    let flags = format!("--runtime process {PATIENT} {}", upstream.flag);
    sandbox.assert_shape(
        "run-episode.relay",
        &format!("run-episode game.json {flags} -o one"),
    );
    sandbox.assert_shape(
        "compare.relay",
        &format!("compare game.json bot bot {flags} --pairs 1 -o two"),
    );
}

#[test]
fn a_tuning() {
    let tune = "tune game.json 'cmd:./scripted player aim' --runtime process --seed 1";
    let small = "--opponent bot --slots 1 --pairs 1 --test-pairs 8 --steps 12";
    let line = format!("{tune} {small} --param AIM=0..10 --integer AIM --start AIM=4 -o out");
    Sandbox::with_game(&[]).assert_shape("tune", &line);
}

#[test]
fn a_contest_in_which_nothing_counts() {
    let sandbox = Sandbox::with_game(&["crash"]);
    let rest = format!("game.json bot bot --runtime process --pairs 1 --jobs 1 {PATIENT}");
    sandbox.assert_shape("compare.void", &format!("compare {rest} -o compare"));
    sandbox.assert_shape(
        "tournament.void",
        &format!("tournament {rest} -o tournament"),
    );
}

#[test]
fn checks_and_certifications() {
    let sandbox = Sandbox::with_game(&["crash"]);
    sandbox.assert_shape("check.passes", "check at-bat");
    sandbox.assert_shape("certify.chosen-steps", "certify at-bat --only matriculate");
    sandbox.assert_shape("certify.game-fails", "certify game.json --runtime process");
    sandbox.edit("game.json", |manifest| manifest["game"]["name"] = 7.into());
    sandbox.assert_shape("check.fails", "check game.json");
    sandbox.assert_shape(
        "certify.manifest-fails",
        "certify game.json --runtime process",
    );
}

#[test]
fn this_machine() {
    let sandbox = Sandbox::new();
    sandbox.assert_shape("doctor", "doctor");
    sandbox.assert_shape("clean", "clean");
}

#[test]
fn policies_on_this_machine() {
    let sandbox = Sandbox::new();
    sandbox.write("bot.txt", "123");
    let described = "--tag team=red --env LEVEL=3 --secret-env API_KEY=a-long-secret";
    let demanding = "--cpu 1 --cpu-limit 2 --memory 1Gi --gpu 1 --instance-type large";
    sandbox.assert_shape(
        "upload-policy.command",
        &format!("upload-policy cmd:true -n bot {described} {demanding} --startup-port 8000"),
    );
    sandbox.assert_shape(
        "upload-policy.bundled",
        "upload-policy random --game at-bat -n bundled",
    );
    sandbox.assert_shape("upload-policy.file", "upload-policy --file bot.txt -n file");
    sandbox.assert_shape("policies_list", "policies list");
    sandbox.assert_shape("policies_show", "policies show bot");
    sandbox.assert_shape("policies_show.unknown", "policies show nobody");
    sandbox.assert_shape(
        "policies_secrets",
        "policies secrets bot --secret-env B=another-secret",
    );
    sandbox.assert_shape("policies_remove", "policies remove bot");
}

#[test]
fn policies_on_a_hub() {
    let sandbox = with_the_sample_store();
    let hub = sandbox.serve("");
    let token = sandbox.token("ada");
    sandbox.write("bot.tar", image(&["layer"], false));
    for (name, line) in [
        (
            "upload-policy.hub",
            "upload-policy bot.tar -n bot --secret-env API_KEY=a-long-secret",
        ),
        ("policies_list.hub", "policies list"),
        ("policies_show.hub", "policies show bot"),
        ("submit", "submit bot --league sample"),
        ("policies_remove.hub", "policies remove bot"),
    ] {
        assert_shape(
            name,
            sandbox.run_against(&hub.url, &token, &format!("{line} --json")),
        );
    }
}

#[test]
fn the_loop_on_a_hub() {
    let team = Team::new("");
    team.play_a_league();
    team.upload_a_policy(&team.ada, "mine");
    team.admit(&team.ada, "mine");
    let played = team.play(
        &team.ada,
        with(
            house_request(1),
            serde_json::json!({"game_config_overrides": {"seed": 1}}),
        ),
    );
    let (id, episode) = (text(&played["id"]), text(&played["episodes"][0]["id"]));
    let again = with(
        house_request(1),
        serde_json::json!({"idempotency_key": "k", "game_config_overrides": {"seed": 1}}),
    );
    team.sandbox.write("request.json", again.to_string());
    team.play(&team.ada, again);
    team.write_a_game(&team.ada);
    let game = team.upload_the_game(&team.ada, "");
    // With no engine its certification begins again and again, which would show in the answers.
    team.set("UPDATE games SET state = 'certified'");
    for (name, line) in [
        ("xp-request_create", "xp-request create request.json"),
        ("xp-request_list", "xp-request list"),
        ("xp-request_get", &format!("xp-request get {id}")),
        (
            "xp-request_episodes",
            &format!("xp-request episodes {id} --view results"),
        ),
        ("xp-request_cancel", &format!("xp-request cancel {id}")),
        ("episodes.one", &format!("episodes {episode}")),
        ("episodes.list", "episodes --round round_1"),
        ("episode-stats", &format!("episode-stats {episode}")),
        ("replays.list", "replays --round round_1"),
        ("replays.saved", "replays --round round_1 -o saved"),
        ("leagues", "leagues"),
        ("divisions", "divisions"),
        ("results.league", "results league_spring"),
        ("results.division", "results div_spring"),
        ("results.round", "results round_1"),
        ("rounds", "rounds"),
        ("submissions", "submissions"),
        ("memberships", "memberships"),
        ("retire-membership", "retire-membership lpm_3"),
        ("list", "list"),
        ("show", &format!("show {game}")),
        ("status", &format!("status {game}")),
        (
            "retry-certification",
            &format!("retry-certification {game}"),
        ),
        ("images", "images"),
        ("secret_put", "secret put hide-and-guess map game.json"),
        ("secret_list", "secret list hide-and-guess"),
        ("secret_delete", "secret delete hide-and-guess map"),
        ("remove-coworld", &format!("remove-coworld {game}")),
        (
            "upload-coworld",
            "upload-coworld game.json --no-wait-hosted-smoke",
        ),
    ] {
        assert_shape(name, team.run(&team.ada, &format!("{line} --json")));
    }
    // A request that has ended takes one line.
    assert_shape(
        "xp-request_watch",
        team.run(&team.ada, &format!("xp-request watch {id} --jsonl")),
    );
}

#[test]
fn administration() {
    let sandbox = with_the_sample_store();
    sandbox.assert_shape("admin_token_create", "admin token create ada");
    sandbox.assert_shape("admin_token_list", "admin token list");
    sandbox.assert_shape("admin_llm-budget", "admin llm-budget ada 2.5");
    sandbox.assert_shape("admin_token_revoke", "admin token revoke ada");

    // A rejection takes an engine and a payment takes a provider, so both go straight into the store.
    let rejected = r#"INSERT INTO entrants (league, label, status, report)
        VALUES ('sample', 'bot:v1', 'rejected', '[{"id": "plays", "status": "fail", "lines": ["x"]}]')
        RETURNING label"#;
    assert_eq!(column(&sandbox, rejected), ["bot:v1"]);
    for id in ["arrived", "lost"] {
        let unsettled = format!(
            "INSERT INTO payments (id, account, credits)
             SELECT '{id}', id, 1 FROM accounts WHERE kind != 'user' LIMIT 1 RETURNING id"
        );
        assert_eq!(column(&sandbox, &unsettled), [id]);
    }
    sandbox.assert_shape("admin_league_list", "admin league list");
    sandbox.assert_shape("admin_league_show", "admin league show sample");
    sandbox.assert_shape("admin_league_retire", "admin league retire sample random");
    sandbox.assert_shape("admin_league_close", "admin league close sample");
    sandbox.assert_shape("admin_payment_list", "admin payment list");
    sandbox.assert_shape("admin_payment_confirm", "admin payment confirm arrived");
    sandbox.assert_shape("admin_payment_dismiss", "admin payment dismiss lost");
}

#[test]
#[ignore = "needs Docker"]
fn images_and_leagues() {
    let sandbox = Sandbox::with_contained_game(&[]);
    let upload = format!(
        "upload-policy {} -n bot --run scripted --run player",
        scripted_image()
    );
    sandbox.assert_shape("upload-policy.image", &upload);
    sandbox.run("policies remove bot").exits(0);

    let create =
        "admin league create game.json --id spring --pairs 1 --set action_timeout_seconds=9";
    sandbox.assert_shape("admin_league_create", create);
    let hub = sandbox.serve("");
    let token = sandbox.token("ada");
    sandbox
        .run_against(&hub.url, &token, &format!("{upload} --run exit=1"))
        .exits(0);
    let submit = "submit bot --league spring --wait --json";
    assert_shape(
        "submit.rejected",
        sandbox.run_against(&hub.url, &token, submit),
    );
}
