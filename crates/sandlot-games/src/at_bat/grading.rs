//! The value of an at-bat as it stands, and the grade of each choice in it.

use sandlot_base::text;
use sandlot_core::{Decision, Evaluator, Game, Grade, GradedChoice, Label, Slot};

use super::rules::{call, scores};
use super::solver::{self, EQUILIBRIUM};
use super::types::*;
use super::{AtBat, policies};

const MISSED: Label = Label::new("missed", "misses the clock");
/// In the order of [`Pitch::ALL`].
const PITCHES: [Label; 7] = [
    Label::new("fastball", "throws a fastball"),
    Label::new("slider", "throws a slider"),
    Label::new("sinker", "throws a sinker"),
    Label::new("curveball", "throws a curveball"),
    Label::new("changeup", "throws a changeup"),
    Label::new("knuckleball", "throws a knuckleball"),
    MISSED,
];
/// In the order of [`Swing::ALL`].
const SWINGS: [Label; 4] = [
    Label::new("take", "takes"),
    Label::new("contact", "swings for contact"),
    Label::new("power", "swings for power"),
    MISSED,
];

/// The rules hold no chance, so the only luck that is known is in the draws of the game's own policies.
pub struct Grader;

impl Evaluator<AtBat> for Grader {
    fn value(&mut self, game: &AtBat) -> f64 {
        match game.ending() {
            Some((_, winner)) => scores(winner)[PITCHER],
            None => 1.0 - solver::value(game.count()),
        }
    }

    fn mix(&mut self, game: &AtBat, slot: Slot, policy: &str) -> Option<Vec<(Action, f64)>> {
        let ask = game.ask(slot)?;
        let weights = policies::weights(policy, ask, &game.state())?;
        let total: f64 = weights.iter().sum();
        let mix = policies::choices(ask).into_iter().zip(weights);
        Some(
            mix.map(|(it, weight)| (it.into(), weight / total))
                .collect(),
        )
    }

    fn grade(&mut self, game: &AtBat, decision: &Decision<AtBat>) -> Option<Grade> {
        let (count, pitches) = (game.count(), decision.slot == PITCHER);
        let strategy = EQUILIBRIUM.get(&count)?;
        let (labels, mix, their_labels, their_mix) = match pitches {
            true => (
                &PITCHES[..],
                &strategy.pitcher,
                &SWINGS[..],
                &strategy.batter,
            ),
            false => (
                &SWINGS[..],
                &strategy.batter,
                &PITCHES[..],
                &strategy.pitcher,
            ),
        };
        let cost = |own: usize, theirs: usize| {
            let (pitch, swing) = if pitches {
                (own, theirs)
            } else {
                (theirs, own)
            };
            let call = call(
                Pitch::ALL.get(pitch).copied(),
                Swing::ALL.get(swing).copied(),
            );
            let gain_of_the_batter = solver::value(count.after(call)) - strategy.value;
            if pitches {
                gain_of_the_batter
            } else {
                -gain_of_the_batter
            }
        };
        let choice = |(own, &label)| {
            let costs = their_mix
                .iter()
                .enumerate()
                .map(|(it, chance)| chance * cost(own, it));
            GradedChoice {
                label,
                chance: mix.get(own).copied().unwrap_or(0.0),
                cost: costs.sum(),
            }
        };
        let played = match decision.action.as_ref().map(|action| action.choice) {
            Some(Choice::Pitch(pitch)) => pitch as usize,
            Some(Choice::Swing(swing)) => swing as usize,
            None => mix.len(),
        };
        let counts = [
            (count.strikes, "strike"),
            (count.balls, "ball"),
            (count.bases, "base"),
        ];
        let replies = (0..their_mix.len()).map(|it| (their_labels[it], cost(played, it)));
        Some(Grade {
            role: if pitches { "pitching" } else { "batting" },
            situation: text::list(counts.map(|(number, noun)| text::count(number, noun))),
            moment: format!("pitch {}", count.pitches + 1),
            choices: labels.iter().enumerate().map(choice).collect(),
            played,
            replies: replies.collect(),
        })
    }
}
