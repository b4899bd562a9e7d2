//! Is A better than B? Pairs or blocks, folded into figures as they come.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use sandlot_base::error::Result;
use sandlot_core::{Dice, Slot};
use sandlot_stats as stats;
use sandlot_stats::{Adjusted, Estimate, Mean, Pairs, Pentanomial, Sample, Sprt, Verdict};
use serde::Serialize;

use super::caveats::{Caveats, Facts, Incidents};
use super::rounds::{ContestantResult, Outcome, Part, Rounds, Variety, Voided};
use super::{Forecast, MetricFigures, Side};
use crate::batch::{FORMAT, RunInfo};
use crate::episode::Record;
use crate::plan::{Plans, Runtime, Seating, Seed};

/// With fewer, an interval is rough.
pub const ENOUGH: u64 = 30;
const WORST_LOSSES: usize = 5;
const MOST_POINTS: usize = 400;
/// Past this the bootstrap takes seconds, and agrees with Student's interval anyway.
const MOST_RESAMPLED: usize = 10_000;
const BOOTSTRAP_SEED: u64 = 1;

/// What a round measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Design {
    /// Two episodes on one seed, with the sides swapped.
    Pairs,
    /// Blocks, by the score.
    Score,
    /// Blocks, by the number of slots that were outscored, with half for a tie.
    Rank,
}

/// What a comparison says of A.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Finding {
    /// A is better than B.
    Better,
    /// A is worse than B.
    Worse,
    /// A sequential test's H0, which does not mean worse.
    NotBetter,
    /// The H1 of a test whose lower bound is negative, which does not mean better.
    NotWorse,
    /// The data do not decide, or a caveat withholds the verdict.
    Unclear,
}

/// What a caller may demand of a comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Requirement {
    /// A is shown to be better.
    Better,
    /// A is not shown to be worse, and no sequential test has rejected it.
    NotWorse,
}

/// The result of a comparison: `summary.json`, and what `--json` prints.
#[derive(Serialize)]
pub struct Comparison {
    /// The version of this format.
    pub format: u32,
    /// The game's name.
    pub game: String,
    /// Where the config came from, in words.
    pub config: String,
    /// Where they played.
    pub runtime: Runtime,
    /// What a round measures.
    pub design: Design,
    /// The candidate.
    pub a: Side,
    /// The baseline.
    pub b: Side,
    /// How many rounds were to be played at most.
    pub planned: u64,
    /// Pairs, or blocks, that count.
    pub pairs: u64,
    /// The rounds that do not count.
    pub voided: Voided,
    /// For pairs, how many gave A each number of points.
    pub pentanomial: Option<Pentanomial>,
    /// What follows from those.
    #[serde(flatten)]
    pub estimate: Estimate,
    /// The same with the luck taken out, if the game has a value function.
    pub adjusted: Option<Adjusted>,
    /// With it, the verdict rests on a field of the results and not on the points.
    pub metric: Option<MetricFigures>,
    /// A's score less B's; under [`Design::Rank`], its rank; with a metric, its number.
    pub margin: Mean,
    /// The same in each slot, or for a team by its first.
    pub margin_by_slot: BTreeMap<Slot, Mean>,
    /// For blocks, a second interval of the margin.
    pub margin_bootstrap: Option<Bootstrap>,
    /// There are fewer rounds than [`ENOUGH`].
    pub rough: bool,
    /// Every round had the same scores, so the game may ignore its seed.
    pub identical: bool,
    /// The sequential test, if there is one.
    pub sprt: Option<Sprt>,
    /// Its log-likelihood ratio.
    pub llr: Option<f64>,
    /// Its decision.
    pub verdict: Option<Verdict>,
    /// What all this says of A.
    pub finding: Finding,
    /// Whatever weakens that.
    pub caveats: Caveats,
    /// The finding and the caveats, in one sentence.
    pub conclusion: String,
    /// How long a run must be to find a gap, if that was asked.
    pub forecast: Option<Forecast>,
    /// A's, the worst first.
    pub worst_losses: Vec<Loss>,
    /// How the batch was run.
    #[serde(flatten)]
    pub run_info: RunInfo,
    /// The running sums.
    #[serde(skip)]
    pub accumulated: Accumulated,
}

