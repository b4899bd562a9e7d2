//! Who is to play, and the `PLAYER` forms in which people write that.

use std::fmt;
use std::str::FromStr;

use sandlot_base::error::{Error, Result};
use sandlot_base::text;

use super::PythonFile;
use crate::drill::Drill;

/// One player. It displays as the `PLAYER` form that gives it again.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PlayerSpec {
    /// One of the manifest's players, else a bundled policy, else an image. For a game-hosted game
    /// it may be the path of a file.
    Named(String),
    /// A container image, whatever else has its name.
    Image(String),
    /// A command on this machine.
    Command(CommandLine),
    /// A function in a Python file, run as a command on this machine.
    Python(PythonFile),
    /// The function of this name in [`EpisodeSpec::caller`](super::EpisodeSpec::caller). It has no
    /// `PLAYER` form.
    Function(String),
    /// An uploaded policy, as `NAME` or `NAME:vN`.
    Stored(String),
    /// A player that misbehaves on purpose.
    Drill(Drill),
    /// Nothing is started, and someone else connects.
    External,
}

/// A command, which remembers how it was written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CommandLine {
    written: String,
    words: Vec<String>,
}

impl CommandLine {
    /// The command that runs `program` with `arguments`.
    pub fn new(program: &str, arguments: &[&str]) -> Self {
        let mut words = vec![program.to_owned()];
        words.extend(arguments.iter().map(|&argument| argument.to_owned()));
        Self {
            written: text::shell_line(&words),
            words,
        }
    }

    /// The program, and then its arguments.
    pub fn words(&self) -> &[String] {
        &self.words
    }

    pub(crate) fn parse(written: &str) -> Result<Self> {
        match shlex::split(written) {
            Some(words) if !words.is_empty() => Ok(Self {
                written: written.to_owned(),
                words,
            }),
            _ => Err(Error::input(format!("`cmd:{written}` is not a command"))
                .hint("write it like \"cmd:python3 bot.py\", and close every quote")),
        }
    }
}

impl PlayerSpec {
    /// A [`PlayerSpec::Named`].
    pub fn named(name: &str) -> Self {
        Self::Named(name.to_owned())
    }

    /// Reads several `PLAYER` forms.
    pub fn parse_all(words: &[String]) -> Result<Vec<Self>> {
        words.iter().map(|word| word.parse()).collect()
    }
}

impl FromStr for PlayerSpec {
    type Err = Error;

    fn from_str(word: &str) -> Result<Self> {
        match word.split_once(':') {
            Some(("cmd", line)) => CommandLine::parse(line).map(Self::Command),
            Some(("py", file)) => {
                Ok(PythonFile::parse(file).map_or_else(|| Self::named(word), Self::Python))
            }
            Some(("image", name)) => Ok(Self::Image(name.to_owned())),
            Some(("policy", name)) => Ok(Self::Stored(name.to_owned())),
            Some(("drill", name)) => Drill::named(name).map(Self::Drill).ok_or_else(|| {
                Error::input(format!("there is no drill called `{name}`"))
                    .hint(text::choose_from(name, &Drill::ALL.map(Drill::name)))
            }),
            None if word == "external" => Ok(Self::External),
            _ => Ok(Self::named(word)),
        }
    }
}

impl fmt::Display for PlayerSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named(name) => f.write_str(name),
            Self::Image(name) => write!(f, "image:{name}"),
            Self::Command(command) => write!(f, "cmd:{}", command.written),
            Self::Python(file) => file.fmt(f),
            Self::Function(name) => write!(f, "{name}()"),
            Self::Stored(name) => write!(f, "policy:{name}"),
            Self::Drill(drill) => write!(f, "drill:{}", drill.name()),
            Self::External => f.write_str("external"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_is_read_and_shown_as_it_was_written() {
        let python = |file: &str, function: Option<&str>| {
            PlayerSpec::Python(PythonFile {
                file: file.to_owned(),
                function: function.map(str::to_owned),
            })
        };
        for (word, player) in [
            ("heuristic", PlayerSpec::named("heuristic")),
            ("bot:dev", PlayerSpec::named("bot:dev")),
            ("image:random", PlayerSpec::Image("random".into())),
            ("policy:mine:v2", PlayerSpec::Stored("mine:v2".into())),
            ("drill:late", PlayerSpec::Drill(Drill::Late)),
            ("external", PlayerSpec::External),
            ("py:a:b/bot.py", python("a:b/bot.py", None)),
            ("py:bot.py:bold", python("bot.py", Some("bold"))),
            ("py:3.12", PlayerSpec::named("py:3.12")),
            (
                "cmd:python3 'my bot.py'",
                PlayerSpec::Command(CommandLine::new("python3", &["my bot.py"])),
            ),
        ] {
            assert_eq!(word.parse::<PlayerSpec>().unwrap(), player);
            assert_eq!(player.to_string(), word);
        }
        for word in ["cmd:", "cmd:'open", "drill:lat"] {
            assert!(word.parse::<PlayerSpec>().is_err(), "{word}");
        }
    }
}
