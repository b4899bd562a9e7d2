//! Plays many episodes of a plan in one set of processes, where its programs accept that.

mod feed;
mod standing;

use std::cell::RefCell;
use std::collections::HashMap;

use feed::{End, Feed};
use sandlot_base::error::Result;
use sandlot_base::text;
use sandlot_io::random;
use standing::{Sample, Standing};

use super::queue::Queue;
use super::{Executor, Keep};
use crate::episode::play::Played;
use crate::episode::play::shared::{Halted, Recorder, SharedPrograms};
use crate::episode::{Scratch, names};
use crate::plan::{Host, Plan};
use crate::runtime::Lane;

/// With fewer episodes of a plan to go, sharing would save less than its start and its check cost.
const FEWEST_EPISODES: u64 = 8;

pub struct Sharing<'a, 'q> {
    executor: &'a Executor,
    queue: &'a Queue<'q>,
    /// By the number of the plan.
    standings: RefCell<HashMap<usize, Standing>>,
}

impl<'a, 'q> Sharing<'a, 'q> {
    pub fn new(executor: &'a Executor, queue: &'a Queue<'q>) -> Self {
        Self {
            executor,
            queue,
            standings: RefCell::default(),
        }
    }

    fn standing(&self, plan: &Plan, number: u64) -> Standing {
        let work = self.queue.work;
        let to_go = (work.count() - number) / work.plans().count() as u64 + 1;
        if !self.queue.settings.shares || to_go < FEWEST_EPISODES {
            return Standing::Alone;
        }
        let mut standings = self.standings.borrow_mut();
        let standing = standings.entry(self.queue.plan_number(number));
        standing.or_insert_with(|| Standing::at_first(plan)).clone()
    }

    /// Another job may have found meanwhile that the plan cannot share, and that stands.
    fn update(&self, number: u64, change: impl FnOnce(&Standing) -> Standing) {
        let mut standings = self.standings.borrow_mut();
        let standing = standings.get_mut(&self.queue.plan_number(number));
        if let Some(standing) = standing.filter(|it| !matches!(it, Standing::Alone)) {
            *standing = change(standing);
        }
    }

    /// Whether some job has found that the plan of this episode cannot share.
    fn is_forbidden(&self, number: u64) -> bool {
        let standings = self.standings.borrow();
        matches!(
            standings.get(&self.queue.plan_number(number)),
            Some(Standing::Alone)
        )
    }

    /// Learns from an episode that was played alone.
    pub fn observe(&self, number: u64, played: &Played) {
        self.update(number, |standing| standing.after_alone(played));
    }

    /// Plays the episode `first` and further ones of its plan, unless that does not share. Says whether
    /// it did.
    pub async fn try_to_play(&self, plan: &Plan, first: u64) -> Result<bool> {
        let (queue, standing) = (self.queue, self.standing(plan, first));
        let sample = match &standing {
            Standing::Untried | Standing::Paused(_) | Standing::Alone => return Ok(false),
            Standing::Unchecked(sample) => Some(sample.clone()),
            Standing::Assumed | Standing::Shares { .. } => None,
        };
        let (mut feed, scratch) = (Feed::new(queue, plan, first, sample), queue.scratch()?);
        let run = async |lane: &Lane| Box::pin(self.run(plan, &mut feed, lane, &scratch)).await;
        let Some((end, recorder)) = self
            .executor
            .in_a_lane(&queue.control, run)
            .await
            .transpose()?
        else {
            return Ok(true);
        };
        if matches!(standing, Standing::Unchecked(_)) && feed.sample.is_none() {
            self.update(first, |_| Standing::SOUND);
        }
        let mut has_died = false;
        match end {
            End::Done | End::Forbidden => {}
            End::Halted(Halted::CutOff) => return Ok(true),
            End::Differed(replay) => {
                if let Some((sample, recorder)) = feed.sample.clone().zip(recorder)
                    && self.differs_by_chance(plan, &sample, &replay).await?
                {
                    feed.release(&recorder).await?;
                }
            }
            End::Halted(ref halted @ (Halted::Died(ref why) | Halted::Failed(ref why))) => {
                let open = feed.unfinished().len();
                self.update(first, |it| it.after_a_failure(feed.finished));
                // An image from before there was sharing fails in this way, and that is no news.
                if !matches!(standing, Standing::Assumed) || feed.finished > 0 {
                    has_died = matches!(halted, Halted::Died(_));
                    let episodes = text::count(open, "open episode");
                    queue.control.warn(format!(
                        "while episodes shared their processes, {why}; {episodes} will be played alone"
                    ));
                }
            }
        }
        self.play_alone(plan, &feed.unfinished(), has_died).await?;
        Ok(true)
    }

