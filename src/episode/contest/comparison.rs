//! Is A better than B? Pairs or blocks, folded into figures as they come.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use serde::Serialize;

use super::lineup::Seating;
use super::rounds::{Behaviour, Rounds, Showing, Voided};
use crate::episode::Record;
use crate::episode::batch::{Conduct, FORMAT};
use crate::episode::plan::Seed;
use crate::episode::plan::{Plan, Runtime};
use crate::games::{Dice, Slot};
use crate::stats::{self, Estimate, Mean, Pentanomial, Sample, Sprt, Verdict};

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
    Pairs,
    /// Blocks, by the score.
    Score,
    /// Blocks, by the number of slots that were outscored, with half for a tie.
    Rank,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Finding {
    Better,
    Worse,
    /// A sequential test's H0, which does not mean worse.
    NotBetter,
    Unclear,
}

#[derive(Serialize)]
pub struct Comparison {
    pub format: u32,
    pub game: String,
    pub config: String,
    pub runtime: Runtime,
    pub design: Design,
    pub a: Side,
    pub b: Side,
    pub planned: u64,
    /// Pairs, or blocks, that count.
    pub pairs: u64,
    pub voided: Voided,
    pub pentanomial: Option<Pentanomial>,
    #[serde(flatten)]
    pub estimate: Estimate,
    /// A's score less B's; under [`Design::Rank`], its rank.
    pub margin: Mean,
    pub margin_bootstrap: Option<Bootstrap>,
    pub rough: bool,
    /// Every round had the same scores, so the game may ignore its seed.
    pub identical: bool,
    pub sprt: Option<Sprt>,
    pub llr: Option<f64>,
    pub verdict: Option<Verdict>,
    pub finding: Finding,
    pub conclusion: String,
    pub worst_losses: Vec<Loss>,
    #[serde(flatten)]
    pub conduct: Conduct,
    #[serde(skip)]
    pub course: Course,
}

#[derive(Default, Serialize)]
pub struct Side {
    pub player: String,
    #[serde(flatten)]
    pub behaviour: Behaviour,
    /// By slot, or for a team by its first.
    pub slots: BTreeMap<Slot, InSlot>,
}

#[derive(Default, Serialize)]
pub struct InSlot {
    pub wins: u64,
    pub draws: u64,
    pub losses: u64,
    pub mean_score: Option<f64>,
    #[serde(skip)]
    scores: Sample,
}

#[derive(Serialize)]
pub struct Bootstrap {
    pub interval: [f64; 2],
    pub seed: u64,
}

#[derive(Serialize)]
pub struct Loss {
    pub episode: u64,
    pub seed: Option<Seed>,
    pub slot: Slot,
    /// `None` for a forfeit.
    pub margin: Option<f64>,
    pub folder: Option<String>,
}

/// What is needed on the way, and for the plots. Its size does not grow with the rounds.
#[derive(Default)]
pub struct Course {
    seatings: Vec<Seating>,
    rounds: Option<Rounds>,
    differences: Sample,
    resampled: Vec<f64>,
    first_scores: Option<Vec<Option<Vec<f64>>>>,
    /// After so many rounds: the low end, the estimate and the high end.
    pub points: Vec<(u64, [Option<f64>; 3])>,
    /// How often each margin came up, to three digits, as the bits of an `f32`.
    pub margins: BTreeMap<u32, u64>,
}

impl Comparison {
    pub fn new(
        plan: &Plan,
        players: &[String],
        design: Design,
        seatings: Vec<Seating>,
        planned: u64,
        sprt: Option<Sprt>,
    ) -> Self {
        let [a, b] = [0, 1].map(|side| Side { player: players[side].clone(), ..Side::default() });
        Self {
            format: FORMAT,
            game: plan.source.manifest.game.name.clone(),
            config: plan.config_name.clone(),
            runtime: plan.runtime,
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
            identical: true,
            sprt,
            llr: sprt.map(|_| 0.0),
            verdict: sprt.map(|_| Verdict::Undecided),
            finding: Finding::Unclear,
            conclusion: String::new(),
            worst_losses: Vec::new(),
            conduct: Conduct::default(),
            course: Course {
                rounds: Some(Rounds::of(seatings.len())),
                seatings,
                ..Course::default()
            },
        }
    }

