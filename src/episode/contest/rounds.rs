//! From episodes in the order in which they finish to whole rounds in the order of the schedule.

use std::collections::BTreeMap;

use serde::Serialize;

use super::lineup::Seating;
use crate::episode::batch::LatencyFigures;
use crate::episode::{Party, Record};
use crate::games::Slot;
use crate::stats::{Latency, Sample};

/// Short episodes finish first, and are no random sample, so a round waits for those before it.
pub struct Rounds {
    size: u64,
    next: u64,
    waiting: BTreeMap<u64, Record>,
}

impl Rounds {
    pub fn of(size: usize) -> Self {
        Self { size: size as u64, next: 1, waiting: BTreeMap::new() }
    }

    pub fn add(&mut self, record: &Record) {
        self.waiting.insert(record.episode, record.clone());
    }

    pub fn pop(&mut self) -> Option<Vec<Record>> {
        let numbers = self.next..self.next + self.size;
        numbers.clone().all(|number| self.waiting.contains_key(&number)).then(|| {
            self.next = numbers.end;
            numbers.filter_map(|number| self.waiting.remove(&number)).collect()
        })
    }
}

/// Rounds that are in no figure, by why.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Voided {
    pub game: u64,
    pub host: u64,
    /// A fixed opponent failed, and there were no results.
    pub opponent: u64,
    /// The results had neither a winner nor a score for each slot.
    pub unscored: u64,
}

impl Voided {
    pub fn total(&self) -> u64 {
        self.game + self.host + self.opponent + self.unscored
    }

    /// Counts a round that gave no sample.
    pub fn add(&mut self, round: &[Record]) {
        let has = |party| {
            round.iter().any(|record| {
                record.party() == Some(party) && (party != Party::Player || record.scores.is_none())
            })
        };
        *match () {
            () if has(Party::Host) => &mut self.host,
            () if has(Party::Game) => &mut self.game,
            () if has(Party::Player) => &mut self.opponent,
            () => &mut self.unscored,
        } += 1;
    }
}

/// How one episode went for one contestant.
#[derive(Clone, Copy)]
pub struct Showing {
    /// 2 for a win, 1 for a draw and 0 for a loss.
    pub half_points: usize,
    /// Its slots' mean score, and how far that is above the others'. `None` after a forfeit.
    pub score: Option<f64>,
    pub margin: Option<f64>,
}

impl Showing {
    /// `None` if the episode is void.
    pub fn of(contestant: usize, seating: &Seating, record: &Record) -> Option<Self> {
        let is_own = |slot: Slot| seating.get(slot) == Some(&Some(contestant));
        let mean = |own: bool| {
            let mut sample = Sample::default();
            record
                .scores
                .iter()
                .flatten()
                .enumerate()
                .filter(|&(slot, _)| is_own(slot) == own)
                .for_each(|(_, &score)| sample.add(score));
            sample.mean()
        };
        let (score, is_team) = (mean(true), seating.iter().all(Option::is_some));
        let margin = score.map(|own| own - mean(false).unwrap_or(0.0));
        let half_points =
            match (record.winner.filter(|_| record.winner_is_named || !is_team), margin) {
                _ if !record.counts() => return None,
                (Some(winner), _) => 2 * usize::from(is_own(winner)),
                (None, Some(margin)) if is_team => {
                    usize::from(margin >= 0.0) + usize::from(margin > 0.0)
                }
                (None, Some(_)) => {
                    usize::from(record.scores.iter().flatten().all(|&other| Some(other) <= score))
                }
                // Only a contestant's own fault, with no results, is a forfeit.
                (None, None) => {
                    2 * usize::from(
                        seating.get(record.failure.as_ref()?.slot?).copied()?? != contestant,
                    )
                }
            };
        Some(Self { half_points, score, margin })
    }
}

/// What a contestant did besides scoring.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Behaviour {
    pub fallbacks: u64,
    pub timeouts: u64,
    /// Episodes that failed through its fault.
    pub failures: u64,
    pub latency: Option<LatencyFigures>,
    #[serde(skip)]
    pub histogram: Latency,
}

impl Behaviour {
    pub fn add(&mut self, contestant: usize, seating: &Seating, record: &Record) {
        for slot in (0..seating.len()).filter(|&slot| seating[slot] == Some(contestant)) {
            let fallbacks = record
                .fallbacks
                .as_ref()
                .and_then(|all| all.get(slot).copied())
                .unwrap_or_default();
            self.fallbacks = self.fallbacks.saturating_add(fallbacks.total());
            self.timeouts = self.timeouts.saturating_add(fallbacks.timeout);
            self.failures += u64::from(
                record.failure.as_ref().is_some_and(|failure| failure.slot == Some(slot)),
            );
            record.latency.get(slot).inspect(|latency| self.histogram.merge(latency));
        }
    }

    pub fn finish(&mut self) {
        self.latency = LatencyFigures::of(&self.histogram);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::episode::{ErrorType, Failure};

    fn half_points(
        seating: &[Option<usize>],
        results: &str,
        failure: Option<Failure>,
    ) -> Option<usize> {
        let mut record = Record::default();
        record.read_results(results, seating.len());
        failure.into_iter().for_each(|failure| record.fail(failure));
        Showing::of(0, &seating.to_vec(), &record).map(|showing| showing.half_points)
    }

    #[test]
    fn results_stand_and_only_a_contestants_own_fault_forfeits() {
        let (duel, crash) =
            ([Some(0), Some(1)], |slot| Some(Failure::of_player(ErrorType::PlayerError, slot, "")));
        assert_eq!(half_points(&duel, r#"{"scores":[1,1],"winner":1}"#, None), Some(0));
        assert_eq!(half_points(&duel, r#"{"scores":[1,1]}"#, None), Some(1));
        assert_eq!(half_points(&duel, r#"{"scores":[2,1]}"#, crash(0)), Some(2));
        assert_eq!([0, 1].map(|slot| half_points(&duel, "", crash(slot))), [Some(0), Some(2)]);
        assert_eq!(half_points(&[Some(0), None], "", crash(1)), None);
        assert_eq!(
            half_points(
                &duel,
                r#"{"scores":[2,1]}"#,
                Some(Failure::of_game(ErrorType::GameUnhealthy, ""))
            ),
            None
        );
        assert_eq!(
            half_points(&[Some(0), Some(0), Some(1), Some(1)], r#"{"scores":[9,0,5,5]}"#, None),
            Some(0),
            "a team has its mean"
        );
    }
}
