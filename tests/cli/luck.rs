//! Comparisons, tournaments and leagues with the luck taken out.

use serde_json::{Value, json};

use crate::hub_loop::Team;
use crate::rules::with_race;
use crate::support::*;

const NINTH: &str = "bottom-of-the-ninth";
const QUICK: &str = "--set innings=2 --seed 1 --runtime embedded --json";

fn width(interval: &Value) -> f64 {
    interval[1].as_f64().unwrap() - interval[0].as_f64().unwrap()
}

fn lucks(sandbox: &Sandbox, folder: &str) -> Vec<Value> {
    let mut records = sandbox.lines(&format!("{folder}/episodes.jsonl"));
    records.sort_by_key(|record| record["episode"].as_u64());
    records.iter().map(|it| it["luck"].clone()).collect()
}

#[test]
fn the_verdict_rests_on_the_adjusted_score_and_the_plain_figures_stay() {
    let sandbox = Sandbox::new();
    let compare = |flags: &str| {
        let line = format!("compare {NINTH} equilibrium heuristic {QUICK} {flags}");
        sandbox.run(&line).exits(0).json()
    };
    let (adjusted, plain) = (compare("-n 40 -o out"), compare("-n 40 --plain"));
    for key in [
        "score",
        "pentanomial",
        "elo",
        "elo_interval",
        "los",
        "margin",
    ] {
        assert_eq!(adjusted[key], plain[key], "{key}");
    }
    assert_eq!(
        [&adjusted["finding"], &plain["finding"]],
        ["better", "unclear"]
    );
    assert!(plain["adjusted"].is_null());
    assert!(3.0 * width(&adjusted["adjusted"]["elo_interval"]) < width(&plain["elo_interval"]));
    // The records have their luck, which a resumed run must pass over when it is told to.
    assert!(compare("-n 40 -o out --resume --plain")["adjusted"].is_null());

    let [quick, slow] = ["", "--plain"].map(|flag| compare(&format!("--sprt -60,0 {flag}")));
    assert_eq!([&quick["verdict"], &slow["verdict"]], ["H1", "H1"]);
    assert!(2 * quick["pairs"].as_u64().unwrap() < slow["pairs"].as_u64().unwrap());
}

#[test]
fn every_runtime_finds_the_same_luck() {
    let sandbox = with_race("");
    for (name, contest) in [
        (
            "ninth",
            "bottom-of-the-ninth heuristic random --set innings=2",
        ),
        ("at-bat", "at-bat heuristic random"),
        ("race", "bin:race quick slow"),
    ] {
        let [child, embedded] = ["process", "embedded"].map(|runtime| {
            let flags = format!("--runtime {runtime} --set action_timeout_seconds=300 --seed 3");
            let folder = format!("{name}-{runtime}");
            sandbox
                .run(&format!("compare {contest} {flags} -n 2 -o {folder}"))
                .exits(0);
            lucks(&sandbox, &folder)
        });
        assert_eq!(child, embedded, "{name}");
        assert!(
            child
                .iter()
                .all(|luck| luck.as_f64().is_some_and(|it| it != 0.0))
        );
    }
}

#[test]
fn only_a_game_with_a_value_function_and_two_sides_is_adjusted() {
    let sandbox = Sandbox::new();
    for contest in [
        "bot-arena heuristic random --set ticks=20 -n 1",
        "at-bat heuristic random --opponent random -n 3",
    ] {
        let line = format!("compare {contest} --runtime embedded --json");
        assert_eq!(
            sandbox.run(&line).json().get("adjusted"),
            Some(&Value::Null)
        );
    }
}

#[test]
fn where_all_was_luck_the_sides_are_level() {
    let line = "compare at-bat equilibrium heuristic --runtime embedded --seed 1 -n 60";
    let ran = Sandbox::new().run(line).exits(0);
    ran.says("came out level in each of 60 pairs, but for luck");
}

#[test]
fn a_value_function_that_adds_noise_decides_nothing() {
    let sandbox = Sandbox::new();
    // Slot 0 always wins, and is said to have had a luck that its action and its seed decide.
    let rules = r#"
while read -r request; do
  case "$request" in
    *'"describe"'*) echo '{"protocol": 1, "name": "noise", "slots": 2}' ;;
    *'"start"'*) echo '{"asks": [{"slot": 0, "ask": "say", "view": 0, "legal": [{"n": 1}, {"n": 2}]}]}' ;;
    *'"n":1'*) echo '{"asks": [], "scores": [1, 0], "luck": 0.4}' ;;
    *'"n":2'*) echo '{"asks": [], "scores": [1, 0], "luck": -0.4}' ;;
    *) echo '{"view": null}' ;;
  esac
