//! Hashes of what is too large to hold in memory.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use sandlot_base::text;
use sha2::{Digest, Sha256};

/// A reader or a writer that hashes the bytes that pass through it.
pub struct Hashing<S>(
    /// The reader or the writer.
    pub S,
    /// The hash of all that has passed so far.
    pub Sha256,
);

impl<R: Read> Read for Hashing<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Self(reader, hasher) = self;
        let size = reader.read(buffer)?;
        hasher.update(&buffer[..size]);
        Ok(size)
    }
}

impl<W: Write> Write for Hashing<W> {
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        let Self(writer, hasher) = self;
        let size = writer.write(buffer)?;
        hasher.update(&buffer[..size]);
        Ok(size)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Enough of a file's SHA-256 to tell it from any other that was not made to match it. `None` if
/// the file cannot be read.
pub fn short_digest(path: &Path) -> Option<String> {
    // Opening anything but a plain file could block for ever.
    if !path.is_file() {
        return None;
    }
    let mut file = Hashing(File::open(path).ok()?, Sha256::new());
    io::copy(&mut file, &mut io::sink()).ok()?;
    let Hashing(_, hasher) = file;
    Some(shortened(hasher))
}

/// [`short_digest`] of a file with this content.
pub fn short_digest_of(bytes: &[u8]) -> String {
    shortened(Sha256::new_with_prefix(bytes))
}

fn shortened(hasher: Sha256) -> String {
    text::hex(&hasher.finalize()[..8])
}
