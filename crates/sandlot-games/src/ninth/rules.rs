//! The state machine of Bottom of the Ninth.

use sandlot_core::{Odds, Slot};

use super::odds;
use super::types::*;
use crate::draws::CERTAIN;

/// A game of Bottom of the Ninth, with its one secret: a pitch that has been committed.
#[derive(Clone, Debug)]
pub struct BottomOfTheNinth {
    state: State,
    phase: Phase,
    line_score: [[u16; 9]; 2],
}

/// What chance decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Roll {
    /// Whether the steal is safe, the pitch is a strike, the bat meets the ball, the ball goes foul,
    /// or the out is a fly, whichever is in question.
    Happens(bool),
    /// How many bases a fair ball is worth, with 0 for an out.
    Bases(u8),
}

/// Who or what moves next.
// A tag of its own is quicker to test than one hidden in a field, and every turn tests it often.
#[derive(Clone, Copy, Debug)]
#[repr(u8)]
pub(super) enum Phase {
    Fielding,
    Batting(Shift),
    Pitch(Setup),
    Swing(Thrown),
    Chance(Question),
    Over(End),
}

/// What chance has to decide.
#[derive(Clone, Copy, Debug)]
#[repr(u8)]
pub(super) enum Question {
    Steal(Setup),
    CalledStrike(Thrown),
    Contact(Thrown),
    Foul(Thrown),
    Bases(Shift),
    Fly,
}

/// What both sides chose for this plate appearance.
#[derive(Clone, Copy, Debug)]
pub(super) struct Setup {
    pub shift: Shift,
    pub approach: Approach,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Thrown {
    pub setup: Setup,
    pub pitch_type: PitchType,
    pub zone: u8,
}

impl BottomOfTheNinth {
    pub(super) fn start(settings: &Settings, events: &mut Vec<Event>) -> Self {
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
        }
    }

    #[inline]
    pub(super) fn state(&self) -> State {
        self.state
    }

    /// For the solver, which puts the rules into each position to see what can follow.
    pub(super) fn at(state: State, phase: Phase) -> Self {
        Self {
            state,
            phase,
            line_score: [[0; 9]; 2],
        }
    }

    pub(super) fn phase(&self) -> Phase {
        self.phase
    }

    #[inline]
    pub(super) fn next_ask(&self) -> Option<(Slot, Ask)> {
        let ask = match self.phase {
            Phase::Fielding => Ask::PaSetupFielding,
            Phase::Batting(_) => Ask::PaSetupBatting,
            Phase::Pitch(..) => Ask::Pitch,
            Phase::Swing(..) => Ask::Swing,
            Phase::Chance(_) | Phase::Over(_) => return None,
        };
        let is_for_the_field = matches!(ask, Ask::PaSetupFielding | Ask::Pitch);
        let slot = self.state.half.batting() ^ usize::from(is_for_the_field);
        Some((slot, ask))
    }

    /// Plays the answer to the open ask. An answer to any other ask changes nothing.
    #[inline(always)]
    pub(super) fn apply(&mut self, action: Action, events: &mut Vec<Event>) {
        match (self.phase, action) {
            (Phase::Fielding, Action::PaSetupFielding { shift }) => {
                self.state.shift = Some(shift);
                self.phase = Phase::Batting(shift);
            }
            (Phase::Batting(shift), Action::PaSetupBatting { approach, steal }) => {
                self.state.approach = Some(approach);
                events.push(Event::Setup { shift, approach });
                let setup = Setup { shift, approach };
                let can_steal = matches!(self.state.bases, [true, false, _]);
                self.phase = if steal && can_steal {
                    Phase::Chance(Question::Steal(setup))
                } else {
                    Phase::Pitch(setup)
                };
            }
            (Phase::Pitch(setup), Action::Pitch { pitch_type, zone }) => {
                self.phase = Phase::Swing(Thrown {
                    setup,
                    pitch_type,
                    zone,
                });
            }
            (Phase::Swing(thrown), Action::Swing { swing: true }) => {
                self.phase = Phase::Chance(Question::Contact(thrown));
            }
            (Phase::Swing(thrown), Action::Swing { swing: false }) => {
                self.phase = Phase::Chance(Question::CalledStrike(thrown));
            }
            _ => {}
        }
    }

