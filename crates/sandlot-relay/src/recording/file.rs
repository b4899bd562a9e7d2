//! A recording on disk: a line of JSON for each call. Lines are only ever added.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use sandlot_base::error::{AtPath, Error, Result};
use sandlot_base::json;
use sandlot_io::files;
use serde::Deserialize;

use crate::{Call, lock};

const SIZE_LIMIT: u64 = 1 << 30;

/// The calls in a recording, or in one of an episode's files.
pub fn read_calls(path: &Path) -> Result<Vec<Call>> {
    let name = path.display().to_string();
    parse_calls(
        &name,
        &files::decode(&name, &files::read(path, SIZE_LIMIT)?)?,
    )
}

/// The same from text, which errors call `name`.
pub fn parse_calls(name: &str, text: &str) -> Result<Vec<Call>> {
    #[derive(Deserialize)]
    struct Versioned {
        format: f64,
    }
    let mut calls = Vec::new();
    for (line, number) in text.lines().map(str::trim).zip(1..) {
        let error = match serde_json::from_str::<Call>(line) {
            Ok(call) if call.format <= Call::FORMAT => {
                calls.push(call);
                continue;
            }
            Err(error) if line.is_empty() || error.is_eof() && was_cut_by_a_kill(line) => continue,
            other => other.err(),
        };
        let is_newer = serde_json::from_str(line)
            .is_ok_and(|Versioned { format }| format > Call::FORMAT.into());
        return Err(match error.filter(|_| !is_newer) {
            Some(error) => Error::input(format!("{name}:{number}: this is not a recorded call"))
                .cause(error.to_string().replace("line 1 ", ""))
                .hint("give a file that --llm-record wrote, with one call on each line"),
            None => Error::input(format!("{name}:{number}: a newer sandlot wrote this call"))
                .hint("upgrade this one"),
        });
    }
    Ok(calls)
}

fn was_cut_by_a_kill(line: &str) -> bool {
    const START: &str = r#"{"format":1,"#;
    line.starts_with(START) || line.len() > 1 && START.starts_with(line)
}

/// Adds calls to a file as they end.
pub struct Recorder {
    path: PathBuf,
    file: Mutex<File>,
}

impl Recorder {
    /// Also gives the calls that the file holds already. They were paid for, so they stay.
    pub(crate) fn open(path: &Path) -> Result<(Self, Vec<Call>)> {
        let name = path.display().to_string();
        let mut earlier = Vec::new();
        if path.exists() {
            let bytes = files::read(path, SIZE_LIMIT)?;
            let mut text = files::decode(&name, &bytes)?;
            earlier = parse_calls(&name, &text)?;
            if !text.is_empty() && !text.ends_with('\n') {
                text.push('\n');
            }
            // The lines that we add are UTF-8, and each must start a line of its own.
            if text.as_bytes() != bytes {
                files::write_atomic(path, text.as_bytes())?;
            }
        } else if let Some(folder) = path.parent() {
            files::create_dir(folder)?;
        }
        Ok((Self::append_to(path)?, earlier))
    }

    pub(crate) fn append_to(path: &Path) -> Result<Self> {
        let file = File::options().create(true).append(true).open(path);
        Ok(Self {
            path: path.to_owned(),
            file: file.at("write", path)?.into(),
        })
    }

    /// Gives the size of the line.
    pub(crate) fn add(&self, call: &Call) -> Result<usize> {
        let line = json::compact(call) + "\n";
        let written = lock(&self.file).write_all(line.as_bytes());
        written.at("write", &self.path).map(|()| line.len())
    }
}
