//! Raises the number of jobs while episodes leave the processors idle.
//!
//! Most of someone else's game is often the start of interpreters and then sleep. With a further
//! job, one episode starts while another sleeps.

use std::cell::Cell;
use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use tokio::sync::watch;

use crate::runtime::measure;

/// The part of the processors that is aimed at, which leaves room for an episode that needs more.
const BUSY_SHARE: f64 = 0.9;
/// The same for the free memory. It is less, since one look may miss an episode's peak.
const MEMORY_SHARE: f64 = 0.5;
/// The system counts in hundredths of a second, and a shorter time would be mostly noise.
const SHORTEST_LOOK: Duration = Duration::from_secs(2);
/// A further job has containers to start, which pays only if it gets to play this many episodes.
const EPISODES_FOR_A_JOB: u64 = 2;

pub struct JobCount {
    least: usize,
    most: Cell<usize>,
    cores: f64,
    memory_before: Option<u64>,
    allowed: watch::Sender<usize>,
    peak: Cell<usize>,
    look: Cell<Look>,
    left: Cell<u64>,
}

/// The time since the number of jobs was last chosen.
#[derive(Clone, Copy)]
struct Look {
    began: Instant,
    busy_before: Option<Duration>,
    episodes: usize,
}

impl Look {
    fn begin() -> Self {
        Self {
            began: Instant::now(),
            busy_before: measure::time_busy(),
            episodes: 0,
        }
    }

    /// It covers the whole machine, since the engine works for the episodes too.
    fn busy_cores(self) -> Option<f64> {
        let busy = measure::time_busy()?.saturating_sub(self.busy_before?);
        Some(busy.div_duration_f64(self.began.elapsed()))
    }
}

impl JobCount {
    /// It begins with the least of `jobs`.
    pub fn new(jobs: RangeInclusive<usize>, episodes: u64) -> Self {
        let (least, most) = jobs.into_inner();
        Self {
            least,
            most: most.into(),
            cores: std::thread::available_parallelism().map_or(1, usize::from) as f64,
            memory_before: measure::free_memory(),
            allowed: watch::Sender::new(least),
            peak: least.into(),
            look: Look::begin().into(),
            left: episodes.into(),
        }
    }

    /// Waits until the job with this number, from 0, may play, or until there is nothing left.
    pub async fn admit(&self, job: usize) {
        let _ = self
            .allowed
            .subscribe()
            .wait_for(|&allowed| job < allowed)
            .await;
    }

    /// All episodes have been given out.
    pub fn close(&self) {
        self.allowed.send_replace(usize::MAX);
    }

    /// The most jobs that it has allowed at once.
    pub fn peak(&self) -> usize {
        self.peak.get()
    }

    /// An episode has finished well.
    pub fn count_an_episode(&self) {
        let (mut look, jobs) = (self.look.get(), *self.allowed.borrow());
        look.episodes += 1;
        self.look.set(look);
        self.left.update(|left| left.saturating_sub(1));
        let has_seen_enough = look.episodes >= jobs && look.began.elapsed() >= SHORTEST_LOOK;
        if self.can_rise()
            && !self.is_closed()
            && has_seen_enough
            && let Some(busy) = look.busy_cores()
        {
            let worth_having =
                usize::try_from(self.left.get() / EPISODES_FOR_A_JOB).unwrap_or(usize::MAX);
            let most = self
                .most
                .get()
                .min(worth_having.max(jobs))
                .min(self.most_by_memory(jobs));
            let wanted =
                jobs_that_fit(jobs, busy / self.cores).clamp(self.least, most.max(self.least));
            self.allowed.send_replace(wanted);
            self.peak.update(|peak| peak.max(wanted));
            self.look.set(Look::begin());
        }
    }

    /// Whether there may be more jobs than at first, now or later.
    pub fn can_rise(&self) -> bool {
        self.most.get() > self.least
    }

    pub fn has_risen(&self) -> bool {
        self.peak.get() > self.least
    }

    /// An episode has failed or run out of time, so the jobs stay at their least from now on. Says
    /// whether that is news.
    pub fn give_up(&self) -> bool {
        let could_rise = self.most.replace(self.least) > self.least;
        if could_rise && !self.is_closed() {
            self.allowed.send_replace(self.least);
        }
        could_rise
    }

    fn is_closed(&self) -> bool {
        *self.allowed.borrow() == usize::MAX
    }

    /// How many jobs the memory has room for, by what these have taken of it.
    fn most_by_memory(&self, jobs: usize) -> usize {
        let (Some(before), Some(now)) = (self.memory_before, measure::free_memory()) else {
            return jobs;
        };
        let taken = before.saturating_sub(now).max(1) as f64;
        (jobs as f64 * MEMORY_SHARE * before as f64 / taken) as usize
    }
}

/// `busy` is the part of the processors that was used beside so many `jobs`.
fn jobs_that_fit(jobs: usize, busy: f64) -> usize {
    let fitting = (jobs as f64 * BUSY_SHARE / busy).round() as usize;
    fitting.min(2 * jobs)
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn jobs_follow_the_idle_time_and_at_most_double() {
        let cases = [(1, 0.0), (2, 0.05), (2, 0.6), (2, 0.8), (2, 1.0), (8, 1.0)];
        let wanted = cases.map(|(jobs, busy)| jobs_that_fit(jobs, busy));
        assert_eq!(wanted, [2, 4, 3, 2, 2, 7]);
    }

    #[test]
    fn further_jobs_wait_until_they_are_allowed_or_nothing_is_left() {
        let count = JobCount::new(2..=8, 100);
        let admitted = || {
            (0..8)
                .filter(|&job| count.admit(job).now_or_never().is_some())
                .count()
        };
        assert_eq!(admitted(), 2);
        count.allowed.send_replace(4);
        assert_eq!(admitted(), 4);
        count.give_up();
        assert_eq!(admitted(), 2);
        count.close();
        count.give_up();
        assert_eq!(admitted(), 8);
    }
}
