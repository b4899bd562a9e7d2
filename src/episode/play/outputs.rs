//! Notices the files that a game writes while it is still running.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::de::IgnoredAny;

use crate::episode::blame::Observation;
use crate::episode::names;
use crate::referee::replay::SIZE_LIMIT;
use crate::util::{files, json};

/// A file's size and the time of its last change, if it exists.
type Stamp = Option<(u64, SystemTime)>;

pub struct Outputs {
    folder: PathBuf,
    replay: Stamp,
    results: Stamp,
    failure: Stamp,
}

impl Outputs {
    pub fn in_folder(folder: &Path) -> Self {
        Self { folder: folder.to_owned(), replay: None, results: None, failure: None }
    }

    /// What has changed since the last look.
    pub fn look(&mut self) -> Vec<Observation> {
        let mut news = Vec::new();
        if has_changed(&self.folder.join(names::REPLAY), &mut self.replay) {
            news.push(Observation::ReplayWritten);
        }
        let results = self.folder.join(names::RESULTS);
        if has_changed(&results, &mut self.results) {
            let are_whole = is_json(&results);
            if are_whole {
                // The write may have ended only just now, and must not count as a second one.
                self.results = stamp(&results);
            }
            news.push(Observation::ResultsWritten { are_whole });
        }
        if has_changed(&self.folder.join(names::PLAYER_FAILURE), &mut self.failure) {
            news.push(Observation::FailureDeclared);
        }
        news
    }
}

fn stamp(path: &Path) -> Stamp {
    // Opening anything but a plain file could block for ever.
    let file = path.symlink_metadata().ok().filter(std::fs::Metadata::is_file)?;
    Some((file.len(), file.modified().ok()?))
}

fn has_changed(path: &Path, last: &mut Stamp) -> bool {
    let now = stamp(path);
    std::mem::replace(last, now) != now && now.is_some()
}

fn is_json(path: &Path) -> bool {
    let text =
        files::read(path, SIZE_LIMIT).and_then(|bytes| files::decode(names::RESULTS, &bytes));
    text.is_ok_and(|text| {
        serde_json::from_str::<IgnoredAny>(&json::replace_non_finite(&text, "0")).is_ok()
    })
}
