//! The matrix game of one pitch: the pitcher picks a kind, and the batter whether to swing.

use super::model::KINDS;

/// For each kind of pitch, the batter's value if he takes and if he swings.
#[derive(Clone, Copy)]
pub struct Payoffs {
    pub take: [f64; KINDS],
    pub swing: [f64; KINDS],
}

/// The two kinds that the pitcher mixes. Swinging pays against the first, and taking against the
/// second. They are the same where he does not mix.
pub type Support = [usize; 2];

/// How a pitch is played.
#[derive(Clone, Copy, Default)]
pub struct Strategy {
    /// To the batter.
    pub value: f64,
    /// The chance that he swings.
    pub swing: f64,
    pub support: Support,
}

/// How one side is known to play a pitch.
#[derive(Clone, Copy)]
pub enum Habit {
    Swings(f64),
    Throws([f64; KINDS]),
}

impl Payoffs {
    /// The value of a kind against a batter who swings so often.
    pub fn of_kind(&self, kind: usize, swing: f64) -> f64 {
        self.take[kind] + swing * self.slope(kind)
    }

    /// The values of taking and of swinging against a mix of kinds.
    pub fn against(&self, mix: &[f64; KINDS]) -> [f64; 2] {
        [self.take, self.swing].map(|values| values.iter().zip(mix).map(|(a, b)| a * b).sum())
    }

    fn slope(&self, kind: usize) -> f64 {
        self.swing[kind] - self.take[kind]
    }

    /// The pitcher's best kind against a batter who swings so often, and its value.
    pub fn best_kind(&self, swing: f64) -> (usize, f64) {
        let mut best = (0, f64::INFINITY);
        for kind in 0..KINDS {
            let value = self.of_kind(kind, swing);
            if value < best.1 {
                best = (kind, value);
            }
        }
        best
    }

    /// The best that the other side can do against a habit.
    pub fn answer(&self, habit: Habit) -> Strategy {
        match habit {
            Habit::Swings(swing) => self.against_swings(swing),
            Habit::Throws(mix) => {
                let [take, swing] = self.against(&mix);
                Strategy {
                    value: take.max(swing),
                    swing: f64::from(swing > take),
                    support: Support::default(),
                }
            }
        }
    }

    fn against_swings(&self, swing: f64) -> Strategy {
        let (kind, value) = self.best_kind(swing);
        Strategy {
            value,
            swing,
            support: [kind; 2],
        }
    }

    /// Each kind is a line over the chance of a swing, and the batter wants the highest point of the
    /// lowest line. Positions that are alike mostly share their support, so `guess` is tried first.
    pub fn equilibrium(&self, guess: Support) -> Strategy {
        if self.slope(guess[0]) > 0.0 && self.slope(guess[1]) < 0.0 {
            let mixed = self.crossing(guess);
            let is_inside = mixed.swing > 0.0 && mixed.swing < 1.0;
            if is_inside && (0..KINDS).all(|kind| self.of_kind(kind, mixed.swing) >= mixed.value) {
                return mixed;
            }
        }
        let never = self.against_swings(0.0);
        if self.slope(never.support[0]) <= 0.0 {
            return never;
        }
        let always = self.against_swings(1.0);
        if self.slope(always.support[0]) >= 0.0 {
            return always;
        }
        let mut mixed = self.crossing([never.support[0], always.support[0]]);
        // A line that lies below the crossing replaces the one that slopes its way, and none returns.
        for _ in 0..KINDS {
            let (kind, value) = self.best_kind(mixed.swing);
            if value >= mixed.value {
                break;
            }
            let mut support = mixed.support;
            support[usize::from(self.slope(kind) <= 0.0)] = kind;
            mixed = self.crossing(support);
        }
        mixed
    }

    fn crossing(&self, support @ [rising, falling]: Support) -> Strategy {
        let gap = self.take[falling] - self.take[rising];
        let swing = (gap / (self.slope(rising) - self.slope(falling))).clamp(0.0, 1.0);
        Strategy {
            value: self
                .of_kind(rising, swing)
                .min(self.of_kind(falling, swing)),
            swing,
            support,
        }
    }

    /// The chance of each kind: the mix of the support that makes swinging as good as taking.
    pub fn pitch_mix(&self, [rising, falling]: Support) -> [f64; KINDS] {
        let share = match rising == falling {
            true => 1.0,
            false => self.slope(falling) / (self.slope(falling) - self.slope(rising)),
        };
        let mut mix = [0.0; KINDS];
        mix[rising] += share;
        mix[falling] += 1.0 - share;
        mix
    }
}
