//! Plays embedded episodes on threads.

use std::collections::VecDeque;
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
/// Rules in another language may take seconds for an episode, and progress should show.
const LARGEST_LINKED_CHUNK: u64 = 8;
/// How many chunks a thread may be ahead of whoever takes its records.
const CHUNKS_AHEAD: usize = 4;

/// The part of a queue that threads can share.
#[derive(Clone, Copy)]
struct Batch<'a> {
    work: &'a dyn Work,
    keep: Keep,
    folder: &'a Path,
    control: &'a Control,
}

/// Thread j plays chunks j, j + jobs and so on, so reading the threads in turn keeps the order.
pub(super) fn play(queue: &Queue, jobs: usize) -> Result<()> {
    let (work, stop) = (queue.work, &queue.control.stop);
    // A function may be slow, and unlike a pure policy it can fail.
    let has_functions = work.plans().samples().iter().any(Plan::has_functions);
    let rules = work.plans().first().source.origin.rules();
    let largest = match rules {
        _ if has_functions => 1,
        Some(rules) if !rules.spec.is_compiled() => LARGEST_LINKED_CHUNK,
        _ => LARGEST_CHUNK,
    };
    let size = largest.min(work.count().div_ceil(jobs as u64)).max(1) as usize;
    let keep = queue.settings.keep;
    let with_files = keep == Keep::All || keep == Keep::Failed && has_functions;
    let batch = Batch {
        work,
        keep,
        folder: queue.folder,
        control: &queue.control,
    };
    std::thread::scope(|scope| {
        let mut threads = VecDeque::new();
        for job in 0..jobs {
            let (sender, receiver) = mpsc::sync_channel(CHUNKS_AHEAD);
            let chunk_starts = (1 + (job * size) as u64..=work.count()).step_by(size * jobs);
            scope.spawn(move || {
                for first in chunk_starts {
                    if stop.is_cancelled() {
                        break;
                    }
                    let numbers = (first..=work.count()).take(size);
                    let numbers = numbers.filter(|&number| !work.is_done(number));
                    let records = play_chunk(&batch, numbers, with_files);
                    if sender.send(records).is_err() {
                        break;
                    }
                }
            });
            threads.push_back(receiver);
        }
        while let Some(thread) = threads.pop_front() {
            if let Ok(records) = thread.recv() {
                (queue.on_finished)(&records?)?;
                threads.push_back(thread);
            }
        }
        Ok(())
    })
}

/// Episodes with the same players are handed to their table together, since it may be in another
/// process. One that is cut off has no record.
fn play_chunk(
    batch: &Batch,
    numbers: impl Iterator<Item = u64>,
    with_files: bool,
) -> Result<Vec<Record>> {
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
            let ended = embedded::play(left, table, with_files)?;
            let (played, rest) = left.split_at(ended.len().clamp(1, left.len()));
            for (&episode, ended) in played.iter().zip(ended) {
                records.push(record(batch, episode, ended, with_files)?);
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
fn record(batch: &Batch, episode: Episode, ended: Ended, with_files: bool) -> Result<Record> {
    let keep = batch.keep;
    if !(with_files || keep == Keep::Failed && ended.is_a_fault()) {
        return ended.record(episode, None, batch.control);
    }
    let scratch = Scratch::create(batch.folder)?;
    let mut record = ended.record(episode, Some(&scratch), batch.control)?;
    if keep.keeps(&record) {
        batch.work.keep_files(&mut record, &scratch)?;
    }
    Ok(record)
}
