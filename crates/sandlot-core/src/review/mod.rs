//! Grades the decisions of an episode against the equilibrium, in a game that has been solved.
//!
//! All figures are shares of a win. For each slot, the points that it got are its chance at the
//! start, less what it lost, plus what the other slot lost, plus its luck and its guessing.

mod tally;

use serde::{Serialize, Serializer};
pub use tally::{Situation, Tally};

use crate::luck::LuckMeter;
use crate::referee::Config;
use crate::{Decision, Game, Grade, Label, Slot};

/// A smaller cost or chance is an error of rounding.
const NEGLIGIBLE: f64 = 1e-9;
const WORST_LISTED: usize = 5;

/// One episode between two slots, graded.
#[derive(Serialize)]
pub struct Review {
    /// By slot.
    pub slots: [SlotReview; 2],
    /// Slot 0's chance of winning at the start, and after each decision.
    pub chances: Vec<f64>,
    /// Every decision, in the order of play.
    pub decisions: Vec<Reviewed>,
}

/// How one slot fared.
#[derive(Serialize)]
pub struct SlotReview {
    /// Its chance at the start, if both play the equilibrium.
    pub expected: f64,
    /// What it got: 1 for a win.
    pub points: f64,
    /// What its decisions cost together.
    pub lost: f64,
    /// What chance gave it.
    pub luck: f64,
    /// What it gained from how the choices that both made unseen happened to meet.
    pub guessing: f64,
    /// Its dearest decisions, the worst first.
    pub worst: Vec<Reviewed>,
}

/// One decision.
#[derive(Clone, Serialize)]
pub struct Reviewed {
    /// Its place among the replay's decisions, from 0.
    pub decision: usize,
    /// Who decided.
    pub slot: Slot,
    /// What the decision cost against the equilibrium.
    pub cost: f64,
    /// Whether the referee played it, for want of an answer.
    pub fallback: bool,
    /// In JSON: the `role`, `situation` and `moment`, what was `played`, and the `better` mix.
    #[serde(flatten, serialize_with = "serialize_grade")]
    pub grade: Grade,
    /// Its part of what the turn added to slot 0's chance, before any luck.
    #[serde(skip)]
    pub change: f64,
}

/// How often each choice is made. In JSON it is an object, without the choices that never are.
#[derive(Clone, Debug, Default)]
pub struct Mix(Vec<(Label, f64)>);

impl Mix {
    /// From each choice and its share.
    pub fn new(shares: impl Iterator<Item = (Label, f64)>) -> Self {
        Self(shares.filter(|(_, share)| *share > NEGLIGIBLE).collect())
    }

    /// Each choice that is made, with its share.
    pub fn shares(&self) -> impl Iterator<Item = (&'static str, f64)> {
        self.0.iter().map(|(label, share)| (label.name, *share))
    }
}

impl Serialize for Mix {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.shares())
    }
}

impl Grade {
    /// What was played.
    pub fn played(&self) -> Label {
        self.choices[self.played].label
    }

    /// What the equilibrium plays.
    pub fn better(&self) -> Mix {
        Mix::new(self.choices.iter().map(|it| (it.label, it.chance)))
    }
}

fn serialize_grade<S: Serializer>(grade: &Grade, serializer: S) -> Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    struct Shown<'a> {
        role: &'a str,
        situation: &'a str,
        moment: &'a str,
        played: Label,
        better: Mix,
    }
    let shown = Shown {
        role: grade.role,
        situation: &grade.situation,
        moment: &grade.moment,
        played: grade.played(),
        better: grade.better(),
    };
    shown.serialize(serializer)
}

impl Review {
    /// Grades the decisions of a whole episode. `None` if the game has not been solved.
    pub fn of<G: Game>(config: &Config<G>, seed: u64, decisions: &[Decision<G>]) -> Option<Self> {
        let evaluator = G::evaluator(&config.settings).filter(|_| config.slots() == 2)?;
        let mut meter = LuckMeter::start(config, seed, evaluator);
        let mut chance = meter.value();
        let expected = chance - meter.luck;
        let (mut chances, mut reviewed) = (vec![chance], Vec::new());
        let mut left = decisions;
        while let Some((turn, rest)) = meter.split_turn(left) {
            let first = reviewed.len();
            for decision in turn {
                let grade = meter.evaluator.grade(meter.game.game(), decision)?;
                let cost = grade.choices.get(grade.played)?.cost;
                reviewed.push(Reviewed {
                    decision: reviewed.len(),
                    slot: decision.slot,
                    cost: if cost > NEGLIGIBLE { cost } else { 0.0 },
                    fallback: decision.fallback.is_some(),
                    grade,
                    change: 0.0,
                });
            }
            let before = chance - meter.luck;
            meter.step(turn);
            chance = meter.value();
            for decision in &mut reviewed[first..] {
                decision.change = (chance - meter.luck - before) / turn.len() as f64;
                chances.push(chance);
            }
            left = rest;
        }
        let mut slots = [0, 1].map(|slot| SlotReview::of(slot, &reviewed));
        let guessing = chance - expected - meter.luck + slots[0].lost - slots[1].lost;
        for (slot, own) in slots.iter_mut().enumerate() {
            (own.expected, own.points) = (share_of(slot, expected), share_of(slot, chance));
            (own.luck, own.guessing) = (gain_of(slot, meter.luck), gain_of(slot, guessing));
        }
        Some(Self {
            slots,
            chances,
            decisions: reviewed,
        })
    }
}

impl SlotReview {
    fn of(slot: Slot, decisions: &[Reviewed]) -> Self {
        let is_a_mistake = |it: &&Reviewed| it.slot == slot && it.cost > 0.0;
        let mut mistakes: Vec<_> = decisions.iter().filter(is_a_mistake).collect();
        mistakes.sort_by(|one, other| other.cost.total_cmp(&one.cost));
        Self {
            expected: 0.0,
            points: 0.0,
            lost: mistakes.iter().fold(0.0, |sum, it| sum + it.cost),
            luck: 0.0,
            guessing: 0.0,
            worst: mistakes.into_iter().take(WORST_LISTED).cloned().collect(),
        }
    }
}

/// From slot 0's share of the points to this slot's.
fn share_of(slot: Slot, share: f64) -> f64 {
    if slot == 0 { share } else { 1.0 - share }
}

/// From what slot 0 gains to what this slot does.
pub fn gain_of(slot: Slot, gain: f64) -> f64 {
    if slot == 0 { gain } else { 0.0 - gain }
}
