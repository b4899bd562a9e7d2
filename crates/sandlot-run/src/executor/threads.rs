//! Plays embedded episodes on threads.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::mpsc;

use sandlot_base::error::{Error, Result};

use super::queue::Queue;
use super::{Keep, Work};
use crate::episode::play::Episode;
use crate::episode::{Record, Scratch, embedded};
use crate::plan::Host;

/// Embedded episodes are too short to be handed over one by one.
const LARGEST_CHUNK: u64 = 128;
/// How many chunks a thread may be ahead of whoever takes its records.
const CHUNKS_AHEAD: usize = 4;

/// Thread j plays chunks j, j + jobs and so on, so reading the threads in turn keeps the order.
pub(super) fn play(queue: &Queue, jobs: usize) -> Result<()> {
    let (work, stop) = (queue.work, &queue.control.stop);
    let size = LARGEST_CHUNK.min(work.count().div_ceil(jobs as u64)).max(1) as usize;
    let files_in = (queue.settings.keep == Keep::All).then_some(queue.folder);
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
                    let records: Result<Vec<Record>> = (first..=work.count())
                        .take(size)
                        .filter(|&number| !work.is_done(number))
                        .map(|number| play_one(work, number, files_in))
                        .collect();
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

/// Without a folder for them, the episode's files are never written.
fn play_one(work: &dyn Work, number: u64, files_in: Option<&Path>) -> Result<Record> {
    let plan = work.plans().of_episode(number);
    let Host::Embedded(game) = &plan.game else {
        return Err(Error::input("a batch has one runtime"));
    };
    let episode = Episode {
        plan: &plan,
        number,
        seed: work.seed_of(number),
    };
    let scratch = files_in.map(Scratch::create).transpose()?;
    let mut record = embedded::play(episode, &**game, scratch.as_ref())?;
    if let Some(scratch) = &scratch {
        work.keep_files(&mut record, scratch)?;
    }
    Ok(record)
}
