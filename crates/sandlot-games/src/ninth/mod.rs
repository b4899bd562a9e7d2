//! Bottom of the Ninth: baseball for two slots, one pitch at a time.

mod heuristic;
pub mod odds;
mod random;
mod rules;
pub mod solver;
#[cfg(test)]
mod tests;
mod types;
mod words;

use std::ops::RangeInclusive;

use heuristic::Heuristic;
pub use rules::{BottomOfTheNinth, Roll};
use sandlot_base::json::Object;
use sandlot_core::{
    Choices, Decision, Evaluator, Field, Game, Legal, NewPolicy, Odds, RANDOM, Scene, Slot,
};
use serde_json::json;
use solver::{Grader, Limits, Solution, Solved};
pub use types::*;

/// In the order of `legal`.
pub const SHIFTS: [Shift; 3] = [Shift::Standard, Shift::Pull, Shift::Spread];
/// In the order of `legal`.
pub const APPROACHES: [Approach; 3] = [Approach::Patient, Approach::Balanced, Approach::Aggressive];
/// In the order of `legal`.
pub const PITCH_TYPES: [PitchType; 3] =
    [PitchType::Fastball, PitchType::Slider, PitchType::Changeup];

const SHIFT: Field = Field::new("shift", Choices::Words(&["standard", "pull", "spread"]));
const APPROACH: Field = Field::new(
    "approach",
    Choices::Words(&["patient", "balanced", "aggressive"]),
);
const STEAL: Field = Field::new("steal", Choices::Flag);
const PITCH_TYPE: Field = Field::new(
    "pitch_type",
    Choices::Words(&["fastball", "slider", "changeup"]),
);
const ZONE: Field = Field::new("zone", Choices::Numbers(1, 9));
const SWING: Field = Field::new("swing", Choices::Flag);

impl Game for BottomOfTheNinth {
    const NAME: &'static str = "bottom-of-the-ninth";
    const TITLE: &'static str = "Bottom of the Ninth";
    const SCENE: Option<Scene> = Some(Scene {
        script: include_str!("scene.js"),
        style: include_str!("scene.css"),
        facts: || {
            let batting = json!({"top": Half::Top.batting(), "bottom": Half::Bottom.batting()});
            json!({"batting": batting, "pitch_types": PITCH_TYPES})
        },
    });
    const RULES_VERSION: u32 = 1;
    const SLOTS: RangeInclusive<usize> = 2..=2;
    const ACTION_TIMEOUT_SECONDS: f64 = 3.0;
    const MOST_MOVES: usize = usize::MAX;
    const EVENTS_TELL_ALL: bool = true;
    const REPLAY_HAS_STEPS: bool = false;
    const EXPECTED_LENGTH: usize = 1024;
    const POLICIES: &'static [(&'static str, NewPolicy<Self>)] = &[
        ("heuristic", |slot, dice| {
            Box::new(Heuristic::new(slot, dice))
        }),
        (RANDOM, |_, dice| Box::new(random::Random(dice))),
        ("equilibrium", |_, dice| Box::new(Solved::equilibrium(dice))),
    ];

    type Settings = Settings;
    type Ask = Ask;
    type Action = Action;
    type View = State;
    type Event = Event;
    type Roll = Roll;
    type Outcome = Outcome;

    fn new(settings: &Settings, _slots: usize, _seed: u64, events: &mut Vec<Event>) -> Self {
        Self::start(settings, events)
    }

    #[inline]
    fn ask(&self, slot: Slot) -> Option<Ask> {
        self.next_ask()
            .filter(|&(asked, _)| asked == slot)
            .map(|(_, ask)| ask)
    }

    #[inline]
    fn view(&self, _slot: Option<Slot>) -> State {
        self.state()
    }

    fn legal(&self, _: Slot, ask: Ask) -> Legal {
        match ask {
            Ask::PaSetupFielding => Legal::of([SHIFT]),
            Ask::PaSetupBatting => Legal::of([APPROACH, STEAL]),
            Ask::Pitch => Legal::of([PITCH_TYPE, ZONE]),
            Ask::Swing => Legal::of([SWING]),
        }
    }

    fn parse(&self, _: Slot, ask: Ask, action: &Object) -> Result<Action, String> {
        Ok(match ask {
            Ask::PaSetupFielding => Action::PaSetupFielding {
                shift: SHIFTS[SHIFT.read(action)?],
            },
            Ask::PaSetupBatting => Action::PaSetupBatting {
                approach: APPROACHES[APPROACH.read(action)?],
                steal: action.contains_key(&*STEAL.name) && STEAL.read(action)? == 1,
            },
            Ask::Pitch => Action::Pitch {
                pitch_type: PITCH_TYPES[PITCH_TYPE.read(action)?],
                zone: ZONE.read(action)? as u8 + 1,
            },
            Ask::Swing => Action::Swing {
                swing: SWING.read(action)? == 1,
            },
        })
    }

    fn fallback(&self, _: Slot, ask: Ask) -> Option<Action> {
        Some(match ask {
            Ask::PaSetupFielding => Action::PaSetupFielding {
                shift: Shift::Standard,
            },
            Ask::PaSetupBatting => Action::PaSetupBatting {
                approach: Approach::Balanced,
                steal: false,
            },
            Ask::Pitch => Action::Pitch {
                pitch_type: PitchType::Fastball,
                zone: odds::CENTER,
            },
            Ask::Swing => Action::Swing { swing: false },
        })
    }

    #[inline(always)]
    fn play(&mut self, turn: &[Decision<Self>], events: &mut Vec<Event>) {
        if let [decision] = turn
            && let Some(action) = decision.action
        {
            self.apply(action, events);
        }
    }

    #[inline(always)]
    fn odds(&self, odds: &mut Odds<Roll>) {
        self.list_odds(odds);
    }

    #[inline(always)]
    fn roll(&mut self, roll: Roll, events: &mut Vec<Event>) {
        self.apply_roll(roll, events);
    }

    fn evaluator(settings: &Settings) -> Option<Box<dyn Evaluator<Self>>> {
        Some(Box::new(Grader::new(Solution::of(Limits::of(settings)))))
    }

    fn is_quick_to_evaluate(settings: &Settings) -> bool {
        let size = |it: &Settings| it.innings.0 * it.max_pa_per_half.0 * it.max_pitches_per_pa.0;
        size(settings) <= 2 * size(&Settings::default())
    }

    fn outcome(&self) -> Outcome {
        self.result()
    }

    fn narrate(event: &Event, names: &[String]) -> String {
        words::narrate(*event, names)
    }

    fn retell(events: &[Event], after: &State, names: &[String]) -> Vec<String> {
        words::retell(events, after, names)
    }

    fn scoreboard(outcome: &Outcome) -> String {
        words::scoreboard(outcome)
    }
}
