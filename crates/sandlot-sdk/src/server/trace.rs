//! `--trace`: every frame of every slot, one JSON line each.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::time::Duration;

use sandlot_base::error::{AtPath, Result};
use sandlot_core::Slot;
use sandlot_core::referee::report::trace_file;
use serde::Serialize;
use serde_json::{Value, json};

/// Keeps a flooding slot from filling the disk.
const SIZE_LIMIT: usize = 64 << 20;

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    ToPlayer,
    FromPlayer,
}

/// For each slot, its file and how much has gone into it. Unbuffered, so that a trace is whole
/// up to the moment when an episode is stopped.
pub struct Trace(Vec<(File, usize)>);

impl Trace {
    pub fn create(folder: &Path, slots: usize) -> Result<Self> {
        let create = |slot| {
            let path = folder.join(trace_file(slot));
            Ok((File::create(&path).at("create", &path)?, 0))
        };
        (0..slots).map(create).collect::<Result<_>>().map(Self)
    }

    pub fn record(&mut self, slot: Slot, now: Duration, direction: Direction, frame: &[u8]) {
        let (file, size) = &mut self.0[slot];
        if *size > SIZE_LIMIT {
            return;
        }
        let mut entry = json!({"seconds": now.as_micros() as f64 / 1e6, "direction": direction});
        match serde_json::from_slice::<Value>(frame) {
            Ok(frame) => entry["frame"] = frame,
            Err(_) => entry["text"] = String::from_utf8_lossy(frame).into(),
        }
        let mut line = format!("{entry}\n");
        *size += line.len();
        if *size > SIZE_LIMIT {
            line = "{\"cut\":\"this trace reached its size limit\"}\n".to_owned();
        }
        // A trace that cannot be written must not change the game.
        let _ = file.write_all(line.as_bytes());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trace_ends_at_its_limit() {
        let folder = tempfile::tempdir().unwrap();
        let mut trace = Trace::create(folder.path(), 1).unwrap();
        trace.0[0].1 = (64 << 20) - 100;
        (0..5).for_each(|_| trace.record(0, Duration::ZERO, Direction::FromPlayer, b"{}"));
        let written = std::fs::read_to_string(folder.path().join(trace_file(0))).unwrap();
        assert!(
            written.lines().count() == 2 && written.ends_with("size limit\"}\n"),
            "{written}"
        );
    }
}
