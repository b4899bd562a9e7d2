//! Hashes of what is too large to hold in memory.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use sha2::{Digest, Sha256};

/// Passes bytes on, and hashes them.
pub struct Hashing<S>(pub S, pub Sha256);

impl<R: Read> Read for Hashing<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0
            .read(buffer)
            .inspect(|&size| self.1.update(&buffer[..size]))
    }
}

impl<W: Write> Write for Hashing<W> {
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        self.0
            .write(buffer)
            .inspect(|&size| self.1.update(&buffer[..size]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Enough of a file's SHA-256 to tell it from any other that was not made to match it.
pub fn short_digest(path: &Path) -> Option<String> {
    // Opening anything but a plain file could block for ever.
    let mut file = Hashing(
        File::open(Some(path).filter(|path| path.is_file())?).ok()?,
        Sha256::new(),
    );
    io::copy(&mut file, &mut io::sink()).ok()?;
    Some(sandlot_base::text::hex(&file.1.finalize()[..8]))
}
