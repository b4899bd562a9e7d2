//! A program's output on its way to a file: masked, capped, and in bounded memory.

use std::collections::VecDeque;
use std::fs::{File, OpenOptions};
use std::io::Write;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use sandlot_base::error::{AtPath, Result};
use sandlot_base::mask::{Mask, MaskedStream};

const HEAD: usize = 4 << 20;
const TAIL: usize = 1 << 20;
const LONGEST_LINE: usize = 8 << 10;

/// Is told each line as it comes, masked and cut to a readable length.
pub type LineReader = Arc<dyn Fn(&str) + Send + Sync>;

/// One file, which several streams may share. Its tail is written when the last one is dropped.
pub struct Log(Arc<Mutex<Capped>>);

struct Capped {
    file: File,
    head_left: usize,
    tail: VecDeque<u8>,
    cut: u64,
}

impl Log {
    /// Opens a log, and keeps what it holds.
    pub fn append_to(path: &Path) -> Result<Self> {
        let file = OpenOptions::new()
            .create(true)
            .append(true)
            .open(path)
            .at("create", path)?;
        Ok(Self(Arc::new(Mutex::new(Capped {
            file,
            head_left: HEAD,
            tail: VecDeque::new(),
            cut: 0,
        }))))
    }

    /// A stream into this log that masks secrets. `reader` is given each line.
    pub fn writer(&self, mask: &Mask, reader: Option<LineReader>) -> LogWriter {
        LogWriter {
            log: self.0.clone(),
            mask: mask.stream(),
            reader,
            line: Vec::new(),
        }
    }
}

// A log that cannot be written must not block its program, so write errors are dropped.
impl Capped {
    fn write(&mut self, bytes: &[u8]) {
        let (head, rest) = bytes.split_at(bytes.len().min(self.head_left));
        self.head_left -= head.len();
        let _ = self.file.write_all(head);
        self.tail.extend(rest);
        let excess = self.tail.len().saturating_sub(TAIL);
        self.tail.drain(..excess);
        self.cut += excess as u64;
    }
}

impl Drop for Capped {
    fn drop(&mut self) {
        if self.cut > 0 {
            let _ = write!(
                self.file,
                "\n[sandlot cut {} bytes of this log here]\n",
                self.cut
            );
        }
        let _ = self.file.write_all(self.tail.make_contiguous());
    }
}

/// One stream into a [`Log`].
pub struct LogWriter {
    log: Arc<Mutex<Capped>>,
    mask: MaskedStream,
    reader: Option<LineReader>,
    line: Vec<u8>,
}

impl LogWriter {
    /// Adds the next piece of output.
    pub fn write(&mut self, bytes: &[u8]) {
        let masked = self.mask.push(bytes);
        self.pass_on(&masked);
    }

    pub(crate) fn shares_its_file_with(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.log, &other.log)
    }

    fn pass_on(&mut self, bytes: &[u8]) {
        self.log
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .write(bytes);
        let Some(reader) = &self.reader else { return };
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.line
                .extend(piece.iter().take(LONGEST_LINE - self.line.len()));
            if piece.ends_with(b"\n") {
                reader(String::from_utf8_lossy(&self.line).trim_end());
                self.line.clear();
            }
        }
    }
}

impl Drop for LogWriter {
    fn drop(&mut self) {
        let rest = self.mask.finish();
        self.pass_on(&rest);
        if let Some(reader) = self.reader.as_ref().filter(|_| !self.line.is_empty()) {
            reader(&String::from_utf8_lossy(&self.line));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_keeps_its_head_and_its_tail() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let lines = Arc::new(Mutex::new(Vec::new()));
        let seen = lines.clone();
        let reader: LineReader = Arc::new(move |line| seen.lock().unwrap().push(line.len()));
        let mut writer = Log::append_to(file.path())
            .unwrap()
            .writer(&Mask::default(), Some(reader));
        writer.write(b"first\n");
        (0..7).for_each(|_| writer.write(&vec![b'x'; 1 << 20]));
        writer.write(b"\nlast");
        drop(writer);
        let log = std::fs::read_to_string(file.path()).unwrap();
        assert!(log.starts_with("first\n") && log.ends_with("x\nlast"));
        assert!(log.contains("x\n[sandlot cut 2097163 bytes of this log here]\nx"));
        assert_eq!(*lines.lock().unwrap(), [5, LONGEST_LINE, 4]);
    }
}
