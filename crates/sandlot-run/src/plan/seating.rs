//! Who sits where in an episode of a contest, and the plans for all of a batch's seatings.

use std::borrow::Cow;
use std::sync::Arc;

use sandlot_core::Slot;

use super::{EpisodeSpec, Plan, Seat};

/// Who sits where in one episode of a contest.
#[derive(Clone, Debug)]
pub enum Seating {
    /// Two contestants share all slots. `is_the_firsts` has an entry for each slot.
    Sides {
        /// Their numbers in the contest.
        contestants: [usize; 2],
        /// By slot, whether the first of the two sits there.
        is_the_firsts: Arc<[bool]>,
    },
    /// One contestant among fixed opponents.
    Alone {
        /// Its number in the contest.
        contestant: usize,
        /// Where it sits.
        slot: Slot,
        /// How many slots there are.
        slots: usize,
    },
}

impl Seating {
    /// How many slots there are.
    pub fn slots(&self) -> usize {
        match self {
            Self::Sides { is_the_firsts, .. } => is_the_firsts.len(),
            Self::Alone { slots, .. } => *slots,
        }
    }

    /// The contestant in a slot, or `None` for a fixed opponent.
    pub fn at(&self, wanted: Slot) -> Option<usize> {
        match self {
            Self::Sides {
                contestants,
                is_the_firsts,
            } => Some(contestants[usize::from(!is_the_firsts.get(wanted)?)]),
            Self::Alone {
                contestant, slot, ..
            } => (*slot == wanted).then_some(*contestant),
        }
    }

    /// [`Self::at`] for each slot.
    pub fn iter(&self) -> impl Iterator<Item = Option<usize>> {
        (0..self.slots()).map(|slot| self.at(slot))
    }

    /// The slots that a contestant holds.
    pub fn slots_of(&self, contestant: usize) -> impl Iterator<Item = Slot> {
        let candidates = match *self {
            Self::Sides { .. } => 0..self.slots(),
            Self::Alone { slot, .. } => slot..slot + 1,
        };
        candidates.filter(move |&slot| self.at(slot) == Some(contestant))
    }

    pub(crate) fn contestants(&self) -> &[usize] {
        match self {
            Self::Sides { contestants, .. } => contestants,
            Self::Alone { contestant, .. } => std::slice::from_ref(contestant),
        }
    }

    pub(crate) fn has_opponents(&self) -> bool {
        matches!(self, Self::Alone { slots: 2.., .. })
    }
}

/// The plans that a batch's episodes take in turn. There is at least one.
pub enum Plans {
    /// One for each seating.
    Each(Vec<Plan>),
    /// A block has two seatings for each slot, so its plans are made only when they are needed.
    /// Each takes its seats from `parts`: one for each contestant, and last one of opponents only.
    Mixed {
        /// One plan for each contestant, and then one of opponents only.
        parts: Vec<Plan>,
        /// In the order in which episodes take them.
        seatings: Vec<Seating>,
    },
}

impl Plans {
    /// How many there are.
    pub fn count(&self) -> usize {
        match self {
            Self::Each(plans) => plans.len(),
            Self::Mixed { seatings, .. } => seatings.len(),
        }
    }

    /// Plans that between them hold every program. All have the same game, config and runtime.
    pub fn samples(&self) -> &[Plan] {
        let (Self::Each(plans) | Self::Mixed { parts: plans, .. }) = self;
        plans
    }

    /// A plan with the game, the config and the runtime that all share.
    pub fn first(&self) -> &Plan {
        &self.samples()[0]
    }

    /// Which of so many plans, or seatings, an episode gets. Episodes count from 1.
    pub fn turn(episode: u64, plans: usize) -> usize {
        (episode.saturating_sub(1) % plans as u64) as usize
    }

    /// The plan whose turn it is in an episode.
    pub fn of_episode(&self, episode: u64) -> Cow<'_, Plan> {
        self.get(Self::turn(episode, self.count()))
    }

    fn get(&self, index: usize) -> Cow<'_, Plan> {
        let first = self.first();
        if let Self::Each(plans) = self {
            return Cow::Borrowed(&plans[index]);
        }
        let slots = 0..first.seats.len();
        let seats = slots
            .clone()
            .map(|slot| self.seat(index, slot).clone())
            .collect();
        let players = slots
            .clone()
            .map(|slot| self.source(index, slot).spec.players[slot].clone());
        let variables = slots.flat_map(|slot| {
            let variables = self.source(index, slot).spec.variables.iter();
            variables
                .filter(move |variable| variable.slot == Some(slot))
                .cloned()
        });
        let (players, variables) = (players.collect(), variables.collect());
        let spec = EpisodeSpec {
            players,
            variables,
            ..first.spec.clone()
        };
        Cow::Owned(Plan {
            seats,
            spec,
            ..first.clone()
        })
    }

    /// One slot of one of the plans.
    pub fn seat(&self, index: usize, slot: Slot) -> &Seat {
        &self.source(index, slot).seats[slot]
    }

    /// The players' names alone, for what outlives the plans.
    pub fn labels(&self) -> Labels {
        let by_sample = self.samples().iter().map(Plan::labels).collect();
        Labels {
            by_sample,
            mixed: self.mixed_seatings().to_vec(),
        }
    }

    /// The plan that holds this slot's seat.
    fn source(&self, index: usize, slot: Slot) -> &Plan {
        pick(self.samples(), self.mixed_seatings(), index, slot)
    }

    fn mixed_seatings(&self) -> &[Seating] {
        match self {
            Self::Each(_) => &[],
            Self::Mixed { seatings, .. } => seatings,
        }
    }
}

pub struct Labels {
    by_sample: Vec<Vec<String>>,
    mixed: Vec<Seating>,
}

impl Labels {
    pub fn seatings(&self) -> usize {
        if self.mixed.is_empty() {
            self.by_sample.len()
        } else {
            self.mixed.len()
        }
    }

    pub fn of(&self, index: usize, slot: Slot) -> &str {
        &pick(&self.by_sample, &self.mixed, index, slot)[slot]
    }
}

/// Of things that stand in the order of [`Plans::samples`], the one for a slot of a seating.
fn pick<'a, T>(samples: &'a [T], mixed: &[Seating], index: usize, slot: Slot) -> &'a T {
    &samples[mixed.get(index).map_or(index, |seating| {
        seating.at(slot).unwrap_or(samples.len() - 1)
    })]
}
