//! Compiles the starters into the binary, so that an installed one needs no checkout.

use std::path::Path;
use std::{env, fs, io};

use walkdir::{DirEntry, WalkDir};

const STARTERS: [&str; 2] = ["policies", "starter-game"];

/// The typed client, of which the Rust starter gets a copy.
const CLIENT: [&str; 10] = [
    "crates/sandlot-base",
    "crates/sandlot-core",
    "crates/sandlot-games",
    "crates/sandlot-io",
    "crates/sandlot-sdk",
    "crates/sandlot-stats",
    "src/at_bat.rs",
    "src/bot_arena.rs",
    "src/bottom_of_the_ninth.rs",
    "src/error.rs",
];

/// What running a starter in place leaves behind.
const LEFT_BY_A_RUN: [&str; 8] = [
    "target",
    "dist",
    "results",
    "__pycache__",
    "venv",
    "tmp",
    "coworld-results",
    "bot-arena-key.json",
];

fn main() -> io::Result<()> {
    let mut table = String::from("&[\n");
    for root in STARTERS.into_iter().chain(CLIENT) {
        println!("cargo::rerun-if-changed={root}");
        for entry in WalkDir::new(root)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(is_wanted)
        {
            let entry = entry?;
            if entry.file_type().is_file() {
                let path = entry.path();
                let source = format!(r#"concat!(env!("CARGO_MANIFEST_DIR"), "/", {path:?})"#);
                table += &format!("({path:?}, include_str!({source})),\n");
            }
        }
    }
    table += "]";
    let out_dir = env::var_os("OUT_DIR").unwrap_or_default();
    fs::write(Path::new(&out_dir).join("files.rs"), table)
}

fn is_wanted(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    // Hidden files stay out because a `.env` holds secrets, but a starter needs its ignore files.
    let is_hidden = name.starts_with('.') && !name.ends_with("ignore");
    let is_a_test = name.ends_with("tests.rs") || name == "tests" || name == "snapshots";
    !is_hidden && !is_a_test && !LEFT_BY_A_RUN.contains(&&*name)
}
