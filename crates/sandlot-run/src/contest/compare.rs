//! Plans and plays a comparison of two players.

use std::sync::Arc;

use sandlot_base::error::{Error, Result};
use sandlot_core::Slot;
use sandlot_stats::{Model, Sprt};

use super::comparison::{Comparison, Design};
use super::lineup;
use crate::batch::{Batch, Schedule};
use crate::episode::{Control, Record, Source};
use crate::plan::{EpisodeSpec, Plans, PlayerSpec, Seating};

pub(super) const USUAL_ROUNDS: u64 = 200;
const USUAL_SPRT_BUDGET: u64 = 5000;

/// A comparison as it is asked for. A game with two sides is played in pairs, and any other in
/// blocks. Asking for anything that only blocks have chooses them too.
#[derive(Clone)]
pub struct ComparisonSpec {
    /// The candidate.
    pub a: PlayerSpec,
    /// The baseline.
    pub b: PlayerSpec,
    /// What every episode has in common. Its players are ignored. A variable's slot is 0 for A or
    /// 1 for B, and one with none is A's.
    pub episode: EpisodeSpec,
    /// How many pairs or blocks to play at most, if not the usual number.
    pub rounds: Option<u64>,
    /// With it, the comparison stops as soon as the data decide.
    pub sprt: Option<SprtSpec>,
    /// The slots of one side, in a game of two teams.
    pub team: Vec<Slot>,
    /// For blocks: the player in the other slots, in place of the fixture's.
    pub opponent: Option<PlayerSpec>,
    /// For blocks: the slots in which A and B are tried. With none, all are.
    pub slots: Vec<Slot>,
    /// For blocks: compare ranks, and not scores.
    pub by_rank: bool,
}

/// A sequential test as it is asked for.
#[derive(Clone, Copy)]
pub struct SprtSpec {
    /// The two gaps that it chooses between: in Elo, or for blocks in their margin.
    pub hypotheses: [f64; 2],
    /// The gaps are in ordinary Elo, and not in normalized Elo.
    pub is_logistic: bool,
    /// The chance that it accepts a candidate whose gap is the first.
    pub alpha: f64,
    /// The chance that it rejects one whose gap is the second.
    pub beta: f64,
}

/// A comparison in which no mistake was found, and of which nothing has been played.
pub struct PlannedComparison {
    /// The episodes of one round.
    pub plans: Plans,
    design: Design,
    seatings: Vec<Seating>,
    rounds: u64,
    sprt: Option<Sprt>,
}

impl ComparisonSpec {
    /// Finds every mistake that can be found before a program is started.
    pub async fn plan(self, source: &Arc<Source>, control: &Control) -> Result<PlannedComparison> {
        let rounds = self.most_rounds();
        let mut episode = EpisodeSpec {
            players: vec![self.a.clone(), self.b.clone()],
            seeds_needed: rounds,
            ..self.episode.clone()
        };
        for variable in &mut episode.variables {
            variable.slot.get_or_insert(0);
        }
        let mut opponents = episode.bundled_players(&source.manifest)?;
        if let Some(opponent) = &self.opponent {
            opponents.fill(opponent.clone());
        }
        let (design, seatings) = self.design(opponents.len())?;
        let sprt = self.sprt.map(|sprt| sprt.for_design(design)).transpose()?;
        let plans = lineup::plans(source, &episode, &opponents, &seatings, control).await?;
        Ok(PlannedComparison {
            plans,
            design,
            seatings,
            rounds,
            sprt,
        })
    }

    pub(super) fn most_rounds(&self) -> u64 {
        let usual = if self.sprt.is_some() {
            USUAL_SPRT_BUDGET
        } else {
            USUAL_ROUNDS
        };
        self.rounds.unwrap_or(usual)
    }

    /// What a round measures, and who sits where in it.
    pub(super) fn design(&self, slots: usize) -> Result<(Design, Vec<Seating>)> {
        lineup::check_slots("--slots", slots, &self.slots)?;
        let wants_blocks = self.opponent.is_some() || self.by_rank || !self.slots.is_empty();
        if let Some(team) = lineup::team(slots, &self.team)?
            && !wants_blocks
        {
            return Ok((Design::Pairs, lineup::pair([0, 1], slots, &team).into()));
        }
        let mut tried = self.slots.clone();
        if tried.is_empty() {
            tried.extend(0..slots);
        }
        let design = if self.by_rank {
            Design::Rank
        } else {
            Design::Score
        };
        Ok((design, lineup::block(slots, &tried)))
    }
}

impl SprtSpec {
    pub(super) fn for_design(self, design: Design) -> Result<Sprt> {
        let model = match design {
            Design::Pairs if self.is_logistic => Model::Logistic,
            Design::Pairs => Model::Normalized,
            Design::Score | Design::Rank => Model::Margin,
        };
        Sprt::new(model, self.hypotheses, self.alpha, self.beta).map_err(|why| {
            Error::usage("--sprt cannot be run like this")
                .cause(why)
                .hint("--sprt 0,50 is a usual start")
        })
    }
}

impl PlannedComparison {
    /// How many episodes it plays at most, which is what [`Batch::episodes`] must be.
    pub fn episodes(&self) -> u64 {
        self.rounds * self.plans.count() as u64
    }

    /// Plays it, and saves the result as the batch's summary. `reports` names the files that the
    /// caller will add to the folder. `on_progress` sees the figures after each episode.
    pub async fn play(
        &self,
        batch: &Batch,
        reports: &[&str],
        control: &Control,
        mut on_progress: impl FnMut(&Comparison),
    ) -> Result<Comparison> {
        let schedule = Schedule {
            plans: &self.plans,
            episodes_per_seed: self.plans.count() as u64,
            reports,
        };
        let players = lineup::labels(&self.plans, &self.seatings, 2);
        let plan = self.plans.first();
        let game = plan.source.manifest.game.name.clone();
        let mut comparison = Comparison::new(
            (game, plan.config_name.clone(), plan.runtime),
            &players,
            self.design,
            self.seatings.clone(),
            self.rounds,
            self.sprt,
        );
        let mut tally = |record: &Record| {
            let flow = comparison.add(record);
            on_progress(&comparison);
            flow
        };
        comparison.run_info = batch.play(&schedule, control, &mut tally).await?;
        comparison.finish();
        comparison.run_info.save(&comparison)?;
        Ok(comparison)
    }
}
