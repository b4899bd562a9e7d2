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
    /// Another job has found that the plan cannot share.
    Forbidden,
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

    /// `is_forbidden` is asked of an episode whether its plan must share no more.
    pub async fn play(
        &mut self,
        programs: &mut SharedPrograms<'_>,
        recorder: &Recorder,
        is_forbidden: impl Fn(u64) -> bool,
    ) -> Result<End> {
        let (mut room, mut most_open) = (0, 1);
        loop {
            if is_forbidden(self.latest) {
                return Ok(End::Forbidden);
            } else if !self.unplayed.is_empty() {
                let why = "an episode had no valid seed or results".to_owned();
                return Ok(End::Halted(Halted::Failed(why)));
            }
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
            // Open episodes take turns, so each may take that many times as long as alone.
            most_open = most_open.max(self.open.len() as u32);
            let due = since + self.plan.options.timeout * most_open;
            match programs.next(due).await {
                Ok(News::Room(given)) => {
                    self.start_up.get_or_insert(self.began.elapsed());
                    room = given.clamp(1, MOST_ASKS) as u64;
                }
                Ok(News::Ended(ended)) => {
                    if let Err(differed) = self.hold(ended) {
                        return Ok(differed);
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

    /// Fails if it is the sample, and has come out otherwise.
    fn hold(&mut self, ended: Box<Ended>) -> Result<(), End> {
        let Some(Open { number, began }) = self.open.remove(&ended.episode) else {
            return Ok(());
        };
        let is_the_same = |sample: &mut Rc<Sample>| sample.replay == ended.files.replay.as_bytes();
        if let Some(number) = number {
            let time = began.elapsed();
            self.held.push(Held {
                number,
                ended,
                time,
            });
        } else if self.sample.take_if(is_the_same).is_none() {
            return Err(End::Differed(ended.files.replay));
        }
        Ok(())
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