    /// Breaks once the sequential test has decided. Whatever finishes after that is not looked at.
    pub fn add(&mut self, record: &Record) -> ControlFlow<()> {
        self.course.rounds.iter_mut().for_each(|rounds| rounds.add(record));
        while let Some(round) = self.course.rounds.as_mut().and_then(Rounds::pop) {
            self.add_round(&round);
            if matches!(self.verdict, Some(Verdict::H0 | Verdict::H1)) {
                self.course.rounds = None;
            }
        }
        if self.course.rounds.is_some() {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        }
    }

    fn add_round(&mut self, round: &[Record]) {
        let mut showings = Vec::new();
        for (seating, record) in self.course.seatings.iter().zip(round) {
            for (contestant, side) in [&mut self.a, &mut self.b].into_iter().enumerate() {
                let Some(slot) = seating.iter().position(|&seated| seated == Some(contestant))
                else {
                    continue;
                };
                side.behaviour.add(contestant, seating, record);
                showings.push(
                    Showing::of(contestant, seating, record)
                        .map(|showing| (contestant, slot, record, showing)),
                );
            }
        }
        let showings: Option<Vec<_>> = showings.into_iter().collect();
        let measured = showings.as_ref().map(|showings| self.difference(round, showings));
        let Some((showings, difference)) = showings
            .zip(measured)
            .filter(|(_, difference)| difference.is_some() || self.design == Design::Pairs)
        else {
            return self.voided.add(round);
        };
        self.pairs += 1;
        if let Some(Pentanomial(counts)) = &mut self.pentanomial {
            counts[showings
                .iter()
                .filter(|(contestant, ..)| *contestant == 0)
                .map(|(.., showing)| showing.half_points)
                .sum::<usize>()] += 1;
        }
        for (contestant, slot, record, showing) in showings {
            let own = [&mut self.a, &mut self.b]
                .into_iter()
                .nth(contestant)
                .map(|side| side.slots.entry(slot).or_default());
            own.into_iter().for_each(|own| own.add(showing));
            if contestant == 0 && showing.half_points == 0 {
                self.note_loss(record, slot, showing.margin);
            }
        }
        let scores: Vec<_> = round.iter().map(|record| record.scores.clone()).collect();
        self.identical &= *self.course.first_scores.get_or_insert_with(|| scores.clone()) == scores;
        difference.into_iter().for_each(|difference| self.course.add_difference(difference));
        if let Some(sprt) = &self.sprt {
            let llr = self.pentanomial.as_ref().map_or_else(
                || sprt.llr_of_blocks(&self.course.differences),
                |counts| sprt.llr(counts),
            );
            (self.llr, self.verdict) = (Some(llr), Some(sprt.verdict(llr)));
        }
        self.plot_point();
    }

    /// A's mean result less B's. A forfeit leaves a pair without one, and is a block's worst.
    fn difference(
        &self,
        round: &[Record],
        showings: &[(usize, Slot, &Record, Showing)],
    ) -> Option<f64> {
        let worst = round
            .iter()
            .flat_map(|record| record.scores.iter().flatten().copied())
            .reduce(f64::min);
        let result = |record: &Record, showing: &Showing| match (self.design, showing.score) {
            (Design::Rank, Some(own)) => {
                let beaten = record
                    .scores
                    .iter()
                    .flatten()
                    .map(|&other| f64::from(u8::from(own > other) + u8::from(own >= other)));
                Some((beaten.sum::<f64>() - 1.0) / 2.0)
            }
            (Design::Rank, None) if record.failure.is_some() => Some(0.0),
            (Design::Score, None) if record.failure.is_some() => worst,
            (_, score) => score,
        };
        let signed = showings.iter().map(|(contestant, _, record, showing)| {
            Some(result(record, showing)? * [1.0, -1.0][*contestant])
        });
        Some(signed.sum::<Option<f64>>()? / (showings.len() / 2) as f64)
            .filter(|difference| difference.is_finite())
    }

