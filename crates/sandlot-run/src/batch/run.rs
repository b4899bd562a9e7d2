//! Playing a batch's episodes in lanes, threads or pods, and entering each in the books.

use std::cell::RefCell;
use std::collections::{HashSet, VecDeque};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError};

use futures_util::future::join_all;
use sandlot_base::error::{Error, Result};

use super::folder::OutputFolder;
use super::journal::Journal;
use super::pods::ClusterBatch;
use super::{Batch, Keep, RunInfo, Schedule, Stop, Tally};
use crate::episode::play::{Episode, Played};
use crate::episode::{Control, Event, Party, Record, Scratch, embedded, play};
use crate::plan::{Host, Plans, Seed};
use crate::runtime::Lane;
use crate::runtime::sweep::{Whose, tidy};

/// After this many in a row the machine is broken, and the rest would fail as well.
const HOST_FAILURES_IN_A_ROW: u32 = 3;
/// Embedded episodes are too short to be handed over one by one.
const EMBEDDED_CHUNK: u64 = 128;

pub struct Run<'a> {
    batch: &'a Batch,
    pub schedule: &'a Schedule<'a>,
    folder: &'a OutputFolder,
    finished_before: &'a HashSet<u64>,
    pub control: Control,
    /// As the referees have announced them.
    fallbacks: Arc<AtomicU64>,
    state: RefCell<BatchState<'a>>,
}

struct BatchState<'a> {
    journal: Journal,
    tally: Tally<'a>,
    is_satisfied: bool,
    next_episode: u64,
    host_failures_in_a_row: u32,
    /// As the results count them, since a referee that is not ours announces none.
    fallbacks: u64,
}

impl<'a> Run<'a> {
    pub fn new(
        batch: &'a Batch,
        schedule: &'a Schedule,
        folder: &'a OutputFolder,
        finished_before: &'a HashSet<u64>,
        caller: &Control,
        journal: Journal,
        tally: Tally<'a>,
    ) -> Self {
        let fallbacks = Arc::default();
        let control = watch_fallbacks(
            schedule.plans,
            batch.max_fallbacks,
            Arc::clone(&fallbacks),
            caller,
        );
        let state = BatchState {
            journal,
            tally,
            is_satisfied: false,
            next_episode: 1,
            host_failures_in_a_row: 0,
            fallbacks: 0,
        };
        Self {
            batch,
            schedule,
            folder,
            finished_before,
            control,
            fallbacks,
            state: RefCell::new(state),
        }
    }

    pub async fn play(
        self,
        conduct: &mut RunInfo,
        cluster_batch: Option<&ClusterBatch>,
    ) -> Result<()> {
        let played = match (cluster_batch, &self.schedule.plans.first().game) {
            (Some(cluster_batch), _) => {
                conduct.reused_containers = true;
                cluster_batch.play(&self, conduct.jobs).await
            }
            (None, Host::Launched(_)) => self.in_lanes(conduct).await,
            (None, Host::Embedded(_)) => self.in_threads(conduct.jobs as u64),
        };
        let state = self.state.into_inner();
        if state.host_failures_in_a_row >= HOST_FAILURES_IN_A_ROW {
            conduct.stopped = Some(Stop::HostFailures);
        } else if self
            .batch
            .max_fallbacks
            .is_some_and(|most| state.fallbacks.max(self.fallbacks.load(Relaxed)) > most)
        {
            conduct.stopped = Some(Stop::MaxFallbacks);
        }
        played.and(state.journal.close())
    }

    async fn in_lanes(&self, conduct: &mut RunInfo) -> Result<()> {
        let (plan, scratch) = (self.schedule.plans.first(), self.scratch()?);
        let engine = plan.engine.as_ref();
        tidy(engine, Whose::DeadRuns).await;
        let kit = if self.batch.reuse_containers {
            plan.supervisor(&scratch, &self.control).await?
        } else {
            None
        };
        conduct.reused_containers = kit.is_some();
        let lanes = (0..conduct.jobs).map(async |_| {
            let lane = Lane::new(engine.cloned(), kit.clone());
            let played = self
                .in_lane(&lane)
                .await
                .inspect_err(|_| self.control.stop.cancel());
            lane.close().await;
            played
        });
        let played = join_all(lanes).await;
        tidy(engine, Whose::ThisRun).await;
        played.into_iter().collect()
    }

    async fn in_lane(&self, lane: &Lane) -> Result<()> {
        while let Some(number) = self.next_episode() {
            let episode = Episode {
                plan: &self.schedule.plan_of(number),
                number,
                seed: self.seed_of(number),
            };
            let Played {
                record, scratch, ..
            } = play::play(episode, lane, &self.folder.root, &self.control).await?;
            if let Some(record) = record {
                self.settle(record, &scratch)?;
            } else if self.batch.keep != Keep::None && !self.state.borrow().is_satisfied {
                let logs = self.folder.keep_logs(&scratch, number)?;
                self.control.note(format!(
                    "episode {number} was cut off, and does not count; its logs are in {}",
                    logs.display()
                ));
            }
        }
        Ok(())
    }

    pub fn scratch(&self) -> Result<Scratch> {
        Scratch::create(&self.folder.root)
    }

    pub fn seed_of(&self, number: u64) -> Option<Seed> {
        self.schedule.seed_of(number, self.folder.seed_key())
    }

