//! The episodes that an executor is given, and its place in them.

use std::cell::Cell;
use std::path::Path;

use sandlot_base::error::Result;

use super::Settings;
use crate::episode::{Control, Record, Scratch};
use crate::plan::{Plans, Seed};

/// Episodes to play, numbered from 1. They take the plans in turn.
pub trait Work: Sync {
    /// There is at least one.
    fn plans(&self) -> &Plans;

    /// The number of the last episode.
    fn count(&self) -> u64;

    /// Whether an episode is to be left out, as one that an earlier run finished is.
    fn is_done(&self, _number: u64) -> bool {
        false
    }

    /// How many episodes are not left out.
    fn left(&self) -> u64 {
        self.count()
    }

    /// The seed of an episode, if the game takes one.
    fn seed_of(&self, number: u64) -> Option<Seed>;

    /// Takes the files of a finished episode out of `scratch`, which is removed afterwards.
    fn keep_files(&self, record: &mut Record, scratch: &Scratch) -> Result<()>;

    /// An episode was stopped half-way. `scratch` holds its logs.
    fn cut_off(&self, _number: u64, _scratch: &Scratch) -> Result<()> {
        Ok(())
    }
}

/// Is given finished episodes, each once and in no set order, after their files have been kept.
pub type OnFinished<'a> = &'a dyn Fn(&[Record]) -> Result<()>;

pub(super) struct Queue<'a> {
    pub work: &'a dyn Work,
    pub settings: &'a Settings,
    pub folder: &'a Path,
    /// Stopping this one does not stop the caller's.
    pub control: Control,
    pub on_finished: OnFinished<'a>,
    next_episode: Cell<u64>,
}

impl<'a> Queue<'a> {
    pub fn new(
        work: &'a dyn Work,
        settings: &'a Settings,
        folder: &'a Path,
        control: &Control,
        on_finished: OnFinished<'a>,
    ) -> Self {
        let control = Control {
            stop: control.stop.child_token(),
            observer: control.observer.clone(),
        };
        Self {
            work,
            settings,
            folder,
            control,
            on_finished,
            next_episode: Cell::new(1),
        }
    }

    /// An episode that nobody has been given yet.
    pub fn next_episode(&self) -> Option<u64> {
        if self.control.stop.is_cancelled() {
            return None;
        }
        let mut numbers = self.next_episode.get()..=self.work.count();
        let number = numbers.find(|&number| !self.work.is_done(number))?;
        self.next_episode.set(number + 1);
        Some(number)
    }

    pub fn scratch(&self) -> Result<Scratch> {
        Scratch::create(self.folder)
    }

    /// Keeps an episode's files if they are wanted, and reports it.
    pub fn finish(&self, mut record: Record, scratch: &Scratch) -> Result<()> {
        if self.settings.keep.keeps(&record) {
            self.work.keep_files(&mut record, scratch)?;
        }
        (self.on_finished)(&[record])
    }
}
