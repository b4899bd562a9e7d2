//! `--resume` adds only episodes of the same experiment, and a rerun deletes only sandlot's own files.

use crate::support::*;

const RUN: &str = "run-episode game.json 'cmd:sh bot.sh' bot --runtime process -o out";

fn with_a_script() -> Sandbox {
    let sandbox = Sandbox::with_game(&[]).env("LEVEL", "1");
    sandbox.write(
        "bot.sh",
        ". ./lib/moves.sh; cat weights.txt; echo $LEVEL >>bot.log; exec ./scripted player $MOVES",
    );
    sandbox.write("lib/moves.sh", "MOVES=play");
    sandbox.write("weights.txt", "1");
    sandbox.write("older.txt", "0");
    sandbox
}

#[test]
fn what_changed_is_named_and_nothing_is_lost() {
    type Change = fn(Sandbox) -> Sandbox;
    fn edit(sandbox: Sandbox, name: &str) -> Sandbox {
        sandbox.write(name, sandbox.read(name) + "\n");
        sandbox
    }
    fn swap_in_an_older_file(sandbox: Sandbox) -> Sandbox {
        std::fs::rename(sandbox.path("older.txt"), sandbox.path("weights.txt")).unwrap();
        sandbox
    }
    let cases: [(Change, &str, &str); 8] = [
        (
            |it| edit(it, "bot.sh"),
            "",
            "the file bot.sh of cmd:sh bot.sh has changed",
        ),
        (
            |it| edit(it, "lib/moves.sh"),
            "",
            "the file lib/moves.sh of cmd:sh bot.sh has changed",
        ),
        (
            |it| edit(it, "weights.txt"),
            "",
            "the file weights.txt of cmd:sh bot.sh has changed",
        ),
        (
            |it| it.env("LEVEL", "2"),
            "",
            "the variable LEVEL that cmd:sh bot.sh inherits has changed",
        ),
        (
            swap_in_an_older_file,
            "",
            "the file weights.txt of cmd:sh bot.sh has changed",
        ),
        (|it| it, "--env 0:DEPTH=2", "the variable DEPTH has changed"),
        (|it| it, "--env 1:DEPTH=1", "the variable DEPTH has changed"),
        (
            |it| it,
            "--secret-env 0:KEY=another-secret",
            "the secret KEY is new",
        ),
    ];
    for (change, flags, words) in cases {
        let sandbox = with_a_script();
        sandbox.run(&format!("{RUN} -n 2 --env 0:DEPTH=1")).exits(0);
        let (journal, sandbox) = (sandbox.read("out/episodes.jsonl"), change(sandbox));
        sandbox
            .run(&format!("{RUN} -n 3 --env 0:DEPTH=1 {flags} --resume"))
            .exits(1)
            .says(words);
        assert_eq!(sandbox.read("out/episodes.jsonl"), journal);
    }
}

#[test]
fn a_policys_own_log_and_other_files_do_not_matter() {
    let sandbox = with_a_script();
    sandbox.write("bot.log", "");
    sandbox
        .run(&format!("{RUN} -n 2 --secret-env 0:KEY=a-long-secret"))
        .exits(0);
    assert!(!sandbox.read("out/batch.json").contains("a-long-secret"));
    sandbox.write("other.sh", "exit 1");
    sandbox.write("bot.sh", sandbox.read("bot.sh"));
    let ran = sandbox.run(&format!(
        "{RUN} -n 3 --secret-env 0:KEY=a-long-secret --resume --timeout-seconds 99"
    ));
    ran.exits(0)
        .says("had --timeout-seconds 3600, and the rest get 99");
    assert_eq!(sandbox.read("bot.log").lines().count(), 3);
}

#[test]
fn code_that_is_edited_during_a_comparison_withholds_its_verdict() {
    let sandbox = Sandbox::with_game(&[]);
    let script = "echo >>bot.sh; exec ./scripted player play\n";
    let line = "compare game.json 'cmd:sh bot.sh' bot --runtime process --pairs 1 -o .";
    sandbox.write("bot.sh", script);
    sandbox
        .run(line)
        .says("There is no verdict: the file bot.sh of cmd:sh bot.sh changed during the run");
    sandbox.write("bot.sh", script);
    sandbox
        .run(&format!("{line} --resume"))
        .exits(1)
        .says("changed while it ran");

    sandbox.write("bot.sh", "echo >>weights.txt; exec ./scripted player play");
    sandbox.write("weights.txt", "");
    for flags in ["", "--resume"] {
        sandbox
            .run(&format!("{line} {flags}"))
            .says("do not rely on that: the file weights.txt");
    }
}

#[test]
fn a_file_of_the_users_survives_any_number_of_runs() {
    for (line, names) in [
        (
            "run-episode at-bat -o out",
            &[
                "config.json",
                "replay",
                "summary.json",
                "episodes.jsonl",
                "events.json",
            ][..],
        ),
        (
            "compare at-bat random random --pairs 1 -o out",
            &[
                "report.html",
                "episode-0001/results.json",
                ".sandlot-notes/a",
            ],
        ),
    ] {
        let sandbox = Sandbox::new();
        sandbox.run(line).exits(0);
        names
            .iter()
            .for_each(|name| sandbox.write(&format!("out/{name}"), format!("my {name}")));
        (0..2).for_each(|_| drop(sandbox.run(line).exits(0)));
        let files = sandbox.files("out");
        let mine = files
            .iter()
            .filter(|name| sandbox.read(&format!("out/{name}")).starts_with("my "));
        assert_eq!(mine.count(), names.len(), "{files:?}");
        assert!(
            files.iter().all(|name| !name.ends_with(".bak1")),
            "{files:?}"
        );
    }
}
