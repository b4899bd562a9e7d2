//! The files that a hub keeps of an episode: their names, who sees each, and how much is kept.

use std::path::Path;

use sandlot_core::Slot;
use sandlot_core::referee::replay::SIZE_LIMIT;
use sandlot_io::files;
use sandlot_run::episode::{Failure, names};
use sandlot_run::store::Store;

use super::Kind;
use super::episodes::{self, Episode};
use crate::access::{Audience, Guarded};
use crate::web::{Answer, Problem};

/// The end of each log that a league keeps, since it keeps them for good.
const LEAGUE_LOG_KEPT: usize = 64 << 10;
/// The start of each slot's calls to models that is kept.
const CALLS_KEPT: usize = 4 << 20;
const GAME_LOG: &str = "logs/game.log";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum File {
    Results,
    Replay,
    Events,
    GameLog,
    Log(Slot),
    Artifact(Slot),
    /// Calls to language models.
    Calls(Slot),
}

/// A file as it is stored.
pub struct Packed {
    pub name: String,
    pub size: usize,
    pub gzip: Vec<u8>,
}

impl File {
    pub fn all(slots: usize) -> impl Iterator<Item = Self> {
        let of_seats =
            (0..slots).flat_map(|slot| [Self::Log(slot), Self::Artifact(slot), Self::Calls(slot)]);
        [Self::Results, Self::Replay, Self::Events, Self::GameLog]
            .into_iter()
            .chain(of_seats)
    }

    /// Its path in an episode's folder, which is also its name in the store.
    pub fn path(self) -> String {
        match self {
            Self::Results => names::RESULTS.to_owned(),
            Self::Replay => names::REPLAY.to_owned(),
            Self::Events => "events.json".to_owned(),
            Self::GameLog => GAME_LOG.to_owned(),
            Self::Log(slot) => names::player_log(slot),
            Self::Artifact(slot) => names::player_artifact(slot),
            Self::Calls(slot) => names::calls(Some(slot)),
        }
    }

    /// The last part of that.
    pub fn name(self) -> String {
        self.path()
            .rsplit('/')
            .next()
            .unwrap_or_default()
            .to_owned()
    }

    pub fn slot(self) -> Option<Slot> {
        match self {
            Self::Log(slot) | Self::Artifact(slot) | Self::Calls(slot) => Some(slot),
            _ => None,
        }
    }

    /// In `coworld`'s words, where it has one.
    pub fn category(self) -> &'static str {
        match self {
            Self::Results => "results",
            Self::Replay => "replay",
            Self::Events => "events",
            Self::GameLog => "game_logs",
            Self::Log(_) => "player_logs",
            Self::Artifact(_) => "player_artifact",
            Self::Calls(_) => "llm_calls",
        }
    }

    pub fn media_type(self) -> &'static str {
        match self {
            Self::Results | Self::Events => "application/json",
            Self::Replay => "application/octet-stream",
            Self::Artifact(_) => "application/zip",
            Self::GameLog | Self::Log(_) | Self::Calls(_) => "text/plain; charset=utf-8",
        }
    }

    /// Among those who see the episode.
    pub fn audience(self, episode: &Episode) -> Audience {
        match (self, self.slot()) {
            (_, Some(slot)) => Audience::Owner(episode.seats.get(slot).and_then(|seat| seat.owner)),
            (Self::GameLog, _) => Audience::Users,
            _ => episode.audience(),
        }
    }

    /// Its size, if the episode made it.
    pub fn size(self, episode: &Episode) -> Option<u64> {
        episode.files.get(&self.path()).copied()
    }

    /// The caller has checked who is asking.
    pub fn read(self, store: &Store, episode: &Episode) -> Answer<Vec<u8>> {
        if self.size(episode).is_some() && !episode.is_kept {
            return Err(Problem::new(410, "this episode's files have expired"));
        }
        let packed = episodes::file(store, episode.id, &self.path())?;
        packed
            .and_then(|packed| files::decompressed(&packed, SIZE_LIMIT))
            .ok_or_else(|| Problem::unknown("file"))
    }

    /// What is kept of it, from an episode's folder.
    fn gather(self, folder: &Path, kind: Kind, failure: Option<&Failure>) -> Option<Vec<u8>> {
        let read = |name: &str| files::read(&folder.join(name), SIZE_LIMIT).ok();
        let mut log = match self {
            Self::GameLog => [names::GAME_STDOUT, names::GAME_STDERR]
                .into_iter()
                .filter_map(read)
                .collect::<Vec<_>>()
                .concat(),
            Self::Log(_) => read(&self.path()).unwrap_or_default(),
            Self::Calls(_) => {
                let mut calls = read(&self.path())?;
                calls.truncate(CALLS_KEPT);
                calls.truncate(calls.iter().rposition(|&byte| byte == b'\n')? + 1);
                return Some(calls);
            }
            _ => return read(&self.path()),
        };
        // Half of the limit leaves room for the line below, whatever a game has written here itself.
        let kept = if kind == Kind::Round {
            LEAGUE_LOG_KEPT
        } else {
            SIZE_LIMIT as usize / 2
        };
        log.drain(..log.len().saturating_sub(kept));
        if let Some(failure) =
            failure.filter(|failure| failure.slot.is_some() && failure.slot == self.slot())
        {
            log.extend(format!("\n[sandlot: {}]\n", failure.message).bytes());
        }
        Some(log)
    }
}

pub fn pack(folder: &Path, slots: usize, kind: Kind, failure: Option<&Failure>) -> Vec<Packed> {
    let pack = |file: File| {
        let content = file.gather(folder, kind, failure)?;
        Some(Packed {
            name: file.path(),
            size: content.len(),
            gzip: files::gzip(&content),
        })
    };
    File::all(slots).filter_map(pack).collect()
}
