//! Hands a batch's episodes to the executor, records each, and decides when to stop early.

use std::cell::RefCell;
use std::collections::HashSet;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, PoisonError};

use sandlot_base::error::Result;

use super::folder::OutputFolder;
use super::journal::Journal;
use super::{Batch, RunInfo, Schedule, Stop, Tally};
use crate::episode::{Control, Event, Party, Record, Scratch};
use crate::executor::{Executor, Keep, Work};
use crate::plan::{Plans, Runtime, Seed};
use crate::runtime::sweep::{Whose, tidy};

/// After this many in a row the machine is broken, and the rest would fail as well.
const HOST_FAILURES_IN_A_ROW: u32 = 3;

pub struct Run<'a> {
    batch: &'a Batch,
    schedule: &'a Schedule<'a>,
    folder: &'a OutputFolder,
    finished_before: &'a HashSet<u64>,
    control: Control,
    /// As the referees have announced them.
    announced_fallbacks: Arc<AtomicU64>,
    /// The tally has seen enough.
    is_satisfied: AtomicBool,
}

struct BatchState<'a> {
    journal: Journal,
    tally: Tally<'a>,
    host_failures_in_a_row: u32,
    has_run_out_of_budget: bool,
    /// As the results count them, since a referee that is not ours announces none.
    fallbacks: u64,
    completed: u64,
    shared_episodes: u64,
}

impl<'a> Run<'a> {
    pub fn new(
        batch: &'a Batch,
        schedule: &'a Schedule,
        folder: &'a OutputFolder,
        finished_before: &'a HashSet<u64>,
        caller: &Control,
    ) -> Self {
        let announced_fallbacks = Arc::default();
        let control = watch_fallbacks(
            schedule.plans,
            batch.max_fallbacks,
            Arc::clone(&announced_fallbacks),
            caller,
        );
        Self {
            batch,
            schedule,
            folder,
            finished_before,
            control,
            announced_fallbacks,
            is_satisfied: false.into(),
        }
    }

    pub async fn play(
        &self,
        mut executor: Executor,
        journal: Journal,
        tally: Tally<'_>,
        run_info: &mut RunInfo,
    ) -> Result<()> {
        let (plan, root) = (self.schedule.plans.first(), &self.folder.root);
        let starts_programs_here = matches!(plan.runtime, Runtime::Docker | Runtime::Process);
        let batch = self.batch;
        let is_hurried = batch.may_hurry && batch.episodes == 1 && Executor::can_hurry(plan);
        let mut shared_folders = None;
        if starts_programs_here {
            let scratch = shared_folders.insert(Scratch::create(root)?);
            tidy(plan.engine.as_ref(), Whose::DeadRuns).await;
            if is_hurried {
                executor.hurry(plan, scratch, &self.control).await;
            } else if batch.reuse_containers {
                executor
                    .reuse_containers(plan, scratch, &self.control)
                    .await?;
            }
        }
        run_info.reused_containers = executor.is_reusing_containers();

        let state = RefCell::new(BatchState {
            journal,
            tally,
            host_failures_in_a_row: 0,
            has_run_out_of_budget: false,
            fallbacks: 0,
            completed: 0,
            shared_episodes: 0,
        });
        let record = |records: &[Record]| self.record(&mut state.borrow_mut(), records);
        let played = executor.play_all(self, root, &self.control, &record).await;
        let state = state.into_inner();
        let has_gone_well = state.completed > 0 && !self.control.stop.is_cancelled();
        if !(is_hurried && has_gone_well && executor.close_in_the_background(plan).await) {
            executor.close().await;
            if starts_programs_here {
                tidy(plan.engine.as_ref(), Whose::ThisRun).await;
            }
        }
        drop(shared_folders);

        run_info.shared_episodes = state.shared_episodes;
        run_info.stopped = self.reason_to_stop(&state);
        let closed = state.journal.close();
        run_info.jobs = played?;
        closed
    }

    /// Makes finished episodes count.
    fn record(&self, state: &mut BatchState, records: &[Record]) -> Result<()> {
        state.journal.add(records)?;
        for record in records {
            if (state.tally)(record).is_break() {
                self.is_satisfied.store(true, Relaxed);
            }
            self.control.emit(Event::Finished(record));
            state.completed += u64::from(record.failure.is_none());
            state.shared_episodes += u64::from(record.shared);
            match record.party() {
                Some(Party::Host) => state.host_failures_in_a_row += 1,
                _ => state.host_failures_in_a_row = 0,
            }
            // It waits for an episode that was voided, since that one's failure says why.
            let relay = self.plans().first().relay();
            state.has_run_out_of_budget |= record.party() == Some(Party::Host)
                && relay.is_some_and(|it| it.is_out_of_budget());
            for slot in record.fallbacks.iter().flatten() {
                state.fallbacks = state.fallbacks.saturating_add(slot.total());
            }
        }
        if self.is_satisfied.load(Relaxed) || self.reason_to_stop(state).is_some() {
            self.control.stop.cancel();
        }
        Ok(())
    }

    fn reason_to_stop(&self, state: &BatchState) -> Option<Stop> {
        let fallbacks = state.fallbacks.max(self.announced_fallbacks.load(Relaxed));
        if state.has_run_out_of_budget {
            Some(Stop::LlmBudget)
        } else if state.host_failures_in_a_row >= HOST_FAILURES_IN_A_ROW {
            Some(Stop::HostFailures)
        } else if self
            .batch
            .max_fallbacks
            .is_some_and(|most| fallbacks > most)
        {
            Some(Stop::MaxFallbacks)
        } else {
            None
        }
    }
}

impl Work for Run<'_> {
    fn plans(&self) -> &Plans {
        self.schedule.plans
    }

    fn count(&self) -> u64 {
        self.batch.episodes
    }

    fn is_done(&self, number: u64) -> bool {
        self.finished_before.contains(&number)
    }

    fn left(&self) -> u64 {
        self.count()
            .saturating_sub(self.finished_before.len() as u64)
    }

    fn seed_of(&self, number: u64) -> Option<Seed> {
        self.schedule.seed_of(number, self.folder.seed_key())
    }

    fn keep_files(&self, record: &mut Record, scratch: &Scratch) -> Result<()> {
        // A replay does not name its players, so the record does where they differ by episode.
        if self.plans().count() > 1 {
            let slots = 0..self.plans().first().seats.len();
            let label = |slot| self.schedule.label(record.episode, slot).to_owned();
            record.players = slots.map(label).collect();
        }
        self.folder.publish(scratch, record)
    }

    fn keep_shared_logs(&self, folder: &str, scratch: &Scratch) -> Result<()> {
        self.folder.keep_shared_logs(scratch, Path::new(folder))
    }

    fn cut_off(&self, number: u64, scratch: &Scratch) -> Result<()> {
        if self.batch.keep != Keep::None && !self.is_satisfied.load(Relaxed) {
            let logs = self.folder.keep_logs(scratch, number)?;
            self.control.note(format!(
                "episode {number} was cut off, and does not count; its logs are in {}",
                logs.display()
            ));
        }
        Ok(())
    }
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
        let label = labels.of(Plans::turn(episode, labels.seatings()), fallback.slot);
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