/// How a comparison is played and judged.
#[derive(Clone)]
pub(super) struct Terms {
    pub design: Design,
    /// One for each episode of a round.
    pub seatings: Vec<Seating>,
    pub rounds: u64,
    pub sprt: Option<Sprt>,
    pub metric: Option<MetricFigures>,
    pub counts_luck: bool,
    pub gap_to_forecast: Option<f64>,
}

/// An interval from resampling the blocks.
#[derive(Serialize)]
pub struct Bootstrap {
    /// At 95%.
    pub interval: [f64; 2],
    /// The seed of the resampling.
    pub seed: u64,
}

/// An episode that A lost.
#[derive(Serialize)]
pub struct Loss {
    /// Its number, from 1.
    pub episode: u64,
    /// Its seed.
    pub seed: Option<Seed>,
    /// A's slot, or a team's first.
    pub slot: Slot,
    /// `None` for a forfeit.
    pub margin: Option<f64>,
    /// Where its files are, from the output folder, if they were kept.
    pub folder: Option<String>,
}

/// What is needed on the way, and for the plots. Its size does not grow with the rounds.
#[derive(Default)]
pub struct Accumulated {
    seatings: Vec<Seating>,
    rounds: Option<Rounds>,
    pairs: Pairs,
    gap_to_forecast: Option<f64>,
    differences: Sample,
    differences_by_slot: BTreeMap<Slot, Sample>,
    resampled: Vec<f64>,
    variety: Variety,
    incidents: Incidents,
    /// After so many rounds: the low end, the estimate and the high end.
    pub points: Vec<(u64, [Option<f64>; 3])>,
    /// How often each margin came up, to three digits, as the bits of an `f32`.
    pub margins: BTreeMap<u32, u64>,
}

impl Comparison {
    /// `config` says in words where the config came from.
    pub(super) fn new(
        (game, config, runtime): (String, String, Runtime),
        players: &[String],
        terms: Terms,
    ) -> Self {
        let Terms { design, sprt, .. } = terms;
        let counts_points = design == Design::Pairs && terms.metric.is_none();
        let [a, b] = [0, 1].map(|side| Side {
            player: players[side].clone(),
            ..Side::default()
        });
        Self {
            format: FORMAT,
            game,
            config,
            runtime,
            design,
            a,
            b,
            planned: terms.rounds,
            pairs: 0,
            voided: Voided {
                is_of_a_metric: terms.metric.is_some(),
                ..Voided::default()
            },
            pentanomial: counts_points.then(Pentanomial::default),
            estimate: Estimate::default(),
            adjusted: None,
            metric: terms.metric,
            margin: Mean::default(),
            margin_by_slot: BTreeMap::new(),
            margin_bootstrap: None,
            rough: true,
            identical: false,
            sprt,
            llr: sprt.map(|_| 0.0),
            verdict: sprt.map(|_| Verdict::Undecided),
            finding: Finding::Unclear,
            caveats: Caveats::default(),
            conclusion: String::new(),
            forecast: None,
            worst_losses: Vec::new(),
            run_info: RunInfo::default(),
            accumulated: Accumulated {
                rounds: Some(Rounds::of(terms.seatings.len(), terms.counts_luck)),
                seatings: terms.seatings,
                gap_to_forecast: terms.gap_to_forecast,
                ..Accumulated::default()
            },
        }
    }

    /// Breaks once the sequential test has decided. Whatever finishes after that is not looked at.
    pub(super) fn add(&mut self, record: &Record) -> ControlFlow<()> {
        if let Some(metric) = &mut self.metric {
            metric.note(record);
            if metric.is_hopeless() {
                return ControlFlow::Break(());
            }
        }
        let seatings = &self.accumulated.seatings;
        let seating = &seatings[Plans::turn(record.episode, seatings.len())];
        self.accumulated
            .rounds
            .iter_mut()
            .for_each(|rounds| rounds.add(record, seating));
        while let Some(round) = self.accumulated.rounds.as_mut().and_then(Rounds::pop) {
            self.add_round(&round);
            if matches!(self.verdict, Some(Verdict::H0 | Verdict::H1)) {
                self.accumulated.rounds = None;
            }
        }
        if self.accumulated.rounds.is_some() {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        }
    }

