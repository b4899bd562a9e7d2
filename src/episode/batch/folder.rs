//! The output folder: what an earlier run wrote is replaced, and nothing else is lost.

use std::collections::HashSet;
use std::fs::{self, File};
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::journal::{self, Journal};
use crate::episode::files::{SCRATCH_PREFIX, Scratch, plain_files};
use crate::episode::{Control, Party, Record, names};
use crate::manifest::MOST_SLOTS;
use crate::util::error::{AtPath, Error, Result};
use crate::util::{files, json};

pub const FORMAT: u32 = 1;
pub const SUMMARY_FILE: &str = "summary.json";
const MARKER_FILE: &str = "batch.json";
/// Holds the logs of episodes that were stopped half-way.
const CUT_OFF: &str = "cut-off";

/// `batch.json`: says that the folder's batch files are ours, and what they are a batch of.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Marker {
    pub sandlot_batch_format: u32,
    pub planned: u64,
    pub slots: usize,
    /// What must be the same for `--resume`.
    pub identity: Value,
    /// What drawn seeds follow from.
    pub seed_key: String,
    /// Further files at the top of the folder.
    pub reports: Vec<String>,
}

pub struct OutputFolder {
    pub root: PathBuf,
    marker: Marker,
    known_names: HashSet<String>,
    control: Control,
    _lock: File,
}

impl OutputFolder {
    /// With `resume`, gives each episode that an earlier run finished to `finished`.
    pub fn open(
        path: &Path,
        marker: Marker,
        resume: bool,
        control: &Control,
        mut finished: impl FnMut(&Record),
    ) -> Result<(Self, Journal)> {
        files::create_dir(path)?;
        let root = files::absolute(path)?;
        let lock = File::open(&root).at("open", &root)?;
        if let Err(fs::TryLockError::WouldBlock) = lock.try_lock() {
            return Err(Error::input(format!("another sandlot is writing to {}", root.display()))
                .hint("give this run its own folder with -o"));
        }
        let known_names = names::all(marker.slots).into_iter().collect();
        let mut folder = Self { root, marker, known_names, control: control.clone(), _lock: lock };
        let earlier: Option<Marker> = files::read_text(&folder.root.join(MARKER_FILE))
            .ok()
            .and_then(|text| serde_json::from_str(&text).ok());
        let mut kept = HashSet::new();
        match &earlier {
            Some(earlier) => {
                if resume {
                    folder.check_resumable(earlier)?;
                    folder.marker.seed_key.clone_from(&earlier.seed_key);
                }
                // The host's failures say nothing about the players, so they are played again.
                journal::retain(&folder.root, |record| {
                    let keep = resume
                        && !record.party().is_some_and(Party::is_worth_another_try)
                        && kept.insert(record.episode);
                    if keep {
                        finished(record)
                    } else {
                        folder.remove_extra_files(record)
                    }
                    keep
                })?;
                folder.clear(earlier, &kept)?;
            }
            None => [MARKER_FILE, SUMMARY_FILE, journal::FILE]
                .iter()
                .try_for_each(|name| folder.set_aside(&folder.root.join(name)))?,
        }
        folder
            .marker
            .reports
            .iter()
            .try_for_each(|name| folder.set_aside(&folder.root.join(name)))?;
        for (_, episode) in folder
            .episode_folders(&folder.marker)?
            .iter()
            .filter(|(number, _)| !kept.contains(number))
        {
            folder.known_names.iter().try_for_each(|name| folder.set_aside(&episode.join(name)))?;
        }
        files::write_atomic(
            &folder.root.join(MARKER_FILE),
            json::pretty(&folder.marker).as_bytes(),
        )?;
        let journal = Journal::append_to(&folder.root, kept.len() as u64)?;
        Ok((folder, journal))
    }

    pub fn seed_key(&self) -> &str {
        &self.marker.seed_key
    }

    fn check_resumable(&self, earlier: &Marker) -> Result<()> {
        let cannot = |why: String| {
            Error::input(format!("the batch in {} is not this one", self.root.display()))
                .cause(why)
                .hint("repeat its command to finish it, or leave out --resume to replace it")
        };
        let (was, is) = (earlier.planned, self.marker.planned);
        if earlier.sandlot_batch_format > FORMAT {
            return Err(cannot("a newer sandlot wrote it".to_owned()));
        } else if is < was || (was == 1) != (is == 1) {
            return Err(cannot(format!("it planned {was} episodes, not {is}")));
        }
        let mut fields = self.marker.identity.as_object().into_iter().flatten();
        match fields.find(|(key, value)| earlier.identity[key] != **value) {
            Some((key, value)) => {
                Err(cannot(format!("its {key} was {}, not {}", earlier.identity[key], value)))
            }
            None => Ok(()),
        }
    }

    /// The folders, with their episodes' numbers, that exist and belong to a batch of this shape.
    fn episode_folders(&self, marker: &Marker) -> Result<Vec<(u64, PathBuf)>> {
        if marker.planned == 1 {
            return Ok(vec![(1, self.root.clone())]);
        }
        let numbered = |entry: fs::DirEntry| {
            let number = entry.file_name().to_str()?.strip_prefix("episode-")?.parse().ok()?;
            (number <= marker.planned && entry.file_name() == *names::episode_folder(number))
                .then(|| (number, entry.path()))
        };
        Ok(fs::read_dir(&self.root)
            .at("list", &self.root)?
            .flatten()
            .filter_map(numbered)
            .collect())
    }

