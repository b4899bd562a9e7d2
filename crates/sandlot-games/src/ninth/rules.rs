//! The state machine of Bottom of the Ninth.

use sandlot_core::{Dice, Slot};

use super::odds;
use super::types::*;
use crate::draws::Draws;

/// A game of Bottom of the Ninth, with its secrets: the dice and a committed pitch.
#[derive(Clone, Debug)]
pub struct BottomOfTheNinth {
    state: State,
    phase: Phase,
    line_score: [[u16; 9]; 2],
    dice: Dice,
}

#[derive(Clone, Copy, Debug)]
enum Phase {
    Fielding,
    Batting(Shift),
    Pitch(Shift, Approach),
    Swing(Shift, Approach, PitchType, u8),
    Over(End),
}

impl BottomOfTheNinth {
    pub(super) fn start(settings: &Settings, seed: u64, events: &mut Vec<Event>) -> Self {
        let state = State {
            inning: 1,
            innings: settings.innings.0 as u8,
            half: Half::Top,
            outs: 0,
            balls: 0,
            strikes: 0,
            pitches: 0,
            plate_appearances: 0,
            bases: [false; 3],
            scores: [0; 2],
            shift: None,
            approach: None,
            max_pa_per_half: settings.max_pa_per_half.0 as u8,
            max_pitches_per_pa: settings.max_pitches_per_pa.0 as u8,
        };
        events.push(Event::HalfInning {
            inning: 1,
            half: Half::Top,
        });
        Self {
            state,
            phase: Phase::Fielding,
            line_score: [[0; 9]; 2],
            dice: Dice::new(seed),
        }
    }

    #[inline]
    pub(super) fn state(&self) -> State {
        self.state
    }

    #[inline]
    pub(super) fn next_ask(&self) -> Option<(Slot, Ask)> {
        let batting = self.state.half.batting();
        match self.phase {
            Phase::Fielding => Some((1 - batting, Ask::PaSetupFielding)),
            Phase::Batting(_) => Some((batting, Ask::PaSetupBatting)),
            Phase::Pitch(..) => Some((1 - batting, Ask::Pitch)),
            Phase::Swing(..) => Some((batting, Ask::Swing)),
            Phase::Over(_) => None,
        }
    }

    /// Plays the answer to the open ask. An answer to any other ask changes nothing.
    #[inline]
    pub(super) fn apply(&mut self, action: Action, events: &mut Vec<Event>) {
        match (self.phase, action) {
            (Phase::Fielding, Action::PaSetupFielding { shift }) => {
                self.state.shift = Some(shift);
                self.phase = Phase::Batting(shift);
            }
            (Phase::Batting(shift), Action::PaSetupBatting { approach, steal }) => {
                self.state.approach = Some(approach);
                self.phase = Phase::Pitch(shift, approach);
                events.push(Event::Setup { shift, approach });
                if steal && matches!(self.state.bases, [true, false, _]) {
                    self.steal(events);
                }
            }
            (Phase::Pitch(shift, approach), Action::Pitch { pitch_type, zone }) => {
                self.phase = Phase::Swing(shift, approach, pitch_type, zone);
            }
            (Phase::Swing(shift, approach, pitch_type, zone), Action::Swing { swing }) => {
                self.phase = Phase::Pitch(shift, approach);
                let call = self.call(approach, pitch_type, zone, swing);
                events.push(Event::Pitch {
                    pitch_type,
                    zone,
                    swing,
                    call,
                });
                if let Some(play) = self.count(call, shift) {
                    self.end_plate_appearance(play, events);
                }
            }
            _ => {}
        }
    }

    fn steal(&mut self, events: &mut Vec<Event>) {
        let safe = self.dice.happens(odds::STEAL);
        events.push(Event::Steal { safe });
        self.state.bases[0] = false;
        self.state.bases[1] = safe;
        self.state.outs += u8::from(!safe);
        if self.state.outs == 3 {
            self.next_batter();
            self.end_half(events);
        }
    }

    #[inline]
    fn call(&mut self, approach: Approach, pitch_type: PitchType, zone: u8, swing: bool) -> Call {
        if !swing {
            let strike = self
                .dice
                .happens(odds::called_strike(pitch_type, zone, approach));
            if strike {
                Call::CalledStrike
            } else {
                Call::Ball
            }
        } else if !self.dice.happens(odds::contact(pitch_type, zone)) {
            Call::SwingingStrike
        } else if self.dice.happens(odds::foul(approach)) {
            Call::Foul
        } else {
            Call::InPlay
        }
    }

