//! Lists the fixtures, so that an installed binary needs no checkout.

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=../../certification");
    let mut entries = Vec::new();
    for game in fs::read_dir("../../certification")? {
        for fixture in fs::read_dir(game?.path())? {
            let path = fixture?.path();
            let (name, whole) = (
                path.strip_prefix("../..").unwrap_or(&path),
                path.canonicalize()?,
            );
            entries.push(format!("({name:?}, include_str!({whole:?})),"));
        }
    }
    entries.sort();
    let out = env::var_os("OUT_DIR").unwrap_or_default();
    fs::write(
        Path::new(&out).join("files.rs"),
        format!("&[{}]", entries.concat()),
    )
}
