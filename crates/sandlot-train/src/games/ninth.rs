//! Bottom of the Ninth as arrays.

use std::ops::Range;
use std::sync::LazyLock;

use sandlot_core::Slot;
use sandlot_games::ninth::{
    APPROACHES, Action, Approach, Ask, BottomOfTheNinth, Call, Event, HOME, Outcome, PITCH_TYPES,
    SHIFTS, State, odds,
};

use super::{Writer, names, options};
use crate::{Encoding, Head, Seen};

const ASKS: [Ask; 4] = [
    Ask::PaSetupFielding,
    Ask::PaSetupBatting,
    Ask::Pitch,
    Ask::Swing,
];
const CHOICES: usize = answers(Ask::Swing).end;
const FEATURES: usize = 34;
const OUTS: usize = 3;
const BALLS: usize = 4;
const STRIKES: usize = 3;
const ZONES: usize = 9;
/// A lead of this many runs, or more, is encoded as 1.
const LARGEST_LEAD: f32 = 8.0;
/// A habit starts from this many pitches of even chance, so that the first few do not swamp it.
const ASSUMED_PITCHES: f32 = 4.0;

/// How each side has pitched and swung so far.
#[derive(Default)]
pub struct Habits {
    batting: Slot,
    balls: usize,
    /// By slot and by balls, the chance that its pitches are strikes.
    strikes: [[Habit; BALLS]; 2],
    /// By slot, how often it swings.
    swings: [Habit; 2],
}

/// A mean of chances, stretched to lie from -1 to 1.
#[derive(Clone, Copy, Default)]
struct Habit {
    mean: f32,
    pitches: f32,
}

impl Habit {
    fn add(&mut self, chance: f32) {
        self.pitches += 1.0;
        self.mean += (2.0 * chance - 1.0 - self.mean) / (self.pitches + ASSUMED_PITCHES);
    }
}

/// The choices that answer an ask.
const fn answers(ask: Ask) -> Range<usize> {
    match ask {
        Ask::PaSetupFielding => 1..4,
        Ask::PaSetupBatting => 4..10,
        Ask::Pitch => 10..37,
        Ask::Swing => 37..39,
    }
}

/// By ask. Copying a whole mask is quicker than filling a part whose length varies.
static MASKS: LazyLock<[[i8; CHOICES]; 4]> = LazyLock::new(|| {
    ASKS.map(|ask| std::array::from_fn(|choice| answers(ask).contains(&choice).into()))
});

impl Encoding for BottomOfTheNinth {
    type Memory = Habits;

    fn features() -> Vec<String> {
        [
            options("ask", ASKS),
            names(["is_home", "is_batting", "inning", "is_last_inning"]),
            options("outs", 0..OUTS),
            options("balls", 0..BALLS),
            options("strikes", 0..STRIKES),
            names(["pitches", "plate_appearances"]),
            names(["on_first", "on_second", "on_third", "lead"]),
            options("shift", SHIFTS),
            options("approach", APPROACHES),
            names(["own_strikes", "their_strikes", "own_swings", "their_swings"]),
        ]
        .concat()
    }

    fn heads() -> Vec<Head> {
        let each_with = |firsts: Vec<String>, seconds: Vec<String>| {
            let pairs = firsts.iter().flat_map(|first| {
                seconds
                    .iter()
                    .map(move |second| format!("{first} {second}"))
            });
            pairs.collect()
        };
        let flag = [false, true];
        let choices = [
            names(["wait"]),
            options("shift", SHIFTS),
            each_with(options("approach", APPROACHES), options("steal", flag)),
            each_with(
                options("pitch_type", PITCH_TYPES),
                options("zone", 1..=ZONES),
            ),
            options("swing", flag),
        ];
        vec![Head {
            name: "action".to_owned(),
            choices: choices.concat(),
        }]
    }

