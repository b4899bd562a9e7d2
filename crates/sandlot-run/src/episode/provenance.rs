//! What the files around a replay say of its episode: who played, why each fallback came, and what
//! language models were asked.
//!
//! A replay is the game's own file and holds none of that. Whatever is missing or unreadable
//! here is left out, since the replay can be shown without it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use sandlot_base::text;
use sandlot_core::Slot;
use sandlot_core::referee::replay::{ModelCall, Notes, Stored};
use sandlot_core::referee::report::Line;
use sandlot_core::referee::seconds;
use sandlot_relay::Call;
use serde::Deserialize;
use serde_json::Value;

use super::names;
use crate::batch::{JOURNAL_FILE, MARKER_FILE, StoredBatch};

/// In characters. A page holds every prompt, and most repeat the rules.
const LONGEST_MESSAGE: usize = 8000;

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
    let mut notes = Notes {
        labels,
        ..Notes::default()
    };
    let mut asks = BTreeMap::<Slot, Vec<_>>::new();
    for line in lines(&folder.join(names::GAME_STDOUT)) {
        match line {
            Line::Fallback(fallback) => notes.fallbacks.push(fallback),
            Line::Asked {
                slot,
                ask_id,
                microseconds,
            } => asks.entry(slot).or_default().push((microseconds, ask_id)),
            _ => {}
        }
    }
    for (slot, asks) in asks {
        for call in lines::<Call>(&folder.join(names::calls(Some(slot)))) {
            // A call belongs to the last ask before it. One before any ask is shown with the first.
            let began = (call.began * 1e6).round() as u64;
            let asked_by_then = asks.partition_point(|&(time, _)| time <= began);
            let (_, ask_id) = asks[asked_by_then.saturating_sub(1)];
            notes
                .calls
                .entry((slot, ask_id))
                .or_default()
                .push(in_words(&call));
        }
    }
    notes
}

fn in_words(call: &Call) -> ModelCall {
    let cost = match call.cost_usd {
        _ if call.is_replayed => "replayed".to_owned(),
        Some(cost) => cost.to_string(),
        None => "cost unknown".to_owned(),
    };
    let time = text::duration(seconds(call.seconds));
    let late = if call.is_late { " (too late)" } else { "" };
    let tokens = format!(
        "{} tokens in, {} out",
        call.input_tokens, call.output_tokens
    );
    let shortened = |words: &str| text::shorten(words, LONGEST_MESSAGE).into_owned();
    let prompt = call.prompt_in_words().into_iter();
    ModelCall {
        facts: format!("{} · {time}{late} · {tokens} · {cost}", call.model),
        prompt: prompt
            .map(|(role, words)| (role, shortened(&words)))
            .collect(),
        reply: shortened(&call.reply_in_words()),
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
