//! The `--help` of the command and of every verb.

use super::assert_unchanged;
use crate::support::Sandbox;

/// No help lists these, so they cannot be discovered.
const HIDDEN_VERBS: [&str; 2] = ["supervise", "pod"];

pub struct Help {
    /// Such as `admin token create`. It is empty for the command itself.
    pub verb: String,
    pub text: String,
    pub sub_verbs: Vec<String>,
}

/// The help of the command, of each verb that a help lists, and of the hidden verbs.
pub fn every_help() -> Vec<Help> {
    let sandbox = Sandbox::new().env("COLUMNS", "100").env("NO_COLOR", "1");
    let mut unread = vec![String::new()];
    unread.extend(HIDDEN_VERBS.map(str::to_owned));
    let mut helps = Vec::new();
    while let Some(verb) = unread.pop() {
        let text = sandbox.run(&format!("{verb} --help")).exits(0).stdout;
        let sub_verbs = listed_verbs(&text);
        for sub_verb in &sub_verbs {
            unread.push(format!("{verb} {sub_verb}").trim_start().to_owned());
        }
        helps.push(Help {
            verb,
            text,
            sub_verbs,
        });
    }
    helps
}

/// The names under each heading that starts with `Commands`, except for `help`.
fn listed_verbs(help: &str) -> Vec<String> {
    let lists = help.split("\n\n").filter(|it| it.starts_with("Commands"));
    let mut verbs = Vec::new();
    for line in lists.flat_map(|list| list.lines().skip(1)) {
        let continues_a_description = line.starts_with("   ");
        let first_word = line.split_whitespace().next().unwrap();
        if !continues_a_description && first_word != "help" {
            verbs.push(first_word.to_owned());
        }
    }
    verbs
}

#[test]
fn a_bare_sandlot_says_where_to_begin_and_is_still_a_misuse() {
    let sandbox = Sandbox::new();
    sandbox.run("").exits(2).says("sandlot init player mine");
    sandbox.run("help compare").exits(0).says("--sprt");
}

#[test]
fn every_verbs_help_is_unchanged() {
    let helps = every_help();
    assert!(
        helps.iter().any(|help| help.verb == "admin token create"),
        "no verbs were found"
    );
    for help in helps {
        let name = format!("sandlot {}", help.verb)
            .trim_end()
            .replace(' ', "_");
        assert_unchanged("help", &name, &help.text);
    }
}

#[test]
fn flags_that_the_help_hides_are_still_taken() {
    let sandbox = Sandbox::new();
    // Flags are read in order, so an unknown one is refused before `--help` is reached.
    sandbox.run("certify --no-such-flag --help").exits(2);
    for line in [
        "run-episode --no-verify-replay",
        "scrimmage --no-verify-replay",
        "certify --reuse-containers --open-report",
        "play --open-browser",
        "replay --open-browser",
        "submit --open-browser --player p --preference a=b --auto-champion always",
        "submit --auto-champion never",
        "submit --auto-champion lineage",
    ] {
        sandbox.run(&format!("{line} --help")).exits(0);
    }
}
