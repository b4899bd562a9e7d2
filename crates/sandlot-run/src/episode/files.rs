//! An episode's files: their names, and the scratch folder where they are made.

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::io::{Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};

use sandlot_base::error::{AtPath, Result};
use sandlot_base::text;
use sandlot_io::hashing;

/// The names of an episode's files, which are `coworld`'s.
pub mod names {
    use sandlot_core::Slot;
    pub use sandlot_relay::calls_file as calls;

    /// The config, with the tokens.
    pub const CONFIG: &str = "config.json";
    /// The results.
    pub const RESULTS: &str = "results.json";
    /// The replay.
    pub const REPLAY: &str = "replay";
    pub(crate) const PLAYER_FAILURE: &str = "player_failure.json";
    pub(crate) const PLAYER_STATUS: &str = "player_status.json";
    pub(crate) const PLAYER_CONTAINERS: &str = "player_containers.json";
    pub(crate) const PLAYER_SEATS: &str = "player_seats.json";
    /// The decisions, if the game writes them itself.
    pub const TRAJECTORY: &str = "trajectory.jsonl";
    /// The folder of logs.
    pub const LOGS: &str = "logs";
    /// What the game printed.
    pub const GAME_STDOUT: &str = "logs/game.stdout.log";
    /// What it printed to its standard error.
    pub const GAME_STDERR: &str = "logs/game.stderr.log";

    /// In a batch's folder, it holds the output of programs that played many episodes.
    pub(crate) const SHARED_LOGS: &str = "shared-logs";

    pub(crate) fn episode_folder(episode: u64) -> String {
        format!("episode-{episode:04}")
    }

    /// What a slot's player printed.
    pub fn player_log(slot: Slot) -> String {
        format!("logs/policy_agent_{slot}.log")
    }

    /// The file that a slot's player left.
    pub fn player_artifact(slot: Slot) -> String {
        format!("policy_artifact_{slot}.zip")
    }

    pub(crate) fn player_annotations(slot: Slot) -> String {
        format!("policy_annotations_{slot}.jsonl")
    }

    /// A game-hosted player's file.
    pub fn player_file(slot: Slot) -> String {
        format!("players/{slot}/file")
    }

    /// Every file that the contract or sandlot gives a name, for an episode with this many slots.
    pub fn all(slots: usize) -> Vec<String> {
        use sandlot_core::referee::report::{DIAGNOSTICS_FILE, trace_file};
        let shared = [
            CONFIG,
            RESULTS,
            REPLAY,
            PLAYER_FAILURE,
            PLAYER_STATUS,
            PLAYER_CONTAINERS,
            PLAYER_SEATS,
            TRAJECTORY,
            GAME_STDOUT,
            GAME_STDERR,
            DIAGNOSTICS_FILE,
            "events.json",
        ];
        let by_slot = [
            player_log,
            player_artifact,
            player_annotations,
            player_file,
            trace_file,
        ];
        let by_slot = (0..slots).flat_map(|slot| by_slot.map(|name| name(slot)));
        shared
            .into_iter()
            .map(str::to_owned)
            .chain(by_slot)
            .chain((0..slots).map(Some).chain([None]).map(calls))
            .collect()
    }
}

pub const SCRATCH_PREFIX: &str = ".sandlot-";
pub const SCRATCH_SUFFIX_LENGTH: usize = 6;
/// Of the files that a game leaves, the most that are kept.
const MOST_FILES: usize = 10_000;

/// A private folder for one episode, which is removed on drop.
///
/// It lies in the output folder, so that keeping a file is a rename, and so that an engine in a
/// virtual machine can mount it wherever it can mount the user's project.
pub struct Scratch(tempfile::TempDir);

impl Scratch {
    /// Makes one inside `output`, so that its files can be moved into place.
    pub fn create(output: &Path) -> Result<Self> {
        let mut builder = tempfile::Builder::new();
        builder
            .prefix(SCRATCH_PREFIX)
            .rand_bytes(SCRATCH_SUFFIX_LENGTH)
            .permissions(Permissions::from_mode(0o700));
        let scratch = Self(builder.tempdir_in(output).at("write in", output)?);
        fs::create_dir(scratch.kept()).at("write in", output)?;
        Ok(scratch)
    }

    /// What will become the episode's folder. No program can see it.
    pub fn kept(&self) -> PathBuf {
        self.0.path().join("kept")
    }

