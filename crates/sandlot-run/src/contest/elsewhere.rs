//! A comparison whose episodes someone else plays, such as a hub. It says who sits where, and is
//! given the records.

use std::ops::ControlFlow;

use sandlot_base::error::Result;
use sandlot_manifest::Manifest;

use super::compare::ComparisonSpec;
use super::comparison::Comparison;
use crate::batch::RunInfo;
use crate::episode::Record;
use crate::plan::{PlayerSpec, Runtime, Seating};

/// The episodes to have played, and the figures so far.
pub struct DelegatedComparison {
    /// For each episode of a round, its players by slot. A round's episodes must share a seed.
    pub lineups: Vec<Vec<PlayerSpec>>,
    /// It needs at most its `planned` rounds.
    pub so_far: Comparison,
}

impl ComparisonSpec {
    /// Works out who sits where in the game of `manifest`.
    pub fn delegate(&self, manifest: &Manifest) -> Result<DelegatedComparison> {
        let mut opponents = self.episode.bundled_players(manifest)?;
        if let Some(opponent) = &self.opponent {
            opponents.fill(opponent.clone());
        }
        let terms = self.terms(opponents.len())?;
        let contestants = [&self.a, &self.b];
        let lineup = |seating: &Seating| {
            let seats = seating.iter().zip(&opponents);
            seats
                .map(|(seat, opponent)| seat.map_or(opponent, |side| contestants[side]).clone())
                .collect()
        };
        let config = match &self.episode.variant {
            Some(id) => format!("variant {id}"),
            None => "the certification fixture".to_owned(),
        };
        Ok(DelegatedComparison {
            lineups: terms.seatings.iter().map(lineup).collect(),
            so_far: Comparison::new(
                (manifest.game.name.clone(), config, Runtime::Docker),
                &contestants.map(ToString::to_string),
                terms,
            ),
        })
    }
}

impl DelegatedComparison {
    /// Takes an episode, in any order. It breaks once a sequential test has decided.
    pub fn add(&mut self, record: &Record) -> ControlFlow<()> {
        self.so_far.add(record)
    }

    /// The result, with where and how its episodes were played.
    pub fn finish(mut self, runtime: Runtime, run_info: RunInfo) -> Result<Comparison> {
        (self.so_far.runtime, self.so_far.run_info) = (runtime, run_info);
        self.so_far.finish()?;
        Ok(self.so_far)
    }
}
