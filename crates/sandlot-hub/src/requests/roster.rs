//! From a roster to who sits where in each episode.

use sandlot_core::{Dice, Slot};

use crate::jobs::Seat;

pub enum Pick {
    Named(Seat),
    /// One of the pool's best so many.
    Drawn(usize),
}

pub struct Entry {
    pub pick: Pick,
    /// With none, it moves through the other slots by one each episode.
    pub slot: Option<Slot>,
}

/// `pool` has the best first, and is not empty if any entry draws. No two entries share a slot.
pub fn lineups(
    roster: &[Entry],
    pool: &[Seat],
    episodes: usize,
    dice: &mut Dice,
) -> Vec<Vec<Seat>> {
    let mut free: Vec<_> = (0..roster.len()).collect();
    free.retain(|&slot| roster.iter().all(|entry| entry.slot != Some(slot)));
    let lineup = |episode: usize| {
        let (mut turns, mut drawn) = (free.iter().cycle().skip(episode), Vec::new());
        let seat = |entry: &Entry| {
            let seat = match &entry.pick {
                Pick::Named(seat) => seat,
                Pick::Drawn(best) => &pool[draw(pool.len().min(*best), &mut drawn, dice)],
            };
            (entry.slot.or_else(|| turns.next().copied()), seat.clone())
        };
        let mut seats: Vec<_> = roster.iter().map(seat).collect();
        seats.sort_by_key(|(slot, _)| *slot);
        seats.into_iter().map(|(_, seat)| seat).collect()
    };
    (0..episodes).map(lineup).collect()
}

/// One of the first `count` places, and none twice until all have been `drawn`. The last place has
/// a weight of 1, the one before it 2, and so on.
fn draw(count: usize, drawn: &mut Vec<usize>, dice: &mut Dice) -> usize {
    if (0..count).all(|place| drawn.contains(&place)) {
        drawn.retain(|&place| place >= count);
    }
    let left: Vec<_> = (0..count).filter(|place| !drawn.contains(place)).collect();
    let mut roll = dice.below(left.iter().map(|place| count - place).sum());
    let is_hit = |&place: &usize| {
        roll.checked_sub(count - place)
            .map(|rest| roll = rest)
            .is_none()
    };
    let place = left.into_iter().find(is_hit).unwrap_or_default();
    drawn.push(place);
    place
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(roster: &[Entry], episodes: usize) -> Vec<String> {
        let pool = ["1", "2", "3", "4"].map(Seat::house);
        let lineups = lineups(roster, &pool, episodes, &mut Dice::new(1));
        lineups
            .iter()
            .map(|seats| seats.iter().map(|seat| &*seat.label).collect())
            .collect()
    }

    #[test]
    fn a_pinned_seat_stays_and_the_others_move_by_one() {
        let named = |name, slot| Entry {
            pick: Pick::Named(Seat::house(name)),
            slot,
        };
        let roster = [
            named("a", None),
            named("P", Some(1)),
            named("b", None),
            named("c", None),
        ];
        assert_eq!(names(&roster, 4), ["aPbc", "cPab", "bPca", "aPbc"]);
    }

    #[test]
    fn draws_favour_the_best_and_repeat_only_once_the_pool_has_run_out() {
        let roster = [0, 1, 2, 3].map(|slot| Entry {
            pick: Pick::Drawn(3),
            slot: Some(slot),
        });
        let episodes = names(&roster, 6000);
        assert!(episodes.iter().all(|it| {
            ['1', '2', '3'].iter().all(|&place| it[..3].contains(place)) && !it.contains('4')
        }));
        for (place, expected) in [('1', 3000), ('2', 2000), ('3', 1000)] {
            let firsts = episodes.iter().filter(|it| it.starts_with(place)).count();
            assert!(firsts.abs_diff(expected) < 150, "{place}: {firsts}");
        }
    }
}