    /// A path in it that is not kept.
    pub fn beside(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Makes a folder that a container's user can write in.
    pub fn shared(&self, name: &str) -> Result<PathBuf> {
        create_shared(&self.beside(name)).map(|()| self.beside(name))
    }

    /// Adds a file, in a folder that is there.
    pub(super) fn keep(&self, name: &str, content: &str) -> Result<()> {
        let path = self.kept().join(name);
        fs::write(&path, content).at("write", &path)
    }

    /// Adds a log that sandlot wrote itself, in place of a program.
    pub(super) fn keep_log(&self, name: &str, content: &str) -> Result<()> {
        let folder = self.kept().join(names::LOGS);
        fs::create_dir_all(&folder).at("create", &folder)?;
        self.keep(name, content)
    }

    /// Adds a file that only the user may read.
    pub fn keep_private(&self, name: &str, content: &str) -> Result<()> {
        let path = self.kept().join(name);
        let file = File::options()
            .write(true)
            .create(true)
            .truncate(true)
            .mode(0o600)
            .open(&path);
        file.and_then(|mut file| file.write_all(content.as_bytes()))
            .at("write", &path)
    }

    /// Adds a piece to a file that comes from elsewhere. A name that leads out is dropped.
    pub fn append(&self, name: &Path, mode: u32, piece: &[u8]) -> Result<()> {
        if !name
            .components()
            .all(|part| matches!(part, Component::Normal(_)))
        {
            return Ok(());
        }
        let path = self.kept().join(name);
        path.parent()
            .map_or(Ok(()), fs::create_dir_all)
            .at("write", &path)?;
        let file = File::options()
            .append(true)
            .create(true)
            .mode(mode & 0o644 | 0o600)
            .open(&path);
        file.and_then(|mut file| file.write_all(piece))
            .at("write", &path)
    }

    /// Takes over a file that a program left, unless we have one of that name.
    pub fn adopt(&self, folder: &Path, name: &Path) -> Result<()> {
        let (from, to) = (folder.join(name), self.kept().join(name));
        // A link could point at anything of the user's.
        let Some(file) = fs::symlink_metadata(&from)
            .ok()
            .filter(fs::Metadata::is_file)
        else {
            return Ok(());
        };
        if to.exists()
            || to
                .parent()
                .is_some_and(|parent| fs::create_dir_all(parent).is_err())
        {
            return Ok(());
        }
        // In a pod, each folder is a mount of its own, and a file cannot be renamed out of it.
        if file.uid() == rustix::process::geteuid().as_raw()
            && set_mode(&from, file.mode() & 0o644 | 0o600)
                .and_then(|()| fs::rename(&from, &to))
                .is_ok()
        {
            return Ok(());
        }
        let Ok(mut foreign) = File::open(&from) else {
            return Ok(());
        };
        File::create(&to)
            .and_then(|mut ours| std::io::copy(&mut foreign, &mut ours))
            .map(drop)
            .at("write", &to)
    }

    /// The digest of each file that is kept, by its name.
    pub(crate) fn digests(&self) -> BTreeMap<String, String> {
        let digest = |name: PathBuf| {
            let digest = hashing::short_digest(&self.kept().join(&name))?;
            Some((name.to_string_lossy().into_owned(), digest))
        };
        plain_files(&self.kept())
            .into_iter()
            .filter_map(digest)
            .collect()
    }

    /// Moves every file of `folder` among those that are kept.
    pub fn adopt_all(&self, folder: &Path) -> Result<()> {
        plain_files(folder)
            .iter()
            .try_for_each(|name| self.adopt(folder, name))
    }
}

/// Makes a folder that a container may write to as any user.
pub fn create_shared(path: &Path) -> Result<()> {
    fs::create_dir_all(path)
        .and_then(|()| set_mode(path, 0o777))
        .at("create", path)
}

pub fn set_mode(path: &Path, mode: u32) -> std::io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode))
}

/// Writes a file that a container may read as any user, whatever the umask.
pub fn write_shared(path: &Path, content: &[u8]) -> Result<()> {
    fs::write(path, content)
        .and_then(|()| set_mode(path, 0o644))
        .at("write", path)
}

/// The plain files below `root`, the shallowest first, as far as they can be listed. `walkdir` goes
/// deep first, so a flood of files in one folder would use up the limit before the results are seen.
pub fn plain_files(root: &Path) -> Vec<PathBuf> {
    let (mut files, mut folders) = (
        Vec::new(),
        std::collections::VecDeque::from([PathBuf::new()]),
    );
    while let Some(folder) = folders.pop_front().filter(|_| files.len() < MOST_FILES) {
        for entry in fs::read_dir(root.join(&folder))
            .into_iter()
            .flatten()
            .flatten()
            .take(MOST_FILES)
        {
            match entry.file_type() {
                Ok(kind) if kind.is_dir() => folders.push_back(folder.join(entry.file_name())),
                Ok(kind) if kind.is_file() => files.push(folder.join(entry.file_name())),
                _ => {}
            }
        }
    }
    files
}

/// The last few lines of a log.
pub fn tail(path: &Path) -> Vec<String> {
    let mut bytes = Vec::new();
    if let Ok(mut file) = File::open(path) {
        let _ = file.seek(SeekFrom::End(-4000));
        let _ = file.take(4000).read_to_end(&mut bytes);
    }
    let text = String::from_utf8_lossy(&bytes);
    let lines: Vec<_> = text
        .lines()
        .filter(|line| !line.trim().is_empty())
        .collect();
    lines[lines.len().saturating_sub(8)..]
        .iter()
        .map(|line| text::shorten(line, 300).into_owned())
        .collect()
}
