//! What a policy is taken to do at each count, so that the solver can answer it.

use sandlot_core::Slot;
use sandlot_core::review::Situation;
use serde::{Deserialize, Serialize};

use super::labels::{self, BATTING, FIELDING};
use super::model::KINDS;
use super::pitch::Habit;

/// The mixes of the policy in one slot, by balls and then strikes. Where it has none, it is taken
/// to play as well as it can.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Habits {
    pub(super) slot: Slot,
    swings: [[Option<f64>; 3]; 4],
    throws: [[Option<[f64; KINDS]>; 3]; 4],
}

impl Habits {
    /// Takes the mixes of those situations in which a policy clearly departs from the equilibrium.
    pub fn seen_in(situations: &[Situation], slot: Slot) -> Self {
        let mut habits = Self {
            slot,
            ..Self::default()
        };
        for (balls, strikes) in (0..4).flat_map(|balls| (0..3).map(move |it| (balls, it))) {
            let count = labels::count(balls as u8, strikes as u8);
            let clear = |role| {
                let mut clear = situations.iter().filter(|it| it.habit.is_some());
                clear.find(|it| it.role == role && it.situation == count)
            };
            let share = |seen: &Situation, name| {
                let found = seen.mix.shares().find(|(known, _)| *known == name);
                found.map_or(0.0, |(_, share)| share)
            };
            habits.swings[balls][strikes] =
                clear(BATTING).map(|seen| share(seen, labels::SWINGS[1].name));
            habits.throws[balls][strikes] =
                clear(FIELDING).map(|seen| labels::PITCHES.map(|it| share(seen, it.name)));
        }
        habits
    }

    /// `bats` says whether the policy's slot is at bat.
    #[inline]
    pub(super) fn at(&self, bats: bool, balls: u8, strikes: u8) -> Option<Habit> {
        let (balls, strikes) = (usize::from(balls), usize::from(strikes));
        match bats {
            true => self.swings[balls][strikes].map(Habit::Swings),
            false => self.throws[balls][strikes].map(Habit::Throws),
        }
    }
}
