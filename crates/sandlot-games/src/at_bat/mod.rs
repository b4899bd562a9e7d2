//! AT-BAT: one pitcher, one batter, and a matrix. Both commit blind to every pitch.

pub mod exploit;
mod grading;
mod policies;
mod rules;
pub mod solver;
#[cfg(test)]
mod tests;
mod types;

use std::ops::RangeInclusive;

pub use rules::{AtBat, GOALS};
use sandlot_base::json::Object;
use sandlot_base::{json, text};
use sandlot_core::{
    Choices, Decision, Evaluator, Field, Game, Legal, Misspelling, NewPolicy, NoChance, RANDOM,
    Scene, Slot, play_by_play,
};
use serde_json::{Value, json};
pub use types::*;

pub(crate) const LONGEST_TAUNT: usize = 140;

const PITCH: Field = Field::new(
    "choice",
    Choices::Words(&[
        "fastball",
        "slider",
        "sinker",
        "curveball",
        "changeup",
        "knuckleball",
    ]),
);
const SWING: Field = Field::new("choice", Choices::Words(&["take", "contact", "power"]));

impl Game for AtBat {
    const NAME: &'static str = "at-bat";
    const TITLE: &'static str = "AT-BAT";
    const SCENE: Option<Scene> = Some(Scene {
        script: include_str!("scene.js"),
        style: include_str!("scene.css"),
        facts: || {
            let calls = Pitch::ALL
                .map(|pitch| Swing::ALL.map(|swing| rules::call(Some(pitch), Some(swing))));
            json!({"pitches": Pitch::ALL, "swings": Swing::ALL, "calls": calls, "goals": rules::GOALS, "longest_taunt": LONGEST_TAUNT})
        },
    });
    const RULES_VERSION: u32 = 1;
    const SLOTS: RangeInclusive<usize> = 2..=2;
    const ACTION_TIMEOUT_SECONDS: f64 = 90.0;
    const MOST_MOVES: usize = usize::MAX;
    const EVENTS_TELL_ALL: bool = true;
    const REPLAY_HAS_STEPS: bool = false;
    const ATTEMPTS: u8 = 10;
    const POLICIES: &'static [(&'static str, NewPolicy<Self>)] = &[
        ("heuristic", |_, dice| Box::new(policies::Heuristic(dice))),
        ("equilibrium", |_, dice| {
            Box::new(policies::Equilibrium(dice))
        }),
        (RANDOM, |_, dice| Box::new(policies::Random(dice))),
    ];

    type Settings = Settings;
    type Ask = Ask;
    type Action = Action;
    type View = State;
    type Event = Event;
    type Roll = NoChance;
    type Outcome = Outcome;

    fn new(_: &Settings, _: usize, _: u64, _: &mut Vec<Event>) -> Self {
        Self::default()
    }

    fn ask(&self, slot: Slot) -> Option<Ask> {
        self.ending()
            .is_none()
            .then_some([Ask::Pitch, Ask::Swing][slot])
    }

    fn view(&self, _: Option<Slot>) -> State {
        self.state()
    }

    fn legal(&self, _: Slot, ask: Ask) -> Legal {
        match ask {
            Ask::Pitch => Legal::of([PITCH]),
            Ask::Swing => Legal::of([SWING]),
        }
    }

    fn action_schema(&self, slot: Slot, ask: Ask) -> Option<Value> {
        let choices = json::value(&self.legal(slot, ask))["choice"].take();
        Some(json!({
            "type": "object",
            "properties": {
                "choice": {"type": "string", "enum": choices},
                "taunt": {"type": "string"},
            },
            "required": ["choice", "taunt"],
            "additionalProperties": false,
        }))
    }

    fn parse(&self, _: Slot, ask: Ask, action: &Object) -> Result<Action, String> {
        let choice = match ask {
            Ask::Pitch => Choice::Pitch(Pitch::ALL[PITCH.read(action)?]),
            Ask::Swing => Choice::Swing(Swing::ALL[SWING.read(action)?]),
        };
        let taunt = match action.get("taunt") {
            None | Some(Value::Null) => String::new(),
            Some(Value::String(taunt)) => text::one_line(taunt, LONGEST_TAUNT),
            Some(other) => {
                return Err(format!(
                    "taunt must be a string, got {}",
                    json::brief(other)
                ));
            }
        };
        Ok(Action { choice, taunt })
    }

    fn misspelling(&self, _: Slot, _: Ask, action: &Object) -> Option<Misspelling> {
        Misspelling::find(action, &["choice", "taunt"])
    }

    fn fallback(&self, _: Slot, _: Ask) -> Option<Action> {
        None
    }

    fn play(&mut self, turn: &[Decision<Self>], events: &mut Vec<Event>) {
        if let [pitcher, batter] = turn {
            events.push(Event::Pitch(self.reveal([pitcher, batter])));
        }
    }

    fn evaluator(_: &Settings) -> Option<Box<dyn Evaluator<Self>>> {
        Some(Box::new(grading::Grader))
    }

    fn outcome(&self) -> Outcome {
        self.result()
    }

    fn narrate(Event::Pitch(reveal): &Event, _: &[String]) -> String {
        let [pitch, swing] = [reveal.pitch.map(json::word), reveal.swing.map(json::word)]
            .map(|word| word.unwrap_or("no answer".to_owned()));
        let said = [
            ("Pitcher", &reveal.pitcher_taunt),
            ("Batter", &reveal.batter_taunt),
        ];
        let said = said
            .into_iter()
            .filter(|(_, taunt)| !taunt.is_empty())
            .map(|(who, taunt)| format!(" {who}: {}", json::compact(taunt)));
        let call = json::word(reveal.outcome).replace('_', " ");
        format!(
            "  Pitch {}: {pitch} against {swing}, {call}.{}",
            reveal.pitch_number,
            said.collect::<String>()
        )
    }

    fn retell(events: &[Event], after: &State, names: &[String]) -> Vec<String> {
        if let ([], [pitcher, batter]) = (events, names) {
            return vec![format!("{pitcher} pitches to {batter}.")];
        }
        let mut lines = play_by_play::<Self>(events, names);
        lines.push(format!("    {}.", tally(after.count)));
        lines
    }

    fn scoreboard(outcome: &Outcome) -> String {
        let verdict = match (outcome.winner, outcome.end) {
            (_, End::Void) => "Void: neither answered in time",
            (None, _) => "A draw at the cap on pitches",
            (Some(PITCHER), _) => "The pitcher (slot 0) wins",
            (_, End::Walk) => "The batter (slot 1) wins with a walk",
            _ => "The batter (slot 1) wins",
        };
        format!(
            "{} on pitch {}\n{verdict}",
            tally(outcome.count),
            outcome.count.pitches
        )
    }
}

fn tally(
    Count {
        strikes,
        balls,
        bases,
        ..
    }: Count,
) -> String {
    let counts = [(strikes, "strike"), (balls, "ball"), (bases, "base")];
    text::list(counts.map(|(count, noun)| text::count(count, noun)))
}
