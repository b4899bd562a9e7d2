//! Is A better than B? Pairs or blocks, folded into figures as they come.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use sandlot_core::{Dice, Slot};
use sandlot_stats as stats;
use sandlot_stats::{Estimate, Mean, Pentanomial, Sample, Sprt, Verdict};
use serde::Serialize;

use super::behaviour::Behaviour;
use super::caveats::{Caveats, Facts, Incidents};
use super::rounds::{ContestantResult, Outcome, Part, Rounds, Variety, Voided};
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
    /// A's score less B's; under [`Design::Rank`], its rank.
    pub margin: Mean,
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
    /// A's, the worst first.
    pub worst_losses: Vec<Loss>,
    /// How the batch was run.
    #[serde(flatten)]
    pub run_info: RunInfo,
    /// The running sums.
    #[serde(skip)]
    pub accumulated: Accumulated,
}

/// How A or B fared.
#[derive(Default, Serialize)]
pub struct Side {
    /// As the user named it.
    pub player: String,
    /// How reliably it played.
    #[serde(flatten)]
    pub behaviour: Behaviour,
    /// By slot, or for a team by its first.
    pub slots: BTreeMap<Slot, InSlot>,
}

/// How a side fared in one slot.
#[derive(Default, Serialize)]
pub struct InSlot {
    /// Episodes that it won.
    pub wins: u64,
    /// Episodes that it drew.
    pub draws: u64,
    /// Episodes that it lost.
    pub losses: u64,
    /// Over the episodes that had scores.
    pub mean_score: Option<f64>,
    #[serde(skip)]
    scores: Sample,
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
    differences: Sample,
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
        design: Design,
        seatings: Vec<Seating>,
        planned: u64,
        sprt: Option<Sprt>,
    ) -> Self {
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
            planned,
            pairs: 0,
            voided: Voided::default(),
            pentanomial: (design == Design::Pairs).then(Pentanomial::default),
            estimate: Estimate::default(),
            margin: Mean::default(),
            margin_bootstrap: None,
            rough: true,
            identical: false,
            sprt,
            llr: sprt.map(|_| 0.0),
            verdict: sprt.map(|_| Verdict::Undecided),
            finding: Finding::Unclear,
            caveats: Caveats::default(),
            conclusion: String::new(),
            worst_losses: Vec::new(),
            run_info: RunInfo::default(),
            accumulated: Accumulated {
                rounds: Some(Rounds::of(seatings.len())),
                seatings,
                ..Accumulated::default()
            },
        }
    }

    /// Breaks once the sequential test has decided. Whatever finishes after that is not looked at.
    pub(super) fn add(&mut self, record: &Record) -> ControlFlow<()> {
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
        let difference = self.difference(round);
        let is_scored = difference.is_some() || self.design == Design::Pairs;
        if !is_scored || parts().any(|(_, part)| part.result.is_none()) {
            return self.voided.add_round(round);
        }
        self.pairs += 1;
        let mut half_points = 0;
        for (outcome, part) in parts() {
            let Some(result) = part.result else {
                continue;
            };
            self.side(part.contestant)
                .slots
                .entry(part.slot)
                .or_default()
                .add(result);
            if part.contestant == 0 {
                half_points += result.half_points;
                if result.half_points == 0 {
                    self.note_loss(outcome, part.slot, result.margin);
                }
            }
        }
        if let Some(Pentanomial(counts)) = &mut self.pentanomial {
            counts[half_points] += 1;
        }
        self.accumulated.variety.add(
            round[0].seed,
            round.iter().map(|outcome| outcome.fingerprints),
        );
        difference
            .into_iter()
            .for_each(|difference| self.accumulated.add_difference(difference));
        if let Some(sprt) = &self.sprt {
            let llr = self.pentanomial.as_ref().map_or_else(
                || sprt.llr_of_blocks(&self.accumulated.differences),
                |counts| sprt.llr(counts),
            );
            (self.llr, self.verdict) = (Some(llr), Some(sprt.verdict(llr)));
        }
        self.plot_point();
    }

    fn side(&mut self, contestant: usize) -> &mut Side {
        if contestant == 0 {
            &mut self.a
        } else {
            &mut self.b
        }
    }

    /// A's mean result less B's. A forfeit leaves a pair without one, and is a block's worst.
    fn difference(&self, round: &[Outcome]) -> Option<f64> {
        let worst = round
            .iter()
            .filter_map(|outcome| outcome.lowest_score)
            .reduce(f64::min);
        let result = |outcome: &Outcome, part: &Part| match (self.design, part.result?.score) {
            (Design::Rank, Some(_)) => part.rank,
            (Design::Rank, None) if outcome.party.is_some() => Some(0.0),
            (Design::Score, None) if outcome.party.is_some() => worst,
            (_, score) => score,
        };
        let (mut sum, mut parts) = (0.0, 0);
        for outcome in round {
            for part in &outcome.parts {
                sum += result(outcome, part)? * [1.0, -1.0][part.contestant];
                parts += 1;
            }
        }
        Some(sum / f64::from(parts / 2)).filter(|difference| difference.is_finite())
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

    /// Works out the figures that follow from the sums.
    pub(super) fn finish(&mut self) {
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
            && self.design != Design::Pairs
            && self.pairs <= MOST_RESAMPLED as u64
        {
            let mut dice = Dice::new(BOOTSTRAP_SEED);
            let interval = stats::bootstrap(&self.accumulated.resampled, |sides| dice.below(sides));
            self.margin_bootstrap = Some(Bootstrap {
                interval,
                seed: BOOTSTRAP_SEED,
            });
        }
        [&mut self.a, &mut self.b]
            .into_iter()
            .for_each(|side| side.behaviour.finish());
        let (lead, p) = match (self.estimate.score, self.estimate.los) {
            // The normal law would call two lost pairs and a level one proof.
            (Some(score), _) if self.rough => {
                (score - 0.5, self.pentanomial.map(|counts| counts.exact_p()))
            }
            (Some(score), Some(los)) => (score - 0.5, Some(2.0 * los.min(1.0 - los))),
            (Some(score), None) => (score - 0.5, self.estimate.sign_test_p),
            (None, _) => (self.margin.mean.unwrap_or(0.0), self.margin.p),
        };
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

impl InSlot {
    fn add(&mut self, result: ContestantResult) {
        *[&mut self.losses, &mut self.draws, &mut self.wins][result.half_points] += 1;
        result
            .score
            .into_iter()
            .for_each(|score| self.scores.add(score));
        self.mean_score = self.scores.mean();
    }
}

impl Accumulated {
    fn add_difference(&mut self, difference: f64) {
        self.differences.add(difference);
        *self
            .margins
            .entry((difference as f32).to_bits() & !0x3fff)
            .or_default() += 1;
        if matches!(self.seatings[0], Seating::Alone { .. }) {
            self.resampled
                .extend((self.resampled.len() < MOST_RESAMPLED).then_some(difference));
        }
    }
}
