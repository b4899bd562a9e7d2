//! Plans and plays a comparison of two players.

use std::sync::Arc;

use sandlot_base::error::{Error, Result};
use sandlot_core::Slot;
use sandlot_stats::{Model, Sprt};

use super::comparison::{Comparison, Design, Terms};
use super::{MetricFigures, lineup};
use crate::batch::{Batch, Schedule};
use crate::episode::{Control, Record, Source};
use crate::plan::{EpisodeSpec, Plans, PlayerSpec, Runtime, Seating};

pub(super) const USUAL_ROUNDS: u64 = 200;
const USUAL_SPRT_BUDGET: u64 = 5000;
/// So many rounds give a variance to within about a fifth.
const ROUNDS_FOR_A_FORECAST: u64 = 50;
/// Embedded episodes are so short that fewer would time little but the start.
const EMBEDDED_ROUNDS_FOR_A_FORECAST: u64 = 2000;

/// A comparison as it is asked for. A game with two sides is played in pairs, and any other in
/// blocks. Asking for anything that only blocks have chooses them too.
#[derive(Clone)]
pub struct ComparisonSpec {
    /// The candidate.
    pub a: PlayerSpec,
    /// The baseline.
    pub b: PlayerSpec,
    /// What every episode has in common. Its players are ignored. A variable's slot is 0 for A or
    /// 1 for B, and one with none is A's. With a metric, that is compared in place of the points.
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
    /// Less of the metric is better.
    pub minimize: bool,
    /// With it the run is short, and says how long one must be to find this gap.
    pub gap_to_forecast: Option<f64>,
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
    terms: Terms,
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
        let terms = self.terms(opponents.len())?;
        episode.options.measures_luck = terms.counts_luck;
        let plans = lineup::plans(source, &episode, &opponents, &terms.seatings, control).await?;
        Ok(PlannedComparison { plans, terms })
    }

    /// How it is played and judged in a game with so many slots.
    pub(super) fn terms(&self, slots: usize) -> Result<Terms> {
        let (design, seatings) = self.design(slots)?;
        let metric = self.episode.metric.clone();
        let counts_points = design == Design::Pairs && metric.is_none();
        if counts_points && self.gap_to_forecast.is_some_and(|gap| gap >= 50.0) {
            return Err(Error::usage("no score is 50 points or more from even")
                .hint("estimate a smaller gap, such as 2"));
        }
        Ok(Terms {
            design,
            seatings,
            rounds: self.most_rounds(),
            sprt: self.sprt.map(|it| it.of(counts_points)).transpose()?,
            metric: metric.map(|field| MetricFigures::new(field, self.minimize)),
            counts_luck: counts_points && self.episode.options.measures_luck,
            gap_to_forecast: self.gap_to_forecast,
        })
    }

    fn most_rounds(&self) -> u64 {
        let is_embedded = self.episode.runtime == Some(Runtime::Embedded);
        self.rounds
            .unwrap_or(match (self.sprt, self.gap_to_forecast) {
                (Some(_), _) => USUAL_SPRT_BUDGET,
                (_, Some(_)) if is_embedded => EMBEDDED_ROUNDS_FOR_A_FORECAST,
                (_, Some(_)) => ROUNDS_FOR_A_FORECAST,
                _ => USUAL_ROUNDS,
            })
    }

    /// What a round measures, and who sits where in it.
    fn design(&self, slots: usize) -> Result<(Design, Vec<Seating>)> {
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
    /// The test on the points of pairs, or else on a margin.
    fn of(self, counts_points: bool) -> Result<Sprt> {
        let model = match counts_points {
            true if self.is_logistic => Model::Logistic,
            true => Model::Normalized,
            false => Model::Margin,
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
        self.terms.rounds * self.plans.count() as u64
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
        let players = lineup::labels(&self.plans, &self.terms.seatings, 2);
        let plan = self.plans.first();
        let game = plan.source.manifest.game.name.clone();
        let mut comparison = Comparison::new(
            (game, plan.config_name.clone(), plan.runtime),
            &players,
            self.terms.clone(),
        );
        let mut tally = |record: &Record| {
            let flow = comparison.add(record);
            on_progress(&comparison);
            flow
        };
        comparison.run_info = batch.play(&schedule, control, &mut tally).await?;
        comparison.finish()?;
        comparison.run_info.save(&comparison)?;
        Ok(comparison)
    }
}
