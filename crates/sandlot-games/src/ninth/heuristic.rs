//! A policy that mixes its choices by the count, and leans on what the other side has shown.
//!
//! Every pitch trades strikes against contact at about the same rate, so a pitcher really picks
//! one number, the chance of a called strike, and a batter one too, the chance of swinging. The
//! tables round the equilibrium of that small game.

use sandlot_core::{Dice, Policy, Slot};

use super::types::*;
use super::{BottomOfTheNinth, odds};
use crate::draws::Draws;

/// By balls, then strikes, in ten-thousandths.
const SWING: [[i32; 3]; 4] = [
    [6200, 6200, 6800],
    [6700, 6500, 6200],
    [7600, 7300, 6600],
    [5000, 8800, 8200],
];
const AIM: [[i32; 3]; 4] = [
    [3000, 2400, 1800],
    [4200, 3600, 2800],
    [6200, 5400, 4300],
    [8600, 7800, 6300],
];

/// The chance of a called strike that a pitcher is expected to show, until he shows another.
const USUAL_STRIKES: i32 = 4500;
/// Pitches of ordinary play that are assumed to have been seen, so that a few do not mislead.
const PRIOR: i32 = 4;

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

/// How far the other side's choices lie above what is expected, on average.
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
    swings: [[i32; 3]; 4],
    /// The ask that this slot answered last, and its count, until that pitch is revealed.
    awaited: Option<(Ask, usize, usize)>,
}

impl Heuristic {
    pub fn new(slot: Slot, dice: Dice) -> Self {
        let (their_swings, their_strikes) = Default::default();
        Self {
            slot,
            dice,
            their_swings,
            their_strikes,
            swings: SWING,
            awaited: None,
        }
    }

    fn learn(&mut self, events: &[Event]) {
        for event in events {
            let &Event::Pitch {
                pitch_type,
                zone,
                swing,
                ..
            } = event
            else {
                continue;
            };
            match self.awaited.take() {
                Some((Ask::Pitch, balls, strikes)) => {
                    self.their_swings
                        .note(i32::from(swing) * 10_000 - SWING[balls][strikes]);
                }
                Some((_, balls, _)) => {
                    let strike = odds::called_strike(pitch_type, zone, Approach::Balanced);
                    self.their_strikes[balls].note(strike - USUAL_STRIKES);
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
            _ => self
                .dice
                .pick([Shift::Standard, Shift::Standard, Shift::Pull]),
        }
    }

    fn approach(&mut self) -> Approach {
        match self.their_strikes[1].mean() {
            2000.. => Approach::Aggressive,
            ..0 => Approach::Patient,
            _ => self
                .dice
                .pick([Approach::Patient, Approach::Balanced, Approach::Balanced]),
        }
    }

    /// A hit moves runners no further than the batter, so second base seldom repays the risk.
    fn steal(&mut self, state: &State) -> bool {
        matches!(state.bases, [true, false, false])
            && matches!(self.late_lead(state), Some(-1 | 0))
            && self.dice.happens(3000)
    }

    /// Works back from a full count, and shades each swing towards what pays against this pitcher.
    fn plan_swings(&mut self) {
        // In runs, for an average inning.
        const WALK: f32 = 0.3;
        const STRIKEOUT: f32 = -0.26;
        const IN_PLAY: f32 = 0.05;
        const FOUL: f32 = 0.47;
        let mut with_a_ball_more = [WALK; 3];
        for balls in (0..4).rev() {
            let (lean, mut with_a_strike_more) = (self.their_strikes[balls].mean(), STRIKEOUT);
            for strikes in (0..3).rev() {
                let strike = (USUAL_STRIKES + lean).clamp(1100, 9000) as f32 / 1e4;
                let contact = 0.48 + 0.467 * strike;
                let take = strike * with_a_strike_more + (1.0 - strike) * with_a_ball_more[strikes];
                let (fair, stays) = (
                    contact * (1.0 - FOUL),
                    if strikes == 2 { contact * FOUL } else { 0.0 },
                );
                let swing =
                    (fair * IN_PLAY + (1.0 - fair - stays) * with_a_strike_more) / (1.0 - stays);
                self.swings[balls][strikes] = SWING[balls][strikes] + ((swing - take) * 2e5) as i32;
                with_a_strike_more = swing.max(take);
                with_a_ball_more[strikes] = with_a_strike_more;
            }
        }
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
        let (balls, strikes) = (
            usize::from(state.balls.min(3)),
            usize::from(state.strikes.min(2)),
        );
        self.awaited = matches!(ask, Ask::Pitch | Ask::Swing).then_some((ask, balls, strikes));
        Some(match ask {
            Ask::PaSetupFielding => Action::PaSetupFielding {
                shift: self.shift(state),
            },
            Ask::PaSetupBatting => {
                if state.plate_appearances.is_multiple_of(2) {
                    self.plan_swings();
                }
                Action::PaSetupBatting {
                    approach: self.approach(),
                    steal: self.steal(state),
                }
            }
            Ask::Pitch => self.pitch(balls, strikes),
            Ask::Swing => Action::Swing {
                swing: self.dice.happens(self.swings[balls][strikes]),
            },
        })
    }
}
