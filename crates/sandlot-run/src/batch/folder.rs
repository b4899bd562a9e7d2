//! The output folder: what an earlier run wrote is replaced, and nothing else is lost.

use std::collections::HashSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use sandlot_base::error::{AtPath, Error, Result};
use sandlot_io::{files, random};

use super::clearing::Clearing;
use super::identity::{Edits, Identity};
use super::journal::Journal;
use super::marker::{FILE as MARKER_FILE, FORMAT, Marker};
use super::{Schedule, journal};
use crate::episode::files::{Scratch, plain_files};
use crate::episode::{Control, Party, Record, names};

pub const SUMMARY_FILE: &str = "summary.json";
/// Holds the logs of episodes that were stopped half-way.
pub const CUT_OFF: &str = "cut-off";
const CHANGES_LISTED: usize = 10;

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
        schedule: &Schedule,
        planned: u64,
        resume: bool,
        control: &Control,
        finished: impl FnMut(&Record),
    ) -> Result<(Self, Journal)> {
        let mut folder = Self::lock(
            path,
            Marker::new(planned, schedule.plans.first().seats.len()),
            control,
        )?;
        let earlier = Marker::read(&folder.root);
        let seed_key = match earlier.as_ref().filter(|_| resume) {
            Some(earlier) => earlier.seed_key.clone(),
            None => random::token()?,
        };
        let output = folder.root.canonicalize().at("find", &folder.root)?;
        folder.marker.identity = Identity::of(schedule, &output, &seed_key);
        folder.marker.seed_key = seed_key;
        folder.marker.reports = schedule
            .reports
            .iter()
            .map(|name| name.to_string())
            .collect();
        let journal = folder.take_over(earlier, resume, finished)?;
        Ok((folder, journal))
    }

    fn lock(path: &Path, marker: Marker, control: &Control) -> Result<Self> {
        files::create_dir(path)?;
        let root = files::absolute(path)?;
        let lock = File::open(&root).at("open", &root)?;
        if let Err(fs::TryLockError::WouldBlock) = lock.try_lock() {
            return Err(
                Error::input(format!("another sandlot is writing to {}", root.display()))
                    .hint("give this run its own folder with -o"),
            );
        }
        let known_names = names::all(marker.slots).into_iter().collect();
        Ok(Self {
            root,
            marker,
            known_names,
            control: control.clone(),
            _lock: lock,
        })
    }

    /// Removes the earlier batch, or what of it is not resumed, and moves other files out of the way.
    fn take_over(
        &mut self,
        mut earlier: Option<Marker>,
        resume: bool,
        mut finished: impl FnMut(&Record),
    ) -> Result<Journal> {
        let (mut kept, mut recorded) = (HashSet::new(), HashSet::new());
        // The episodes that are resumed refer to the shared logs, so those stay.
        if let Some(written) = earlier
            .as_mut()
            .and_then(|it| it.written.as_mut())
            .filter(|_| resume)
        {
            let is_shared =
                |name: &String, _: &mut String| Path::new(name).starts_with(names::SHARED_LOGS);
            self.marker.written = Some(written.extract_if(.., is_shared).collect());
        }
        if let Some(earlier) = &earlier {
            let root = self.root.clone();
            let clearing = Clearing::new(&root, earlier);
            if resume {
                self.check_resumable(earlier, &clearing)?;
            }
            if !journal::is_ours(&self.root) {
                self.set_aside(&self.root.join(journal::FILE))?;
            }
            journal::retain(&self.root, |record| {
                recorded.insert(record.episode);
                let says_something = !record.party().is_some_and(Party::is_worth_another_try);
                let keep = resume && says_something && kept.insert(record.episode);
                if keep {
                    finished(record);
                } else if !kept.contains(&record.episode) {
                    clearing.remove_episode(record);
                }
                keep
            })?;
            // A kill can come between an episode's files and its line, and then nothing shows whose they are.
            for (number, folder) in self.episode_folders(earlier)? {
                if earlier.planned > 1
                    && !recorded.contains(&number)
                    && folder.join(names::CONFIG).exists()
                {
                    self.set_aside(&folder)?;
                }
            }
            clearing.remove_the_rest();
        } else {
            [MARKER_FILE, journal::FILE]
                .iter()
                .try_for_each(|name| self.set_aside(&self.root.join(name)))?;
        }
        for name in self
            .marker
            .reports
            .iter()
            .map(String::as_str)
            .chain([SUMMARY_FILE])
        {
            self.set_aside(&self.root.join(name))?;
        }
        for (number, episode) in self.episode_folders(&self.marker)? {
            let mut names = self.known_names.iter().filter(|_| !kept.contains(&number));
            names.try_for_each(|name| self.set_aside(&episode.join(name)))?;
        }
        self.marker.write(&self.root)?;
        Journal::append_to(&self.root, kept.len() as u64)
    }

    pub fn seed_key(&self) -> &str {
        &self.marker.seed_key
    }

    /// The programs' files that have changed during the batch. A later run learns of them too.
    pub fn note_edits(&self) -> Result<Edits> {
        let edits = self.marker.identity.edits_so_far();
        if let Some(mut marker) = (!edits.is_empty())
            .then(|| Marker::read(&self.root))
            .flatten()
        {
            marker.identity.edits = edits.clone();
            marker.write(&self.root)?;
        }
        Ok(edits)
    }

    fn check_resumable(&mut self, earlier: &Marker, clearing: &Clearing) -> Result<()> {
        let (was, is) = (earlier.planned, self.marker.planned);
        let changes = self
            .marker
            .identity
            .changes_since(&earlier.identity, clearing.ended);
        let mut reasons = if earlier.sandlot_batch_format > FORMAT {
            vec!["a newer sandlot wrote it".to_owned()]
        } else if is < was || (was == 1) != (is == 1) {
            vec![format!("it planned {was} episodes, not {is}")]
        } else {
            changes.barring
        };
        if reasons.is_empty() {
            changes
                .worth_a_warning
                .iter()
                .for_each(|warning| self.control.warn(warning));
            self.marker.identity.edits.data = changes.edited_data;
            return Ok(());
        } else if reasons.len() > CHANGES_LISTED {
            let more = reasons.split_off(CHANGES_LISTED).len();
            reasons.push(format!("and {more} more"));
        }
        Err(Error::input(format!(
            "the batch in {} is not this one",
            self.root.display()
        ))
        .causes(reasons)
        .hint("repeat it as it was to finish it, or leave out --resume to replace it"))
    }

    /// The folders, with their episodes' numbers, that exist and belong to a batch of this shape.
    fn episode_folders(&self, marker: &Marker) -> Result<Vec<(u64, PathBuf)>> {
        if marker.planned == 1 {
            return Ok(vec![(1, self.root.clone())]);
        }
        let numbered = |entry: fs::DirEntry| {
            let number = entry
                .file_name()
                .to_str()?
                .strip_prefix("episode-")?
                .parse()
                .ok()?;
            (number <= marker.planned && entry.file_name() == *names::episode_folder(number))
                .then(|| (number, entry.path()))
        };
        Ok(fs::read_dir(&self.root)
            .at("list", &self.root)?
            .flatten()
            .filter_map(numbered)
            .collect())
    }

    /// Renames someone else's file that stands where one of ours belongs.
    fn set_aside(&self, path: &Path) -> Result<()> {
        if path.symlink_metadata().is_err() {
            return Ok(());
        }
        let names = (0..).map(|n| {
            path.with_added_extension(if n == 0 {
                "bak".to_owned()
            } else {
                format!("bak{n}")
            })
        });
        let aside = names
            .into_iter()
            .find(|name| name.symlink_metadata().is_err())
            .unwrap_or_default();
        self.control.warn(format!(
            "{} was not written by sandlot, and is now {}",
            path.display(),
            aside.display()
        ));
        fs::rename(path, aside).at("move", path)
    }

    /// Moves an episode's files into place, and notes in its record where they are. The record
    /// gets their digests too, unless it has them.
    pub fn publish(&self, scratch: &Scratch, record: &mut Record) -> Result<()> {
        let folder = if self.marker.planned == 1 {
            ".".to_owned()
        } else {
            names::episode_folder(record.episode)
        };
        if record.files.is_empty() {
            record.files = scratch.digests();
        }
        let is_an_episodes = |name: &Path| {
            let mut ours = [MARKER_FILE, SUMMARY_FILE, journal::FILE].into_iter();
            self.marker.planned > 1 || ours.all(|ours| name != Path::new(ours))
        };
        record
            .files
            .retain(|name, _| is_an_episodes(Path::new(name)));
        let extra = record
            .files
            .keys()
            .filter(|name| !self.known_names.contains(*name));
        record.extra_files = extra.cloned().collect();
        let target = self.root.join(&folder);
        record.folder = Some(folder);
        // One rename, so that an episode's folder is whole or absent, wherever that is possible.
        if self.marker.planned > 1 && fs::rename(scratch.kept(), &target).is_ok() {
            return Ok(());
        }
        let mut files = plain_files(&scratch.kept());
        files.retain(|name| is_an_episodes(name));
        files.sort_by_key(|name| name == Path::new(names::RESULTS));
        self.move_files(scratch, &files, &target)
    }

    /// Keeps the logs of an episode that was cut off, apart from the finished ones.
    pub fn keep_logs(&self, scratch: &Scratch, episode: u64) -> Result<PathBuf> {
        let mut files = plain_files(&scratch.kept());
        let is_log = |name: &str| {
            let starts = [names::LOGS, "trace_", "llm_calls_"];
            self.known_names.contains(name) && starts.iter().any(|start| name.starts_with(start))
        };
        files.retain(|name| name.to_str().is_some_and(is_log));
        let folder = match self.marker.planned {
            1 => PathBuf::new(),
            _ => Path::new(CUT_OFF).join(names::episode_folder(episode)),
        };
        self.move_and_claim(scratch, &files, &folder)?;
        Ok(self.root.join(folder).join(names::LOGS))
    }

    /// Keeps what the programs of many episodes have written, other than for one of those.
    pub fn keep_shared_logs(&self, scratch: &Scratch, folder: &Path) -> Result<()> {
        let of_a_slot = |slot| [names::player_log(slot), names::player_artifact(slot)];
        let names = (0..self.marker.slots).flat_map(of_a_slot);
        let names = names
            .chain([names::GAME_STDERR.to_owned()])
            .map(PathBuf::from);
        let has_content = |name: &PathBuf| {
            scratch
                .kept()
                .join(name)
                .metadata()
                .is_ok_and(|it| it.len() > 0)
        };
        let files: Vec<_> = names.filter(has_content).collect();
        if files.is_empty() {
            return Ok(());
        }
        self.move_and_claim(scratch, &files, folder)
    }

    /// For files that belong to no finished episode.
    fn move_and_claim(&self, scratch: &Scratch, files: &[PathBuf], folder: &Path) -> Result<()> {
        self.move_files(scratch, files, &self.root.join(folder))?;
        let names = files
            .iter()
            .map(|name| folder.join(name).display().to_string());
        Marker::claim(&self.root, names)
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
    /// Takes the folder, and clears away what an earlier run left in it.
    pub fn open(path: &Path, slots: usize, control: &Control) -> Result<Self> {
        let mut folder = OutputFolder::lock(path, Marker::new(1, slots), control)?;
        let journal = folder.take_over(Marker::read(&folder.root), false, |_| {})?;
        Ok(Self(folder, journal))
    }

    /// Where it is.
    pub fn root(&self) -> &Path {
        &self.0.root
    }

    /// Removes the batch in `path`, if there is one, and then the folder if that leaves it empty.
    pub(crate) fn remove_batch(path: &Path, control: &Control) -> Result<()> {
        if Marker::read(path).is_none() {
            return Ok(());
        }
        let _emptied = Self::open(path, 0, control)?;
        for name in [MARKER_FILE, journal::FILE] {
            fs::remove_file(path.join(name)).at("remove", &path.join(name))?;
        }
        let _ = fs::remove_dir(path);
        Ok(())
    }

    /// Adds a file at the top, which the next run may replace.
    pub(crate) fn write(&self, name: &str, content: &str) -> Result<()> {
        let path = self.root().join(name);
        self.0.set_aside(&path)?;
        files::write_atomic(&path, content.as_bytes())?;
        Marker::claim(self.root(), [name.to_owned()])
    }

    /// Moves an episode's files into it, and records them as ours.
    pub fn publish(mut self, scratch: &Scratch, mut record: Record) -> Result<()> {
        self.0.publish(scratch, &mut record)?;
        self.1.add(&[record])
    }
}
