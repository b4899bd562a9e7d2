//! Reads a batch's folder, and changes nothing in it.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Component, Path, PathBuf};

use sandlot_base::error::{AtPath, Error, Result};
use sandlot_base::text;

use super::folder::SUMMARY_FILE;
use super::journal;
use super::marker::{self, FORMAT, Marker};
use crate::episode::{Record, names};

/// The folder of a batch, finished or not.
pub struct StoredBatch {
    folder: PathBuf,
    marker: Marker,
}

impl StoredBatch {
    /// Opens the output folder of `run-episode`, `compare` or `tournament`.
    pub fn open(folder: &Path) -> Result<Self> {
        let name = folder.display();
        let Some(marker) = Marker::read(folder) else {
            return Err(Error::input(format!("{name} holds no batch"))
                .cause(format!("it has no {} that sandlot wrote", marker::FILE))
                .hint("name the output folder of run-episode, compare or tournament"));
        };
        if marker.sandlot_batch_format > FORMAT {
            return Err(Error::input(format!("a newer sandlot wrote {name}")).hint("upgrade"));
        }
        Ok(Self {
            folder: folder.to_owned(),
            marker,
        })
    }

    /// Whether a batch was written into this folder.
    pub fn is_in(folder: &Path) -> bool {
        Marker::read(folder).is_some()
    }

    /// Where it is.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Tells it from every other batch.
    pub fn id(&self) -> String {
        // Drawn seeds follow from the key, so only a digest of it is given out.
        text::sha256_hex(self.marker.seed_key.as_bytes())[..12].to_owned()
    }

    /// The finished episodes. A last line that a kill cut short is passed over.
    pub fn records(&self) -> Result<impl Iterator<Item = Result<Record>> + use<>> {
        let path = self.folder.join(journal::FILE);
        let file = BufReader::new(File::open(&path).at("read", &path)?);
        let mut lines = file.split(b'\n').enumerate().peekable();
        Ok(std::iter::from_fn(move || {
            let (index, line) = lines.next()?;
            let record = match line.at("read", &path) {
                Ok(line) => serde_json::from_slice(&line),
                Err(error) => return Some(Err(error)),
            };
            match record {
                Err(error) if error.is_eof() && lines.peek().is_none() => None,
                record => Some(record.map_err(|error| {
                    let place = format!("{}:{}", path.display(), index + 1);
                    Error::input(format!("{place}: this is no record of an episode"))
                        .cause(error)
                        .hint("remove that line")
                })),
            }
        }))
    }

    /// Where an episode's files are, if they were kept.
    pub fn folder_of(&self, record: &Record) -> Option<PathBuf> {
        let folder = Path::new(record.folder.as_ref()?);
        let stays_inside = |part| matches!(part, Component::Normal(_) | Component::CurDir);
        let is_inside = folder.components().all(stays_inside);
        Some(self.folder.join(folder)).filter(|folder| is_inside && folder.is_dir())
    }

    /// Who played an episode, by slot. It is empty if the batch does not say.
    pub fn players(&self, record: &Record) -> Vec<String> {
        match record.players.is_empty() {
            true => self.seating(record.episode),
            false => record.players.clone(),
        }
    }

    /// The same for a record that does not name them itself.
    pub(crate) fn seating(&self, episode: u64) -> Vec<String> {
        self.marker.identity.players(episode)
    }

    /// Whether `path` is a file that sandlot or a game wrote as part of this batch.
    pub fn owns(&self, path: &Path) -> bool {
        let (Ok(path), Ok(folder)) = (path.canonicalize(), self.folder.canonicalize()) else {
            return false;
        };
        let mut ours = names::all(self.marker.slots);
        ours.extend([marker::FILE, journal::FILE, SUMMARY_FILE].map(str::to_owned));
        path.starts_with(folder) && ours.iter().any(|name| path.ends_with(name))
    }
}
