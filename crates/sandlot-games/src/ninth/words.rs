//! The game in words.

use std::fmt::Write;

use sandlot_base::{json, text};
use sandlot_core::Slot;

use super::types::*;

pub fn narrate(event: Event, names: &[String]) -> String {
    fn word(value: impl serde::Serialize) -> String {
        json::word(value).replace('_', " ")
    }
    match event {
        Event::HalfInning { inning, half } => {
            let (part, team) = match half {
                Half::Top => ("Top", "Away"),
                Half::Bottom => ("Bottom", "Home"),
            };
            let batter = names.get(half.batting()).map_or(team, String::as_str);
            format!("{part} of inning {inning}: {batter} bats.")
        }
        Event::Setup { shift, approach } => {
            format!(
                "  The batter is {}, against a {} shift.",
                word(approach),
                word(shift)
            )
        }
        Event::Steal { safe: true } => "    The runner steals second.".to_owned(),
        Event::Steal { safe: false } => "    The runner is caught stealing.".to_owned(),
        Event::Pitch {
            pitch_type,
            zone,
            call,
            ..
        } => {
            let call = match call {
                Call::InPlay => "hit into play".to_owned(),
                call => word(call),
            };
            format!("    A {} to zone {zone}: {call}.", word(pitch_type))
        }
        Event::PaEnd { outcome, runs } => {
            let play = match outcome {
                Play::Strikeout => "The batter strikes out",
                Play::Walk => "The batter walks",
                Play::Groundout => "The batter grounds out",
                Play::Flyout => "The batter flies out",
                Play::SacrificeFly => "A sacrifice fly",
                Play::Single => "A single",
                Play::Double => "A double",
                Play::Triple => "A triple",
                Play::Homerun => "A home run",
            };
            match runs {
                0 => format!("  {play}."),
                _ => format!("  {play}, for {}!", text::count(runs, "run")),
            }
        }
    }
}

/// The events, with the count, the outs, the bases or the score after the last of them.
pub fn retell(events: &[Event], after: &State, names: &[String]) -> Vec<String> {
    let score = format!("Away {}, Home {}", after.scores[AWAY], after.scores[HOME]);
    let situation = match events.last() {
        Some(Event::Pitch { .. }) => Some(format!("Count {}-{}", after.balls, after.strikes)),
        Some(Event::PaEnd { .. } | Event::Steal { .. }) => Some(format!(
            "{}, {}. {score}",
            text::count(after.outs, "out"),
            runners(after.bases)
        )),
        Some(Event::HalfInning { .. }) => Some(score),
        Some(Event::Setup { .. }) | None => None,
    };
    let mut lines: Vec<_> = events.iter().map(|event| narrate(*event, names)).collect();
    if let Some((line, situation)) = lines.last_mut().zip(situation) {
        let _ = write!(line, " {situation}.");
    }
    lines
}

fn runners(bases: [bool; 3]) -> String {
    let named = ["first", "second", "third"].into_iter().zip(bases);
    let taken: Vec<_> = named
        .filter_map(|(name, is_taken)| is_taken.then_some(name))
        .collect();
    match taken[..] {
        [] => "bases empty".to_owned(),
        [base] => format!("a runner on {base}"),
        [one, other] => format!("runners on {one} and {other}"),
        _ => "bases loaded".to_owned(),
    }
}

pub fn scoreboard(outcome: &Outcome) -> String {
    let innings = outcome.line_score[AWAY].len();
    let row = |name: &str, cell: &dyn Fn(usize) -> String, total: String| {
        let mut row = format!("{name:<4}");
        for inning in 0..innings {
            let _ = write!(row, "{:>3}", cell(inning));
        }
        format!("{row}{total:>5}\n")
    };
    let team = |name, slot: Slot| {
        let runs = |inning| outcome.line_score[slot].get(inning);
        let cell = |inning| runs(inning).map_or("x".to_owned(), u16::to_string);
        row(name, &cell, outcome.scores[slot].to_string())
    };
    let verdict = match outcome.end {
        End::WalkOff => "HOME (slot 0) wins with a walk-off",
        End::BottomSkipped => "HOME (slot 0) wins without needing its last turn at bat",
        End::TieToHome => "HOME (slot 0) wins the tie",
        End::Regulation => "AWAY (slot 1) wins",
    };
    let header = row("", &|inning| (inning + 1).to_string(), "R".to_owned());
    header + &team("AWAY", AWAY) + &team("HOME", HOME) + verdict
}
