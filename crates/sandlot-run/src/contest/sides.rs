//! How each side of a comparison fared, slot by slot.

use std::collections::BTreeMap;

use sandlot_core::Slot;
use sandlot_stats::Sample;
use serde::Serialize;

use super::behaviour::Behaviour;
use super::rounds::ContestantResult;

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
    /// Its share of the points.
    pub points: Option<Figure>,
    /// The same with the luck taken out.
    pub adjusted: Option<Figure>,
    /// Its number in the field that is compared.
    pub metric: Option<Figure>,
    #[serde(skip)]
    samples: Samples,
}

/// A mean over episodes.
#[derive(Clone, Copy, Serialize)]
pub struct Figure {
    /// The mean itself.
    pub mean: f64,
    /// Student's, at 95%. `None` if all episodes came out alike.
    pub interval: Option<[f64; 2]>,
}

#[derive(Default)]
struct Samples {
    scores: Sample,
    points: Sample,
    adjusted: Sample,
    has_luck: bool,
    metric: Sample,
}

impl Side {
    pub(super) fn finish(&mut self) {
        self.behaviour.finish();
        self.slots.values_mut().for_each(InSlot::finish);
    }
}

impl InSlot {
    pub(super) fn add(&mut self, result: ContestantResult, metric: Option<f64>) {
        *[&mut self.losses, &mut self.draws, &mut self.wins][result.half_points] += 1;
        let (samples, points) = (&mut self.samples, result.half_points as f64 / 2.0);
        samples.points.add(points);
        samples.adjusted.add(points - result.luck.unwrap_or(0.0));
        samples.has_luck |= result.luck.is_some();
        result.score.inspect(|&score| samples.scores.add(score));
        metric.inspect(|&metric| samples.metric.add(metric));
    }

    fn finish(&mut self) {
        let samples = &self.samples;
        self.mean_score = samples.scores.mean();
        self.points = Figure::of(&samples.points).map(Figure::as_a_share);
        let adjusted = Figure::of(&samples.adjusted).filter(|_| samples.has_luck);
        self.adjusted = adjusted.map(Figure::as_a_share);
        self.metric = Figure::of(&samples.metric);
    }
}

impl Figure {
    fn of(sample: &Sample) -> Option<Self> {
        let summary = sample.summary();
        Some(Self {
            mean: summary.mean?,
            interval: summary.interval,
        })
    }

    fn as_a_share(self) -> Self {
        let share = |value: f64| value.clamp(0.0, 1.0);
        let interval = self.interval.map(|ends| ends.map(share));
        Self {
            mean: share(self.mean),
            interval: interval.filter(|[low, high]| high - low > 1e-9),
        }
    }
}
