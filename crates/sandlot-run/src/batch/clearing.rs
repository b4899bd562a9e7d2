//! Removes what an earlier batch wrote. A file that cannot be shown to be ours is left alone.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path};
use std::time::{Duration, SystemTime};

use sandlot_io::{files, hashing};
use sandlot_manifest::MOST_SLOTS;

use super::folder::{CUT_OFF, SUMMARY_FILE};
use super::identity::modified;
use super::marker::Marker;
use super::{journal, marker};
use crate::episode::files::{SCRATCH_PREFIX, SCRATCH_SUFFIX_LENGTH};
use crate::episode::{Record, names};

/// Copying a folder gives its files new times, in no set order.
const TIME_TO_COPY: Duration = Duration::from_secs(2);

pub struct Clearing<'a> {
    root: &'a Path,
    earlier: &'a Marker,
    names: Vec<String>,
    began: SystemTime,
    /// When the earlier batch last wrote anything.
    pub ended: SystemTime,
}

impl<'a> Clearing<'a> {
    pub fn new(root: &'a Path, earlier: &'a Marker) -> Self {
        let time = |name| modified(&root.join(name)).unwrap_or(SystemTime::UNIX_EPOCH);
        Self {
            root,
            earlier,
            names: names::all(earlier.slots.min(MOST_SLOTS)),
            began: time(marker::FILE),
            ended: time(marker::FILE)
                .max(time(journal::FILE))
                .max(time(SUMMARY_FILE)),
        }
    }

    pub fn remove_episode(&self, record: &Record) {
        let Some(folder) = record.folder.as_deref().map(Path::new) else {
            return;
        };
        if record.files.is_empty() {
            let names = self.names.iter().chain(&record.extra_files);
            names.for_each(|name| self.remove_if_of_its_time(&folder.join(name)));
        } else {
            self.remove_unchanged(folder, &record.files);
        }
    }

    /// Removes the summary, the reports, the logs of episodes that were cut off, and scratch folders.
    pub fn remove_the_rest(&self) {
        match &self.earlier.written {
            Some(written) => self.remove_unchanged(Path::new(""), written),
            None => self.remove_the_rest_by_name(),
        }
        for entry in fs::read_dir(self.root).into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            let has_our_name = name
                .strip_prefix(SCRATCH_PREFIX)
                .is_some_and(|rest| rest.len() == SCRATCH_SUFFIX_LENGTH);
            let is_private = entry
                .metadata()
                .is_ok_and(|it| it.is_dir() && it.permissions().mode() & 0o777 == 0o700);
            if has_our_name && is_private {
                let _ = fs::remove_dir_all(entry.path());
            }
        }
    }

    fn remove_the_rest_by_name(&self) {
        let cut_off = fs::read_dir(self.root.join(CUT_OFF))
            .into_iter()
            .flatten()
            .flatten();
        for folder in cut_off.map(|entry| Path::new(CUT_OFF).join(entry.file_name())) {
            self.names
                .iter()
                .for_each(|name| self.remove_if_of_its_time(&folder.join(name)));
        }
        for name in self
            .earlier
            .reports
            .iter()
            .map(String::as_str)
            .chain([SUMMARY_FILE])
        {
            self.remove_if_of_its_time(Path::new(&files::safe_name(name)));
        }
    }

    fn remove_unchanged(&self, folder: &Path, digests: &BTreeMap<String, String>) {
        for (path, digest) in digests
            .iter()
            .map(|(name, digest)| (folder.join(name), digest))
        {
            if is_inside(&path)
                && hashing::short_digest(&self.root.join(&path)).as_ref() == Some(digest)
            {
                self.remove(&path);
            }
        }
    }

    /// The first release recorded no digests, so a file's time has to show that it is of that batch.
    fn remove_if_of_its_time(&self, path: &Path) {
        let Some(at) = modified(&self.root.join(path)) else {
            return;
        };
        // Resuming rewrote the marker, so the episodes' own folders may be older than it.
        let is_older = self.earlier.planned == 1 && at + TIME_TO_COPY < self.began;
        if !is_older && at <= self.ended + TIME_TO_COPY {
            self.remove(path);
        }
    }

    /// Removes a file, and the folders that this leaves empty.
    fn remove(&self, path: &Path) {
        let file = self.root.join(path);
        if is_inside(path) && fs::remove_file(&file).is_ok() {
            let mut folders = file
                .ancestors()
                .skip(1)
                .take_while(|&folder| folder != self.root);
            let _ = folders.try_for_each(fs::remove_dir);
        }
    }
}

fn is_inside(path: &Path) -> bool {
    path.components()
        .all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}