    fn add_round(&mut self, round: &[Outcome]) {
        let parts = || {
            round
                .iter()
                .flat_map(|outcome| outcome.parts.iter().map(move |part| (outcome, part)))
        };
        round
            .iter()
            .for_each(|outcome| self.accumulated.incidents.add(outcome));
        parts().for_each(|(_, part)| self.side(part.contestant).behaviour.add(&part.behaviour));
        let by_slot = self.differences(round);
        let mean = |all: &BTreeMap<Slot, f64>| all.values().sum::<f64>() / all.len() as f64;
        let difference = by_slot.as_ref().map(mean).filter(|it| it.is_finite());
        let is_scored = difference.is_some() || self.counts_points();
        if !is_scored || parts().any(|(_, part)| part.result.is_none()) {
            return self.voided.add_round(round);
        }
        self.pairs += 1;
        parts().for_each(|(outcome, part)| self.add_part(outcome, part));
        if self.counts_points() {
            let own = parts().filter(|(_, part)| part.contestant == 0);
            let (half_points, luck) =
                ContestantResult::of_pair(own.filter_map(|(_, it)| it.result));
            self.accumulated.pairs.add(half_points, luck);
            self.pentanomial = Some(self.accumulated.pairs.counts);
        }
        for (slot, difference) in by_slot.filter(|_| difference.is_some()).unwrap_or_default() {
            let samples = &mut self.accumulated.differences_by_slot;
            samples.entry(slot).or_default().add(difference);
        }
        self.accumulated.variety.add(
            round[0].seed,
            round.iter().map(|outcome| outcome.fingerprints),
        );
        difference
            .into_iter()
            .for_each(|difference| self.accumulated.add_difference(difference));
        if let Some(sprt) = &self.sprt {
            let llr = match self.counts_points() {
                true => sprt.llr_of_pairs(&self.accumulated.pairs),
                false => sprt.llr_of_blocks(&self.accumulated.differences),
            };
            (self.llr, self.verdict) = (Some(llr), Some(sprt.verdict(llr)));
        }
        self.plot_point();
    }

    fn add_part(&mut self, outcome: &Outcome, part: &Part) {
        let Some(result) = part.result else { return };
        let number = part.metric.filter(|_| self.is_measured(part));
        if let Some((metric, number)) = self.metric.as_mut().zip(number) {
            metric.add(part.contestant, number);
        }
        let slots = &mut self.side(part.contestant).slots;
        slots.entry(part.slot).or_default().add(result, number);
        if part.contestant == 0 && result.half_points == 0 {
            self.note_loss(outcome, part.slot, result.margin);
        }
    }

    /// Whether the verdict rests on the points of pairs, and not on a margin.
    pub fn counts_points(&self) -> bool {
        self.pentanomial.is_some()
    }

    /// Whether A, which is 0, or B has this slot in this episode, if either has.
    pub fn side_in(&self, episode: u64, slot: Slot) -> Option<usize> {
        let seatings = &self.accumulated.seatings;
        let seating = &seatings[Plans::turn(episode, seatings.len())];
        seating.iter().nth(slot).flatten()
    }

    /// Both sides of a pair have the same shared number, so it is counted for one of them.
    fn is_measured(&self, part: &Part) -> bool {
        let is_shared = self.metric.as_ref().is_some_and(|metric| metric.shared);
        !(is_shared && self.design == Design::Pairs) || part.slot == 0
    }

    fn side(&mut self, contestant: usize) -> &mut Side {
        if contestant == 0 {
            &mut self.a
        } else {
            &mut self.b
        }
    }

