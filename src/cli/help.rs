//! The command's own help, which lists the verbs by who uses them.

use std::fmt::Write as _;

use clap::Command;
use clap::builder::StyledStr;

/// What a bare `sandlot` prints.
pub const WHERE_TO_BEGIN: &str = "\
sandlot runs games between programs.

To write a policy, and find out how good it is:
  sandlot init player mine
  sandlot compare bottom-of-the-ninth py:mine/player.py heuristic

To write a game, and check its rules:
  sandlot init game my-game
  sandlot certify py:my-game/game.py

To play a game yourself, in the browser:
  sandlot play bottom-of-the-ninth

`sandlot --help` lists every verb, and `sandlot doctor` shows what this machine can run.
";

/// Each heading, and its verbs in the order in which people come to need them.
const GROUPS: [(&str, &str); 7] = [
    (
        "Commands for policy authors:",
        "init run-episode scrimmage play replay compare review exploit solve tournament tune \
         upload-policy policies",
    ),
    ("Commands for game authors:", "check build certify"),
    ("Commands for trainers:", "export bridge"),
    (
        "Commands for those who play on a hub:",
        "submit leagues divisions results rounds submissions memberships retire-membership \
         xp-request episodes episode-results episode-stats episode-logs replays replay-open",
    ),
    (
        "Commands for those who keep a game on a hub:",
        "upload-coworld list show status next-version retry-certification remove-coworld download \
         images secret",
    ),
    ("Commands for a hub's operator:", "serve admin"),
    (
        "Commands for this machine and its containers:",
        "doctor clean completions game player",
    ),
];

/// clap has one heading for all subcommands, so the list is written here.
pub fn with_grouped_verbs(command: Command) -> Command {
    let styles = command.get_styles();
    let (header, literal) = (styles.get_header(), styles.get_literal());
    let mut template = StyledStr::from("{about}\n\n{usage-heading} {usage}\n");
    for (heading, names) in GROUPS {
        let width = names.split(' ').map(str::len).max().unwrap_or_default();
        let _ = writeln!(template, "\n{header}{heading}{header:#}");
        let verbs = names.split(' ').map(|name| command.find_subcommand(name));
        for verb in verbs.flatten() {
            let (name, about) = (verb.get_name(), verb.get_about().unwrap_or_default());
            let _ = writeln!(template, "  {literal}{name:width$}{literal:#}  {about}");
        }
    }
    let _ = write!(template, "\n{header}Options:{header:#}\n");
    template.push_str("{options}{after-help}");
    command.help_template(template)
}

#[cfg(test)]
mod tests {
    use clap::{CommandFactory, Parser};

    use super::*;
    use crate::cli::Cli;

    fn listed_verbs(command: &Command) -> impl Iterator<Item = &Command> {
        let is_listed = |verb: &&Command| !verb.is_hide_set() && verb.get_name() != "help";
        command.get_subcommands().filter(is_listed)
    }

    /// Gives the commands in `text`, after checking that each parses.
    fn checked_examples(text: &str) -> Vec<&str> {
        let indented = text.lines().filter(|line| line.starts_with("  "));
        let examples: Vec<_> = indented
            .filter_map(|line| Some(&line[line.find(" sandlot ")? + 1..]))
            .collect();
        for example in &examples {
            let words = shlex::split(example).unwrap().into_iter();
            let words = words.take_while(|word| !["&", ">"].contains(&&**word));
            if let Err(error) = Cli::try_parse_from(words) {
                panic!("{example}: {error}");
            }
        }
        examples
    }

    fn check_verbs_of(command: &Command, name: &str) {
        for verb in listed_verbs(command) {
            let name = format!("{name} {}", verb.get_name());
            let help = verb.get_after_help().unwrap_or_default().to_string();
            let examples = checked_examples(&help);
            let has_its_own = examples.iter().any(|example| example.starts_with(&name));
            assert!(has_its_own, "`{name}` has no example");
            check_verbs_of(verb, &name);
        }
    }

    #[test]
    fn every_verb_has_an_example_and_every_example_parses() {
        let mut cli = Cli::command();
        cli.build();
        check_verbs_of(&cli, "sandlot");
        assert_eq!(checked_examples(WHERE_TO_BEGIN).len(), 5);
    }

    #[test]
    fn every_verb_is_in_one_group() {
        let cli = Cli::command();
        let mut verbs: Vec<_> = listed_verbs(&cli).map(Command::get_name).collect();
        let mut grouped: Vec<_> = GROUPS.iter().flat_map(|it| it.1.split(' ')).collect();
        verbs.sort_unstable();
        grouped.sort_unstable();
        assert_eq!(grouped, verbs);
    }
}
