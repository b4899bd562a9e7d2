//! Which plan and which seed each episode of a batch gets.

use sandlot_core::Slot;

use crate::plan::{Plans, Seed};

/// Episodes take the plans in turn.
pub struct Schedule<'a> {
    /// There is at least one.
    pub plans: &'a Plans,
    /// So many in a row share a seed.
    pub episodes_per_seed: u64,
    /// Further files that may be written at the top of the output folder.
    pub reports: &'a [&'a str],
}

impl<'a> Schedule<'a> {
    /// The player in a slot of an episode, as the user named it.
    pub fn label(&self, number: u64, slot: Slot) -> &'a str {
        &self
            .plans
            .seat(Plans::turn(number, self.plans.count()), slot)
            .label
    }

    pub(super) fn seed_of(&self, number: u64, seed_key: &str) -> Option<Seed> {
        let (plan, round) = (self.plans.first(), (number - 1) / self.episodes_per_seed);
        let first = round * self.episodes_per_seed + 1;
        let mut sharing_it = first..first + self.episodes_per_seed;
        let recorded = plan
            .relay()
            .and_then(|_| sharing_it.find_map(|episode| plan.recorded_seed(episode)));
        recorded.or_else(|| plan.seeds.nth(round, seed_key))
    }
}
