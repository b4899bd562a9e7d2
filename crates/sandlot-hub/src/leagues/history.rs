//! What a league's stored episodes say besides its points, for the caveats of its board.

use std::collections::HashMap;

use sandlot_base::error::Result;
use sandlot_run::batch::RunInfo;
use sandlot_run::contest::caveats::{Caveats, Facts, Incidents};
use sandlot_run::contest::{Behaviour, Fingerprints, Variety, Voided};
use sandlot_run::store::Store;

use super::episodes::Outcome;
use super::tables;

/// An even number, since the two episodes of a pair are stored one after the other.
const EPISODES_AT_ONCE: usize = 2000;

/// Each episode is read once, so a board costs no more as the league grows old.
#[derive(Default)]
pub struct History {
    last_turn: i64,
    pairings: HashMap<[i64; 2], Pairing>,
}

#[derive(Default)]
struct Pairing {
    voided: Voided,
    variety: Variety,
    behaviours: [Behaviour; 2],
}

impl History {
    pub fn catch_up(&mut self, store: &Store, league: &str) -> Result<()> {
        loop {
            let rows = tables::episodes::since(store, league, self.last_turn, EPISODES_AT_ONCE)?;
            for [first, second] in rows.as_chunks().0 {
                self.pairings
                    .entry([first.one, first.other])
                    .or_default()
                    .add([&first.outcome, &second.outcome]);
                self.last_turn = second.turn;
            }
            if rows.len() < EPISODES_AT_ONCE {
                return Ok(());
            }
        }
    }

    /// `entrants` are those on the board, each with its id.
    pub fn caveats(&self, entrants: &[(i64, &str)]) -> Caveats {
        let mut behaviours: HashMap<_, _> = entrants
            .iter()
            .map(|&(id, _)| (id, Behaviour::default()))
            .collect();
        let (mut voided, mut varieties) = (Voided::default(), Vec::new());
        for (ids, pairing) in &self.pairings {
            if ids.iter().all(|id| behaviours.contains_key(id)) {
                voided.merge(&pairing.voided);
                varieties.push(&pairing.variety);
                for (&id, behaviour) in ids.iter().zip(&pairing.behaviours) {
                    behaviours.entry(id).or_default().add(behaviour);
                }
            }
        }
        Caveats::of(&Facts {
            unit: "pair",
            voided: &voided,
            players: entrants
                .iter()
                .map(|(id, label)| (*label, &behaviours[id]))
                .collect(),
            varieties,
            incidents: Incidents::default(),
            run_info: &RunInfo::default(),
        })
    }
}

impl Pairing {
    fn add(&mut self, pair: [&Outcome; 2]) {
        for (entrant, behaviour) in self.behaviours.iter_mut().enumerate() {
            pair.iter()
                .for_each(|outcome| behaviour.add(&behaviour_in(outcome, entrant)));
        }
        if pair[0].half_points.is_some() {
            let fingerprints = pair.map(|it| {
                Fingerprints::of(
                    it.scores.as_deref().unwrap_or_default(),
                    it.replay_digest.as_deref(),
                )
            });
            self.variety
                .add(pair[0].seed.map(Into::into), fingerprints.into_iter());
        } else {
            let party = |outcome: &Outcome| outcome.fault.as_ref().map(|fault| fault.party);
            self.voided.add(
                pair.map(|outcome| (party(outcome), outcome.scores.is_some()))
                    .into_iter(),
            );
        }
    }
}

fn behaviour_in(outcome: &Outcome, entrant: usize) -> Behaviour {
    let is_own = |slot: usize| outcome.sides.get(slot) == Some(&entrant);
    let fallbacks = outcome
        .fallbacks
        .iter()
        .flatten()
        .enumerate()
        .filter(|&(slot, _)| is_own(slot));
    Behaviour {
        episodes: outcome.sides.contains(&entrant).into(),
        fallbacks: fallbacks.fold(0, |sum, (_, &count)| count.saturating_add(sum)),
        failures: outcome
            .fault
            .as_ref()
            .and_then(|fault| fault.slot)
            .is_some_and(is_own)
            .into(),
        hardly_played: outcome.hardly_played.contains(&entrant).into(),
        ..Behaviour::default()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn void_pairs_and_failures_of_those_on_the_board_are_its_caveats() {
        // As the first release stored them.
        let outcome = |seed: u8, fault, half_points: Option<u8>| -> Outcome {
            let fields = json!({"seed": seed, "sides": [0, 1], "scores": [seed, 0], "fallbacks": null, "fault": fault, "half_points": half_points});
            serde_json::from_value(fields).unwrap()
        };
        let fault =
            |party, slot: Option<u8>| json!({"error_type": "any", "party": party, "slot": slot});
        let mut history = History::default();
        let pairing = history.pairings.entry([1, 2]).or_default();
        (0..20).for_each(|seed| pairing.add([&outcome(seed, json!(null), Some(2)); 2]));
        let pairing = history.pairings.entry([1, 3]).or_default();
        pairing.add([&outcome(0, fault("game", None), None); 2]);
        pairing.add([&outcome(1, fault("player", Some(1)), Some(2)); 2]);

        let sentence = |entrants| history.caveats(entrants).sentence("Sound", "Seems so");
        assert_eq!(sentence(&[(1, "a"), (2, "b")]), "Sound.");
        assert_eq!(
            sentence(&[(1, "a"), (2, "b"), (3, "c")]),
            "Seems so, but do not rely on that: 1 of 22 pairs is void (1 as the game failed); c failed in 2 of 4 episodes."
        );
    }
}
