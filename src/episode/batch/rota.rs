//! Which plan and which seed each episode of a batch gets.

use serde_json::{Value, json};

use super::folder::{FORMAT, Marker};
use crate::catalog;
use crate::episode::Origin;
use crate::episode::plan::{Launch, Occupant, Plan};
use crate::episode::play::Episode;
use crate::runtime::Program;
use crate::util::error::Result;
use crate::util::{random, text};

/// Episodes take the plans in turn. There is at least one, and all have the same config.
pub struct Rota<'a> {
    pub plans: &'a [Plan],
    /// So many in a row share a seed.
    pub episodes_per_seed: u64,
    /// Further files that will be written at the top of the output folder.
    pub reports: &'a [&'a str],
}

impl<'a> Rota<'a> {
    pub fn plan_of(&self, number: u64) -> &'a Plan {
        &self.plans[Self::turn(number, self.plans.len())]
    }

    /// Which of so many plans an episode gets.
    pub(super) fn turn(number: u64, plans: usize) -> usize {
        (number.saturating_sub(1) % plans as u64) as usize
    }

    pub(super) fn episode(&self, number: u64, seed_key: &str) -> Episode<'a> {
        let plan = self.plan_of(number);
        Episode {
            plan,
            number,
            seed: plan.seeds.nth((number - 1) / self.episodes_per_seed, seed_key),
        }
    }

    pub(super) fn marker(&self, planned: u64) -> Result<Marker> {
        let content = |occupant: &Occupant| match occupant {
            Occupant::Launched(Launch {
                program: Program::Container { image, run, .. }, ..
            }) if !image.is_ours => json!([image.id, run]),
            Occupant::File(file) => json!(file.sha256),
            _ => Value::Null,
        };
        let (first, seats) = (&self.plans[0], self.plans.iter().flat_map(|plan| &plan.seats));
        let contents: Value = seats.map(|seat| content(&seat.occupant)).collect();
        let manifest = match (&first.source.origin, catalog::behind(&first.source.manifest)) {
            // Its manifest changes with each release, and a batch may be resumed by a later one.
            (Origin::Bundled, Some(game)) => {
                format!("{}, rules {}", game.name, game.rules.version())
            }
            _ => text::sha256_hex(first.source.manifest.document.to_string().as_bytes()),
        };
        let identity = json!({
            "manifest": manifest,
            "config": first.config,
            "seating": self.plans.iter().map(Plan::labels).collect::<Vec<_>>(),
            "players' content": text::sha256_hex(contents.to_string().as_bytes()),
        });
        let reports = self.reports.iter().map(|name| name.to_string()).collect();
        Ok(Marker {
            sandlot_batch_format: FORMAT,
            planned,
            slots: first.seats.len(),
            identity,
            seed_key: random::token()?,
            reports,
        })
    }
}
