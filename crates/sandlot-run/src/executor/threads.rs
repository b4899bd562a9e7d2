//! Plays embedded episodes on threads.

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::mpsc;

use sandlot_base::error::{Error, Result};
use sandlot_core::referee::embedded::EmbeddedGame;

use super::queue::Queue;
use super::{Keep, Work};
use crate::episode::embedded::{self, Ended};
use crate::episode::play::Episode;
use crate::episode::{Control, Record, Scratch};
use crate::plan::{Host, Plan};

/// Embedded episodes are too short to be handed over one by one.
const LARGEST_CHUNK: u64 = 128;
/// A game on the SDK may take microseconds for an episode, or minutes. So the first episodes are
/// timed one by one, and the rest go in chunks of about this long, which keeps progress showing.
const SECONDS_FOR_A_CHUNK: f64 = 0.05;
const TIMED_EPISODES: u64 = 16;
const LARGEST_TIMED_CHUNK: u64 = 1024;
/// How many chunks a thread may be ahead of whoever takes its records.
const CHUNKS_AHEAD: usize = 4;

/// The part of a queue that threads can share.
#[derive(Clone, Copy)]
struct Batch<'a> {
    work: &'a dyn Work,
    keep: Keep,
    /// Whether each episode's files are written, before it is known if they will be kept.
    with_files: bool,
    folder: &'a Path,
    control: &'a Control,
}

pub(super) fn play(queue: &Queue, jobs: usize) -> Result<()> {
    let (work, keep) = (queue.work, queue.settings.keep);
    // A function may be slow, and unlike a pure policy it can fail.
    let has_functions = work.plans().samples().iter().any(Plan::has_functions);
    let batch = Batch {
        work,
        keep,
        with_files: keep == Keep::All || keep == Keep::Failed && has_functions,
        folder: queue.folder,
        control: &queue.control,
    };
    let all = 1..=work.count();
    let mut on_finished = queue.on_finished;
    if has_functions {
        return batch.play(all, 1, jobs, &mut on_finished);
    } else if work.plans().first().source.origin.rules().is_none() {
        return batch.play(all, LARGEST_CHUNK, jobs, &mut on_finished);
    }
    let left = all.filter(|&number| !work.is_done(number));
    let last_timed = left
        .take(TIMED_EPISODES.max(jobs as u64) as usize)
        .last()
        .unwrap_or(0);
    let mut seconds = Vec::new();
    batch.play(1..=last_timed, 1, jobs, &mut |records| {
        seconds.extend(records.iter().map(|record| record.seconds));
        on_finished(records)
    })?;
    // The median leaves out the time that a worker takes to start.
    seconds.sort_by(f64::total_cmp);
    let size = seconds
        .get(seconds.len() / 2)
        .map_or(1.0, |usual| SECONDS_FOR_A_CHUNK / usual);
    let size = (size as u64).min(LARGEST_TIMED_CHUNK);
    batch.play(last_timed + 1..=work.count(), size, jobs, &mut on_finished)
}

impl Batch<'_> {
    /// Thread j plays chunks j, j + jobs and so on, so reading the threads in turn keeps the order.
    fn play(
        self,
        numbers: RangeInclusive<u64>,
        largest_chunk: u64,
        jobs: usize,
        on_finished: &mut dyn FnMut(&[Record]) -> Result<()>,
    ) -> Result<()> {
        let (first, last) = numbers.into_inner();
        let count = (last + 1).saturating_sub(first);
        let size = largest_chunk.min(count.div_ceil(jobs as u64)).max(1) as usize;
        std::thread::scope(|scope| {
            let mut threads = VecDeque::new();
            for job in 0..jobs {
                let (sender, receiver) = mpsc::sync_channel(CHUNKS_AHEAD);
                let chunk_starts = (first + (job * size) as u64..=last).step_by(size * jobs);
                scope.spawn(move || {
                    for start in chunk_starts.take_while(|_| !self.control.stop.is_cancelled()) {
                        let numbers = (start..=last).take(size);
                        let numbers = numbers.filter(|&number| !self.work.is_done(number));
                        if sender.send(play_chunk(&self, numbers)).is_err() {
                            break;
                        }
                    }
                });
                threads.push_back(receiver);
            }
            while let Some(thread) = threads.pop_front() {
                if let Ok(records) = thread.recv() {
                    on_finished(&records?)?;
                    threads.push_back(thread);
                }
            }
            Ok(())
        })
    }
}

/// Episodes with the same players are handed to their table together, since it may be in another
/// process. One that is cut off has no record.
fn play_chunk(batch: &Batch, numbers: impl Iterator<Item = u64>) -> Result<Vec<Record>> {
    let work = batch.work;
    let plans: Vec<_> = numbers
        .map(|number| (number, work.plans().of_episode(number)))
        .collect();
    let mut episodes = Vec::from_iter(plans.iter().map(|(number, plan)| Episode {
        plan,
        number: *number,
        seed: work.seed_of(*number),
    }));
    let address = |episode: &Episode| table_of(episode).map(|it| std::ptr::from_ref(it).addr());
    episodes.sort_by_key(address);
    let mut records = Vec::with_capacity(episodes.len());
    for mut left in episodes.chunk_by(|one, other| address(one) == address(other)) {
        while let Some(first) = left.first().filter(|_| !batch.control.stop.is_cancelled()) {
            let table = table_of(first).ok_or_else(|| Error::input("a batch has one runtime"))?;
            let ended = embedded::play(left, table, batch.with_files)?;
            let (played, rest) = left.split_at(ended.len().clamp(1, left.len()));
            for (&episode, ended) in played.iter().zip(ended) {
                records.push(record(batch, episode, ended)?);
            }
            left = rest;
        }
    }
    if !records.is_sorted_by_key(|record| record.episode) {
        records.sort_by_cached_key(|record| record.episode);
    }
    Ok(records)
}

fn table_of<'a>(episode: &Episode<'a>) -> Option<&'a dyn EmbeddedGame> {
    match &episode.plan.game {
        Host::Embedded(table) => Some(&**table),
        Host::Launched(_) => None,
    }
}

/// Files that will not be kept are never written.
fn record(batch: &Batch, episode: Episode, ended: Ended) -> Result<Record> {
    let keep = batch.keep;
    if !(batch.with_files || keep == Keep::Failed && ended.is_a_fault()) {
        return ended.record(episode, None, batch.control);
    }
    let scratch = Scratch::create(batch.folder)?;
    let mut record = ended.record(episode, Some(&scratch), batch.control)?;
    if keep.keeps(&record) {
        batch.work.keep_files(&mut record, &scratch)?;
    }
    Ok(record)
}
