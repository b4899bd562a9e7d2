//! The rules of AT-BAT. They hold no chance.

use std::cmp::Ordering;

use sandlot_core::{Decision, Miss, Slot};

use super::types::*;

/// Reaching any of these ends the at-bat.
pub const GOALS: Count = Count {
    strikes: 3,
    balls: 4,
    bases: 5,
    pitches: 9,
};

/// `None` is a seat that missed the clock.
pub fn call(pitch: Option<Pitch>, swing: Option<Swing>) -> Call {
    match (pitch, swing) {
        (None, None) => Call::Void,
        (None, _) => Call::ClockBall,
        (_, None) => Call::ClockStrike,
        (Some(Pitch::Sinker), Some(Swing::Contact)) => Call::Double,
        (Some(pitch), Some(swing)) => {
            let hard = [Call::CalledStrike, Call::Single, Call::SwingingStrike];
            let soft = [Call::Ball, Call::Foul, Call::HomeRun];
            (if pitch.is_hard() { hard } else { soft })[swing as usize]
        }
    }
}

impl Count {
    pub(super) fn after(mut self, call: Call) -> Self {
        self.pitches += 1;
        match call {
            Call::CalledStrike | Call::SwingingStrike | Call::Foul | Call::ClockStrike => {
                self.strikes += 1
            }
            Call::Ball | Call::ClockBall => self.balls += 1,
            Call::Single => self.bases += 1,
            Call::Double => self.bases += 2,
            Call::HomeRun => self.bases += 4,
            Call::Void => {}
        }
        self
    }

    /// How it ends and who wins, if it ends here.
    pub(super) fn ending(self) -> Option<(End, Option<Slot>)> {
        let [strikes, balls, bases] = [
            (GOALS.strikes, self.strikes),
            (GOALS.balls, self.balls),
            (GOALS.bases, self.bases),
        ]
        .map(|(goal, reached)| goal.saturating_sub(reached));
        match (strikes, balls, bases) {
            (0, ..) => Some((End::Strikeout, Some(PITCHER))),
            (_, 0, _) => Some((End::Walk, Some(BATTER))),
            (.., 0) => Some((End::Bases, Some(BATTER))),
            _ if self.pitches < GOALS.pitches => None,
            _ => Some((
                End::Cap,
                match strikes.cmp(&balls.min(bases)) {
                    Ordering::Less => Some(PITCHER),
                    Ordering::Equal => None,
                    Ordering::Greater => Some(BATTER),
                },
            )),
        }
    }
}

pub fn scores(winner: Option<Slot>) -> [f64; 2] {
    [PITCHER, BATTER].map(|slot| winner.map_or(0.5, |winner| f64::from(u8::from(winner == slot))))
}

/// An at-bat, as far as it has been played.
#[derive(Clone, Default)]
pub struct AtBat {
    count: Count,
    history: Vec<Reveal>,
    violations: [u32; 2],
}

impl AtBat {
    pub(super) fn ending(&self) -> Option<(End, Option<Slot>)> {
        let is_void = self
            .history
            .last()
            .is_some_and(|last| last.outcome == Call::Void);
        if is_void {
            Some((End::Void, None))
        } else {
            self.count.ending()
        }
    }

    pub(super) fn count(&self) -> Count {
        self.count
    }

    pub(super) fn state(&self) -> State {
        let pitch_number = self.count.pitches + u8::from(self.ending().is_none());
        State {
            pitch_number,
            count: self.count,
            history: self.history.clone(),
        }
    }

    pub(super) fn reveal(&mut self, decisions: [&Decision<Self>; 2]) -> Reveal {
        let (mut pitch, mut swing) = (None, None);
        for Decision {
            slot,
            action,
            fallback,
            retries,
            ..
        } in decisions
        {
            let was_refused = matches!(fallback, Some(Miss::InvalidJson | Miss::IllegalAction));
            self.violations[*slot] += u32::from(*retries) + u32::from(was_refused);
            match action.as_ref().map(|action| action.choice) {
                Some(Choice::Pitch(thrown)) => pitch = Some(thrown),
                Some(Choice::Swing(swung)) => swing = Some(swung),
                None => {}
            }
        }
        let [pitcher_taunt, batter_taunt] = decisions.map(|decision| {
            decision
                .action
                .as_ref()
                .map(|action| action.taunt.clone())
                .unwrap_or_default()
        });
        let outcome = call(pitch, swing);
        self.count = self.count.after(outcome);
        let Count {
            pitches: pitch_number,
            strikes,
            balls,
            bases,
        } = self.count;
        let reveal = Reveal {
            pitch_number,
            pitch,
            swing,
            pitcher_taunt,
            batter_taunt,
            outcome,
            strikes,
            balls,
            bases,
        };
        self.history.push(reveal.clone());
        reveal
    }

    pub(super) fn result(&self) -> Outcome {
        let (end, winner) = self.ending().unwrap_or((End::Void, None));
        Outcome {
            scores: scores(winner),
            winner,
            end,
            count: self.count,
            violations: self.violations,
        }
    }
}
