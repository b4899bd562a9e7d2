//! Many episodes of one plan: in parallel, each counted once, and resumable.

mod folder;
pub mod jobs;
mod journal;
mod summary;

use std::cell::RefCell;
use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use futures_util::future::join_all;
use serde_json::json;

pub use folder::SingleFolder;
pub use summary::{Stop, Summary};

use super::files::Scratch;
use super::plan::{Host, Launch, Occupant, Plan};
use super::play::{self, Episode, Played};
use super::{Control, Event, Party, Record, embedded};
use crate::referee::embedded::Table;
use crate::runtime::sweep::{Whose, tidy};
use crate::runtime::{Lane, Program};
use crate::util::error::Result;
use crate::util::{files, json, text};
use folder::{FORMAT, Marker, OutputFolder, SUMMARY_FILE};
use journal::Journal;

/// After this many in a row the machine is broken, and the rest would fail as well.
const HOST_FAILURES_IN_A_ROW: u32 = 3;
/// Embedded episodes are too short to be handed over one by one.
const EMBEDDED_CHUNK: u64 = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keep {
    All,
    Failed,
    None,
}

pub struct Batch {
    pub episodes: u64,
    pub jobs: Option<usize>,
    pub output: PathBuf,
    pub keep: Keep,
    pub resume: bool,
    /// The run stops at one more than this.
    pub max_fallbacks: Option<u64>,
}

struct Run<'a> {
    plan: &'a Plan,
    batch: &'a Batch,
    folder: OutputFolder,
    finished_before: HashSet<u64>,
    control: Control,
    ledger: RefCell<Ledger>,
}

struct Ledger {
    journal: Journal,
    summary: Summary,
    next_episode: u64,
    host_failures_in_a_row: u32,
}

impl Batch {
    pub async fn run(&self, plan: &Plan, caller: &Control) -> Result<Summary> {
        let began = Instant::now();
        let (mut summary, mut finished_before) =
            (Summary::new(plan, self.episodes), HashSet::new());
        let (folder, journal) =
            OutputFolder::open(&self.output, self.marker(plan), self.resume, caller, |record| {
                summary.add(record);
                finished_before.insert(record.episode);
            })?;
        if self.resume {
            caller.emit(Event::Resumed(finished_before.len() as u64));
        }
        let left = self.episodes.saturating_sub(finished_before.len() as u64);
        let jobs = self
            .jobs
            .unwrap_or_else(|| jobs::default(plan))
            .min(left.try_into().unwrap_or(usize::MAX))
            .max(1);
        let capacity = jobs::capacity(plan);
        (summary.jobs, summary.oversubscribed) = (jobs, jobs > capacity);
        if jobs > capacity && matches!(plan.game, Host::Launched(_)) {
            caller.warn(format!("--jobs {jobs} oversubscribes this machine, which has room for {capacity}; healthy players may miss deadlines"));
        }

        let (control, fallbacks) = self.watch_fallbacks(plan, caller);
        let ledger =
            RefCell::new(Ledger { journal, summary, next_episode: 1, host_failures_in_a_row: 0 });
        let run = Run { plan, batch: self, folder, finished_before, control, ledger };
        let played = match &plan.game {
            Host::Launched(_) => run.in_lanes(jobs).await,
            Host::Embedded(table) => run.in_threads(&**table, jobs as u64),
        };

        let Ledger { journal, mut summary, .. } = run.ledger.into_inner();
        summary.finish();
        let fallbacks = fallbacks.load(Relaxed).max(summary.fallbacks.iter().sum());
        if caller.stop.is_cancelled() {
            summary.stopped = Some(Stop::Interrupted);
        } else if self.max_fallbacks.is_some_and(|most| fallbacks > most) {
            summary.stopped = Some(Stop::MaxFallbacks);
        }
        summary.seconds = began.elapsed().as_micros() as f64 / 1e6;
        summary.output = run.folder.root.display().to_string();
        let saved = journal.close().and_then(|()| {
            files::write_atomic(
                &run.folder.root.join(SUMMARY_FILE),
                json::pretty(&summary).as_bytes(),
            )
        });
        played.and(saved).map(|()| summary)
    }

    fn marker(&self, plan: &Plan) -> Marker {
        let content = |occupant: &Occupant| match occupant {
            Occupant::Launched(Launch {
                program: Program::Container { image, run, .. }, ..
            }) if !image.is_ours => json!([image.id, run]),
            Occupant::File(file) => json!(file.sha256),
            _ => json!(null),
        };
        let identity = json!({
            "manifest": text::sha256_hex(plan.source.manifest.document.to_string().as_bytes()),
            "config": plan.config,
            "seating": plan.labels(),
            "player content": plan.seats.iter().map(|seat| content(&seat.occupant)).collect::<Vec<_>>(),
        });
        Marker {
            sandlot_batch_format: FORMAT,
            planned: self.episodes,
            slots: plan.seats.len(),
            identity,
        }
    }

