//! Gathers episodes, which finish in any order, into whole rounds in the order of the schedule.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use sandlot_base::text;
use sandlot_core::Slot;
use sandlot_stats::Sample;
use serde::Serialize;

use super::behaviour::Behaviour;
use crate::batch::is_zero;
use crate::episode::{Metric, Party, Record};
use crate::plan::{Seating, Seed};

/// Short episodes finish first, and are no random sample, so a round waits for those before it.
pub struct Rounds {
    size: u64,
    next: u64,
    waiting: BTreeMap<u64, Outcome>,
    /// A record may have its luck all the same, if an earlier run or a hub made it.
    counts_luck: bool,
}

impl Rounds {
    pub fn of(size: usize, counts_luck: bool) -> Self {
        Self {
            size: size as u64,
            next: 1,
            waiting: BTreeMap::new(),
            counts_luck,
        }
    }

    pub fn add(&mut self, record: &Record, seating: &Seating) {
        let mut outcome = Outcome::of(record, seating);
        for result in outcome.parts.iter_mut().flat_map(|part| &mut part.result) {
            result.luck = result.luck.filter(|_| self.counts_luck);
        }
        self.waiting.insert(record.episode, outcome);
    }

    pub fn pop(&mut self) -> Option<Vec<Outcome>> {
        let numbers = self.next..self.next + self.size;
        // The last is the likeliest to be missing.
        numbers
            .clone()
            .rev()
            .all(|number| self.waiting.contains_key(&number))
            .then(|| {
                self.next = numbers.end;
                numbers
                    .filter_map(|number| self.waiting.remove(&number))
                    .collect()
            })
    }
}

/// What a contest needs of an episode. Its size does not grow with the slots.
pub struct Outcome {
    pub episode: u64,
    pub seed: Option<Seed>,
    pub folder: Option<String>,
    pub party: Option<Party>,
    pub lowest_score: Option<f64>,
    pub fingerprints: Fingerprints,
    /// One for each contestant in it.
    pub parts: Vec<Part>,
    /// A fixed opponent failed or never connected.
    pub lacked_an_opponent: bool,
    pub failed_under_reuse: bool,
}

pub struct Part {
    pub contestant: usize,
    /// The first that it held.
    pub slot: Slot,
    /// `None` if the episode is void.
    pub result: Option<ContestantResult>,
    /// How many slots it outscored, with half for a tie.
    pub rank: Option<f64>,
    /// Its number in the field that is compared, if the episode counts.
    pub metric: Option<f64>,
    pub behaviour: Behaviour,
}

impl Outcome {
    fn of(record: &Record, seating: &Seating) -> Self {
        let scores = record.scores.as_deref().unwrap_or_default();
        let metric = record.metric.as_ref().filter(|_| record.counts());
        let part = |&contestant: &usize| {
            let result = ContestantResult::of(contestant, seating, record);
            let rank = |own: f64| {
                let halves = scores
                    .iter()
                    .map(|&other| f64::from(u8::from(own > other) + u8::from(own >= other)));
                (halves.sum::<f64>() - 1.0) / 2.0
            };
            Some(Part {
                contestant,
                slot: seating.slots_of(contestant).next()?,
                result,
                rank: result.and_then(|result| result.score).map(rank),
                metric: metric.and_then(|it| it.of_slots(seating.slots_of(contestant))),
                behaviour: Behaviour::of(record, seating.slots_of(contestant)),
            })
        };
        let measured = match metric {
            Some(Metric::BySlot(numbers)) => &[scores, numbers].concat(),
            Some(Metric::Shared(number)) => &[scores, &[*number]].concat(),
            _ => scores,
        };
        let blamed = record.failure.as_ref().and_then(|failure| failure.slot);
        let mut missing = record
            .absent
            .iter()
            .copied()
            .filter(|_| record.counts())
            .chain(blamed);
        Self {
            episode: record.episode,
            seed: record.seed,
            folder: record.folder.clone(),
            party: record.party(),
            lowest_score: scores.iter().copied().reduce(f64::min),
            fingerprints: Fingerprints::of(measured, record.replay_digest.as_deref()),
            parts: seating.contestants().iter().filter_map(part).collect(),
            lacked_an_opponent: missing.any(|slot| seating.at(slot).is_none()),
            failed_under_reuse: record.failed_under_reuse,
        }
    }
}

