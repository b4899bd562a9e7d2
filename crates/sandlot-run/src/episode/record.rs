//! One episode as a line of `episodes.jsonl`.

use std::collections::BTreeMap;

use sandlot_base::json;
use sandlot_core::Slot;
use sandlot_core::referee::Fallbacks;
use sandlot_relay::UsageByCaller;
use sandlot_sdk::player::OwnFallbacks;
use sandlot_stats::Latency;
use serde::{Deserialize, Serialize};

use super::{Failure, Metric, Party};
use crate::plan::{Plan, Seed};

/// What is known of one finished episode.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Record {
    /// From 1.
    pub episode: u64,
    /// `None` if the game takes none.
    pub seed: Option<Seed>,
    /// Whether it failed.
    pub status: Status,
    /// From the results, if the game wrote valid ones with a number for each slot.
    pub scores: Option<Vec<f64>>,
    /// The results' `winner`, else the slot with the sole top score.
    pub winner: Option<Slot>,
    /// The results named the winner themselves.
    #[serde(default)]
    pub winner_is_named: bool,
    /// What chance added to the points of slot 0's side, if the plan asks and the game can tell.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub luck: Option<f64>,
    /// The field of the results that the plan asks for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metric: Option<Metric>,
    /// By slot, if the results count them.
    pub fallbacks: Option<Vec<Fallbacks>>,
    /// For each slot, what its player says of the asks that it gave up on by itself.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub own_fallbacks: Vec<Option<OwnFallbacks>>,
    /// The slots whose players are known never to have got into the game.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub absent: Vec<Slot>,
    /// The slots whose players are known to have connected and sent nothing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub silent: Vec<Slot>,
    /// Its programs played other episodes in the same processes.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub shared: bool,
    /// A first attempt in reused containers or beside other episodes failed, and this one did not.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub failed_under_reuse: bool,
    /// It is there for a game that is not ours, to show whether two episodes were the same.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replay_digest: Option<String>,
    /// How long it took.
    pub seconds: f64,
    /// Why it failed, if it did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<Box<Failure>>,
    /// Where its files are, relative to the output folder, if they were kept.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folder: Option<String>,
    /// The player in each slot, if its files were kept and the batch has several seatings.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub players: Vec<String>,
    /// The digest of each of its files, so that a later run replaces only what this one wrote.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub files: BTreeMap<String, String>,
    /// Those of them that the game named.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub extra_files: Vec<String>,
    /// By slot, if the referee measures it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub latency: Vec<Latency>,
    /// Its calls to language models, if it had any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub llm: Option<UsageByCaller>,
    /// Only where the plan asks for it.
    #[serde(skip)]
    pub replay: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    #[default]
    Completed,
    Failed,
}

/// What a game's results say by convention. A field of another shape counts as absent.
#[derive(Deserialize)]
struct Conventions<'a> {
    #[serde(borrow)]
    scores: Option<&'a serde_json::value::RawValue>,
    #[serde(borrow)]
    winner: Option<&'a serde_json::value::RawValue>,
    #[serde(borrow)]
    fallbacks: Option<&'a serde_json::value::RawValue>,
}

impl Record {
    /// Takes the scores, the winner and the fallbacks from valid results.
    pub fn read_results(&mut self, results: &str, slots: usize) {
        fn by_slot<T: serde::de::DeserializeOwned>(
            field: Option<&serde_json::value::RawValue>,
            slots: usize,
        ) -> Option<Vec<T>> {
            serde_json::from_str(field?.get())
                .ok()
                .filter(|list: &Vec<T>| list.len() == slots)
        }
        let Ok(Conventions {
            scores,
            winner,
            fallbacks,
        }) = serde_json::from_str(results)
        else {
            return;
        };
        self.scores = by_slot(scores, slots);
        // Only a game that spells its counts as floats needs the slower reading.
        self.fallbacks = by_slot(fallbacks, slots)
            .or_else(|| whole_numbers(fallbacks?).filter(|list: &Vec<_>| list.len() == slots));
        let named = winner
            .and_then(whole_numbers)
            .filter(|&slot: &Slot| slot < slots);
        self.winner_is_named = named.is_some();
        self.winner = named.or_else(|| sole_top(self.scores.as_ref()?));
    }

    /// Takes the plan's metric from valid results, if the plan has one.
    pub(crate) fn read_metric(&mut self, results: &str, plan: &Plan) {
        self.metric = plan.metric().and_then(|field| {
            let results = serde_json::from_str(results).ok()?;
            Some(Metric::read(&results, field, plan.seats.len()))
        });
    }

    /// Marks it as failed.
    pub fn fail(&mut self, failure: Failure) {
        self.status = Status::Failed;
        self.failure = Some(Box::new(failure));
    }

    /// Whose fault its failure is, if it has one.
    pub fn party(&self) -> Option<Party> {
        self.failure.as_ref().map(|failure| failure.party)
    }

    /// Whether it failed, or its results count an ask that ran out of time.
    pub(crate) fn had_trouble(&self) -> bool {
        self.failure.is_some() || self.fallbacks.iter().flatten().any(|slot| slot.timeout > 0)
    }

    /// Results stand when a player failed. Any other failure voids them.
    pub fn counts(&self) -> bool {
        matches!(self.party(), None | Some(Party::Player))
    }
}

/// Reads `1.0` as 1.
fn whole_numbers<T: serde::de::DeserializeOwned>(field: &serde_json::value::RawValue) -> Option<T> {
    json::whole(&mut serde_json::Deserializer::from_str(field.get())).ok()
}

fn sole_top(scores: &[f64]) -> Option<Slot> {
    let top = scores.iter().copied().reduce(f64::max)?;
    let mut leaders = (0..scores.len()).filter(|&slot| scores[slot] == top);
    leaders.next().filter(|_| leaders.next().is_none())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_named_winner_beats_the_scores() {
        let winner = |results| {
            let mut record = Record::default();
            record.read_results(results, 2);
            record.winner
        };
        assert_eq!(winner(r#"{"scores": [2, 2], "winner": 0}"#), Some(0));
        assert_eq!(winner(r#"{"scores": [2, 1], "winner": 1.0}"#), Some(1));
        assert_eq!(winner(r#"{"scores": [1, 2.5], "winner": "blue"}"#), Some(1));
        assert_eq!(winner(r#"{"scores": [2, 2], "winner": null}"#), None);
        assert_eq!(winner(r#"{"scores": [1, 2, 3], "winner": 2}"#), None);
    }
}
