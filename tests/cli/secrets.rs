//! A secret reaches its own slot and nothing else.

use crate::support::*;

const SECRET: &str = "sk-test-0123456789abcdef";

#[test]
fn a_secret_reaches_only_its_slot_and_is_masked_everywhere() {
    let sandbox = Sandbox::new()
        .env("API_KEY", SECRET)
        .env("ALIAS", SECRET)
        .env("SANDLOT_TOKEN", "t");
    let (own, other) = (
        player("print=API_KEY print=COWORLD_PLAYER_WS_URL play exit=1"),
        player("report play"),
    );
    let line = format!(
        "run-episode bottom-of-the-ninth {own} {other} --secret-env 0:API_KEY --env MODE=fast --seed 987654321 --follow --trace -o out"
    );
    let ran = sandbox.run(&line).exits(1).says("--secret-env 0:API_KEY");
    assert!(
        sandbox
            .read("out/logs/policy_agent_0.log")
            .starts_with("<***>\n<ws://")
    );

    let env = &sandbox.json("out/logs/policy_agent_1.log")["env"];
    assert!(
        ["API_KEY", "ALIAS", "SANDLOT_TOKEN"]
            .iter()
            .all(|name| env[name].is_null())
            && env["MODE"] == "fast"
    );
    assert!(
        !(env.to_string() + &sandbox.read("out/trace_1.jsonl")).contains("987654321"),
        "the seed leaked"
    );

    let tokens = sandbox.json("out/config.json")["tokens"].clone();
    let files = sandbox
        .files("out")
        .into_iter()
        .filter(|file| file != "config.json");
    let everything = files.fold(ran.stdout + &ran.stderr, |all, file| {
        all + &sandbox.read(&format!("out/{file}"))
    });
    for hidden in [
        SECRET,
        tokens[0].as_str().unwrap(),
        tokens[1].as_str().unwrap(),
    ] {
        assert!(!everything.contains(hidden), "{hidden}");
    }
}

#[test]
fn a_secret_for_every_slot_is_warned_of_when_the_players_differ() {
    let sandbox = Sandbox::with_game(&[]);
    sandbox.write(
        "keys.env",
        format!("\u{feff}export API_KEY=\"{SECRET}\"\r\n"),
    );
    let line = format!(
        "run-episode game.json {} --runtime process --secret-env-file keys.env",
        player("print=API_KEY play")
    );
    assert!(!sandbox.run(&line).exits(0).stderr.contains("warning"));
    assert_eq!(sandbox.read("results/logs/policy_agent_1.log"), "<***>\n");
    assert_eq!(
        sandbox.read("results/logs/game.stdout.log"),
        "tokens: [\"***\",\"***\"]\n"
    );
    sandbox
        .run(&format!("{line} bot"))
        .exits(0)
        .says("API_KEY goes to every slot");
}
