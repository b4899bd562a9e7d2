//! One player's graded decisions over many episodes, added up by situation.
//!
//! Where the equilibrium mixes two choices, neither costs anything against it. A player that makes
//! one of them too often is still at fault, since an opponent can answer that. So a situation has an
//! exposure beside its cost: what the best single reply would take there.

use std::collections::BTreeMap;

use sandlot_stats::{Sample, Z};
use serde::Serialize;

use super::{Mix, Review};
use crate::{Grade, Label, Slot};

/// A share that is so many standard errors from the equilibrium's is not taken for chance.
const CLEAR_GAP: f64 = 3.5;

/// The sums of one player. Its size does not grow with the episodes.
#[derive(Default)]
pub struct Tally {
    /// For each episode, what its decisions cost.
    pub lost: Sample,
    /// For each episode, its luck.
    pub luck: Sample,
    /// For each episode, its points.
    pub points: Sample,
    situations: BTreeMap<(&'static str, String), Sums>,
}

#[derive(Default)]
struct Sums {
    seen: u64,
    cost: f64,
    choices: Vec<ChoiceSums>,
    replies: Vec<ReplySums>,
}

struct ChoiceSums {
    label: Label,
    times: f64,
    /// How often the equilibrium would have made it in the same states, and that count's variance.
    expected: f64,
    variance: f64,
}

struct ReplySums {
    label: Label,
    /// What it would have taken in each half of the episodes, and the squares of those amounts.
    taken: [f64; 2],
    squares: [f64; 2],
    in_this_episode: f64,
}

/// How a player did in one situation. Costs are shares of a win, for each episode.
#[derive(Clone, Serialize)]
pub struct Situation {
    /// What it was doing.
    pub role: &'static str,
    /// The kind of position.
    pub situation: String,
    /// How many decisions it made there.
    pub seen: u64,
    /// What they cost against the equilibrium.
    pub cost: f64,
    /// What they would cost against an opponent who always gave the best `reply` here. `None` unless
    /// that is clearly more than `cost`.
    pub exposure: Option<f64>,
    /// See `exposure`.
    pub reply: Option<Label>,
    /// What it played.
    pub mix: Mix,
    /// What the equilibrium plays in the same states.
    pub equilibrium: Mix,
    /// Such as "swings too seldom". `None` if chance can explain the gap between the two mixes.
    pub habit: Option<String>,
}

impl Situation {
    /// The most that it is known to give away.
    pub fn weight(&self) -> f64 {
        self.exposure.unwrap_or(self.cost)
    }
}

impl Tally {
    /// Adds an episode in which the player had `slot`.
    pub fn add(&mut self, review: &Review, slot: Slot) {
        let Some(own) = review.slots.get(slot) else {
            return;
        };
        // The episodes of a pair share their dice, so they go into the same half.
        let half = (self.lost.count / 2 % 2) as usize;
        self.lost.add(own.lost);
        self.luck.add(own.luck);
        self.points.add(own.points);
        for decision in review.decisions.iter().filter(|it| it.slot == slot) {
            let key = (decision.grade.role, decision.grade.situation.clone());
            let sums = self.situations.entry(key).or_default();
            sums.add(&decision.grade, decision.cost);
        }
        let all_sums = self.situations.values_mut();
        for reply in all_sums.flat_map(|sums| &mut sums.replies) {
            let taken = std::mem::take(&mut reply.in_this_episode);
            reply.taken[half] += taken;
            reply.squares[half] += taken * taken;
        }
    }

    /// Every situation that was seen, the one that gives most away first.
    pub fn situations(&self) -> Vec<Situation> {
        let episodes = self.lost.count as f64;
        let situation = |((role, situation), sums): (&(&'static str, String), &Sums)| {
            let (seen, exposure) = (sums.seen as f64, sums.exposure(episodes));
            let mix = |of: fn(&ChoiceSums) -> f64| {
                Mix::new(sums.choices.iter().map(|it| (it.label, of(it) / seen)))
            };
            Situation {
                role,
                situation: situation.clone(),
                seen: sums.seen,
                cost: sums.cost / episodes,
                exposure: exposure.map(|(_, taken)| taken / episodes),
                reply: exposure.map(|(reply, _)| reply),
                mix: mix(|choice| choice.times),
                equilibrium: mix(|choice| choice.expected),
                habit: sums.habit(),
            }
        };
        let mut situations: Vec<_> = self.situations.iter().map(situation).collect();
        situations.sort_by(|one, other| other.weight().total_cmp(&one.weight()));
        situations
    }
}

impl Sums {
    fn add(&mut self, grade: &Grade, cost: f64) {
        if self.seen == 0 {
            self.choices = Vec::from_iter(grade.choices.iter().map(|choice| ChoiceSums {
                label: choice.label,
                times: 0.0,
                expected: 0.0,
                variance: 0.0,
            }));
            self.replies = Vec::from_iter(grade.replies.iter().map(|&(label, _)| ReplySums {
                label,
                taken: [0.0; 2],
                squares: [0.0; 2],
                in_this_episode: 0.0,
            }));
        }
        self.seen += 1;
        self.cost += cost;
        for (index, (sums, choice)) in self.choices.iter_mut().zip(&grade.choices).enumerate() {
            sums.times += f64::from(index == grade.played);
            sums.expected += choice.chance;
            sums.variance += choice.chance * (1.0 - choice.chance);
        }
        for (sums, (_, cost)) in self.replies.iter_mut().zip(&grade.replies) {
            sums.in_this_episode += cost;
        }
    }

    /// The best of several noisy sums looks better than it is. So each half of the episodes picks a
    /// reply, and the other half says what that takes.
    fn exposure(&self, episodes: f64) -> Option<(Label, f64)> {
        let best_by = |of: &dyn Fn(&ReplySums) -> f64| {
            let replies = self.replies.iter();
            replies.max_by(|one, other| of(one).total_cmp(&of(other)))
        };
        let (mut taken, mut squares) = (0.0, 0.0);
        for (picking, measuring) in [(0, 1), (1, 0)] {
            let reply = best_by(&|reply| reply.taken[picking])?;
            taken += reply.taken[measuring];
            squares += reply.squares[measuring];
        }
        let error = (squares - taken * taken / episodes).max(0.0).sqrt();
        let reply = best_by(&|reply| reply.taken[0] + reply.taken[1])?.label;
        let is_clear = taken - Z * error > self.cost && self.habit().is_some();
        is_clear.then_some((reply, taken))
    }

    fn habit(&self) -> Option<String> {
        let gap = |choice: &ChoiceSums| choice.times - choice.expected;
        // The added 1 keeps a single rare choice from counting as a habit.
        let is_clear = |it: &&ChoiceSums| gap(it).abs() > CLEAR_GAP * (it.variance + 1.0).sqrt();
        // Between two choices the gaps are equal, and the last is named.
        let size = |choice: &ChoiceSums| (gap(choice).abs() * 1e6).round() as u64;
        let clear = self.choices.iter().filter(is_clear);
        let widest = clear.max_by_key(|choice| size(choice))?;
        let how = if gap(widest) > 0.0 { "often" } else { "seldom" };
        Some(format!("{} too {how}", widest.label.verb))
    }
}
