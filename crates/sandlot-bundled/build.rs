//! Lists each game's snapshot fixtures, so that an installed binary needs no checkout.

use std::path::Path;
use std::{env, fs, io};

const FIXTURES: &str = "../../certification";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed={FIXTURES}");
    let out_dir = env::var_os("OUT_DIR").unwrap_or_default();
    for game in fs::read_dir(FIXTURES)? {
        let game = game?;
        let mut entries = Vec::new();
        for fixture in fs::read_dir(game.path())? {
            let fixture = fixture?;
            let (name, path) = (fixture.file_name(), fixture.path());
            // Another checkout may share this target folder, so the list holds no absolute path.
            let source = format!(r#"concat!(env!("CARGO_MANIFEST_DIR"), "/", {path:?})"#);
            entries.push(format!("({name:?}, include_str!({source})),"));
        }
        entries.sort();
        let list = Path::new(&out_dir)
            .join(game.file_name())
            .with_extension("rs");
        fs::write(list, format!("&[{}]", entries.concat()))?;
    }
    Ok(())
}
