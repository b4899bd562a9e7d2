//! The player `py:FILE`.

use crate::sharing::assert_as_alone;
use crate::support::*;

const NINTH: &str = "bottom-of-the-ninth";

#[test]
fn a_file_that_is_missing_or_a_game_with_no_asks_is_refused_before_anything_starts() {
    let sandbox = Sandbox::with_game(&[]);
    sandbox
        .run(&format!("run-episode {NINTH} py:bot.py"))
        .exits(1)
        .says("there is no file bot.py");
    sandbox.write("bot.py", "");
    sandbox
        .run(&format!("run-episode {NINTH} bot.py"))
        .exits(1)
        .says("write py:bot.py");
    sandbox
        .run("run-episode game.json py:bot.py --runtime process")
        .exits(1)
        .says("does not declare the ask protocol");
    sandbox
        .run("run-episode at-bat py:bot --runtime process")
        .exits(1)
        .says("write py:bot.py")
        .says("the image py:bot cannot run as a process");
    sandbox
        .run("upload-policy py:missing.py")
        .exits(1)
        .says("there is no file missing.py");
}

#[test]
fn a_manifests_player_keeps_a_name_that_looks_like_a_file() {
    let sandbox = Sandbox::with_game(&[]);
    sandbox.write("bot.py", "open('ran', 'w')");
    sandbox.edit("game.json", |manifest| {
        manifest["game"]["runnable"]["env"]["SANDLOT_ASK_PROTOCOL"] = "1".into();
        let mut player = manifest["player"][0].clone();
        player["id"] = "py:bot.py".into();
        manifest["player"].as_array_mut().unwrap().push(player);
    });
    sandbox
        .run("run-episode game.json py:bot.py --runtime process")
        .exits(0);
    assert!(!sandbox.path("ran").exists());
}

#[test]
#[ignore = "needs Python with websockets"]
fn a_starter_plays_the_same_episode_as_a_function_and_as_a_program() {
    for game in games() {
        let sandbox = Sandbox::new();
        sandbox
            .run(&format!("init player bot --game {game}"))
            .exits(0);
        for (player, output) in [
            ("py:bot/player.py", "a"),
            ("'cmd:python3 bot/player.py'", "b"),
        ] {
            let line = format!("run-episode {game} {player} --max-fallbacks 0 -o {output}");
            sandbox.run(&line).exits(0);
        }
        assert_eq!(sandbox.read("a/replay"), sandbox.read("b/replay"));
    }
}

#[test]
#[ignore = "needs Python"]
fn a_named_function_can_take_the_legal_choices_print_and_import_its_neighbours() {
    let sandbox = Sandbox::new();
    let bot = "\u{feff}from helper import first\r\n\
        def careful(ask, state, dice, legal):\r\n    print('thinking')\r\n    return first(legal)\r\n";
    sandbox.write("my bots/random.py", bot);
    sandbox.write(
        "my bots/helper.py",
        "def first(legal):\n    return {key: all[0] for key, all in legal.items()}\n",
    );
    sandbox.write(
        "json.py",
        "raise SystemExit('this is not the json of Python')",
    );
    sandbox
        .run("run-episode at-bat 'py:my bots/random.py:careful' --max-fallbacks 0 -o out")
        .exits(0);
    assert!(
        sandbox
            .read("out/logs/policy_agent_0.log")
            .starts_with("thinking\n")
    );
    sandbox
        .run("run-episode at-bat 'py:my bots/random.py' heuristic")
        .exits(1)
        .says("has no `decide`");
    sandbox.write("my bots/helper.py", "import no_such_package");
    sandbox
        .run("run-episode at-bat 'py:my bots/random.py' heuristic")
        .exits(1)
        .says("No module named 'no_such_package'")
        .says("set SANDLOT_PYTHON");
}

#[test]
#[ignore = "needs Python"]
fn an_exception_fails_the_slot_with_its_traceback_its_ask_and_the_seed() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "bot.py",
        "def decide(ask, state, dice):\n    return state['wind']\n",
    );
    let ran = sandbox.run("run-episode at-bat heuristic py:bot.py --seed 41 --json");
    let ran = ran
        .exits(1)
        .says("line 2, in decide")
        .says("KeyError: 'wind'");
    let ran = ran
        .says("while answering `swing` (ask 1)")
        .says("--seed 41");
    assert_eq!(
        ran.blame(),
        serde_json::json!(["player_error", "player", 1])
    );
}

/// Each counts its asks, in a different place, and lets the count decide.
const COUNTERS: &str = "
import sys

