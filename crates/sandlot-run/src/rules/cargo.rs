//! Builds a game that is written in Rust.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use sandlot_base::error::{Error, Result};
use serde::Deserialize;

/// The part of one of cargo's messages that names a binary.
#[derive(Deserialize)]
struct Artifact {
    executable: PathBuf,
}

/// Gives the crate's binary. Cargo does nothing if that is up to date, and shows its own progress.
pub async fn build(folder: &Path) -> Result<PathBuf> {
    let file = folder.join("Cargo.toml");
    if !file.is_file() {
        return Err(Error::input(format!("there is no file {}", file.display()))
            .hint("check the path; `sandlot init game DIR --language rust` writes a game to start from"));
    }
    let mut cargo = tokio::process::Command::new("cargo");
    cargo
        .args([
            "build",
            "--release",
            "--message-format=json-render-diagnostics",
        ])
        .current_dir(folder.join("."))
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .kill_on_drop(true);
    let built = async { cargo.spawn()?.wait_with_output().await }.await;
    let built = built.map_err(|error| {
        Error::machine("cannot run cargo")
            .cause(error)
            .hint("install Rust, or give a built game as bin:FILE")
    })?;
    if !built.status.success() {
        return Err(
            Error::input(format!("cargo cannot build {}", file.display()))
                .hint("its output is above"),
        );
    }
    let lines = built.stdout.split(|&byte| byte == b'\n');
    let artifacts = lines.filter_map(|line| serde_json::from_slice::<Artifact>(line).ok());
    match <[_; 1]>::try_from(artifacts.collect::<Vec<_>>()) {
        Ok([Artifact { executable }]) => Ok(executable),
        Err(all) => Err(
            Error::input(format!("{} has {} binaries", file.display(), all.len()))
                .hint("a game's crate has one; or name the game's as bin:FILE"),
        ),
    }
}
