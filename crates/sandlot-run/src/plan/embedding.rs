//! Seats pure policies and the caller's functions at a bundled game, with no program started.

use std::sync::Arc;

use sandlot_base::error::{Error, Result};
use sandlot_base::text;
use sandlot_core::referee::embedded::EmbeddedGame;
use sandlot_core::referee::functions::Called;
use serde_json::Value;

use super::choice::{Choice, Choices};
use super::functions::CalledGame;
use super::{EpisodeSpec, Host, Occupant, Seat};
use crate::episode::Source;
use crate::profile::OwnCommand;
use crate::registry::BundledGame;

pub fn embed(
    source: &Source,
    spec: &EpisodeSpec,
    choices: Choices,
    config: &Value,
) -> Result<(Host, Vec<Seat>)> {
    let game = source.profile.bundled;
    let game = game.ok_or_else(|| cannot("the game is not a bundled one".into()))?;
    if spec.options.trace {
        return Err(cannot("it sends no frames for --trace to save".into()));
    }
    let mut players = Vec::new();
    for (label, choice) in &choices {
        players.push(called(game, spec, choice).ok_or_else(|| {
            let pure = text::list(game.rules.pure_policies());
            cannot(format!(
                "it has no clock, so it seats only {pure}, and not `{label}`"
            ))
        })?);
    }
    let policies: Option<Vec<_>> = players.iter().map(Called::policy).collect();
    let table: Arc<dyn EmbeddedGame> = match policies {
        Some(policies) => {
            let table = game.rules.embed(config.clone(), &policies);
            table.map_err(cannot)?.into()
        }
        None => Arc::new(CalledGame {
            caller: spec.caller()?.clone(),
            game: game.name,
            config: config.clone(),
            players,
        }),
    };
    let seats = choices.into_iter().map(|(player, _)| Seat {
        label: player.to_string(),
        player,
        occupant: Occupant::Embedded,
    });
    Ok((Host::Embedded(table), seats.collect()))
}

fn called(game: &BundledGame, spec: &EpisodeSpec, choice: &Choice) -> Option<Called> {
    let mut name = match choice {
        Choice::Function(name) => return Some(Called::Function(name.clone())),
        Choice::Declared(runnable) => OwnCommand::policy_of(runnable)?,
        _ => return None,
    };
    // The fixture seats a policy that calls out with no key, and then it plays as a pure one.
    let has_no_key = spec.players.is_empty() && spec.request.is_none() && spec.variables.is_empty();
    if let Some(callout) = game.callout(name).filter(|_| has_no_key) {
        name = callout.without_a_key;
    }
    let is_pure = game.rules.pure_policies().contains(&name);
    is_pure.then(|| Called::Policy(name.to_owned()))
}

fn cannot(why: String) -> Error {
    Error::input("the embedded runtime cannot play this")
        .cause(why)
        .hint("use `--runtime process`, which gives the same results")
}
