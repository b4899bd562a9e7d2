//! Plays embedded episodes on threads.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::mpsc;

use sandlot_base::error::{Error, Result};

use super::queue::Queue;
use super::{Keep, Work};
use crate::episode::play::Episode;
use crate::episode::{Control, Record, Scratch, embedded};
use crate::plan::{Host, Plan};

/// Embedded episodes are too short to be handed over one by one.
const LARGEST_CHUNK: u64 = 128;
/// How many chunks a thread may be ahead of whoever takes its records.
const CHUNKS_AHEAD: usize = 4;

/// Thread j plays chunks j, j + jobs and so on, so reading the threads in turn keeps the order.
pub(super) fn play(queue: &Queue, jobs: usize) -> Result<()> {
    let (work, stop) = (queue.work, &queue.control.stop);
    // A function may be slow, and unlike a pure policy it can fail.
    let has_functions = work.plans().samples().iter().any(Plan::has_functions);
    let largest = if has_functions { 1 } else { LARGEST_CHUNK };
    let size = largest.min(work.count().div_ceil(jobs as u64)).max(1) as usize;
    let (keep, control) = (queue.settings.keep, &queue.control);
    let may_keep_files = keep == Keep::All || keep == Keep::Failed && has_functions;
    let files = may_keep_files.then_some((queue.folder, keep));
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
                        .filter_map(|number| play_one(work, number, files, control).transpose())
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

/// Without a folder for them, the episode's files are never written. With `None` it was cut off.
fn play_one(
    work: &dyn Work,
    number: u64,
    files: Option<(&Path, Keep)>,
    control: &Control,
) -> Result<Option<Record>> {
    let plan = work.plans().of_episode(number);
    let Host::Embedded(game) = &plan.game else {
        return Err(Error::input("a batch has one runtime"));
    };
    let episode = Episode {
        plan: &plan,
        number,
        seed: work.seed_of(number),
    };
    let Some((folder, keep)) = files else {
        return embedded::play(episode, &**game, None, control);
    };
    let scratch = Scratch::create(folder)?;
    let mut record = embedded::play(episode, &**game, Some(&scratch), control)?;
    if let Some(record) = record.as_mut().filter(|record| keep.keeps(record)) {
        work.keep_files(record, &scratch)?;
    }
    Ok(record)
}
