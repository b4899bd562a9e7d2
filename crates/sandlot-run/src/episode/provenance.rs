//! What the files around a replay say of its episode: who played, and why each fallback came.
//!
//! A replay is the game's own file and holds neither. Whatever is missing or unreadable here is
//! left out, since the replay can be shown without it.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use sandlot_core::referee::replay::{Notes, Stored};
use sandlot_core::referee::report::Line;
use serde::Deserialize;
use serde_json::Value;

use super::names;
use crate::batch::{JOURNAL_FILE, MARKER_FILE, StoredBatch};

/// The part of an episode's line in the journal that says what was played.
#[derive(Deserialize)]
pub struct Seating {
    episode: u64,
    #[serde(default)]
    seed: Value,
    /// Only a batch with several seatings has them on each line.
    #[serde(default, rename = "players")]
    pub labels: Vec<String>,
}

/// The folder of a replay that still has the name that its episode gave it.
pub fn folder_of(replay: &Path) -> Option<PathBuf> {
    let replay = replay
        .canonicalize()
        .ok()
        .filter(|path| path.ends_with(names::REPLAY))?;
    replay.parent().map(Path::to_owned)
}

pub fn find(folder: &Path) -> Option<Seating> {
    let (root, episode) = match folder.join(MARKER_FILE).is_file() {
        true => (folder, 1),
        false => {
            let number = folder.file_name()?.to_str()?.strip_prefix("episode-")?;
            (folder.parent()?, number.parse().ok()?)
        }
    };
    let mut seating =
        lines::<Seating>(&root.join(JOURNAL_FILE)).find(|line| line.episode == episode)?;
    if seating.labels.is_empty() {
        seating.labels = StoredBatch::open(root).ok()?.seating(episode);
    }
    Some(seating)
}

pub fn notes(folder: &Path, replay: &Stored) -> Notes {
    let labels = match find(folder) {
        // The replay of another episode was copied here, and a wrong name is worse than none.
        Some(seating) if !seating.seed.is_null() && seating.seed != replay.config["seed"] => {
            return Notes::default();
        }
        seating => seating.map(|seating| seating.labels).unwrap_or_default(),
    };
    let fallbacks = lines(&folder.join(names::GAME_STDOUT)).filter_map(|line| match line {
        Line::Fallback(fallback) => Some(fallback),
        _ => None,
    });
    Notes {
        labels,
        fallbacks: fallbacks.collect(),
    }
}

/// The lines of a file that are a `T` in JSON.
fn lines<T: serde::de::DeserializeOwned>(path: &Path) -> impl Iterator<Item = T> + use<T> {
    let lines = File::open(path)
        .into_iter()
        .flat_map(|file| BufReader::new(file).split(b'\n'));
    lines
        .map_while(Result::ok)
        .filter_map(|line| serde_json::from_slice(&line).ok())
}