def pick(legal, count):
    return {key: choices[count % len(choices)] for key, choices in legal.items()}

def remembers(ask, state, dice, legal, memory):
    memory['asks'] = memory.get('asks', dice.randrange(9)) + 1
    print('ask', memory['asks'])
    try:
        sys.stdout.write(b'')
    except TypeError:
        return pick(legal, memory['asks'])

def leaks(ask, state, dice, legal, memory=[]):
    memory.append(ask)
    return pick(legal, len(memory))

def leaks_batch(rows):
    return rows

def together(ask, state, dice, legal):
    return pick(legal, dice.randrange(9))

def together_batch(asks, states, dice, legal):
    print(len(asks))
    return [pick(choices, own.randrange(9)) for choices, own in zip(legal, dice)]

if __name__ == '__main__':
    from sandlot_player import play
    play(together)
";

#[test]
#[ignore = "needs Python with websockets"]
fn functions_that_share_a_process_play_as_they_do_alone() {
    let sandbox = Sandbox::new();
    sandbox.run("init player bot").exits(0);
    sandbox.write("bot/counters.py", COUNTERS);
    let play = |player: &str, shared: Option<u64>| {
        let line = format!(
            "run-episode {NINTH} {player} heuristic --seed 1 -n 10 -j 1 --max-fallbacks 0 --json"
        );
        let ran = sandbox.run(&format!("{line} -o out")).exits(0);
        assert_eq!(ran.json()["shared_episodes"].as_u64(), shared, "{player}");
        sandbox
            .run(&format!("{line} -o alone --no-sharing"))
            .exits(0);
        assert_as_alone(&sandbox);
    };
    play("py:bot/counters.py:leaks", None);
    play("py:bot/counters.py:remembers", Some(9));
    let log = |folder| sandbox.read(&format!("{folder}/episode-0007/logs/policy_agent_0.log"));
    assert!(log("out").starts_with("ask ") && log("out") == log("alone"));
    for player in [
        "py:bot/counters.py:together",
        "'cmd:python3 bot/counters.py'",
    ] {
        play(player, Some(9));
        let name = &sandbox.files("out/shared-logs")[0];
        let sizes = sandbox.read(&format!("out/shared-logs/{name}"));
        assert!(sizes.lines().any(|size| size != "1"), "{player}");
    }
}

#[test]
#[ignore = "needs Docker, the image python:3.12-slim, and Python"]
fn an_uploaded_file_plays_as_it_does_here_and_takes_only_its_own_code_along() {
    let sandbox = Sandbox::with_engine();
    sandbox.write("my bot/arm/__init__.py", "from .grips import GRIPS\n");
    sandbox.write("my bot/arm/grips.py", "GRIPS = ['slider', 'changeup']\n");
    sandbox.write("my bot/arm/pitches.py", "from . import GRIPS as PITCHES\n");
    sandbox.write("my bot/rival.py", "");
    sandbox.write("my bot/key.txt", "not for the image");
    sandbox.write("my bot/requirements.txt", "\u{feff}requests\r\n");
    sandbox.write(
        "my bot/Ace's $HOME.py",
        "import os, arm.pitches\n\
         def throw(ask, state, dice):\n\
         \x20   print(sorted(os.listdir()))\n\
         \x20   return {'choice': dice.choice(arm.pitches.PITCHES)}\n",
    );
    let player = r#""py:my bot/Ace's $HOME.py:throw""#;
    let stored = sandbox
        .run(&format!("upload-policy {player} --json"))
        .exits(0)
        .says("an image with Ace's $HOME.py, arm/__init__.py, arm/grips.py, arm/pitches.py\n")
        .json();
    let name = stored["name"].as_str().unwrap();
    for (player, folder) in [(player, "here"), (&format!("policy:{name}"), "stored")] {
        let flags = format!("--seed 1 --max-fallbacks 0 -o {folder}");
        sandbox
            .run(&format!("run-episode at-bat {player} heuristic {flags}"))
            .exits(0);
    }
    assert_eq!(sandbox.read("stored/replay"), sandbox.read("here/replay"));
    let log = sandbox.read("stored/logs/policy_agent_0.log");
    assert!(log.contains("requirements.txt") && !log.contains("key.txt"));
    sandbox.run(&format!("policies remove {name}")).exits(0);

    sandbox.write("my bot/requirements.txt", "./no-such-package");
    sandbox
        .run(&format!("upload-policy {player}"))
        .exits(1)
        .says("no-such-package");
}
