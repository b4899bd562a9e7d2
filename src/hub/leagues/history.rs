//! What a league's stored episodes say besides its points, for the caveats of its board.

use std::collections::HashMap;

use serde::Deserialize;

use super::episodes::Outcome;
use crate::episode::batch::Conduct;
use crate::episode::contest::caveats::{Caveats, Facts, Mishaps};
use crate::episode::contest::{Behaviour, Prints, Variety, Voided};
use crate::store::{Store, params};
use crate::util::error::Result;

/// An even number, since the two episodes of a pair are stored one after the other.
const EPISODES_AT_ONCE: usize = 2000;

/// Each episode is read once, so a board costs no more as the league grows old.
#[derive(Default)]
pub struct History {
    last_episode: i64,
    pairings: HashMap<[i64; 2], Pairing>,
}

#[derive(Default)]
struct Pairing {
    voided: Voided,
    variety: Variety,
    behaviours: [Behaviour; 2],
}

#[derive(Deserialize)]
struct Row {
    id: i64,
    one: i64,
    other: i64,
    outcome: Outcome,
}

impl History {
    pub fn catch_up(&mut self, store: &Store, league: &str) -> Result<()> {
        let query = "SELECT episodes.id, one, other, outcome AS outcome_json FROM episodes CROSS JOIN entrants ON entrants.id = one
                     WHERE episodes.id > ? AND league = ? ORDER BY episodes.id LIMIT ?";
        loop {
            let rows: Vec<Row> =
                store.all(query, params![self.last_episode, league, EPISODES_AT_ONCE as i64])?;
            for [first, second] in rows.as_chunks().0 {
                self.pairings
                    .entry([first.one, first.other])
                    .or_default()
                    .add([&first.outcome, &second.outcome]);
                self.last_episode = second.id;
            }
            if rows.len() < EPISODES_AT_ONCE {
                return Ok(());
            }
        }
    }

    /// `entrants` are those on the board, each with its id.
    pub fn caveats(&self, entrants: &[(i64, &str)]) -> Caveats {
        let mut behaviours: HashMap<_, _> =
            entrants.iter().map(|&(id, _)| (id, Behaviour::default())).collect();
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
            players: entrants.iter().map(|(id, label)| (*label, &behaviours[id])).collect(),
            varieties,
            mishaps: Mishaps::default(),
            conduct: &Conduct::default(),
        })
    }
}

impl Pairing {
    fn add(&mut self, pair: [&Outcome; 2]) {
        for (entrant, behaviour) in self.behaviours.iter_mut().enumerate() {
            pair.iter().for_each(|outcome| behaviour.add(&behaviour_in(outcome, entrant)));
        }
        if pair[0].half_points.is_some() {
            let prints = pair.map(|it| {
                Prints::of(it.scores.as_deref().unwrap_or_default(), it.replay_digest.as_deref())
            });
            self.variety.add(pair[0].seed.map(Into::into), prints.into_iter());
        } else {
            let party = |outcome: &Outcome| {
                serde_json::from_value(outcome.fault.as_ref()?.party.clone().into()).ok()
            };
            self.voided
                .add(pair.map(|outcome| (party(outcome), outcome.scores.is_some())).into_iter());
        }
    }
}

fn behaviour_in(outcome: &Outcome, entrant: usize) -> Behaviour {
    let is_own = |slot: usize| outcome.sides.get(slot) == Some(&entrant);
    let fallbacks =
        outcome.fallbacks.iter().flatten().enumerate().filter(|&(slot, _)| is_own(slot));
    Behaviour {
        episodes: outcome.sides.contains(&entrant).into(),
        fallbacks: fallbacks.fold(0, |sum, (_, &count)| count.saturating_add(sum)),
        failures: outcome.fault.as_ref().and_then(|fault| fault.slot).is_some_and(is_own).into(),
        hardly_played: outcome.hardly_played.contains(&entrant).into(),
        ..Behaviour::default()
    }
}
