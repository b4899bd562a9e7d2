//! Hashes of what is too large to hold in memory.

use std::io::{self, Read, Write};

use sha2::{Digest, Sha256};

/// Passes bytes on, and hashes them.
pub struct Hashing<S>(pub S, pub Sha256);

impl<R: Read> Read for Hashing<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&size| self.1.update(&buffer[..size]))
    }
}

impl<W: Write> Write for Hashing<W> {
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        self.0.write(buffer).inspect(|&size| self.1.update(&buffer[..size]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
