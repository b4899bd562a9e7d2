//! A number means its value however it is spelt, and a text stays as it was typed.

use serde_json::json;

use crate::support::*;

#[test]
fn the_game_gets_each_value_as_the_type_that_it_declares() {
    let sandbox = Sandbox::with_game(&[]);
    sandbox.edit("game.json", |game| {
        for (name, kind) in [
            ("rounds", "integer"),
            ("size", "integer"),
            ("level", "string"),
        ] {
            game["game"]["config_schema"]["properties"][name] = json!({"type": kind});
        }
        game["game"]["config_schema"]["properties"]["tokens"]["maxItems"] = json!(2.0);
        game["variants"][0]["game_config"] = json!({"size": 9.0, "num_agents": 2.0});
    });
    let run = "run-episode game.json --runtime process --variant default -o out";
    sandbox
        .run(&format!("{run} --set rounds=1e2 --set level=1.20"))
        .exits(0);
    let config = sandbox.json("out/config.json");
    assert_eq!(
        json!([config["rounds"], config["size"], config["level"]]).to_string(),
        r#"[100,9,"1.20"]"#
    );
    sandbox
        .run(&format!("{run} --set rounds=18446744073709551617"))
        .exits(1)
        .says("cannot be kept exactly");
    sandbox
        .run("check game.json")
        .exits(1)
        .says("as 2 and not 2.0");
}

#[test]
fn a_fixture_counts_whatever_the_case_of_its_name_and_the_spelling_of_its_numbers() {
    let sandbox = Sandbox::with_game(&[]);
    sandbox.write(
        "fixtures/FIRST.JSON",
        r#"{"format": 1.0, "seed": 1e1, "players": ["bot", "bot"]}"#,
    );
    let certify = "certify game.json --runtime process --fixtures fixtures --update-snapshots";
    sandbox.run(certify).exits(0);
    assert_eq!(sandbox.files("fixtures"), ["FIRST.JSON"]);
    let fixture = sandbox.json("fixtures/FIRST.JSON");
    assert!(
        fixture["seed"] == 10 && fixture["results"]["scores"].is_array(),
        "{fixture}"
    );
}

#[test]
fn a_replay_verifies_after_a_tool_has_written_its_numbers_as_floats() {
    let sandbox = Sandbox::new();
    sandbox
        .run("run-episode bottom-of-the-ninth -o out")
        .exits(0);
    let integers = regex::Regex::new(r#"(":[0-9]+)([,}])"#).unwrap();
    sandbox.write(
        "floats",
        &*integers.replace_all(&sandbox.read("out/replay"), "$1.0$2"),
    );
    assert!(sandbox.read("floats").contains(r#""slot":0.0"#));
    sandbox.run("replay floats --verify").exits(0);
}