    /// When the run began.
    pub fn episodes_left(&self) -> u64 {
        self.batch
            .episodes
            .saturating_sub(self.finished_before.len() as u64)
    }

    /// Keeps an episode's files if they are wanted, and makes it count.
    pub fn settle(&self, mut record: Record, scratch: &Scratch) -> Result<()> {
        if self.batch.keep.keeps(&record) {
            publish(self.schedule, self.folder, scratch, &mut record)?;
        }
        self.enter(&[record])
    }

    pub fn next_episode(&self) -> Option<u64> {
        let mut state = self.state.borrow_mut();
        let number = (state.next_episode..=self.batch.episodes)
            .find(|number| !self.finished_before.contains(number))?;
        state.next_episode = number + 1;
        (!self.control.stop.is_cancelled()).then_some(number)
    }

    /// Thread j plays chunks j, j + jobs and so on, so reading them in turn keeps the order.
    fn in_threads(&self, jobs: u64) -> Result<()> {
        let Self {
            schedule,
            batch,
            folder,
            finished_before,
            control,
            ..
        } = self;
        let size = EMBEDDED_CHUNK.min(batch.episodes.div_ceil(jobs));
        let one = |number: u64| {
            let seed = schedule.seed_of(number, folder.seed_key());
            let episode = Episode {
                plan: &schedule.plan_of(number),
                number,
                seed,
            };
            let Host::Embedded(table) = &episode.plan.game else {
                return Err(Error::input("a batch has one runtime"));
            };
            let scratch = (batch.keep == Keep::All)
                .then(|| Scratch::create(&folder.root))
                .transpose()?;
            let mut record = embedded::play(episode, &**table, scratch.as_ref())?;
            scratch
                .map(|scratch| publish(schedule, folder, &scratch, &mut record))
                .transpose()?;
            Ok(record)
        };
        let chunk = |first: u64| {
            let numbers = (first..=batch.episodes)
                .take(size as usize)
                .filter(|number| !finished_before.contains(number));
            numbers.map(one).collect::<Result<Vec<_>>>()
        };
        std::thread::scope(|scope| {
            let spawn = |job: u64| {
                let (sender, receiver) = std::sync::mpsc::sync_channel(4);
                let firsts = (1 + job * size..=batch.episodes).step_by((size * jobs) as usize);
                let chunk = &chunk;
                scope.spawn(move || {
                    firsts
                        .take_while(|_| !control.stop.is_cancelled())
                        .try_for_each(|first| sender.send(chunk(first)).ok())
                });
                receiver
            };
            let mut queues: VecDeque<_> = (0..jobs).map(spawn).collect();
            while let Some(queue) = queues.pop_front() {
                if let Ok(records) = queue.recv() {
                    self.enter(&records?)?;
                    queues.push_back(queue);
                }
            }
            Ok(())
        })
    }

    /// Makes finished episodes count.
    fn enter(&self, records: &[Record]) -> Result<()> {
        let state = &mut *self.state.borrow_mut();
        state.journal.add(records)?;
        for record in records {
            state.is_satisfied |= (state.tally)(record).is_break();
            self.control.emit(Event::Finished(record));
            let of_the_host = record.party() == Some(Party::Host);
            state.host_failures_in_a_row = if of_the_host {
                state.host_failures_in_a_row + 1
            } else {
                0
            };
            state.fallbacks = record
                .fallbacks
                .iter()
                .flatten()
                .fold(state.fallbacks, |sum, slot| {
                    sum.saturating_add(slot.total())
                });
        }
        let is_broken = state.host_failures_in_a_row >= HOST_FAILURES_IN_A_ROW;
        if state.is_satisfied
            || is_broken
            || self
                .batch
                .max_fallbacks
                .is_some_and(|most| state.fallbacks > most)
        {
            self.control.stop.cancel();
        }
        Ok(())
    }
}

/// Moves an episode's files into place. Its record names its players, which its replay does not.
fn publish(
    schedule: &Schedule,
    folder: &OutputFolder,
    scratch: &Scratch,
    record: &mut Record,
) -> Result<()> {
    if schedule.plans.count() > 1 {
        let slots = 0..schedule.plans.first().seats.len();
        record.players = slots
            .map(|slot| schedule.label(record.episode, slot).to_owned())
            .collect();
    }
    folder.publish(scratch, record)
}

/// A control that passes on only each player's first fallback in a slot, and stops past `most`.
fn watch_fallbacks(
    plans: &Plans,
    most: Option<u64>,
    total: Arc<AtomicU64>,
    caller: &Control,
) -> Control {
    let (labels, shown) = (plans.labels(), Mutex::new(HashSet::new()));
    let (stop, caller) = (caller.stop.child_token(), caller.clone());
    let stopper = stop.clone();
    let observer = move |event: Event| {
        let Event::Fallback { episode, fallback } = event else {
            return caller.emit(event);
        };
        let label = labels.of(Schedule::turn(episode, labels.seatings()), fallback.slot);
        if shown
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .insert((fallback.slot, label.to_owned()))
        {
            caller.emit(event);
        }
        let before = total.fetch_add(1, Relaxed);
        if most.is_some_and(|most| before >= most) {
            stopper.cancel();
        }
    };
    Control {
        stop,
        observer: Arc::new(observer),
    }
}