    fn note_loss(&mut self, record: &Record, slot: Slot, margin: Option<f64>) {
        let place = self.worst_losses.partition_point(|worse| worse.margin <= margin);
        if place < WORST_LOSSES {
            self.worst_losses.insert(
                place,
                Loss {
                    episode: record.episode,
                    seed: record.seed,
                    slot,
                    margin,
                    folder: record.folder.clone(),
                },
            );
            self.worst_losses.truncate(WORST_LOSSES);
        }
    }

    /// The low end, the estimate and the high end as they stand: of the Elo, or of a block's margin.
    pub fn standing(&self) -> [Option<f64>; 3] {
        if let Some(Estimate { elo, elo_interval, .. }) =
            self.pentanomial.as_ref().map(Pentanomial::estimate)
        {
            let [low, high] = elo_interval.unwrap_or_default();
            return [low, elo, high];
        }
        let Mean { mean, interval, .. } = self.course.differences.summary();
        [interval.map(|ends| ends[0]), mean, interval.map(|ends| ends[1])]
    }

    fn plot_point(&mut self) {
        let stride = self.course.points.first().map_or(1, |(rounds, _)| *rounds);
        if self.pairs.is_multiple_of(stride) {
            self.course.points.push((self.pairs, self.standing()));
        }
        if self.course.points.len() >= MOST_POINTS {
            self.course.points.retain(|(rounds, _)| rounds.is_multiple_of(2 * stride));
        }
    }

    /// Works out the figures that follow from the sums.
    pub fn finish(&mut self) {
        self.estimate = self.pentanomial.as_ref().map(Pentanomial::estimate).unwrap_or_default();
        self.margin = self.course.differences.summary();
        (self.rough, self.identical) = (self.pairs < ENOUGH, self.identical && self.pairs > 1);
        if !self.rough
            && self.margin.interval.is_some()
            && self.design != Design::Pairs
            && self.pairs <= MOST_RESAMPLED as u64
        {
            let mut dice = Dice::new(BOOTSTRAP_SEED);
            let interval = stats::bootstrap(&self.course.resampled, |sides| dice.below(sides));
            self.margin_bootstrap = Some(Bootstrap { interval, seed: BOOTSTRAP_SEED });
        }
        [&mut self.a, &mut self.b].into_iter().for_each(|side| side.behaviour.finish());
        let (lead, p) = match (self.estimate.score, self.estimate.los) {
            // The normal law would call two lost pairs and a level one proof.
            (Some(score), _) if self.rough => {
                (score - 0.5, self.pentanomial.map(|counts| counts.exact_p()))
            }
            (Some(score), Some(los)) => (score - 0.5, Some(2.0 * los.min(1.0 - los))),
            (Some(score), None) => (score - 0.5, self.estimate.sign_test_p),
            (None, _) => (self.margin.mean.unwrap_or(0.0), self.margin.p),
        };
        self.finding = match self.verdict {
            Some(Verdict::H1) => Finding::Better,
            Some(Verdict::H0) => Finding::NotBetter,
            None if p.is_some_and(|p| p < 0.05) && lead > 0.0 => Finding::Better,
            None if p.is_some_and(|p| p < 0.05) => Finding::Worse,
            _ => Finding::Unclear,
        };
    }
}

impl InSlot {
    fn add(&mut self, showing: Showing) {
        *[&mut self.losses, &mut self.draws, &mut self.wins][showing.half_points] += 1;
        showing.score.into_iter().for_each(|score| self.scores.add(score));
        self.mean_score = self.scores.mean();
    }
}

impl Course {
    fn add_difference(&mut self, difference: f64) {
        self.differences.add(difference);
        *self.margins.entry((difference as f32).to_bits() & !0x3fff).or_default() += 1;
        if self.seatings[0].contains(&None) || self.seatings[0].len() == 1 {
            self.resampled.extend((self.resampled.len() < MOST_RESAMPLED).then_some(difference));
        }
    }
}