/// Hashes that are equal for episodes, or rounds, that went alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fingerprints {
    scores: u64,
    replay: Option<u64>,
}

impl Fingerprints {
    /// Those of one episode.
    pub fn of(scores: &[f64], replay_digest: Option<&str>) -> Self {
        Self {
            scores: hash(scores.iter().map(|score| score.to_bits())),
            replay: replay_digest.map(|digest| hash([digest])),
        }
    }

    fn of_round(episodes: impl Iterator<Item = Self> + Clone) -> Self {
        let has_replays = episodes
            .clone()
            .all(|fingerprints| fingerprints.replay.is_some());
        let replay =
            has_replays.then(|| hash(episodes.clone().map(|fingerprints| fingerprints.replay)));
        Self {
            scores: hash(episodes.map(|fingerprints| fingerprints.scores)),
            replay,
        }
    }
}

fn hash(items: impl IntoIterator<Item = impl Hash>) -> u64 {
    let mut hasher = DefaultHasher::new();
    items.into_iter().for_each(|item| item.hash(&mut hasher));
    hasher.finish()
}

/// Whether the rounds between the same players are different samples.
#[derive(Clone, Debug, Default)]
pub struct Variety {
    /// How many there are.
    pub rounds: u64,
    /// Rounds whose episodes had no seed to share.
    pub unpaired: u64,
    first: Option<Fingerprints>,
    scores_differ: bool,
    replays_may_differ: bool,
}

impl Variety {
    /// Counts a round, from its seed and its episodes.
    pub fn add(
        &mut self,
        seed: Option<Seed>,
        episodes: impl Iterator<Item = Fingerprints> + Clone,
    ) {
        let fingerprints = Fingerprints::of_round(episodes);
        let first = *self.first.get_or_insert(fingerprints);
        self.rounds += 1;
        // By convention, -1 has the game draw a seed of its own.
        self.unpaired += u64::from(matches!(seed, None | Some(-1)));
        self.scores_differ |= fingerprints.scores != first.scores;
        self.replays_may_differ |=
            fingerprints.replay.is_none() || fingerprints.replay != first.replay;
    }

    pub(crate) fn has_identical_scores(&self) -> bool {
        self.rounds > 1 && !self.scores_differ
    }

    /// Equal scores can also come of different games, if each had a seed and a replay of its own.
    pub fn is_one_sample(&self) -> bool {
        self.has_identical_scores() && (self.unpaired == self.rounds || !self.replays_may_differ)
    }
}

/// Rounds that are in no figure, by why.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Voided {
    /// The game failed.
    pub game: u64,
    /// The host failed.
    pub host: u64,
    /// A fixed opponent failed, and there were no results.
    pub opponent: u64,
    /// The results had neither a winner nor a score for each slot, or lacked the metric.
    pub unscored: u64,
    /// It failed, and the evidence does not say through whom. It is left out while it is 0.
    #[serde(skip_serializing_if = "is_zero")]
    pub unknown: u64,
    /// Whether a metric is compared, which changes the words for `unscored`.
    #[serde(skip)]
    pub is_of_a_metric: bool,
}

impl Voided {
    /// For all reasons together.
    pub fn total(&self) -> u64 {
        self.game + self.host + self.opponent + self.unscored + self.unknown
    }

    /// Counts a round that gave no sample, from each episode's party at fault and whether it had scores.
    pub fn add(&mut self, round: impl Iterator<Item = (Option<Party>, bool)> + Clone) {
        let has = |wanted| {
            round.clone().any(|(party, has_scores)| {
                party == Some(wanted) && !(wanted == Party::Player && has_scores)
            })
        };
        *match () {
            () if has(Party::Host) => &mut self.host,
            () if has(Party::Game) => &mut self.game,
            () if has(Party::Unknown) => &mut self.unknown,
            () if has(Party::Player) => &mut self.opponent,
            () => &mut self.unscored,
        } += 1;
    }

    pub(crate) fn add_round(&mut self, round: &[Outcome]) {
        self.add(
            round
                .iter()
                .map(|outcome| (outcome.party, outcome.lowest_score.is_some())),
        );
    }

    /// Adds those of `other`.
    pub fn merge(&mut self, other: &Self) {
        self.game += other.game;
        self.host += other.host;
        self.opponent += other.opponent;
        self.unscored += other.unscored;
        self.unknown += other.unknown;
    }

