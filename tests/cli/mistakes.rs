//! Mistakes are answered in a few lines, before anything starts.

use crate::support::*;

#[test]
fn each_mistake_names_its_cause_and_its_fix() {
    let sandbox = Sandbox::with_game(&[]);
    sandbox.write("comma.json", "{\n  \"game\": {},\n}");
    sandbox.write(
        "typo.json",
        sandbox.read("game.json").replace("\"owner\"", "\"onwer\""),
    );
    sandbox.write("bot.py", "");
    sandbox.write("project/coworld_manifest_template.json", "{}");
    sandbox.write("bad.env", "A=1\nsk-1234567890\n");
    let mut screens = String::new();
    for line in [
        "run-episode nowhere.json",
        "run-episode bottom-of-the-nineth",
        "run-episode project/dist/coworld_manifest.json",
        "run-episode comma.json",
        "run-episode typo.json",
        "run-episode game.json",
        "run-episode game.json bot:dev --runtime process",
        "run-episode game.json --runtime embedded",
        "run-episode game.json --runtime process --seed 999 -n 3",
        "run-episode game.json --trace",
        "run-episode bottom-of-the-ninth --variant defualt",
        "run-episode bottom-of-the-ninth random random random",
        "run-episode bottom-of-the-ninth --set innings=12 --set inings=3",
        "run-episode bottom-of-the-ninth heurstic",
        "run-episode bottom-of-the-ninth bot.py",
        "run-episode bottom-of-the-ninth cmd:pyton",
        "run-episode bottom-of-the-ninth cmd:true --runtime embedded",
        "run-episode bottom-of-the-ninth --run x",
        "run-episode bottom-of-the-ninth bot:dev --run 'python bot.py'",
        "run-episode bottom-of-the-ninth --secret-env sk-pasted-without-a-name",
        "run-episode bottom-of-the-ninth --secret-env 2:KEY=value",
        "run-episode bottom-of-the-ninth --secret-env-file bad.env",
        "build --version 1",
        "build bottom-of-the-ninth --version 1.0-SNAPSHOT",
        "game bottom-of-the-ninth",
        "player heuristic",
    ] {
        screens += &format!("$ sandlot {line}\n{}\n", sandbox.run(line).screen());
    }
    insta::assert_snapshot!(screens);
    assert!(!sandbox.path("results").exists() && !sandbox.path("coworld-results").exists());
}

#[test]
fn a_script_that_is_there_and_cannot_start_is_told_why() {
    use std::os::unix::fs::PermissionsExt;
    let (sandbox, mut screens) = (Sandbox::new(), String::new());
    for (name, mode, text) in [
        ("crlf.sh", 0o755, "#!/bin/sh\r\nexit 0\r\n"),
        ("crlf.py", 0o755, "#!/usr/bin/env python3\r\n"),
        ("bom.sh", 0o755, "\u{feff}#!/bin/sh\n"),
        ("moved.py", 0o755, "#! /no/venv/bin/python -u\n"),
        ("plain.sh", 0o644, "#!/bin/sh\n"),
    ] {
        sandbox.write(name, text);
        std::fs::set_permissions(sandbox.path(name), PermissionsExt::from_mode(mode)).unwrap();
        screens += &sandbox
            .run(&format!("run-episode at-bat heuristic cmd:./{name}"))
            .screen();
    }
    insta::assert_snapshot!(screens);
    sandbox.write("lines.sh", "\r\nexit 1\n");
    sandbox
        .run("run-episode at-bat heuristic 'cmd:sh lines.sh'")
        .exits(1)
        .says("CRLF line ends");
}

#[test]
fn a_misspelt_optional_key_draws_one_warning_and_changes_nothing() {
    let sandbox = Sandbox::new();
    let play = |steps: &str| {
        let line = format!(
            "run-episode bottom-of-the-ninth {} -n 2 -o {steps}",
            player(steps)
        );
        let said = sandbox.run(&line).exits(0).stderr;
        let warnings = said.lines().filter(|line| line.starts_with("warning:"));
        (
            warnings.collect::<Vec<_>>().join("\n"),
            sandbox.read(&format!("{steps}/episode-0001/replay")),
        )
    };
    let warning = "warning: cmd:./scripted player misspell: the key `stael` is ignored; did you mean `steal`?";
    let (warnings, replay) = play("play");
    assert_eq!(
        (warnings.as_str(), play("misspell")),
        ("", (warning.to_owned(), replay))
    );
}