    /// A's result less B's, in each slot. A forfeit leaves a pair without a score, and is otherwise
    /// the worst result of its round.
    fn differences(&self, round: &[Outcome]) -> Option<BTreeMap<Slot, f64>> {
        let worst = round
            .iter()
            .filter_map(|outcome| outcome.lowest_score)
            .reduce(f64::min);
        let result = |outcome: &Outcome, part: &Part| {
            if let Some(metric) = &self.metric {
                return metric.result(part, outcome, round);
            }
            match (self.design, part.result?.score) {
                (Design::Rank, Some(_)) => part.rank,
                (Design::Rank, None) if outcome.party.is_some() => Some(0.0),
                (Design::Score, None) if outcome.party.is_some() => worst,
                (_, score) => score,
            }
        };
        let mut differences = BTreeMap::new();
        for outcome in round {
            for part in outcome.parts.iter().filter(|part| self.is_measured(part)) {
                let signed = result(outcome, part)? * [1.0, -1.0][part.contestant];
                *differences.entry(part.slot).or_default() += signed;
            }
        }
        Some(differences)
    }

    fn note_loss(&mut self, outcome: &Outcome, slot: Slot, margin: Option<f64>) {
        let place = self
            .worst_losses
            .partition_point(|worse| worse.margin <= margin);
        if place < WORST_LOSSES {
            self.worst_losses.insert(
                place,
                Loss {
                    episode: outcome.episode,
                    seed: outcome.seed,
                    slot,
                    margin,
                    folder: outcome.folder.clone(),
                },
            );
            self.worst_losses.truncate(WORST_LOSSES);
        }
    }

    /// The low end, the estimate and the high end as they stand: of the Elo, or of a block's margin.
    pub fn standing(&self) -> [Option<f64>; 3] {
        let pairs = &self.accumulated.pairs;
        if let Some(adjusted) = pairs
            .adjustment_decides()
            .then(|| pairs.adjusted())
            .flatten()
        {
            let [low, high] = adjusted.elo_interval.unwrap_or_default();
            return [low, adjusted.elo, high];
        }
        if let Some(Estimate {
            elo, elo_interval, ..
        }) = self.pentanomial.as_ref().map(Pentanomial::estimate)
        {
            let [low, high] = elo_interval.unwrap_or_default();
            return [low, elo, high];
        }
        let Mean { mean, interval, .. } = self.accumulated.differences.summary();
        [
            interval.map(|ends| ends[0]),
            mean,
            interval.map(|ends| ends[1]),
        ]
    }

    fn plot_point(&mut self) {
        let stride = self
            .accumulated
            .points
            .first()
            .map_or(1, |(rounds, _)| *rounds);
        if self.pairs.is_multiple_of(stride) {
            self.accumulated.points.push((self.pairs, self.standing()));
        }
        if self.accumulated.points.len() >= MOST_POINTS {
            self.accumulated
                .points
                .retain(|(rounds, _)| rounds.is_multiple_of(2 * stride));
        }
    }