    /// Adds a pitch to the count, and says how the plate appearance ends if it does.
    #[inline]
    fn count(&mut self, call: Call, shift: Shift) -> Option<Play> {
        let state = &mut self.state;
        state.pitches += 1;
        match call {
            Call::InPlay => return Some(self.ball_in_play(shift)),
            Call::Ball => state.balls += 1,
            Call::Foul if state.strikes == 2 => {}
            Call::Foul | Call::CalledStrike | Call::SwingingStrike => state.strikes += 1,
        }
        let capped = state.pitches == state.max_pitches_per_pa;
        match (state.balls, state.strikes) {
            (4, _) => Some(Play::Walk),
            (_, 3) => Some(Play::Strikeout),
            (balls, strikes) if capped && balls > strikes => Some(Play::Walk),
            _ => capped.then_some(Play::Strikeout),
        }
    }

    fn ball_in_play(&mut self, shift: Shift) -> Play {
        let mut draw = self.dice.draw();
        let bases = odds::in_play(shift).into_iter().position(|chance| {
            draw -= chance;
            draw < 0
        });
        match bases {
            Some(0) if !self.dice.happens(odds::FLY) => Play::Groundout,
            Some(0) if self.state.bases[2] && self.state.outs < 2 => Play::SacrificeFly,
            Some(0) => Play::Flyout,
            Some(1) => Play::Single,
            Some(2) => Play::Double,
            Some(3) => Play::Triple,
            _ => Play::Homerun,
        }
    }

    fn end_plate_appearance(&mut self, play: Play, events: &mut Vec<Event>) {
        let state = &mut self.state;
        let runs = advance(&mut state.bases, play);
        let out = matches!(
            play,
            Play::Strikeout | Play::Groundout | Play::Flyout | Play::SacrificeFly
        );
        state.outs += u8::from(out);
        state.plate_appearances += 1;
        state.scores[state.half.batting()] += runs;
        self.line_score[state.half.batting()][usize::from(state.inning - 1)] += runs;
        events.push(Event::PaEnd {
            outcome: play,
            runs,
        });
        self.next_batter();

        let state = self.state;
        let last_half = state.inning == state.innings && state.half == Half::Bottom;
        if last_half && state.scores[HOME] > state.scores[AWAY] {
            self.phase = Phase::Over(End::WalkOff);
        } else if state.outs == 3 || state.plate_appearances == state.max_pa_per_half {
            self.end_half(events);
        }
    }

    fn next_batter(&mut self) {
        self.state = State {
            balls: 0,
            strikes: 0,
            pitches: 0,
            shift: None,
            approach: None,
            ..self.state
        };
        self.phase = Phase::Fielding;
    }

    fn end_half(&mut self, events: &mut Vec<Event>) {
        let State {
            inning,
            innings,
            half,
            scores: [home, away],
            ..
        } = self.state;
        let (inning, half) = match half {
            Half::Top if inning == innings && home > away => return self.end(End::BottomSkipped),
            Half::Bottom if inning == innings && home == away => return self.end(End::TieToHome),
            Half::Bottom if inning == innings => return self.end(End::Regulation),
            Half::Top => (inning, Half::Bottom),
            Half::Bottom => (inning + 1, Half::Top),
        };
        self.state = State {
            inning,
            half,
            outs: 0,
            plate_appearances: 0,
            bases: [false; 3],
            ..self.state
        };
        events.push(Event::HalfInning { inning, half });
    }

    fn end(&mut self, end: End) {
        self.phase = Phase::Over(end);
    }

    pub(super) fn result(&self) -> Option<Outcome> {
        let Phase::Over(end) = self.phase else {
            return None;
        };
        let innings = usize::from(self.state.innings);
        let home_innings = innings - usize::from(end == End::BottomSkipped);
        Some(Outcome {
            scores: self.state.scores,
            winner: if end == End::Regulation { AWAY } else { HOME },
            end,
            line_score: [
                self.line_score[HOME][..home_innings].to_vec(),
                self.line_score[AWAY][..innings].to_vec(),
            ],
        })
    }
}

/// Moves the runners, and counts those who come home.
fn advance(bases: &mut [bool; 3], play: Play) -> u16 {
    // Bit n is base n: bit 0 is the batter, and from bit 4 on a runner has scored.
    let runners = (0..3).fold(0u8, |bits, base| bits | u8::from(bases[base]) << (base + 1));
    let with_batter = runners | 1;
    let after = match play {
        Play::Strikeout | Play::Groundout | Play::Flyout => runners,
        Play::SacrificeFly => runners & 0b0110 | 0b1_0000,
        // A walk fills the first empty base.
        Play::Walk => runners | (with_batter + 1),
        Play::Single => with_batter << 1,
        Play::Double => with_batter << 2,
        Play::Triple => with_batter << 3,
        Play::Homerun => with_batter << 4,
    };
    *bases = [1, 2, 3].map(|base| after >> base & 1 == 1);
    (after >> 4).count_ones() as u16
}