    /// Such as "2 as the game failed, 1 as the host failed".
    pub fn reasons(&self) -> String {
        let unscored = match self.is_of_a_metric {
            true => "the results lacked the metric",
            false => "the results had no scores",
        };
        let reasons = [
            (self.game, "the game failed"),
            (self.host, "the host failed"),
            (self.unknown, "something failed"),
            (self.opponent, "an opponent failed"),
            (self.unscored, unscored),
        ];
        let reasons = reasons.iter().filter(|(number, _)| *number > 0);
        text::list(reasons.map(|(number, why)| format!("{number} as {why}")))
    }
}

/// How one episode went for one contestant.
#[derive(Clone, Copy)]
pub struct ContestantResult {
    /// 2 for a win, 1 for a draw and 0 for a loss.
    pub half_points: usize,
    /// Its slots' mean score, and how far that is above the others'. `None` after a forfeit.
    pub score: Option<f64>,
    /// See `score`.
    pub margin: Option<f64>,
    /// What chance added to its points, if it is one of two sides and the game can tell.
    pub luck: Option<f64>,
}

impl ContestantResult {
    /// `None` if the episode is void.
    pub fn of(contestant: usize, seating: &Seating, record: &Record) -> Option<Self> {
        let is_own = |slot: Slot| seating.at(slot) == Some(contestant);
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
        let (score, is_team) = (mean(true), !seating.has_opponents());
        let margin = score.map(|own| own - mean(false).unwrap_or(0.0));
        let half_points = match (
            record.winner.filter(|_| record.winner_is_named || !is_team),
            margin,
        ) {
            _ if !record.counts() => return None,
            (Some(winner), _) => 2 * usize::from(is_own(winner)),
            (None, Some(margin)) if is_team => {
                usize::from(margin >= 0.0) + usize::from(margin > 0.0)
            }
            (None, Some(_)) => usize::from(
                record
                    .scores
                    .iter()
                    .flatten()
                    .all(|&other| Some(other) <= score),
            ),
            // Only a contestant's own fault, with no results, is a forfeit.
            (None, None) => {
                2 * usize::from(seating.at(record.failure.as_ref()?.slot?)? != contestant)
            }
        };
        let luck = record.luck.filter(|_| is_team);
        Some(Self {
            half_points,
            score,
            margin,
            luck: luck.map(|luck| if is_own(0) { luck } else { -luck }),
        })
    }

    /// What the two episodes of a pair come to: the half points, and the mean luck if there is any.
    pub fn of_pair(results: impl Iterator<Item = Self> + Clone) -> (usize, Option<f64>) {
        let luck = sandlot_stats::luck_of_a_pair(results.clone().map(|it| it.luck));
        (results.map(|it| it.half_points).sum(), luck)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::contest::lineup::{block, pair};
    use crate::episode::{ErrorType, Failure};

    fn half_points(seating: &Seating, results: &str, failure: Option<Failure>) -> Option<usize> {
        let mut record = Record::default();
        record.read_results(results, seating.slots());
        failure.into_iter().for_each(|failure| record.fail(failure));
        ContestantResult::of(0, seating, &record).map(|result| result.half_points)
    }

    #[test]
    fn results_stand_and_only_a_contestants_own_fault_forfeits() {
        let ([duel, _], [teams, _]) = (pair([0, 1], 2, &[0]), pair([0, 1], 4, &[0, 1]));
        let crash = |slot| Some(Failure::of_player(ErrorType::PlayerError, slot, ""));
        assert_eq!(
            half_points(&duel, r#"{"scores":[1,1],"winner":1}"#, None),
            Some(0)
        );
        assert_eq!(half_points(&duel, r#"{"scores":[1,1]}"#, None), Some(1));
        assert_eq!(half_points(&duel, r#"{"scores":[2,1]}"#, crash(0)), Some(2));
        assert_eq!(
            [0, 1].map(|slot| half_points(&duel, "", crash(slot))),
            [Some(0), Some(2)]
        );
        assert_eq!(half_points(&block(2, &[0])[0], "", crash(1)), None);
        assert_eq!(
            half_points(
                &duel,
                r#"{"scores":[2,1]}"#,
                Some(Failure::of_game(ErrorType::GameUnhealthy, ""))
            ),
            None
        );
        assert_eq!(
            half_points(&teams, r#"{"scores":[9,0,5,5]}"#, None),
            Some(0),
            "a team has its mean"
        );
    }
}
