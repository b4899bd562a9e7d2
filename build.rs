//! Lists the fixtures and the starters, so that an installed binary needs no checkout.

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let mut files = Vec::new();
    for folder in ["certification", "policies", "starter-game"] {
        println!("cargo::rerun-if-changed={folder}");
        list(Path::new(folder), &mut files)?;
    }
    // The typed client, which the Rust starter is given a copy of.
    list(Path::new("src/games"), &mut files)?;
    files.retain(|path| !path.ends_with("tests.rs"));
    let client = [
        "at_bat",
        "bot_arena",
        "bottom_of_the_ninth",
        "player/client",
        "player/typed",
        "util/error",
        "util/json",
        "util/text",
    ];
    files.extend(client.map(|module| format!("src/{module}.rs")));
    println!("cargo::rerun-if-changed=src/games");
    files.sort();
    let entry = |path| {
        format!("({path:?}, include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/\", {path:?}))),")
    };
    let table = format!("&[{}]", files.iter().map(entry).collect::<String>());
    fs::write(Path::new(&env::var_os("OUT_DIR").unwrap_or_default()).join("files.rs"), table)
}

fn list(folder: &Path, files: &mut Vec<String>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        // What running a starter in place leaves behind, a `.env` above all, must stay out.
        let is_litter =
            ["target", "__pycache__", "venv", "tmp", "coworld-results", "bot-arena-key.json"]
                .contains(&&*name)
                || name.starts_with('.') && !name.ends_with("ignore");
        match path.is_dir() {
            _ if is_litter => {}
            true => list(&path, files)?,
            false => files.push(path.display().to_string()),
        }
    }
    Ok(())
}
