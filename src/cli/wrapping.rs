//! Breaks long lines between words, and keeps the commands in them fit to copy.

use clap::Subcommand;

/// How much further in than its first line a continued line stands.
const HANGING_INDENT: usize = 2;
/// Tells a shell that the command goes on in the next line.
const CONTINUATION: &str = " \\";

/// `text` may hold styles, which take no room.
pub fn wrap(text: &str, columns: usize) -> String {
    let fit = |line: &str| match width(line) <= columns {
        true => line.to_owned(),
        false => wrap_line(line, columns),
    };
    text.split('\n').map(fit).collect::<Vec<_>>().join("\n")
}

fn wrap_line(line: &str, columns: usize) -> String {
    let indent = plain(line).chars().take_while(|&c| c == ' ').count() + HANGING_INDENT;
    let (words, command) = words(line);
    let (mut wrapped, mut column, mut gap) = (String::new(), 0, 0);
    for (index, word) in words.iter().enumerate() {
        let size = width(word);
        let is_in_command = |index| command.is_some_and(|start| start <= index);
        let may_continue = is_in_command(index) && index + 1 < words.len();
        let room = columns.saturating_sub(if may_continue { CONTINUATION.len() } else { 0 });
        // A word that no line can hold, such as a long path, gains nothing from a line of its own.
        if size > 0 && column > indent && column + gap + size > room && indent + size <= room {
            wrapped += if is_in_command(index - 1) {
                CONTINUATION
            } else {
                ""
            };
            wrapped += "\n";
            (column, gap) = (0, indent);
        }
        if word.is_empty() {
            gap += 1;
        } else {
            wrapped += &(" ".repeat(gap) + word);
            (column, gap) = (column + gap + size, 1);
        }
    }
    wrapped
}

/// What stands between the spaces where a line may break, and which of that begins a command of
/// ours. Text in backticks stays together, and so does a command's quoted argument.
fn words(mut rest: &str) -> (Vec<&str>, Option<usize>) {
    let (mut words, mut command) = (Vec::new(), None);
    loop {
        let verb = rest
            .strip_prefix("sandlot ")
            .and_then(|rest| rest.split(' ').next());
        if command.is_none() && verb.is_some_and(super::Verb::has_subcommand) {
            command = Some(words.len());
        }
        let is_whole = |word: &str| match command {
            Some(_) => shlex::split(word).is_some(),
            None => {
                word.matches('`').count().is_multiple_of(2) || !rest[word.len()..].contains('`')
            }
        };
        match rest
            .match_indices(' ')
            .map(|(end, _)| end)
            .find(|&end| is_whole(&rest[..end]))
        {
            Some(end) => {
                words.push(&rest[..end]);
                rest = &rest[end + 1..];
            }
            None => {
                words.push(rest);
                return (words, command);
            }
        }
    }
}

fn plain(text: &str) -> String {
    anstream::adapter::strip_str(text).to_string()
}

fn width(text: &str) -> usize {
    plain(text).chars().count()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cli::terminal;

    #[test]
    fn lines_break_between_words() {
        let text = [
            "Use A: it took 71% of the points over 40 pairs, which luck cannot explain.\n",
            &terminal::warning(
                "the player's styled label takes no room: run `sandlot build` first",
            ),
            "  Results: /a/path/that/is/longer/than/any/line/results.json\n",
            "slot  player    score\n",
        ];
        insta::assert_snapshot!(plain(&wrap(&text.concat(), 30)), @r"
        Use A: it took 71% of the
          points over 40 pairs, which
          luck cannot explain.
        warning: the player's styled
          label takes no room: run
          `sandlot build` first
          Results: /a/path/that/is/longer/than/any/line/results.json
        slot  player    score
        ");
    }

    #[test]
    fn a_shell_reads_a_wrapped_command_as_it_was() {
        let command =
            "sandlot run-episode at-bat 'cmd:python3 bot.py' heuristic --set 'a=b c' --seed 1";
        for columns in 1..90 {
            let wrapped = wrap(&format!("  repeat: {command}"), columns);
            let copied = &wrapped[wrapped.find("sandlot").unwrap()..];
            let joined = copied.replace("\\\n", "");
            assert!(
                !joined.contains('\n') && shlex::split(&joined) == shlex::split(command),
                "{wrapped}"
            );
            assert!(
                columns < 30 || wrapped.lines().all(|line| line.len() <= columns),
                "{wrapped}"
            );
        }
    }
}
