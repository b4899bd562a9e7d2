//! The projects that `sandlot init` writes.

use std::collections::BTreeMap;

/// The text of each file of a new project, by its path in the project's folder.
pub type Files = BTreeMap<String, String>;

/// The game that the starters in `policies/python` and `policies/rust` play. Another game's
/// folder holds only the files that differ from these.
const BASE_GAME: &str = "bottom-of-the-ninth";

/// The files that `build.rs` compiled in, by their paths in the repository.
static FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/files.rs"));

/// A Python starter gets a copy of this, so that its image needs no wheel of ours.
const PLAYER_LOOP: &str = include_str!("../python/sandlot/_player.py");

const WORKFLOW: &str = include_str!("../starter-game/certify.yml");

const COPIED_WORKSPACE: &str = "\
# sandlot's crates, as `sandlot init` copied them.
[workspace]
members = [\"crates/*\"]
";

/// The language of a starter policy.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Language {
    Python,
    Rust,
}

impl Language {
    pub fn name(self) -> &'static str {
        match self {
            Self::Python => "python",
            Self::Rust => "rust",
        }
    }
}

/// A starter policy, if `game` has one in this language.
pub fn policy(game: &str, language: Language) -> Option<Files> {
    let base_folder = format!("policies/{}", language.name());
    let game_folder = format!("policies/{game}-{}", language.name());
    if game != BASE_GAME && files_in(&game_folder).next().is_none() {
        return None;
    }
    let mut files = Files::new();
    for (path, text) in files_in(&base_folder).chain(files_in(&game_folder)) {
        files.insert(
            path.trim_end_matches(".template").to_owned(),
            text.replace(BASE_GAME, game),
        );
    }
    match language {
        Language::Rust => add_crates(&mut files),
        Language::Python => {
            drop(files.insert("sandlot_player.py".to_owned(), PLAYER_LOOP.to_owned()))
        }
    }
    Some(files)
}

/// How a starter game is written.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum GameLanguage {
    /// Only the rules, as a class
    Python,
    /// Only the rules, as a crate
    Rust,
    /// A whole server in Python, which speaks the container contract by itself
    Raw,
}

/// A game to start from. `name` is for the game and for its image.
pub fn game(name: &str, language: GameLanguage) -> Files {
    let (folder, test_command) = match language {
        GameLanguage::Python => ("starter-game/python", "python3 -m unittest"),
        GameLanguage::Rust => ("starter-game/rust", "cargo test"),
        GameLanguage::Raw => ("starter-game/raw", "sandlot check"),
    };
    let mut files = Files::new();
    for (path, text) in files_in(folder) {
        let path = path.trim_end_matches(".template");
        files.insert(path.to_owned(), text.replace("my-game", name));
    }
    let workflow = WORKFLOW.replace("TEST_COMMAND", test_command);
    files.insert(".github/workflows/certify.yml".to_owned(), workflow);
    if language == GameLanguage::Rust {
        add_crates(&mut files);
        let only_for_policies = ["/sandlot-client/", "/sandlot-games/"];
        files.retain(|path, _| !only_for_policies.iter().any(|it| path.contains(it)));
    }
    files
}

/// Gives a Rust starter its own copy of the crates that authors depend on, so that it builds with
/// no package index, and against the same rules as this referee.
fn add_crates(files: &mut Files) {
    for (path, text) in files_in("crates") {
        files.insert(format!("sandlot/crates/{path}"), text.to_owned());
    }
    // The copied crates inherit their settings from a workspace, so they need our tables for it.
    let manifest = include_str!("../Cargo.toml");
    let tables = manifest
        .find("\n[workspace.package]")
        .map_or("", |start| &manifest[start..]);
    let workspace = format!("{COPIED_WORKSPACE}{tables}");
    files.insert("sandlot/Cargo.toml".to_owned(), workspace);
}

/// Each compiled-in file below `folder`: its path from there, and its text.
fn files_in(folder: &str) -> impl Iterator<Item = (&'static str, &'static str)> {
    FILES.iter().filter_map(move |(path, text)| {
        let below = path.strip_prefix(folder)?.strip_prefix('/')?;
        Some((below, *text))
    })
}
