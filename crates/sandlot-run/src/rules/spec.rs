//! The ways to name a game that is only rules.

use std::path::{Path, PathBuf};
use std::process::Command;

use sandlot_base::error::{Error, Result};
use sandlot_base::json;
use sandlot_core::linked::Open;
use sandlot_sdk::program::child;

use crate::plan::{CommandLine, PythonFile};

/// The package's modules that a game needs, each after those that it imports.
const PYTHON_MODULES: [(&str, &str); 6] = [
    ("_sandlot", "__path__ = []"),
    (
        "_sandlot._player",
        include_str!("../../../../python/sandlot/_player.py"),
    ),
    (
        "_sandlot._game",
        include_str!("../../../../python/sandlot/_game.py"),
    ),
    (
        "_sandlot._guards",
        include_str!("../../../../python/sandlot/_guards.py"),
    ),
    (
        "_sandlot._openspiel",
        include_str!("../../../../python/sandlot/_openspiel.py"),
    ),
    (
        "_sandlot._rules",
        include_str!("../../../../python/sandlot/_rules.py"),
    ),
];
const MODULES_VARIABLE: &str = "SANDLOT_MODULES";
/// `-c` puts the current folder on the path, where a user's file could hide one of Python's.
const PYTHON_START: &str = "\
import sys
sys.path[:] = filter(None, sys.path)
import json, os, types
for name, source in json.loads(os.environ.pop('SANDLOT_MODULES')):
    module = sys.modules[name] = types.ModuleType(name)
    module.__package__ = '_sandlot'
    exec(compile(source, f'<{name}>', 'exec'), vars(module))
module.main(sys.argv[1])";
/// Tells the Python package that a connection is for its game, and for none of its functions.
const GREETING: &str = ":rules";

/// Where a game's rules are.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RulesSpec {
    /// `py:FILE` or `py:FILE:NAME`.
    Python(PythonFile),
    /// `openspiel:NAME`.
    OpenSpiel(String),
    /// `cmd:COMMAND`, which speaks the rules protocol.
    Command(CommandLine),
    /// `socket:PATH`, where the Python package listens for a class of its caller's.
    Caller(PathBuf),
    /// `cargo:DIR`, a crate on the SDK.
    Cargo(PathBuf),
    /// `bin:FILE`, the binary of such a crate.
    Binary(PathBuf),
}

impl RulesSpec {
    /// `None` if `given` is something else, such as a manifest.
    pub fn parse(given: &str) -> Result<Option<Self>> {
        let Some((kind, rest)) = given.split_once(':').filter(|_| !Path::new(given).exists())
        else {
            return Ok(None);
        };
        Ok(Some(match kind {
            "py" => Self::Python(PythonFile::parse(rest).ok_or_else(|| {
                Error::input(format!("{given} does not name a .py file"))
                    .hint("write it like py:nim.py, or py:games.py:Nim")
            })?),
            "openspiel" => Self::OpenSpiel(rest.to_owned()),
            "cmd" => Self::Command(CommandLine::parse(rest)?),
            "socket" => Self::Caller(rest.into()),
            "cargo" => Self::Cargo(rest.into()),
            "bin" => Self::Binary(rest.into()),
            _ => return Ok(None),
        }))
    }

    /// Whether the rules are a program of their own, and need no `sandlot rules` to referee them.
    pub fn is_compiled(&self) -> bool {
        matches!(self, Self::Cargo(_) | Self::Binary(_))
    }

    /// How to start copies of rules that are not compiled. They run in `folder`.
    pub fn open(&self, python: String, folder: PathBuf) -> Result<Open> {
        let (words, modules) = match self {
            Self::Python(_) | Self::OpenSpiel(_) => (
                vec![
                    python,
                    "-uc".to_owned(),
                    PYTHON_START.to_owned(),
                    self.to_string(),
                ],
                Some((MODULES_VARIABLE, json::compact(&PYTHON_MODULES))),
            ),
            Self::Command(command) => (command.words().to_vec(), None),
            Self::Caller(socket) => return Ok(child::of_socket(socket.clone(), GREETING)),
            Self::Cargo(_) | Self::Binary(_) => {
                return Err(Error::usage(format!("{self} is its own referee")));
            }
        };
        Ok(child::of_command(move || {
            let mut command = Command::new(&words[0]);
            command
                .args(&words[1..])
                .envs(modules.clone())
                .current_dir(&folder);
            command
        }))
    }
}

impl std::fmt::Display for RulesSpec {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Python(file) => file.fmt(f),
            Self::OpenSpiel(game) => write!(f, "openspiel:{game}"),
            Self::Command(command) => {
                write!(f, "cmd:{}", sandlot_base::text::shell_line(command.words()))
            }
            Self::Caller(socket) => write!(f, "socket:{}", socket.display()),
            Self::Cargo(folder) => write!(f, "cargo:{}", folder.display()),
            Self::Binary(file) => write!(f, "bin:{}", file.display()),
        }
    }
}
