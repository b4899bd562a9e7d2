//! The files of one episode on their way from a pod to the disk.
//!
//! One thread talks to all pods, so the writing is done on others.

use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use sandlot_base::error::{Error, Result};

use crate::episode::{Record, Scratch};

/// Pieces are written once they hold this many bytes, so that a large file is never in memory whole.
const MOST_HELD: usize = 256 << 10;

/// The next part of a file.
pub struct Piece {
    pub name: PathBuf,
    pub mode: u32,
    pub base64: String,
}

pub struct Inbox {
    folder: PathBuf,
    /// It is made only when it is needed, since most records may come with no files.
    scratch: Option<Scratch>,
    pieces: Vec<Piece>,
    bytes_held: usize,
}

/// A piece was not base64.
pub struct Damaged;

impl Inbox {
    /// Its scratch folder goes into `folder`.
    pub fn new(folder: PathBuf) -> Self {
        Self {
            folder,
            scratch: None,
            pieces: Vec::new(),
            bytes_held: 0,
        }
    }

    pub fn scratch(&mut self) -> Result<&Scratch> {
        let scratch = self.take_scratch()?;
        Ok(self.scratch.insert(scratch))
    }

    fn take_scratch(&mut self) -> Result<Scratch> {
        self.scratch
            .take()
            .map_or_else(|| Scratch::create(&self.folder), Ok)
    }

    pub async fn add(&mut self, piece: Piece) -> Result<Result<(), Damaged>> {
        self.bytes_held += piece.base64.len();
        self.pieces.push(piece);
        if self.bytes_held < MOST_HELD {
            return Ok(Ok(()));
        }
        let written = self.write_then(|scratch| scratch).await?;
        Ok(written.map(|scratch| self.scratch = Some(scratch)))
    }

    /// Gives the whole episode's files, and notes their digests in `record`.
    pub async fn collect(&mut self, record: &mut Record) -> Result<Result<Scratch, Damaged>> {
        let written = self
            .write_then(|scratch| (scratch.digests(), scratch))
            .await?;
        Ok(written.map(|(digests, scratch)| {
            record.files = digests;
            scratch
        }))
    }

    /// Drops whatever has come.
    pub fn clear(&mut self) {
        (self.scratch, self.pieces, self.bytes_held) = (None, Vec::new(), 0);
    }

    async fn write_then<T: Send + 'static>(
        &mut self,
        then: fn(Scratch) -> T,
    ) -> Result<Result<T, Damaged>> {
        let mut full = std::mem::replace(self, Self::new(self.folder.clone()));
        let write = move || {
            let scratch = full.take_scratch()?;
            for Piece { name, mode, base64 } in full.pieces {
                match BASE64_STANDARD.decode(base64) {
                    Ok(bytes) => scratch.append(&name, mode, &bytes)?,
                    Err(_) => return Ok(Err(Damaged)),
                }
            }
            Ok(Ok(then(scratch)))
        };
        let written = tokio::task::spawn_blocking(write).await;
        written.map_err(|error| Error::machine("cannot write an episode's files").cause(error))?
    }
}