done"#;
    sandbox.write("rules.sh", rules);
    let contest = "'cmd:sh rules.sh' random drill:garbage --seed 1 -n 12 --json";
    let compared = sandbox.run(&format!("compare {contest}")).json();
    assert_eq!(compared["adjusted"]["decides"], false);
    let table = sandbox.run(&format!("tournament {contest}")).json();
    assert_eq!(table["standings"][0]["adjusted"]["decides"], false);
}

#[test]
fn a_program_under_another_name_has_no_known_mix() {
    let sandbox = Sandbox::new();
    let player = format!("'cmd:{SANDLOT} player random'");
    let line = format!("compare at-bat {player} {player} -n 2 -o out");
    sandbox.run(&line).exits(0);
    assert_eq!(lucks(&sandbox, "out"), [0.0; 4]);
}

#[test]
#[ignore = "needs Python"]
fn rules_in_python_tell_their_luck() {
    let sandbox = Sandbox::new();
    let page = std::fs::read_to_string(format!("{ROOT}/docs/reference/sdk.md")).unwrap();
    let (_, rules) = page.split_once("```python\n").unwrap();
    sandbox.write("bet.py", rules.split_once("```").unwrap().0);
    let compare = |rest: &str| sandbox.run(&format!("compare py:bet.py {rest} --seed 1 --json"));
    let embedded = compare("random random -n 3 --runtime embedded -o embedded");
    assert!(embedded.exits(0).json()["adjusted"].is_object());
    compare("random random -n 3 -o process").exits(0);
    assert_eq!(lucks(&sandbox, "process"), lucks(&sandbox, "embedded"));
    // The values are exact, so an episode's points less its luck are its chance before the draw.
    for record in sandbox.lines("process/episodes.jsonl") {
        let chance = record["scores"][0].as_f64().unwrap() - record["luck"].as_f64().unwrap();
        assert!(
            [0.4, 0.5, 0.6].iter().any(|it| (it - chance).abs() < 1e-12),
            "{record}"
        );
    }
    sandbox.write("bet.py", sandbox.read("bet.py").replace("1 - slot)", "7)"));
    sandbox
        .run("run-episode py:bet.py")
        .exits(1)
        .says("from 0 to 1");
}

#[test]
fn a_tournament_ranks_by_the_adjusted_rating() {
    let sandbox = Sandbox::new();
    let line = format!("tournament {NINTH} random heuristic equilibrium {QUICK} -n 60");
    let table = sandbox.run(&format!("{line} -o out")).exits(0).json();
    let standings = table["standings"].as_array().unwrap();
    assert_eq!(standings[2]["player"], "random");
    assert!(standings.is_sorted_by_key(|it| -it["adjusted"]["rating"].as_f64().unwrap()));
    for own in standings {
        assert!(1.5 * width(&own["adjusted"]["rating_interval"]) < width(&own["rating_interval"]));
    }
    let csv = sandbox.read("out/standings.csv");
    assert!(
        csv.lines()
            .next()
            .unwrap()
            .ends_with(",adjusted_rating_high")
    );
    let plain = sandbox.run(&format!("{line} --plain")).exits(0).json();
    assert_eq!(plain["cross_table"], table["cross_table"]);
    assert!(plain["adjusted_cross_table"].is_null() && plain["standings"][0]["adjusted"].is_null());
}

#[test]
fn a_league_takes_out_the_luck_of_its_own_episodes() {
    let team = Team::new("");
    let house = "--house equilibrium --house random --no-certify --set innings=2";
    let create = format!("admin league create {NINTH} --id spring --pairs 12 {house}");
    team.sandbox.run(&create).exits(0);
    let leader = team.board_after(24)["standings"][0].take();
    let mut adjusted = 0.0;
    for id in 1..=24 {
        let episode = team.hub.get("", &format!("/api/episodes/{id}")).is(200);
        let outcome = &episode["outcome"];
        let points = outcome["half_points"].as_f64().unwrap() / 2.0;
        let own = points - outcome["luck"].as_f64().unwrap();
        let is_first = episode["entrants"][0]["label"] == leader["label"];
        adjusted += if is_first { own } else { 1.0 - own } / 24.0;
    }
    assert!((leader["adjusted"]["score"].as_f64().unwrap() - adjusted).abs() < 1e-9);
    assert_eq!(leader["pairs"], json!(12));
}
