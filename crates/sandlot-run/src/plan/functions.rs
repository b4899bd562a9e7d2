//! Players that are functions: those of the program that called the runner, and those in a file.

use std::path::Path;
use std::sync::Arc;

use sandlot_base::error::{Error, Result};
use sandlot_core::fault::Fault;
use sandlot_core::referee::embedded::{EmbeddedGame, Played};
use sandlot_core::referee::functions::{Call, Called};
use serde_json::Value;

/// Names the interpreter for `py:FILE`, in place of the `python3` on the PATH.
const PYTHON_VARIABLE: &str = "SANDLOT_PYTHON";
const USUAL_FUNCTION: &str = "decide";
/// Tells the player's loop where the executable is.
const EXECUTABLE_VARIABLE: &str = "SANDLOT_EXECUTABLE";
/// The player's loop goes into this variable, so that messages can show the command in full.
const LOOP_VARIABLE: &str = "SANDLOT_PLAYER_LOOP";

/// The program that holds the functions of [`PlayerSpec::Function`](super::PlayerSpec::Function).
pub trait Caller: Send + Sync {
    /// Plays a whole episode in its own process. With `None` it has gone.
    fn play(&self, call: &Call) -> Option<Result<Played, Fault>>;
    /// A command that joins any other episode, and passes its frames on to this function.
    fn command(&self, function: &str) -> Vec<String>;
}

/// An embedded game that the caller plays.
pub(super) struct CalledGame {
    pub caller: Arc<dyn Caller>,
    pub game: String,
    pub config: Value,
    pub players: Vec<Called>,
    pub with_luck: bool,
}

impl EmbeddedGame for CalledGame {
    fn play(&self, seeds: &[u64], with_files: bool) -> Vec<Result<Played, Fault>> {
        let call = |&seed: &u64| {
            self.caller.play(&Call {
                game: self.game.clone(),
                config: self.config.clone(),
                players: self.players.clone(),
                seed,
                with_files,
                with_luck: self.with_luck,
            })
        };
        seeds.first().and_then(call).into_iter().collect()
    }
}

/// `py:FILE` or `py:FILE:NAME`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PythonFile {
    /// The path as it was written.
    pub file: String,
    /// The function, or a game's class, if it was named.
    pub function: Option<String>,
}

impl PythonFile {
    /// The Python code that plays such a function.
    pub(crate) const LOOP: &str = include_str!("../../../../python/sandlot/_player.py");

    /// Reads what follows `py:`. With no `.py` in it, that is the tag of an image called `py`.
    pub(crate) fn parse(written: &str) -> Option<Self> {
        let (file, function) = match written.rsplit_once(':') {
            Some((file, function)) if file.ends_with(".py") => (file, Some(function.to_owned())),
            _ => (written, None),
        };
        file.ends_with(".py").then(|| Self {
            file: file.to_owned(),
            function,
        })
    }

    /// The variables that [`Self::command`] needs. `sandlot` is the executable.
    pub(super) fn variables(sandlot: &Path) -> Vec<(String, String)> {
        let sandlot = sandlot.to_string_lossy();
        let variables = [(LOOP_VARIABLE, Self::LOOP), (EXECUTABLE_VARIABLE, &sandlot)];
        let owned = |(name, value): (&str, &str)| (name.to_owned(), value.to_owned());
        variables.map(owned).into()
    }

    /// The Python that runs such files.
    pub(crate) fn interpreter() -> String {
        std::env::var(PYTHON_VARIABLE).unwrap_or("python3".to_owned())
    }

    pub(crate) fn function_name(&self) -> &str {
        self.function.as_deref().unwrap_or(USUAL_FUNCTION)
    }

    pub(crate) fn existing_file(&self) -> Result<&Path> {
        let file = Path::new(&self.file);
        if !file.is_file() {
            return Err(Error::input(format!("there is no file {}", self.file))
                .hint("check the path; `sandlot init player DIR` writes a policy to start from"));
        }
        Ok(file)
    }

    /// The command that plays it.
    pub(super) fn command(&self) -> Result<Vec<String>> {
        self.existing_file()?;
        // `-c` puts the current folder on the path, where a user's file could hide one of Python's.
        let start = format!(
            "import os, sys; sys.path[:] = filter(None, sys.path); \
             exec(os.environ.pop('{LOOP_VARIABLE}')); play_file(*sys.argv[1:])"
        );
        let words = [
            Self::interpreter(),
            // Unbuffered, so that the log has what the policy printed even if it is killed.
            "-uc".to_owned(),
            start,
            self.file.clone(),
            self.function_name().to_owned(),
        ];
        Ok(words.into())
    }
}

impl std::fmt::Display for PythonFile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.function {
            Some(function) => write!(f, "py:{}:{function}", self.file),
            None => write!(f, "py:{}", self.file),
        }
    }
}
