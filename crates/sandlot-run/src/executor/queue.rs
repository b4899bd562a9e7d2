//! The episodes that an executor is given, and its place in them.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::path::Path;

use sandlot_base::error::Result;

use super::Settings;
use crate::episode::play::{Episode, Played};
use crate::episode::{Control, Record, Scratch};
use crate::plan::{Plan, Plans, Seed};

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

    /// Programs that played many episodes have ended. Their own output is in `scratch`, and belongs
    /// in `folder`.
    fn keep_shared_logs(&self, _folder: &str, _scratch: &Scratch) -> Result<()> {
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
    /// All episodes before this one have been given out.
    next_episode: Cell<u64>,
    /// For a plan whose episodes were given out ahead of their turn, the last of those.
    taken_ahead: RefCell<HashMap<usize, u64>>,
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
            taken_ahead: RefCell::default(),
        }
    }

    /// An episode that nobody has been given yet.
    pub fn next_episode(&self) -> Option<u64> {
        let number = self.first_waiting()?;
        self.next_episode.set(number + 1);
        Some(number)
    }

    /// The same with the plan of the episode `earlier`, which has been given out.
    pub fn next_with_the_plan_of(&self, earlier: u64) -> Option<u64> {
        let (first, plans) = (self.first_waiting()?, self.work.plans().count());
        let mut numbers = (earlier..=self.work.count()).step_by(plans);
        let number = numbers.find(|&number| number >= first && self.is_waiting(number))?;
        self.taken_ahead
            .borrow_mut()
            .insert(self.plan_number(number), number);
        Some(number)
    }

    /// The episode that [`Self::next_episode`] would give.
    pub fn first_waiting(&self) -> Option<u64> {
        if self.control.stop.is_cancelled() {
            return None;
        }
        let mut numbers = self.next_episode.get()..=self.work.count();
        let number = numbers.find(|&number| self.is_waiting(number));
        self.next_episode
            .set(number.unwrap_or(self.work.count() + 1));
        number
    }

    fn is_waiting(&self, number: u64) -> bool {
        let taken = self
            .taken_ahead
            .borrow()
            .get(&self.plan_number(number))
            .copied();
        Some(number) > taken && !self.work.is_done(number)
    }

    /// Which of the plans an episode takes.
    pub fn plan_number(&self, episode: u64) -> usize {
        Plans::turn(episode, self.work.plans().count())
    }

    pub fn episode<'p>(&self, plan: &'p Plan, number: u64) -> Episode<'p> {
        let seed = self.work.seed_of(number);
        Episode { plan, number, seed }
    }

    /// Reports an episode that was played alone, however it ended.
    pub fn conclude(&self, number: u64, played: Played) -> Result<()> {
        match played.record {
            Some(record) => self.finish(record, Some(&played.scratch)),
            None => self.work.cut_off(number, &played.scratch),
        }
    }

    pub fn scratch(&self) -> Result<Scratch> {
        Scratch::create(self.folder)
    }

    /// Keeps an episode's files if they are wanted, and reports it.
    pub fn finish(&self, mut record: Record, scratch: Option<&Scratch>) -> Result<()> {
        if let Some(scratch) = scratch.filter(|_| self.settings.keep.keeps(&record)) {
            self.work.keep_files(&mut record, scratch)?;
        }
        (self.on_finished)(&[record])
    }
}
