//! A run with no terminal: it shows progress, and leaves nothing running however it is stopped.

use std::process::Stdio;

use rustix::process::Signal;

use crate::support::*;

/// Its player notes its process id, and plays once the file `go` exists.
const RUN: &str = "run-episode bottom-of-the-ninth heuristic -o out 'cmd:sh -c \"echo $$ > pid.new; \
    mv pid.new pid; until [ -e go ]; do sleep 0.05; done; exec ./scripted player play\"'";

fn the_player(sandbox: &Sandbox) -> String {
    wait_until("the player", || {
        std::fs::read_to_string(sandbox.path("pid")).ok()
    })
}

#[test]
fn hang_ups_and_a_quit_stop_the_players_though_no_stream_is_a_terminal() {
    // Under nohup, the tests' children would inherit its setting.
    let hangs_up = !Sandbox::new()
        .command("sh", "-c 'kill -HUP $$'")
        .status()
        .unwrap()
        .success();
    let hang_ups = [Signal::HUP; 4];
    for signals in [&[Signal::QUIT][..]]
        .into_iter()
        .chain(hangs_up.then_some(&hang_ups[..]))
    {
        let sandbox = Sandbox::new();
        let (run, player) = (sandbox.start(RUN), the_player(&sandbox));
        signals.iter().for_each(|&signal| run.signal(signal));
        run.finish().exits(130).says("interrupted");
        assert!(!is_alive(&player), "{signals:?}");
    }
}

#[test]
fn a_log_shows_how_far_a_batch_is_even_while_it_is_stuck() {
    let sandbox = Sandbox::new();
    let line = sandbox.start(&format!("{RUN} -n 3")).line_with("progress:");
    assert!(
        line.starts_with("progress: 0 of 3 episodes after "),
        "{line}"
    );
}

#[test]
fn under_nohup_a_hang_up_changes_nothing() {
    let sandbox = Sandbox::new();
    let run = sandbox.spawn(sandbox.command("nohup", &format!("{SANDLOT} {RUN}")));
    the_player(&sandbox);
    run.signal(Signal::HUP);
    sandbox.write("go", "");
    run.finish().exits(0).says("Scores:");
}

#[test]
fn a_run_whose_reader_has_left_still_finishes() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command(SANDLOT, &format!("{RUN} --follow"));
    let mut run = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    drop((run.stdout.take(), run.stderr.take()));
    let player = the_player(&sandbox);
    sandbox.write("go", "");
    assert!(run.wait().unwrap().success() && !is_alive(&player));
    assert_eq!(
        sandbox.lines("out/episodes.jsonl")[0]["status"],
        "completed"
    );
}
