//! `bridge`. `sandlot-train` tests whole episodes of it.

use serde_json::{Value, json};

use crate::support::*;

fn bridge(arguments: &str, input: &str) -> Ran {
    let sandbox = Sandbox::new();
    sandbox.write("input", input);
    let line = format!("-c '\"$0\" bridge {arguments} <input' {SANDLOT}");
    sandbox.spawn(sandbox.command("sh", &line)).finish()
}

#[test]
fn each_request_gets_one_line_and_a_wrong_move_is_asked_again() {
    let step =
        |id: u64, response: &str| json!({"kind": "step", "decision_id": id, "response": response});
    let requests = [
        json!({"kind": "reset", "seed": "s1", "players": 2}),
        json!({"kind": "encode"}),
        step(0, r#"{"choice": "power"}"#),
        step(7, r#"{"choice": "slider"}"#),
        step(0, r#"{"choice": "slider"}"#),
        json!({"kind": "teacher"}),
    ];
    let input = format!(
        "\u{feff}{}\r\n\r\n",
        requests.map(|it| it.to_string()).join("\r\n")
    );
    let ran = bridge("at-bat", &input).exits(0);
    let mut lines = String::new();
    for line in ran.stdout.lines() {
        let mut reply: Value = serde_json::from_str(line).unwrap();
        // The rules are long, and are pinned where they are written.
        if let Some(rules) = reply.pointer_mut("/messages/0/content") {
            assert!(rules.take().as_str().unwrap().contains("knuckleball"));
        }
        if let Some(observation) = reply.get_mut("observation") {
            *observation = json!([observation["decision_id"], observation["seat"]]);
        }
        lines += &format!("{reply}\n");
    }
    insta::assert_snapshot!(lines);
}

#[test]
fn a_request_that_cannot_be_answered_ends_it_with_the_line_and_the_reason() {
    let reset = r#"{"kind": "reset", "seed": "1", "players": 2}"#;
    let long = "x".repeat(2 << 20);
    for (arguments, input, said) in [
        (
            "at-bat",
            r#"{"kind": "encode"}"#,
            "line 1 of the input: the first request",
        ),
        (
            "at-bat",
            &format!("{reset}\n{{\"kind\": \"say\"}}"),
            "line 2 of the input: unknown variant `say`",
        ),
        ("at-bat", &long, "less than 1 MiB"),
        (
            "bot-arena --variant game-2",
            reset,
            "players must be 7, not 2",
        ),
        ("bot-arena gaem-2", "", "game-2"),
        ("at-bat --teacher llm", "", "no pure policy `llm`"),
    ] {
        bridge(arguments, input).exits(1).says(said);
    }
}