    /// The whole life of one set of programs.
    async fn run(
        &self,
        plan: &Plan,
        feed: &mut Feed<'_, '_>,
        lane: &Lane,
        scratch: &Scratch,
    ) -> Result<(End, Option<Recorder>)> {
        let (queue, Host::Launched(game)) = (self.queue, &plan.game) else {
            return Ok((End::Done, None));
        };
        let folder = format!("{}/{}", names::SHARED_LOGS, random::id()?);
        let mut programs = SharedPrograms::set(plan, game, lane, scratch, &queue.control)?;
        let (end, recorder) = match programs.start(&folder).await {
            Ok(recorder) => (
                feed.play(&mut programs, &recorder, |number| self.is_forbidden(number))
                    .await,
                Some(recorder),
            ),
            Err(halted) => (Ok(End::Halted(halted)), None),
        };
        if let Ok(End::Done) = end {
            programs.dismiss(plan.options.player_exit_timeout).await;
        }
        programs.stop().await?;
        let has_failed = matches!(end, Ok(End::Halted(Halted::Died(_) | Halted::Failed(_))));
        if has_failed {
            lane.retire().await;
        }
        if queue.settings.keep == Keep::All || queue.settings.keep == Keep::Failed && has_failed {
            queue.work.keep_shared_logs(&folder, scratch)?;
        }
        Ok((end?, recorder))
    }

    /// The sample has come out otherwise among other episodes. That is no fault of the sharing if it
    /// does so alone too, as it does for a policy that does not use its dice.
    async fn differs_by_chance(
        &self,
        plan: &Plan,
        sample: &Sample,
        shared_replay: &str,
    ) -> Result<bool> {
        let again = self
            .executor
            .play_one(self.queue, plan, sample.number)
            .await?;
        let Some(replay) = standing::sound_replay(&again) else {
            self.update(sample.number, |_| Standing::Untried);
            return Ok(false);
        };
        let who_differs = |other: &[u8]| {
            let slot = standing::first_to_differ(&sample.replay, other);
            slot.and_then(|slot| plan.seats.get(slot))
                .map_or("the game", |seat| &seat.label)
        };
        if replay == sample.replay {
            self.update(sample.number, |_| Standing::Alone);
            self.queue.control.note(format!(
                "{} plays otherwise when its process has other episodes, so each gets a process of its own; \
                 it would be much faster with no state outside `dice` and `memory`",
                who_differs(shared_replay.as_bytes())
            ));
            return Ok(false);
        }
        self.update(sample.number, |_| Standing::SOUND);
        self.queue.control.warn(format!(
            "{} does not play a seed the same twice, so sandlot cannot check that episodes stay apart \
             in shared processes; if any player keeps an episode's state in globals, give --no-sharing",
            who_differs(&replay)
        ));
        Ok(true)
    }

    /// If a program `has_died`, the first of these episodes to pass is marked, so that a verdict does
    /// not pass over a policy that crashes by chance.
    async fn play_alone(&self, plan: &Plan, numbers: &[u64], mut has_died: bool) -> Result<()> {
        for &number in numbers
            .iter()
            .take_while(|_| !self.queue.control.stop.is_cancelled())
        {
            let mut played = self.executor.play_one(self.queue, plan, number).await?;
            if let Some(record) = played.record.as_mut().filter(|it| it.failure.is_none()) {
                record.failed_under_reuse |= std::mem::take(&mut has_died);
            }
            self.observe(number, &played);
            self.queue.conclude(number, played)?;
        }
        Ok(())
    }
}
