//! A game-hosted player: a file as it is, or a folder as a zip whose bytes never vary.

use std::io::{Cursor, Write};
use std::path::Path;
use std::sync::Arc;

use sandlot_base::error::{Error, Result};
use sandlot_base::text;
use sandlot_io::files;
use zip::write::SimpleFileOptions;

/// The content of a game-hosted player.
#[derive(Clone)]
pub struct PlayerFile {
    /// The file, or the folder as a zip.
    pub bytes: Arc<[u8]>,
    /// The digest of those bytes, in hex.
    pub sha256: String,
}

impl PlayerFile {
    /// The most that it may hold.
    pub const SIZE_LIMIT: u64 = 100 << 20;

    /// Reads a file, or packs a folder.
    pub fn read(path: &Path) -> Result<Self> {
        let bytes = if path.is_dir() {
            pack(path)?
        } else {
            files::read(path, PlayerFile::SIZE_LIMIT)?
        };
        Ok(Self {
            sha256: text::sha256_hex(&bytes),
            bytes: bytes.into(),
        })
    }
}

fn pack(folder: &Path) -> Result<Vec<u8>> {
    let name = folder.display().to_string();
    let failed =
        |error: &dyn std::fmt::Display| Error::input(format!("cannot pack {name}")).cause(error);
    let options = SimpleFileOptions::default()
        .last_modified_time(zip::DateTime::DEFAULT)
        .unix_permissions(0o644);
    let (mut zip, mut size) = (zip::ZipWriter::new(Cursor::new(Vec::new())), 0);
    for file in files::walk(folder)? {
        let bytes = files::read(&folder.join(&file), PlayerFile::SIZE_LIMIT)?;
        size += bytes.len() as u64;
        if size > PlayerFile::SIZE_LIMIT {
            return Err(files::too_large(&name, PlayerFile::SIZE_LIMIT));
        }
        zip.start_file(file.to_string_lossy(), options)
            .map_err(|error| failed(&error))?;
        zip.write_all(&bytes).map_err(|error| failed(&error))?;
    }
    Ok(zip.finish().map_err(|error| failed(&error))?.into_inner())
}