    #[inline(always)]
    pub(super) fn list_odds(&self, list: &mut Odds<Roll>) {
        let Phase::Chance(question) = self.phase else {
            return;
        };
        let chance = match question {
            Question::Steal(_) => odds::STEAL,
            Question::CalledStrike(thrown) => {
                odds::called_strike(thrown.pitch_type, thrown.zone, thrown.setup.approach)
            }
            Question::Contact(thrown) => odds::contact(thrown.pitch_type, thrown.zone),
            Question::Foul(thrown) => odds::foul(thrown.setup.approach),
            Question::Fly => odds::FLY,
            Question::Bases(shift) => {
                for (bases, chance) in (0..).zip(odds::in_play(shift)) {
                    list.add(Roll::Bases(bases), chance as u32);
                }
                return;
            }
        };
        list.add(Roll::Happens(true), chance as u32);
        list.add(Roll::Happens(false), (CERTAIN - chance) as u32);
    }

    #[inline(always)]
    pub(super) fn apply_roll(&mut self, roll: Roll, events: &mut Vec<Event>) {
        let Phase::Chance(question) = self.phase else {
            return;
        };
        let happens = roll == Roll::Happens(true);
        match question {
            Question::Steal(setup) => self.steal(setup, happens, events),
            Question::CalledStrike(thrown) => {
                let call = if happens {
                    Call::CalledStrike
                } else {
                    Call::Ball
                };
                self.end_pitch(thrown, call, events);
            }
            Question::Contact(thrown) if happens => {
                self.phase = Phase::Chance(Question::Foul(thrown));
            }
            Question::Contact(thrown) => self.end_pitch(thrown, Call::SwingingStrike, events),
            Question::Foul(thrown) => {
                let call = if happens { Call::Foul } else { Call::InPlay };
                self.end_pitch(thrown, call, events);
            }
            Question::Bases(_) => match roll {
                Roll::Bases(1) => self.end_plate_appearance(Play::Single, events),
                Roll::Bases(2) => self.end_plate_appearance(Play::Double, events),
                Roll::Bases(3) => self.end_plate_appearance(Play::Triple, events),
                Roll::Bases(4) => self.end_plate_appearance(Play::Homerun, events),
                _ => self.phase = Phase::Chance(Question::Fly),
            },
            Question::Fly => {
                let scores_from_third = self.state.bases[2] && self.state.outs < 2;
                let play = match (happens, scores_from_third) {
                    (false, _) => Play::Groundout,
                    (true, true) => Play::SacrificeFly,
                    (true, false) => Play::Flyout,
                };
                self.end_plate_appearance(play, events);
            }
        }
    }

    fn steal(&mut self, setup: Setup, safe: bool, events: &mut Vec<Event>) {
        events.push(Event::Steal { safe });
        self.phase = Phase::Pitch(setup);
        self.state.bases[0] = false;
        self.state.bases[1] = safe;
        self.state.outs += u8::from(!safe);
        if self.state.outs == 3 {
            self.next_batter();
            self.end_half(events);
        }
    }

    /// Makes a pitch public, and adds it to the count.
    #[inline]
    fn end_pitch(&mut self, thrown: Thrown, call: Call, events: &mut Vec<Event>) {
        events.push(Event::Pitch {
            pitch_type: thrown.pitch_type,
            zone: thrown.zone,
            swing: !matches!(call, Call::Ball | Call::CalledStrike),
            call,
        });
        let state = &mut self.state;
        state.pitches += 1;
        match call {
            Call::InPlay => {
                self.phase = Phase::Chance(Question::Bases(thrown.setup.shift));
                return;
            }
            Call::Ball => state.balls += 1,
            Call::Foul if state.strikes == 2 => {}
            Call::Foul | Call::CalledStrike | Call::SwingingStrike => state.strikes += 1,
        }
        let is_last_pitch = state.pitches == state.max_pitches_per_pa;
        let play = match (state.balls, state.strikes) {
            (4, _) => Play::Walk,
            (_, 3) => Play::Strikeout,
            (balls, strikes) if is_last_pitch && balls > strikes => Play::Walk,
            _ if is_last_pitch => Play::Strikeout,
            _ => {
                self.phase = Phase::Pitch(thrown.setup);
                return;
            }
        };
        self.end_plate_appearance(play, events);
    }

    pub(super) fn end_plate_appearance(&mut self, play: Play, events: &mut Vec<Event>) {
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

    pub(super) fn result(&self) -> Outcome {
        let [home, away] = self.state.scores;
        let end = match self.phase {
            Phase::Over(end) => end,
            _ if home < away => End::Regulation,
            _ if home == away => End::TieToHome,
            _ => End::WalkOff,
        };
        let innings = usize::from(self.state.innings);
        let home_innings = innings - usize::from(end == End::BottomSkipped);
        Outcome {
            scores: self.state.scores,
            winner: if end == End::Regulation { AWAY } else { HOME },
            end,
            line_score: [
                self.line_score[HOME][..home_innings].to_vec(),
                self.line_score[AWAY][..innings].to_vec(),
            ],
        }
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
