//! A policy that mixes its choices by the count, and leans on what the other side has shown.
//!
//! Every pitch trades strikes against contact at about the same rate, so a pitcher really picks
//! one number, the chance of a called strike, and a batter one too, the chance of swinging. The
//! tables round the equilibrium of that small game.

use super::types::*;
use super::{BottomOfTheNinth, odds};
use crate::games::{Dice, Policy, Slot};

/// By balls, then strikes, in ten-thousandths.
const SWING: [[i32; 3]; 4] =
    [[6200, 6200, 6800], [6700, 6500, 6200], [7600, 7300, 6600], [5000, 8800, 8200]];
const AIM: [[i32; 3]; 4] =
    [[2800, 2000, 1600], [4000, 3200, 2400], [6000, 5000, 3800], [9000, 7600, 5600]];

/// Pitches of ordinary play that are assumed to have been seen, so that a few do not mislead.
const PRIOR: i32 = 8;

#[derive(Clone, Copy)]
enum Spot {
    Corner,
    Edge,
    Center,
}

/// From the hardest pitch to hit up to the surest strike, about an eighth apart.
const LADDER: [(PitchType, Spot); 8] = [
    (PitchType::Changeup, Spot::Corner),
    (PitchType::Slider, Spot::Corner),
    (PitchType::Changeup, Spot::Edge),
    (PitchType::Changeup, Spot::Edge),
    (PitchType::Slider, Spot::Edge),
    (PitchType::Changeup, Spot::Center),
    (PitchType::Slider, Spot::Center),
    (PitchType::Fastball, Spot::Center),
];

/// How far the other side's choices lie above the tables, on average.
#[derive(Default)]
struct Lean {
    sum: i32,
    pitches: i32,
}

impl Lean {
    fn note(&mut self, excess: i32) {
        self.sum += excess;
        self.pitches += 1;
    }

    fn mean(&self) -> i32 {
        self.sum / (self.pitches + PRIOR)
    }
}

pub struct Heuristic {
    slot: Slot,
    dice: Dice,
    their_swings: Lean,
    /// By balls, since a wild pitcher is too careful early in a count and too loose late.
    their_strikes: [Lean; 4],
    /// The ask that this slot answered last, and its count, until that pitch is revealed.
    awaited: Option<(Ask, usize, usize)>,
}

impl Heuristic {
    pub fn new(slot: Slot, dice: Dice) -> Self {
        let (their_swings, their_strikes) = Default::default();
        Self { slot, dice, their_swings, their_strikes, awaited: None }
    }

    fn learn(&mut self, events: &[Event]) {
        for event in events {
            let &Event::Pitch { pitch_type, zone, swing, .. } = event else { continue };
            match self.awaited.take() {
                Some((Ask::Pitch, balls, strikes)) => {
                    self.their_swings.note(i32::from(swing) * 10_000 - SWING[balls][strikes]);
                }
                Some((_, balls, strikes)) => {
                    let strike = odds::called_strike(pitch_type, zone, Approach::Balanced);
                    self.their_strikes[balls].note(strike - AIM[balls][strikes]);
                }
                None => {}
            }
        }
    }

    /// This slot's lead, once it is late enough for single runs to matter.
    fn late_lead(&self, state: &State) -> Option<i32> {
        let lead = i32::from(state.scores[self.slot]) - i32::from(state.scores[1 - self.slot]);
        (state.inning >= state.innings.saturating_sub(1)).then_some(lead)
    }

    fn shift(&mut self, state: &State) -> Shift {
        let runners = state.bases.iter().filter(|&&taken| taken).count() as i32;
        match self.late_lead(state) {
            // Even a home run leaves us ahead, so only outs count.
            Some(lead) if lead > runners + 1 => Shift::Pull,
            // One swing could lose it, and singles are far from scoring.
            Some(0 | 1) if runners == 0 && state.outs == 2 => Shift::Spread,
            _ if state.bases[2] || runners == 2 => Shift::Pull,
            _ if state.outs == 2 => self.dice.pick([Shift::Standard, Shift::Spread]),
            _ => self.dice.pick([Shift::Standard, Shift::Standard, Shift::Pull]),
        }
    }

    fn approach(&mut self) -> Approach {
        match self.their_strikes[1].mean() {
            2000.. => Approach::Aggressive,
            ..-500 => Approach::Patient,
            _ => self.dice.pick([Approach::Patient, Approach::Balanced, Approach::Balanced]),
        }
    }

    /// A hit moves runners no further than the batter, so second base seldom repays the risk.
    fn steal(&mut self, state: &State) -> bool {
        matches!(state.bases, [true, false, false])
            && matches!(self.late_lead(state), Some(-1 | 0))
            && self.dice.happens(3000)
    }

    fn pitch(&mut self, balls: usize, strikes: usize) -> Action {
        let wobble = (self.dice.draw() - 5000) / 3;
        let aim = AIM[balls][strikes] - 2 * self.their_swings.mean() + wobble;
        let (pitch_type, spot) = LADDER[(aim / 1125).clamp(0, 7) as usize];
        let zone = match spot {
            Spot::Corner => self.dice.pick(odds::CORNERS),
            Spot::Edge => self.dice.pick(odds::EDGES),
            Spot::Center => odds::CENTER,
        };
        Action::Pitch { pitch_type, zone }
    }
}

impl Policy<BottomOfTheNinth> for Heuristic {
    fn decide(&mut self, ask: Ask, state: &State, events: &[Event]) -> Option<Action> {
        self.learn(events);
        let (balls, strikes) = (usize::from(state.balls.min(3)), usize::from(state.strikes.min(2)));
        self.awaited = matches!(ask, Ask::Pitch | Ask::Swing).then_some((ask, balls, strikes));
        Some(match ask {
            Ask::PaSetupFielding => Action::PaSetupFielding { shift: self.shift(state) },
            Ask::PaSetupBatting => {
                Action::PaSetupBatting { approach: self.approach(), steal: self.steal(state) }
            }
            Ask::Pitch => self.pitch(balls, strikes),
            Ask::Swing => {
                let lean = self.their_strikes[balls].mean();
                Action::Swing { swing: self.dice.happens(SWING[balls][strikes] + 3 * lean) }
            }
        })
    }
}