    #[inline(always)]
    fn remember(habits: &mut Habits, event: &Event) {
        match *event {
            Event::HalfInning { half, .. } => habits.batting = half.batting(),
            Event::Setup { .. } => habits.balls = 0,
            Event::Pitch {
                pitch_type,
                zone,
                swing,
                call,
            } => {
                let strike = odds::called_strike(pitch_type, zone, Approach::Balanced);
                habits.strikes[1 - habits.batting][habits.balls].add(strike as f32 / 1e4);
                habits.swings[habits.batting].add(f32::from(u8::from(swing)));
                habits.balls = (habits.balls + usize::from(call == Call::Ball)).min(3);
            }
            _ => {}
        }
    }

    #[inline(always)]
    fn observe(seen: Seen<Self>, observation: &mut [f32]) {
        let (state, habits) = (seen.view, seen.memory);
        let sides = [seen.slot, 1 - seen.slot];
        let Some(mut out) = Writer::<FEATURES>::new(observation) else {
            return;
        };
        out.one_of(ASKS.len(), seen.ask.map(|it| it as usize));
        out.flag(seen.slot == HOME);
        out.flag(seen.slot == state.half.batting());
        out.share(state.inning, state.innings);
        out.flag(state.inning == state.innings);
        out.one_of(OUTS, Some(state.outs.into()));
        out.one_of(BALLS, Some(state.balls.into()));
        out.one_of(STRIKES, Some(state.strikes.into()));
        out.share(state.pitches, state.max_pitches_per_pa);
        out.share(state.plate_appearances, state.max_pa_per_half);
        for is_taken in state.bases {
            out.flag(is_taken);
        }
        out.share(Self::standing(seen.slot, state), LARGEST_LEAD);
        out.one_of(SHIFTS.len(), state.shift.map(|it| it as usize));
        out.one_of(APPROACHES.len(), state.approach.map(|it| it as usize));
        for side in sides {
            out.number(habits.strikes[side][usize::from(state.balls.min(3))].mean);
        }
        for side in sides {
            out.number(habits.swings[side].mean);
        }
    }

    #[inline]
    fn allow(ask: Ask, _: &State, mask: &mut [i8]) {
        mask.copy_from_slice(&MASKS[ask as usize]);
    }

    #[inline(always)]
    fn action(ask: Ask, _: &State, choices: &[usize]) -> Option<Action> {
        let choice = choices.first().filter(|it| answers(ask).contains(it))?;
        let index = choice - answers(ask).start;
        Some(match ask {
            Ask::PaSetupFielding => Action::PaSetupFielding {
                shift: SHIFTS[index],
            },
            Ask::PaSetupBatting => Action::PaSetupBatting {
                approach: APPROACHES[index / 2],
                steal: index % 2 == 1,
            },
            Ask::Pitch => Action::Pitch {
                pitch_type: PITCH_TYPES[index / ZONES],
                zone: (index % ZONES) as u8 + 1,
            },
            Ask::Swing => Action::Swing { swing: index == 1 },
        })
    }

    fn choices(_: &State, action: &Action) -> Vec<usize> {
        let (ask, index) = match *action {
            Action::PaSetupFielding { shift } => (Ask::PaSetupFielding, shift as usize),
            Action::PaSetupBatting { approach, steal } => (
                Ask::PaSetupBatting,
                approach as usize * 2 + usize::from(steal),
            ),
            Action::Pitch { pitch_type, zone } => (
                Ask::Pitch,
                pitch_type as usize * ZONES + usize::from(zone.saturating_sub(1)),
            ),
            Action::Swing { swing } => (Ask::Swing, usize::from(swing)),
        };
        vec![answers(ask).start + index]
    }

    /// Its lead in runs.
    #[inline]
    fn standing(slot: Slot, state: &State) -> f32 {
        f32::from(state.scores[slot]) - f32::from(state.scores[1 - slot])
    }

    fn scores(outcome: &Outcome) -> Vec<f64> {
        outcome.scores.map(f64::from).into()
    }

    fn utility(outcome: &Outcome, slot: Slot) -> f64 {
        if outcome.winner == slot { 1.0 } else { -1.0 }
    }
}