    /// Removes what the earlier batch wrote, but for the episodes that are kept.
    fn clear(&self, earlier: &Marker, kept: &HashSet<u64>) -> Result<()> {
        let names = names::all(earlier.slots.min(MOST_SLOTS));
        let cut_off = fs::read_dir(self.root.join(CUT_OFF))
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path());
        let replaced =
            self.episode_folders(earlier)?.into_iter().filter(|(number, _)| !kept.contains(number));
        for folder in replaced.map(|(_, folder)| folder).chain(cut_off) {
            names.iter().for_each(|name| self.remove(&folder.join(name)));
        }
        for name in earlier.reports.iter().map(String::as_str).chain([SUMMARY_FILE]) {
            self.remove(&self.root.join(files::safe_name(name)));
        }
        for entry in fs::read_dir(&self.root).at("list", &self.root)?.flatten() {
            if entry.file_name().to_string_lossy().starts_with(SCRATCH_PREFIX) {
                let _ = fs::remove_dir_all(entry.path());
            }
        }
        Ok(())
    }

    fn remove_extra_files(&self, record: &Record) {
        let folder = Path::new(record.folder.as_deref().unwrap_or("."));
        for path in record.extra_files.iter().map(|name| folder.join(name)) {
            if path
                .components()
                .all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
            {
                self.remove(&self.root.join(path));
            }
        }
    }

    /// Removes a file, and the folders that this leaves empty.
    fn remove(&self, file: &Path) {
        if fs::remove_file(file).is_ok() {
            let _ = file
                .ancestors()
                .skip(1)
                .take_while(|&folder| folder != self.root)
                .try_for_each(fs::remove_dir);
        }
    }

    /// Renames someone else's file that stands where one of ours belongs.
    fn set_aside(&self, path: &Path) -> Result<()> {
        if path.symlink_metadata().is_err() {
            return Ok(());
        }
        let names = (0..).map(|n| {
            path.with_added_extension(if n == 0 { "bak".to_owned() } else { format!("bak{n}") })
        });
        let aside =
            names.into_iter().find(|name| name.symlink_metadata().is_err()).unwrap_or_default();
        self.control.warn(format!(
            "{} was not written by sandlot, and is now {}",
            path.display(),
            aside.display()
        ));
        fs::rename(path, aside).at("move", path)
    }

    /// Moves an episode's files into place, and notes in its record where they are.
    pub fn publish(&self, scratch: &Scratch, record: &mut Record) -> Result<()> {
        let folder = if self.marker.planned == 1 {
            ".".to_owned()
        } else {
            names::episode_folder(record.episode)
        };
        let mut files = plain_files(&scratch.kept());
        if self.marker.planned == 1 {
            files.retain(|name| {
                ![MARKER_FILE, SUMMARY_FILE, journal::FILE]
                    .iter()
                    .any(|ours| name == Path::new(ours))
            });
        }
        let extra = files.iter().map(|name| name.to_string_lossy().into_owned());
        record.extra_files = extra.filter(|name| !self.known_names.contains(name)).collect();
        let target = self.root.join(&folder);
        record.folder = Some(folder);
        // One rename, so that an episode's folder is whole or absent, wherever that is possible.
        if self.marker.planned > 1 && fs::rename(scratch.kept(), &target).is_ok() {
            return Ok(());
        }
        files.sort_by_key(|name| name == Path::new(names::RESULTS));
        self.move_files(scratch, &files, &target)
    }

    /// Keeps the logs of an episode that was cut off, apart from the finished ones.
    pub fn keep_logs(&self, scratch: &Scratch, episode: u64) -> Result<PathBuf> {
        let mut files = plain_files(&scratch.kept());
        let is_log = |name: &str| {
            self.known_names.contains(name)
                && (name.starts_with(names::LOGS) || name.starts_with("trace_"))
        };
        files.retain(|name| name.to_str().is_some_and(is_log));
        let target = if self.marker.planned == 1 {
            self.root.clone()
        } else {
            self.root.join(CUT_OFF).join(names::episode_folder(episode))
        };
        self.move_files(scratch, &files, &target).map(|()| target.join(names::LOGS))
    }

    fn move_files(&self, scratch: &Scratch, files: &[PathBuf], target: &Path) -> Result<()> {
        files.iter().try_for_each(|name| {
            let to = target.join(name);
            files::create_dir(to.parent().unwrap_or(target))?;
            self.set_aside(&to)?;
            fs::rename(scratch.kept().join(name), &to).at("write", &to)
        })
    }
}

/// An output folder that holds one set of files, as that of a certification.
pub struct SingleFolder(OutputFolder, Journal);

impl SingleFolder {
    pub fn open(path: &Path, slots: usize, control: &Control) -> Result<Self> {
        let marker =
            Marker { sandlot_batch_format: FORMAT, planned: 1, slots, ..Marker::default() };
        OutputFolder::open(path, marker, false, control, |_| {})
            .map(|(folder, journal)| Self(folder, journal))
    }

    pub fn root(&self) -> &Path {
        &self.0.root
    }

    pub fn publish(mut self, scratch: &Scratch, mut record: Record) -> Result<()> {
        self.0.publish(scratch, &mut record)?;
        self.1.add(&[record])
    }
}
