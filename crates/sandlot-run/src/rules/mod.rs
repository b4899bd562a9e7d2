//! Games that are only rules. Each has a program on the SDK: its own binary if it is written in Rust,
//! and else `sandlot rules`. That program describes the game, and its manifest is written from that.

mod cargo;
pub mod manifest;
mod project;
mod spec;
mod worker;

use std::path::{Path, PathBuf};
use std::process::Stdio;

pub(crate) use cargo::build as build_crate;
pub use project::{PROJECT_FILE, Project};
use sandlot_base::error::{AtPath, Error, Result};
use sandlot_base::text;
use sandlot_io::{files, hashing};
use sandlot_sdk::program::child::TIME_TO_START;
use sandlot_sdk::program::messages::{self, DESCRIBE_FLAG, Described, Description};
pub use spec::RulesSpec;
pub(crate) use worker::Workers;

use crate::plan::PythonFile;
use crate::registry::{Installation, Registry};

/// The hidden verb that referees rules which are not compiled.
pub const VERB: &str = "rules";

/// A game's program on this machine.
pub struct RulesProgram {
    /// Where its rules are.
    pub spec: RulesSpec,
    /// What it says of itself.
    pub description: Description,
    /// With nothing added, it serves an episode.
    pub(crate) command: Vec<String>,
    /// It changes with the file of the rules, so that a batch is not resumed with other rules.
    pub(crate) version: String,
    pub(crate) workers: Workers,
}

impl RulesProgram {
    /// Builds the rules if they need that, and asks them what they are. Their paths start from `folder`.
    pub async fn open(installation: &Installation, spec: RulesSpec, folder: &Path) -> Result<Self> {
        let word = |path: &Path| path.to_string_lossy().into_owned();
        let file = match &spec {
            RulesSpec::Cargo(project) => Some(cargo::build(&folder.join(project)).await?),
            RulesSpec::Binary(file) => Some(existing(folder.join(file))?),
            RulesSpec::Python(python) => Some(existing(folder.join(&python.file))?),
            _ => None,
        };
        let command = match &file {
            Some(binary) if spec.is_compiled() => vec![word(&files::absolute(binary)?)],
            _ => vec![
                word(&installation.binary),
                VERB.to_owned(),
                spec.to_string(),
                format!("--python={}", PythonFile::interpreter()),
                format!("--folder={}", word(&files::absolute(&folder.join("."))?)),
            ],
        };
        let mut describing = tokio::process::Command::new(&command[0]);
        describing.args(&command[1..]);
        let description = describe(describing, &spec, installation.games).await?;
        let digest = file.as_deref().and_then(hashing::short_digest);
        Ok(Self {
            version: format!("0+{}", digest.unwrap_or("unbuilt".to_owned())),
            workers: Workers::new(command.clone()),
            spec,
            description,
            command,
        })
    }
}

fn existing(file: PathBuf) -> Result<PathBuf> {
    match file.is_file() {
        true => Ok(file),
        false => Err(Error::input(format!("there is no file {}", file.display()))
            .hint("check the path; `sandlot init game DIR` writes a game to start from")),
    }
}

/// Asks the program that `command` starts, here or in a container, what game it is.
pub(crate) async fn describe(
    mut command: tokio::process::Command,
    spec: &RulesSpec,
    bundled: Registry,
) -> Result<Description> {
    let failed = || Error::input(format!("the rules of {spec} cannot be loaded"));
    let program = PathBuf::from(command.as_std().get_program());
    command
        .arg(DESCRIBE_FLAG)
        .stdin(Stdio::null())
        .stdout(Stdio::piped());
    let child = command.kill_on_drop(true).spawn().at("run", &program)?;
    // The program's own limit comes first, since it can say more.
    let output = tokio::time::timeout(2 * TIME_TO_START, child.wait_with_output()).await;
    let output = output.map_err(|_| failed().cause("their program does not answer"))?;
    let output = output.at("run", &program)?;
    let last_line = output
        .stdout
        .trim_ascii_end()
        .rsplit(|&byte| byte == b'\n')
        .next();
    let description = match serde_json::from_slice(last_line.unwrap_or_default()) {
        Ok(Described::Game(description)) => *description,
        Ok(Described::Error { causes, hint }) => {
            return Err(Error {
                hint,
                ..failed().causes(causes)
            });
        }
        Err(_) => {
            return Err(failed()
                .cause(format!(
                    "their program gave no description ({})",
                    output.status
                ))
                .hint("a game in Rust has `sandlot_sdk::main::<Rules>()` as its `main`"));
        }
    };
    let name = &description.about.name;
    if description.format > messages::FORMAT {
        Err(failed()
            .cause("they are built on a later sandlot")
            .hint("upgrade this one"))
    } else if bundled.find(name).is_some() {
        Err(failed()
            .cause(format!("a bundled game is called {name}"))
            .hint("give yours another name"))
    } else if !is_a_name(name) {
        let name = text::one_line(name, 80);
        Err(failed().cause(format!("`{name}` cannot name a game and its image")).hint(
            "give the game a name like `kuhn-poker`: small letters and digits, with single hyphens between them",
        ))
    } else {
        Ok(description)
    }
}

fn is_a_name(name: &str) -> bool {
    let is_a_word = |word: &str| {
        !word.is_empty()
            && word
                .bytes()
                .all(|it| it.is_ascii_lowercase() || it.is_ascii_digit())
    };
    name.len() <= 100 && name.split(['-', '_']).all(is_a_word)
}
