//! Whose turn it is. Each user and each league has an equal share of the executor's time, however
//! much it has queued, and a share's own jobs take turns.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::Kind;
use super::tables::Waiting;

/// How often the host may fail an episode before the hub gives up on it.
const ATTEMPTS: u32 = 4;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Share {
    User(i64),
    League(String),
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Usage {
    running: usize,
    time: Duration,
}

#[derive(Default)]
pub struct Turns {
    /// Of the shares that have work.
    usage: HashMap<Share, Usage>,
    /// By job, when it may go on.
    pauses: HashMap<i64, Instant>,
    /// By episode, how often the host has failed it.
    faults: HashMap<i64, u32>,
}

impl Share {
    fn of(job: &Waiting) -> Self {
        match &job.league {
            Some(league) => Self::League(league.clone()),
            None => Self::User(job.owner.unwrap_or_default()),
        }
    }
}

impl Turns {
    /// The job to play from next. Call [`Self::end`] with its share when that is done.
    pub fn take<'a>(
        &mut self,
        waiting: &'a [Waiting],
        now: Instant,
    ) -> Option<(&'a Waiting, Share)> {
        let shares: Vec<_> = waiting.iter().map(Share::of).collect();
        self.usage
            .retain(|share, usage| usage.running > 0 || shares.contains(share));
        // A newcomer starts level with the others, so that having been away earns no long turn.
        let time = self
            .usage
            .values()
            .map(|usage| usage.time)
            .min()
            .unwrap_or_default();
        for share in &shares {
            self.usage
                .entry(share.clone())
                .or_insert(Usage { running: 0, time });
        }
        self.pauses.retain(|_, until| *until > now);
        let may_go_on = |job: &Waiting| !self.pauses.contains_key(&job.id);
        let ready = waiting.iter().zip(shares).filter(|(job, _)| may_go_on(job));
        // Someone is usually waiting for a certification, so it comes before its owner's requests.
        let (job, share) = ready.min_by_key(|(job, share)| {
            (
                self.usage[share],
                job.kind == Kind::Request,
                job.revision,
                job.id,
            )
        })?;
        self.usage.entry(share.clone()).or_default().running += 1;
        Some((job, share))
    }

    pub fn end(&mut self, share: &Share, took: Duration) {
        if let Some(usage) = self.usage.get_mut(share) {
            usage.running -= 1;
            usage.time += took;
        }
    }

    pub fn is_idle(&self) -> bool {
        self.usage.values().all(|usage| usage.running == 0)
    }

    pub fn note_success(&mut self, episode: i64) {
        self.faults.remove(&episode);
    }

    /// Has the job wait, which counts as no attempt.
    pub fn pause(&mut self, job: i64, until: Instant) {
        self.pauses.insert(job, until);
    }

    /// Has the job wait a little longer each time. Gives how long, or `None` if it is time to give up.
    pub fn note_fault(&mut self, job: i64, episode: i64, now: Instant) -> Option<Duration> {
        let faults = self.faults.remove(&episode).unwrap_or(0) + 1;
        let pause = Some(Duration::from_secs(1 << faults)).filter(|_| faults < ATTEMPTS)?;
        self.faults.insert(episode, faults);
        self.pause(job, now + pause);
        Some(pause)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn request(id: i64, owner: i64) -> Waiting {
        Waiting {
            id,
            kind: Kind::Request,
            owner: Some(owner),
            league: None,
            revision: 0,
        }
    }

    /// Plays `count` episodes on one lane, and gives their jobs. One of job N takes N seconds.
    fn play(turns: &mut Turns, waiting: &[Waiting], count: usize) -> Vec<i64> {
        let one = |_| {
            let (job, share) = turns.take(waiting, Instant::now()).unwrap();
            turns.end(&share, Duration::from_secs(job.id as u64));
            job.id
        };
        (0..count).map(one).collect()
    }

    #[test]
    fn users_get_equal_time_whatever_they_have_queued_or_used_before() {
        let mut turns = Turns::default();
        play(&mut turns, &[request(1, 10)], 1000);
        let waiting = [request(1, 10), request(2, 10), request(3, 20)];
        assert_eq!(play(&mut turns, &waiting, 8), [1, 3, 1, 1, 1, 3, 1, 1]);
    }

    #[test]
    fn a_free_lane_goes_to_whoever_has_none() {
        let (mut turns, waiting) = (Turns::default(), [request(1, 10), request(2, 20)]);
        let taken = [(); 4].map(|()| turns.take(&waiting, Instant::now()).unwrap().0.id);
        assert_eq!(taken, [1, 2, 1, 2]);
    }

    #[test]
    fn an_episode_that_the_host_fails_waits_and_is_then_given_up() {
        let (mut turns, waiting, now) = (Turns::default(), [request(1, 10)], Instant::now());
        for seconds in [2, 4, 8] {
            let pause = turns.note_fault(1, 7, now).unwrap();
            assert_eq!(pause.as_secs(), seconds);
            assert!(turns.take(&waiting, now + pause / 2).is_none());
            assert!(turns.take(&waiting, now + pause).is_some());
        }
        assert!(turns.note_fault(1, 8, now).is_some());
        assert_eq!(turns.note_fault(1, 7, now), None);
    }
}
