//! AT-BAT's equilibrium, for the terminal and as JSON.

use std::collections::BTreeMap;

use sandlot_base::json;
use sandlot_core::Game;
use sandlot_games::at_bat::solver::EQUILIBRIUM;
use sandlot_games::at_bat::{AtBat, Count, Pitch, Swing, solver};
use serde_json::{Value, json};

use crate::cli::terminal;

pub fn show(as_json: bool) {
    // The number of pitches changes no value, so each state is listed once.
    let states: BTreeMap<_, _> = EQUILIBRIUM
        .iter()
        .map(|(count, strategy)| ([count.strikes, count.balls, count.bases], strategy))
        .collect();
    let (value, pitches, swings) = (
        solver::value(Count::default()),
        Pitch::ALL.map(json::word),
        Swing::ALL.map(json::word),
    );
    if as_json {
        let mix = |names: &[String], chances: &[f64]| {
            names
                .iter()
                .cloned()
                .zip(chances.iter().copied())
                .collect::<Value>()
        };
        let strategies = states.iter().map(|([strikes, balls, bases], strategy)| {
                let (pitcher, batter) = (mix(&pitches, &strategy.pitcher), mix(&swings, &strategy.batter));
                json!({"strikes": strikes, "balls": balls, "bases": bases, "value": strategy.value, "pitcher": pitcher, "batter": batter})
            });
        terminal::json(
            &json!({"game": AtBat::NAME, "value": value, "strategies": strategies.collect::<Value>()}),
        );
        return;
    }
    let header = ["strikes", "balls", "bases", "value", "hard", "soft"]
        .map(str::to_owned)
        .into_iter()
        .chain(swings);
    let rows = states.iter().map(|(state, strategy)| {
        let chances = strategy
            .pitcher
            .chunks(3)
            .map(|kind| kind.iter().sum())
            .chain(strategy.batter.iter().copied());
        let chances = chances.map(|chance: f64| format!("{:.1}%", 100.0 * chance));
        state
            .iter()
            .map(u8::to_string)
            .chain([format!("{:.4}", strategy.value)])
            .chain(chances)
            .collect()
    });
    let table = terminal::table(
        &[header.collect()]
            .into_iter()
            .chain(rows)
            .collect::<Vec<_>>(),
        &Vec::from_iter(0..9),
    );
    let hard: f64 = states
        .values()
        .take(1)
        .flat_map(|first| &first.pitcher[..3])
        .sum();
    terminal::data(&format!(
        "{table}\nThe value to the batter is {value:.10}. The first pitch is hard with a chance of {hard:.10}.\n"
    ));
}
