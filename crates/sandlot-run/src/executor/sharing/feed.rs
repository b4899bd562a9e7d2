//! Keeps one set of shared programs supplied with episodes, and takes the finished ones.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use sandlot_base::error::Result;
use sandlot_core::referee::shared::{Begin, Ended, MOST_ASKS};
use tokio::time::Instant;

use super::standing::Sample;
use crate::episode::play::shared::{Halted, News, Recorder, SharedPrograms};
use crate::executor::queue::Queue;
use crate::plan::Plan;

/// So many episodes may be open at first, and two more for each that finishes. So first results
/// come soon, and little is lost with a player that dies early or a test that stops early.
const OPEN_AT_FIRST: u64 = 16;
/// Programs make way for another plan only once they have played for this many times their start.
const STARTS_BEFORE_MAKING_WAY: u32 = 20;

pub struct Feed<'a, 'q> {
    queue: &'a Queue<'q>,
    plan: &'a Plan,
    /// The most that may be open, so that the other jobs get their part.
    share: u64,
    began: Instant,
    /// How long the programs took to be ready.
    start_up: Option<Duration>,
    /// The latest episode that the queue has given us.
    latest: u64,
    is_making_way: bool,
    /// How many have been begun, which is also the latest one's id in the game.
    begun: u64,
    /// By id.
    open: BTreeMap<u64, Open>,
    /// Until this has been played again, finished episodes are held back.
    pub sample: Option<Rc<Sample>>,
    held: Vec<Held>,
    pub finished: u64,
    /// Episodes that have to be played alone.
    unplayed: Vec<u64>,
}

struct Open {
    /// `None` for the sample.
    number: Option<u64>,
    began: Instant,
}

struct Held {
    number: u64,
    ended: Box<Ended>,
    time: Duration,
}

pub enum End {
    /// There is nothing more for these programs.
    Done,
    /// The sample came out with this other replay.
    Differed(String),
    Halted(Halted),
}

impl<'a, 'q> Feed<'a, 'q> {
    pub fn new(
        queue: &'a Queue<'q>,
        plan: &'a Plan,
        first: u64,
        sample: Option<Rc<Sample>>,
    ) -> Self {
        Self {
            queue,
            plan,
            share: queue.work.left().div_ceil(queue.settings.jobs as u64),
            began: Instant::now(),
            start_up: None,
            latest: first,
            is_making_way: false,
            begun: 0,
            open: BTreeMap::new(),
            sample,
            held: Vec::new(),
            finished: 0,
            unplayed: Vec::new(),
        }
    }

    pub async fn play(
        &mut self,
        programs: &mut SharedPrograms<'_>,
        recorder: &Recorder,
    ) -> Result<End> {
        let mut room = 0;
        loop {
            let most = (OPEN_AT_FIRST + 2 * self.finished)
                .min(self.share)
                .min(room);
            while (self.open.len() as u64) < most
                && let Some(begin) = self.open_another()
            {
                programs.begin(begin).await;
            }
            let since = match self.open.values().next() {
                Some(oldest) => oldest.began,
                None if room == 0 => self.began,
                None => return Ok(End::Done),
            };
            match programs.next(since).await {
                Ok(News::Room(given)) => {
                    self.start_up.get_or_insert(self.began.elapsed());
                    room = given.clamp(1, MOST_ASKS) as u64;
                }
                Ok(News::Ended(ended)) => {
                    if let Some(other_replay) = self.hold(ended) {
                        return Ok(End::Differed(other_replay));
                    } else if self.sample.is_none() {
                        self.release(recorder).await?;
                    }
                }
                Err(halted) => return Ok(End::Halted(halted)),
            }
        }
    }

    fn open_another(&mut self) -> Option<Begin> {
        // The sample comes second, so that there is an episode whose state could reach it.
        let (number, seed_of) = match (self.begun, &self.sample) {
            (0, _) => (Some(self.latest), self.latest),
            (1, Some(sample)) => (None, sample.number),
            _ => self
                .take_from_the_queue()
                .map(|number| (Some(number), number))?,
        };
        let seed = self.queue.work.seed_of(seed_of);
        self.begun += 1;
        let Some(seed) = seed.and_then(|seed| seed.try_into().ok()) else {
            self.unplayed.extend(number);
            return None;
        };
        let began = Instant::now();
        self.open.insert(self.begun, Open { number, began });
        let episode = self.begun;
        Some(Begin { episode, seed })
    }

    /// A contest counts a round once each plan has played it, so no plan may run far ahead.
    fn take_from_the_queue(&mut self) -> Option<u64> {
        let plans = self.queue.work.plans().count() as u64;
        let lead = self.latest.saturating_sub(self.queue.first_waiting()?) / plans;
        let has_paid_for_its_start =
            self.began.elapsed() > self.start_up? * STARTS_BEFORE_MAKING_WAY;
        self.is_making_way |= has_paid_for_its_start && lead > self.begun / 2;
        if self.is_making_way {
            return None;
        }
        self.latest = self.queue.next_with_the_plan_of(self.latest)?;
        Some(self.latest)
    }

    /// Gives the replay if it is the sample's, and has come out otherwise.
    fn hold(&mut self, ended: Box<Ended>) -> Option<String> {
        let Open { number, began } = self.open.remove(&ended.episode)?;
        match number {
            Some(number) => self.held.push(Held {
                number,
                ended,
                time: began.elapsed(),
            }),
            None if self.sample.as_ref()?.replay == ended.files.replay.as_bytes() => {
                self.sample = None
            }
            None => return Some(ended.files.replay),
        }
        None
    }

    /// Makes the episodes that were held back count.
    pub async fn release(&mut self, recorder: &Recorder) -> Result<()> {
        let queue = self.queue;
        for Held {
            number,
            ended,
            time,
        } in std::mem::take(&mut self.held)
        {
            let episode = queue.episode(self.plan, number);
            let Some(record) = recorder.record(episode, &ended, time, &queue.control).await else {
                self.unplayed.push(number);
                continue;
            };
            self.finished += 1;
            let mut scratch = None;
            if queue.settings.keep.keeps(&record) {
                recorder.write_files(episode, &ended, scratch.insert(queue.scratch()?))?;
            }
            queue.finish(record, scratch.as_ref())?;
        }
        Ok(())
    }

    /// The episodes that it was given and that do not count, in their order.
    pub fn unfinished(&self) -> Vec<u64> {
        let first = (self.begun == 0).then_some(self.latest);
        let open = self.open.values().filter_map(|open| open.number);
        let held = self.held.iter().map(|held| held.number);
        let mut numbers: Vec<_> = open.chain(held).chain(first).collect();
        numbers.extend(&self.unplayed);
        numbers.sort_unstable();
        numbers
    }
}
