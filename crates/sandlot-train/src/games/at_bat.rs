//! AT-BAT as arrays.

use std::ops::Range;

use sandlot_core::Slot;
use sandlot_games::at_bat::{
    Action, Ask, AtBat, Choice, GOALS, Outcome, PITCHER, Pitch, State, Swing,
};

use super::{Writer, names, options};
use crate::{Encoding, Head, Seen};

const ASKS: [Ask; 2] = [Ask::Pitch, Ask::Swing];
const FEATURES: usize = 33;

/// The choices that answer an ask.
fn answers(ask: Ask) -> Range<usize> {
    match ask {
        Ask::Pitch => 1..7,
        Ask::Swing => 7..10,
    }
}

impl Encoding for AtBat {
    type Memory = ();

    fn features() -> Vec<String> {
        [
            options("ask", ASKS),
            options("strikes", 0..GOALS.strikes),
            options("balls", 0..GOALS.balls),
            options("bases", 0..GOALS.bases),
            names(["pitches"]),
            options("last_pitch", Pitch::ALL),
            options("last_swing", Swing::ALL),
            options("pitches_that_were", Pitch::ALL),
            options("swings_that_were", Swing::ALL),
        ]
        .concat()
    }

    fn heads() -> Vec<Head> {
        let choices = [
            names(["wait"]),
            options("choice", Pitch::ALL),
            options("choice", Swing::ALL),
        ];
        vec![Head {
            name: "action".to_owned(),
            choices: choices.concat(),
        }]
    }

    fn observe(seen: Seen<Self>, observation: &mut [f32]) {
        let (count, history) = (seen.view.count, &seen.view.history);
        let Some(mut out) = Writer::<FEATURES>::new(observation) else {
            return;
        };
        out.one_of(ASKS.len(), seen.ask.map(|it| it as usize));
        out.one_of(GOALS.strikes.into(), Some(count.strikes.into()));
        out.one_of(GOALS.balls.into(), Some(count.balls.into()));
        out.one_of(GOALS.bases.into(), Some(count.bases.into()));
        out.share(count.pitches, GOALS.pitches);
        let last = history.last();
        out.one_of(
            Pitch::ALL.len(),
            last.and_then(|it| Some(it.pitch? as usize)),
        );
        out.one_of(
            Swing::ALL.len(),
            last.and_then(|it| Some(it.swing? as usize)),
        );
        let (mut pitches, mut swings) = ([0.0f32; Pitch::ALL.len()], [0.0; Swing::ALL.len()]);
        for reveal in history {
            if let Some(pitch) = reveal.pitch {
                pitches[pitch as usize] += 1.0;
            }
            if let Some(swing) = reveal.swing {
                swings[swing as usize] += 1.0;
            }
        }
        for times in pitches.into_iter().chain(swings) {
            out.share(times, count.pitches);
        }
    }

    fn allow(ask: Ask, _: &State, mask: &mut [i8]) {
        mask.fill(0);
        mask[answers(ask)].fill(1);
    }

    fn action(ask: Ask, _: &State, choices: &[usize]) -> Option<Action> {
        let choice = choices.first().filter(|it| answers(ask).contains(it))?;
        let index = choice - answers(ask).start;
        Some(Action::from(match ask {
            Ask::Pitch => Choice::Pitch(Pitch::ALL[index]),
            Ask::Swing => Choice::Swing(Swing::ALL[index]),
        }))
    }

    fn choices(_: &State, action: &Action) -> Vec<usize> {
        vec![match action.choice {
            Choice::Pitch(pitch) => answers(Ask::Pitch).start + pitch as usize,
            Choice::Swing(swing) => answers(Ask::Swing).start + swing as usize,
        }]
    }

    /// How much of the way to its nearest goal it has come, less the other side's share.
    fn standing(slot: Slot, state: &State) -> f32 {
        let share = |reached: u8, goal: u8| f32::from(reached.min(goal)) / f32::from(goal);
        let count = state.count;
        let pitcher = share(count.strikes, GOALS.strikes);
        let batter = share(count.balls, GOALS.balls).max(share(count.bases, GOALS.bases));
        if slot == PITCHER {
            pitcher - batter
        } else {
            batter - pitcher
        }
    }

    fn scores(outcome: &Outcome) -> Vec<f64> {
        outcome.scores.into()
    }

    fn utility(outcome: &Outcome, slot: Slot) -> f64 {
        2.0 * outcome.scores[slot] - 1.0
    }
}