    /// What a round is called: "pair" or "block".
    pub fn unit(&self) -> &'static str {
        if self.design == Design::Pairs {
            "pair"
        } else {
            "block"
        }
    }

    /// Its rounds were all the same game, so no figure about luck means anything.
    pub fn is_one_sample(&self) -> bool {
        self.accumulated.variety.is_one_sample()
    }

    /// The figures with the luck taken out, if the verdict rests on them.
    pub fn deciding_adjusted(&self) -> Option<&Adjusted> {
        self.adjusted.as_ref().filter(|adjusted| adjusted.decides)
    }

    fn forecast(&self, gap: f64) -> Forecast {
        let Accumulated {
            pairs, differences, ..
        } = &self.accumulated;
        let pace = self.run_info.seconds / (self.pairs + self.voided.total()).max(1) as f64;
        if !self.counts_points() {
            return Forecast::of_a_margin(gap, differences, pace);
        }
        Forecast::of_points(gap, pairs, pace)
    }

    /// Works out the figures that follow from the sums. It fails if the results lack the metric.
    pub(super) fn finish(&mut self) -> Result<()> {
        self.metric.iter().try_for_each(MetricFigures::check)?;
        self.adjusted = self.accumulated.pairs.adjusted();
        let by_slot = self.accumulated.differences_by_slot.iter();
        self.margin_by_slot = by_slot.map(|(&slot, it)| (slot, it.summary())).collect();
        self.forecast = self
            .accumulated
            .gap_to_forecast
            .map(|gap| self.forecast(gap));
        self.estimate = self
            .pentanomial
            .as_ref()
            .map(Pentanomial::estimate)
            .unwrap_or_default();
        self.margin = self.accumulated.differences.summary();
        (self.rough, self.identical) = (
            self.pairs < ENOUGH,
            self.accumulated.variety.has_identical_scores(),
        );
        if !self.rough
            && self.margin.interval.is_some()
            && !self.counts_points()
            && self.pairs <= MOST_RESAMPLED as u64
        {
            let mut dice = Dice::new(BOOTSTRAP_SEED);
            let interval = stats::bootstrap(&self.accumulated.resampled, |sides| dice.below(sides));
            self.margin_bootstrap = Some(Bootstrap {
                interval,
                seed: BOOTSTRAP_SEED,
            });
        }
        self.a.finish();
        self.b.finish();
        let plain = match (self.estimate.score, self.estimate.los) {
            // The normal law would call two lost pairs and a level one proof.
            (Some(score), _) if self.rough => {
                (score - 0.5, self.pentanomial.map(|counts| counts.exact_p()))
            }
            (Some(score), Some(los)) => (score - 0.5, Some(2.0 * los.min(1.0 - los))),
            (Some(score), None) => (score - 0.5, self.estimate.sign_test_p),
            (None, _) => (self.margin.mean.unwrap_or(0.0), self.margin.p),
        };
        let adjusted = self.deciding_adjusted();
        let (lead, p) = adjusted.map_or(plain, |adjusted| (adjusted.score - 0.5, adjusted.p));
        self.caveats = Caveats::of(&Facts {
            unit: self.unit(),
            voided: &self.voided,
            players: vec![("A", &self.a.behaviour), ("B", &self.b.behaviour)],
            varieties: vec![&self.accumulated.variety],
            incidents: self.accumulated.incidents,
            run_info: &self.run_info,
        });
        let allows_a_loss = self.sprt.is_some_and(|sprt| sprt.hypotheses[0] < 0.0);
        self.finding = match self.verdict {
            _ if self.caveats.withhold_the_verdict() => Finding::Unclear,
            Some(Verdict::H1) if allows_a_loss => Finding::NotWorse,
            Some(Verdict::H1) => Finding::Better,
            Some(Verdict::H0) => Finding::NotBetter,
            None if p.is_some_and(|p| p < 0.05) && lead > 0.0 => Finding::Better,
            None if p.is_some_and(|p| p < 0.05) => Finding::Worse,
            _ => Finding::Unclear,
        };
        self.conclusion = super::conclusion::conclusion(self);
        Ok(())
    }

    /// Whether `requirement` was found, with no caveat that weakens it.
    pub fn meets(&self, requirement: Requirement) -> bool {
        let is_found = match requirement {
            Requirement::Better => self.finding == Finding::Better,
            Requirement::NotWorse => !matches!(self.finding, Finding::Worse | Finding::NotBetter),
        };
        is_found && self.caveats.leave_it_sound()
    }

    /// Whether a round was void, or A or B failed.
    pub fn has_failures(&self) -> bool {
        self.voided.total() + self.a.behaviour.failures + self.b.behaviour.failures > 0
    }
}

impl Accumulated {
    fn add_difference(&mut self, difference: f64) {
        self.differences.add(difference);
        *self
            .margins
            .entry((difference as f32).to_bits() & !0x3fff)
            .or_default() += 1;
        if self.resampled.len() < MOST_RESAMPLED {
            self.resampled.push(difference);
        }
    }
}
