//! Whether a plan's players are fit to share their processes, as its episodes have shown so far.

use std::rc::Rc;
use std::time::Duration;

use sandlot_core::Slot;
use sandlot_core::referee::replay::{SIZE_LIMIT, Stored};
use sandlot_io::files;
use sandlot_stats::Latency;

use crate::episode::names;
use crate::episode::play::Played;
use crate::plan::Plan;

/// A player that usually takes longer waits for something else, such as a model that is paid for.
/// It would gain nothing, and the check of sharing would cost it further episodes.
const SLOWEST_USUAL_REPLY: Duration = Duration::from_millis(250);
/// Programs that break off before they have finished this many have cost more than they saved.
const EPISODES_WORTH_A_START: u64 = 16;
const MOST_SETBACKS_IN_A_ROW: u32 = 3;
/// Setbacks may be chance, so sharing is tried again after this many episodes alone.
const PAUSE: u32 = 200;

#[derive(Clone)]
pub enum Standing {
    /// An episode that is played alone has to show whether its players accept.
    Untried,
    /// Its players are the game's own pure policies, which accept unless their image is old.
    Assumed,
    /// They accept. The sample is to be played again among others, and to come out the same.
    Unchecked(Rc<Sample>),
    Shares {
        /// How often in a row its programs broke off too early.
        setbacks: u32,
    },
    /// So many more episodes are played alone, and then it is untried again.
    Paused(u32),
    Alone,
}

/// An episode that was played alone.
pub struct Sample {
    pub number: u64,
    pub replay: Vec<u8>,
}

impl Standing {
    pub const SOUND: Self = Self::Shares { setbacks: 0 };

    pub fn at_first(plan: &Plan) -> Self {
        let bundled = plan.source.profile.bundled;
        let is_pure =
            |name: &str| bundled.is_none_or(|it| it.rules.pure_policies().contains(&name));
        let mut policies = plan.seats.iter().map(|seat| seat.own_policy.as_deref());
        if !plan.can_share() {
            Self::Alone
        } else if policies.all(|name| name.is_some_and(is_pure)) {
            Self::Assumed
        } else {
            Self::Untried
        }
    }

    /// An episode has been played alone.
    pub fn after_alone(&self, played: &Played) -> Self {
        match *self {
            Self::Untried => Self::shown_by(played),
            Self::Paused(0) => Self::Untried,
            Self::Paused(episodes) => Self::Paused(episodes - 1),
            _ => self.clone(),
        }
    }

    fn shown_by(played: &Played) -> Self {
        let (Some(record), Some(replay)) = (&played.record, sound_replay(played)) else {
            return Self::Untried;
        };
        let is_slow = |latency: &Latency| latency.quantile(0.5) > Some(SLOWEST_USUAL_REPLY);
        // A process writes its artifact as it ends, and each episode should have one.
        let has_artifact = |slot| {
            played
                .scratch
                .kept()
                .join(names::player_artifact(slot))
                .exists()
        };
        if !played.seen.all_accept_sharing
            || record.latency.iter().any(is_slow)
            || (0..played.seen.presence.len()).any(has_artifact)
        {
            return Self::Alone;
        }
        let number = record.episode;
        Self::Unchecked(Rc::new(Sample { number, replay }))
    }

    /// The programs have broken off, after they had finished so many episodes.
    pub fn after_a_failure(&self, finished: u64) -> Self {
        match *self {
            Self::Assumed if finished == 0 => Self::Untried,
            Self::Untried | Self::Paused(_) | Self::Alone => self.clone(),
            Self::Unchecked(_) => Self::Paused(PAUSE),
            Self::Shares { setbacks } if finished < EPISODES_WORTH_A_START => match setbacks + 1 {
                MOST_SETBACKS_IN_A_ROW => Self::Paused(PAUSE),
                setbacks => Self::Shares { setbacks },
            },
            Self::Assumed | Self::Shares { .. } => Self::SOUND,
        }
    }
}

/// `None` if a failure or a time-out had a hand in the episode.
pub fn sound_replay(played: &Played) -> Option<Vec<u8>> {
    played.record.as_ref().filter(|it| !it.had_trouble())?;
    files::read(&played.scratch.kept().join(names::REPLAY), SIZE_LIMIT).ok()
}

/// The slot that was first to decide otherwise in two replays of one seed.
pub fn first_to_differ(one: &[u8], other: &[u8]) -> Option<Slot> {
    let [one, other] = [one, other].map(serde_json::from_slice::<Stored>);
    let mut pairs = one.ok()?.decisions.into_iter().zip(other.ok()?.decisions);
    pairs.find_map(|(one, other)| (one.action != other.action).then_some(one.slot))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_setbacks_in_a_row_pause_the_sharing() {
        let after = |finished: &[u64]| {
            let fail = |standing: Standing, &finished| standing.after_a_failure(finished);
            finished.iter().fold(Standing::SOUND, fail)
        };
        assert!(matches!(after(&[0, 3]), Standing::Shares { .. }));
        assert!(matches!(after(&[0, 3, 15]), Standing::Paused(PAUSE)));
        assert!(matches!(after(&[0, 3, 16, 0, 0]), Standing::Shares { .. }));
    }
}
