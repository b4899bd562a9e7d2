//! `episodes.jsonl`: a line is added once an episode's files are in place, and that line is what
//! makes the episode count.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use sandlot_base::error::{AtPath, Result};
use serde::Deserialize;

use crate::episode::Record;

pub const FILE: &str = "episodes.jsonl";

pub struct Journal {
    path: PathBuf,
    file: BufWriter<File>,
    /// The last episode added, as long as they have come in order.
    in_order_up_to: Option<u64>,
}

impl Journal {
    pub fn append_to(folder: &Path, lines: u64) -> Result<Self> {
        let path = folder.join(FILE);
        let file = File::options()
            .create(true)
            .append(true)
            .open(&path)
            .at("write", &path)?;
        Ok(Self {
            path,
            file: BufWriter::with_capacity(64 << 10, file),
            in_order_up_to: (lines == 0).then_some(0),
        })
    }

    pub fn add(&mut self, records: &[Record]) -> Result<()> {
        let mut write = || -> io::Result<()> {
            for record in records {
                self.in_order_up_to = self
                    .in_order_up_to
                    .filter(|&last| last < record.episode)
                    .map(|_| record.episode);
                serde_json::to_writer(&mut self.file, record)?;
                self.file.write_all(b"\n")?;
            }
            self.file.flush()
        };
        write().at("write", &self.path)
    }

    /// Puts the lines in the order of the episodes, so that the file does not depend on `--jobs`.
    pub fn close(self) -> Result<()> {
        #[derive(Deserialize)]
        struct Numbered {
            episode: u64,
        }
        if self.in_order_up_to.is_some() {
            return Ok(());
        }
        rewrite(&self.path, |old, new| {
            let (mut index, mut offset) = (Vec::new(), 0);
            for line in BufReader::new(old).split(b'\n') {
                let line = line?;
                index.push((
                    serde_json::from_slice::<Numbered>(&line)?.episode,
                    offset,
                    line.len() + 1,
                ));
                offset += line.len() as u64 + 1;
            }
            index.sort_unstable();
            index.into_iter().try_for_each(|(_, offset, size)| {
                let mut line = vec![0; size];
                old.read_exact_at(&mut line, offset)?;
                new.write_all(&line)
            })
        })
    }
}

/// Whether the folder's journal, if it has one, starts with a record or with part of one.
pub fn is_ours(folder: &Path) -> bool {
    const START: &[u8] = br#"{"episode":"#;
    let mut start = Vec::new();
    let read = File::open(folder.join(FILE))
        .and_then(|file| file.take(START.len() as u64).read_to_end(&mut start));
    read.is_err() || START.starts_with(&start)
}

/// Drops the lines that `keep` refuses, and one that a kill cut short.
pub fn retain(folder: &Path, mut keep: impl FnMut(&Record) -> bool) -> Result<()> {
    let path = folder.join(FILE);
    if !path.exists() {
        return Ok(());
    }
    rewrite(&path, |old, new| {
        BufReader::new(old)
            .split(b'\n')
            .try_for_each(|line| match line? {
                line if serde_json::from_slice(&line).is_ok_and(|record| keep(&record)) => {
                    new.write_all(&line).and_then(|()| new.write_all(b"\n"))
                }
                _ => Ok(()),
            })
    })
}

fn rewrite(path: &Path, fill: impl FnOnce(&File, &mut dyn Write) -> io::Result<()>) -> Result<()> {
    let draft = path.with_added_extension("part");
    let write = || {
        let mut new = BufWriter::new(File::create(&draft)?);
        fill(&File::open(path)?, &mut new)?;
        new.flush()?;
        fs::rename(&draft, path)
    };
    write().at("write", path)
}
