//! Compiles the starters into the binary, so that an installed one needs no checkout.

use std::path::Path;
use std::{env, fs, io};

use walkdir::{DirEntry, WalkDir};

const STARTERS: [&str; 2] = ["policies", "starter-game"];

/// The crates that authors depend on. A Rust starter gets a copy of them.
const AUTHORS_CRATES: [&str; 7] = [
    "crates/sandlot-base",
    "crates/sandlot-client",
    "crates/sandlot-core",
    "crates/sandlot-games",
    "crates/sandlot-io",
    "crates/sandlot-sdk",
    "crates/sandlot-stats",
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
    for root in STARTERS.into_iter().chain(AUTHORS_CRATES) {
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
