//! Writes the decisions of a finished batch for a trainer to read: as JSONL in `coworld`'s
//! trajectory format, or as Parquet. It holds one episode at a time, plays nothing, and changes
//! nothing in the batch.
//!
//! ```
//! use sandlot_export::{Format, export};
//!
//! let folder = tempfile::tempdir()?;
//! let file = folder.path().join("decisions.jsonl");
//! let refused = export(folder.path(), Default::default(), Format::Jsonl, &file);
//! assert!(refused.unwrap_err().message.ends_with("holds no batch"));
//! assert!(!file.exists());
//! # Ok::<(), std::io::Error>(())
//! ```

#![deny(missing_docs)]

mod episode;
mod table;
mod trajectory;

use std::fs::File;
use std::io;
use std::path::Path;

use episode::Episode;
use sandlot_base::error::{AtPath, Error, Result};
use sandlot_io::files;
use sandlot_run::batch::StoredBatch;
use sandlot_run::registry::Registry;

/// How the decisions are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// A line for each decision, and one after each episode.
    Jsonl,
    /// A row for each decision.
    Parquet,
}

/// What an export came to.
#[derive(Debug, Default)]
pub struct Exported {
    /// How many decisions were written.
    pub decisions: u64,
    /// How many episodes they are from.
    pub episodes: u64,
    /// Episodes that failed so that their results do not count.
    pub void: u64,
    /// Episodes whose files were not kept.
    pub not_kept: u64,
}

trait Writer {
    fn add(&mut self, episode: &Episode) -> io::Result<()>;
    fn finish(self: Box<Self>) -> io::Result<()>;
}

/// Writes the decisions of the batch in `folder` to `path`, which is replaced only at the end.
pub fn export(folder: &Path, games: Registry, format: Format, path: &Path) -> Result<Exported> {
    let batch = StoredBatch::open(folder)?;
    if batch.owns(path) {
        let message = format!("{} is one of the batch's own files", path.display());
        return Err(Error::usage(message).hint("give -o another name"));
    }
    let path = files::absolute(path)?;
    files::create_dir(&path.with_file_name(""))?;
    files::write_atomic_with(&path, |file| write(&batch, games, format, file, &path))
}

fn write(
    batch: &StoredBatch,
    games: Registry,
    format: Format,
    file: &File,
    path: &Path,
) -> Result<Exported> {
    let mut writer: Box<dyn Writer> = match format {
        Format::Jsonl => Box::new(trajectory::Lines::new(file)),
        Format::Parquet => Box::new(table::Table::new(file).at("write", path)?),
    };
    let mut exported = Exported::default();
    for record in batch.records()? {
        let record = record?;
        if !record.counts() || record.scores.is_none() {
            exported.void += 1;
        } else if let Some(episode) = Episode::read(batch, record, games)? {
            writer.add(&episode).at("write", path)?;
            exported.episodes += 1;
            exported.decisions += episode.decisions.len() as u64;
        } else {
            exported.not_kept += 1;
        }
    }
    if exported.episodes == 0 {
        let message = format!("{} has no episode to export", batch.folder().display());
        return Err(Error::input(message)
            .cause("none has both a result that counts and its files")
            .hint("play the batch with --keep all, which is the default"));
    }
    writer.finish().at("write", path)?;
    Ok(exported)
}