    /// A control that passes on only each slot's first fallback, and stops the run past the limit.
    fn watch_fallbacks(&self, plan: &Plan, caller: &Control) -> (Control, Arc<AtomicU64>) {
        let (stop, total) = (caller.stop.child_token(), Arc::new(AtomicU64::new(0)));
        let shown: Vec<_> = plan.seats.iter().map(|_| AtomicBool::new(false)).collect();
        let (caller, counted, stopper, most) =
            (caller.clone(), total.clone(), stop.clone(), self.max_fallbacks);
        let observer = move |event: Event| {
            let Event::Fallback { fallback, .. } = event else { return caller.emit(event) };
            if !shown[fallback.slot].swap(true, Relaxed) {
                caller.emit(event);
            }
            let before = counted.fetch_add(1, Relaxed);
            if most.is_some_and(|most| before >= most) {
                stopper.cancel();
            }
        };
        (Control { stop, observer: Arc::new(observer) }, total)
    }

    fn keeps(&self, record: &Record) -> bool {
        self.keep == Keep::All || self.keep == Keep::Failed && record.failure.is_some()
    }
}

impl Run<'_> {
    async fn in_lanes(&self, jobs: usize) -> Result<()> {
        let engine = self.plan.engine.as_ref();
        let lanes = (0..jobs).map(async |_| {
            let lane = Lane::new(engine.cloned());
            let played = self.in_lane(&lane).await.inspect_err(|_| self.control.stop.cancel());
            lane.close().await;
            played
        });
        tidy(engine, Whose::DeadRuns).await;
        let played = join_all(lanes).await;
        tidy(engine, Whose::ThisRun).await;
        played.into_iter().collect()
    }

    async fn in_lane(&self, lane: &Lane) -> Result<()> {
        while let Some(number) = self.next_episode() {
            let episode =
                Episode { plan: self.plan, number, seed: self.plan.seeds.of_episode(number - 1)? };
            match play::play(episode, lane, &self.folder.root, &self.control).await? {
                Played { record: Some(mut record), scratch, .. } => {
                    if self.batch.keeps(&record) {
                        self.folder.publish(&scratch, &mut record)?;
                    }
                    self.enter(&[record])?;
                }
                Played { record: None, scratch, .. } if self.batch.keep != Keep::None => {
                    let logs = self.folder.keep_logs(&scratch, number)?;
                    self.control.note(format!(
                        "episode {number} was cut off, and does not count; its logs are in {}",
                        logs.display()
                    ));
                }
                Played { .. } => {}
            }
        }
        Ok(())
    }

    fn next_episode(&self) -> Option<u64> {
        let mut ledger = self.ledger.borrow_mut();
        let number = (ledger.next_episode..=self.batch.episodes)
            .find(|number| !self.finished_before.contains(number))?;
        ledger.next_episode = number + 1;
        (!self.control.stop.is_cancelled()).then_some(number)
    }

    /// Thread j plays chunks j, j + jobs and so on, so reading them in turn keeps the order.
    fn in_threads(&self, table: &dyn Table, jobs: u64) -> Result<()> {
        let Self { plan, batch, folder, finished_before, control, .. } = self;
        let size = EMBEDDED_CHUNK.min(batch.episodes.div_ceil(jobs));
        let one = |number: u64| {
            let episode = Episode { plan, number, seed: plan.seeds.of_episode(number - 1)? };
            let scratch =
                (batch.keep == Keep::All).then(|| Scratch::create(&folder.root)).transpose()?;
            let mut record = embedded::play(episode, table, scratch.as_ref())?;
            scratch.map(|scratch| folder.publish(&scratch, &mut record)).transpose()?;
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
            let mut queues: std::collections::VecDeque<_> = (0..jobs).map(spawn).collect();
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
        let ledger = &mut *self.ledger.borrow_mut();
        ledger.journal.add(records)?;
        for record in records {
            ledger.summary.add(record);
            self.control.emit(Event::Finished(record));
            let of_the_host = record.party() == Some(Party::Host);
            ledger.host_failures_in_a_row =
                if of_the_host { ledger.host_failures_in_a_row + 1 } else { 0 };
        }
        if ledger.host_failures_in_a_row >= HOST_FAILURES_IN_A_ROW {
            ledger.summary.stopped = Some(Stop::HostFailures);
            self.control.stop.cancel();
        }
        // A referee that is not ours may report fallbacks only in its results.
        let fallbacks: u64 =
            ledger.summary.fallbacks_by_reason.iter().map(|slot| slot.total()).sum();
        if self.batch.max_fallbacks.is_some_and(|most| fallbacks > most) {
            self.control.stop.cancel();
        }
        Ok(())
    }
}
