//! `init player` and `init game`.

use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use sandlot_base::error::{AtPath, Error, Result};
use sandlot_base::text::{printable, shell_line};
use sandlot_bundled::REGISTRY;
use sandlot_io::files;
use serde_json::Value;

use super::{Exit, terminal};
use crate::starters::{self, Files, GameLanguage, Language};

const EXAMPLE: &str =
    "Examples:\n  sandlot init player my-policy --language python\n  sandlot init game my-game";

#[derive(Subcommand)]
#[command(after_help = EXAMPLE)]
pub enum Init {
    /// Write a policy that plays a legal game as it is, with its Dockerfile and README
    Player(Player),
    /// Write a small game that passes `certify` as it is, with a test and a CI workflow
    #[command(after_help = EXAMPLE)]
    Game {
        /// A folder that is missing or empty; the game and its image are named after it
        #[arg(default_value = ".")]
        dir: PathBuf,
        #[arg(long, value_enum, default_value = "python")]
        language: GameLanguage,
    },
}

#[derive(Args)]
#[command(after_help = EXAMPLE)]
pub struct Player {
    /// A folder that is missing or empty
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// The bundled game that it plays
    #[arg(long, value_name = "NAME", default_value = "bottom-of-the-ninth")]
    game: String,
    #[arg(long, value_enum, default_value = "python")]
    language: Language,
}

impl Init {
    pub fn run(self) -> Result<Exit> {
        match self {
            Self::Player(player) => player.run(),
            Self::Game { dir, language } => game(&dir, language),
        }
    }
}

fn game(dir: &Path, language: GameLanguage) -> Result<Exit> {
    let name = match image_name(dir) {
        // Cargo takes no name that starts with a digit, and a bundled game's name is taken.
        Some(name) if name.starts_with(char::is_numeric) && language == GameLanguage::Rust => {
            format!("game-{name}")
        }
        Some(name) if REGISTRY.find(&name).is_some() => format!("my-{name}"),
        name => name.unwrap_or("my-game".to_owned()),
    };
    let place = write(dir, starters::game(&name, language))?;
    let rules = match language {
        GameLanguage::Python => "py:game.py random",
        GameLanguage::Rust => "cargo:. random",
        GameLanguage::Raw => ". --runtime process",
    };
    terminal::data(&format!(
        "Wrote the game {name} to {place}. To see it played, and to certify it:\n\n  {}\n  sandlot run-episode {rules}\n  \
         sandlot build --version 0.1.0\n  sandlot certify . --strict --update-snapshots\n",
        shell_line(["cd", &place])
    ));
    Ok(Exit::Success)
}

/// The folder's name in the letters that an image's may have. If two projects shared a name, each
/// build would replace the other's image.
fn image_name(dir: &Path) -> Option<String> {
    let name = files::absolute(dir)
        .ok()?
        .file_name()?
        .to_string_lossy()
        .to_ascii_lowercase();
    let parts = name
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|part| !part.is_empty());
    Some(parts.collect::<Vec<_>>().join("-")).filter(|name| !name.is_empty())
}

/// Gives the folder's name, fit to print.
fn write(dir: &Path, files: Files) -> Result<String> {
    if dir.exists() && std::fs::read_dir(dir).map_or(true, |mut entries| entries.next().is_some()) {
        return Err(
            Error::usage(format!("{} is not an empty folder", dir.display()))
                .hint("name a new one"),
        );
    }
    for (name, text) in files {
        let path = dir.join(name);
        files::create_dir(&path.with_file_name(""))?;
        std::fs::write(&path, text).at("write", &path)?;
    }
    Ok(printable(&dir.to_string_lossy()).into_owned())
}

impl Player {
    fn run(self) -> Result<Exit> {
        let bundled = REGISTRY.require(&self.game)?;
        let game = bundled.name;
        let starter = self.language.name();
        let (prepare, command) = match self.language {
            Language::Python => ("", "py:player.py"),
            Language::Rust => ("cargo build --release\n  ", "cmd:target/release/policy"),
        };
        let Some(mut files) = starters::policy(game, self.language) else {
            return Err(Error::input(format!("{game} has no {starter} starter"))
                .hint("start from another game's, which speaks the same protocol"));
        };
        if let Some(name) = image_name(&self.dir) {
            for text in files.values_mut() {
                *text = text.replace("my-policy:dev", &format!("{name}:dev"));
            }
        }
        let template: Value = serde_json::from_str(bundled.template).unwrap_or_default();
        let rules = template["game"]["docs"]["readme"]["value"].as_str();
        files.insert("rules.md".to_owned(), rules.unwrap_or_default().to_owned());
        files.insert(".coworld-project".to_owned(), "player\n".to_owned());
        let place = write(&self.dir, files)?;
        let play = shell_line([
            "sandlot",
            "run-episode",
            game,
            command,
            "heuristic",
            "--variant",
            "default",
        ]);
        terminal::data(&format!(
            "Wrote a {starter} policy for {game} to {place}, with the rules in rules.md. To see it play:\n\n  {}\n  {prepare}{play}\n",
            shell_line(["cd", &place])
        ));
        Ok(Exit::Success)
    }
}
