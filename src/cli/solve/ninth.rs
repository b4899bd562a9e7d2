//! The equilibrium of Bottom of the Ninth, for the terminal and as JSON. It has some millions of
//! positions, so only the first batter's are shown.

use std::sync::Arc;

use sandlot_core::Game;
use sandlot_core::review::Mix;
use sandlot_games::ninth::solver::{Habits, Limits, Solution};
use sandlot_games::ninth::{AWAY, BottomOfTheNinth, HOME};
use serde::Serialize;

use crate::cli::review::{advice, mix};
use crate::cli::{Exit, terminal};

/// A best response that gains more shows a fault in the solver.
const MOST_GAIN: f64 = 1e-9;

#[derive(Serialize)]
struct Shown {
    game: &'static str,
    /// The chance that HOME wins.
    value: f64,
    #[serde(flatten)]
    limits: Limits,
    /// By slot, with `--verify`.
    best_response_gains: Option<[f64; 2]>,
    shift: Mix,
    approach: Mix,
    strategies: Vec<AtACount>,
}

#[derive(Serialize)]
struct AtACount {
    balls: u8,
    strikes: u8,
    pitcher: Mix,
    batter: Mix,
}

pub fn show(limits: Limits, verifies: bool, as_json: bool) -> Exit {
    let solution = match verifies {
        true => Arc::new(Solution::against(limits, Habits::default())),
        false => Solution::of(limits),
    };
    let gain = |slot| solution.gain_of_a_best_response(slot).max(0.0);
    let opening = solution.opening();
    let counts = opening.counts.into_iter();
    let shown = Shown {
        game: BottomOfTheNinth::NAME,
        value: solution.value(),
        limits,
        best_response_gains: verifies.then(|| [HOME, AWAY].map(gain)),
        shift: opening.shift,
        approach: opening.approach,
        strategies: Vec::from_iter(
            counts.map(|([balls, strikes], [pitcher, batter])| AtACount {
                balls,
                strikes,
                pitcher,
                batter,
            }),
        ),
    };
    match as_json {
        true => terminal::json(&shown),
        false => terminal::data(&in_words(&shown)),
    }
    let mut gains = shown.best_response_gains.into_iter().flatten();
    if gains.all(|gain| gain < MOST_GAIN) {
        Exit::Success
    } else {
        Exit::Failure
    }
}

fn in_words(shown: &Shown) -> String {
    let mut rows = vec![
        ["count", "the batter", "the pitcher"]
            .map(str::to_owned)
            .to_vec(),
    ];
    rows.extend(shown.strategies.iter().map(|at| {
        let count = format!("{}-{}", at.balls, at.strikes);
        vec![count, mix(at.batter.shares()), mix(at.pitcher.shares())]
    }));
    let proof = shown.best_response_gains.map(|[home, away]| {
        format!("A best response gains at most {home:.0e} as HOME, and {away:.0e} as AWAY.\n")
    });
    let [shift, approach] = [&shown.shift, &shown.approach].map(advice);
    format!(
        "To the first batter the shift is {shift}, and his approach is {approach}.\n\n{}\n\
         Over {} innings, HOME wins with a chance of {:.10}.\n{}",
        terminal::table(&rows, &[]),
        shown.limits.innings,
        shown.value,
        proof.unwrap_or_default(),
    )
}
