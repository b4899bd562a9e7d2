//! Seats pure policies and the caller's functions at a game whose rules are at hand.

use std::sync::Arc;

use sandlot_base::error::{Error, Result};
use sandlot_base::text;
use sandlot_core::referee::embedded::EmbeddedGame;
use sandlot_core::referee::functions::Called;
use serde_json::Value;

use super::choice::{Choice, Choices};
use super::functions::CalledGame;
use super::measuring::own_policy;
use super::{EpisodeSpec, Host, Occupant, Seat};
use crate::episode::Source;
use crate::profile::OwnCommand;
use crate::registry::BundledGame;
use crate::rules::{self, RulesProgram, RulesSpec};

/// The rules of a game that can be embedded.
#[derive(Clone, Copy)]
enum Rules<'a> {
    Bundled(&'static BundledGame),
    Program(&'a Arc<RulesProgram>),
}

pub fn embed(
    source: &Source,
    spec: &EpisodeSpec,
    choices: Choices,
    config: &Value,
) -> Result<(Host, Vec<Seat>)> {
    let (rules, pure) = match (source.profile.bundled, source.origin.rules()) {
        (Some(game), _) => (Rules::Bundled(game), game.rules.pure_policies()),
        (None, Some(program)) => (
            Rules::Program(program),
            rules::manifest::policies(&source.manifest),
        ),
        (None, None) => {
            return Err(cannot(
                "the game is neither bundled nor given as rules".into(),
            ));
        }
    };
    if spec.options.trace {
        return Err(cannot("it sends no frames for --trace to save".into()));
    }
    let mut players = Vec::new();
    for (label, choice) in &choices {
        let player = rules.called(spec, choice);
        let player = player.filter(|it| it.policy().is_none_or(|name| pure.contains(&name)));
        players.push(player.ok_or_else(|| {
            let pure = text::list(&pure);
            cannot(format!(
                "it has no clock, so it seats only {pure}, and not `{label}`"
            ))
        })?);
    }
    let policies: Option<Vec<_>> = players.iter().map(Called::policy).collect();
    let with_luck = spec.options.measures_luck;
    let table: Arc<dyn EmbeddedGame> = match (rules, policies) {
        (Rules::Bundled(game), Some(policies)) => game
            .rules
            .embed(config.clone(), &policies, with_luck)
            .map_err(cannot)?
            .into(),
        (Rules::Program(program), Some(policies)) if !source.origin.is_the_callers() => program
            .embed(config.clone(), &policies, with_luck)
            .map_err(cannot)?
            .into(),
        _ if !rules.can_be_called(source) => {
            return Err(cannot(
                "a function is embedded only with rules that are in Python".into(),
            ));
        }
        _ => Arc::new(CalledGame {
            caller: spec.caller()?.clone(),
            game: match rules {
                Rules::Bundled(game) => game.name.to_owned(),
                Rules::Program(_) => source.manifest.game.name.clone(),
            },
            config: config.clone(),
            players,
            with_luck,
        }),
    };
    let seats = choices.into_iter().map(|(player, choice)| Seat {
        own_policy: own_policy(source, &choice),
        label: player.to_string(),
        player,
        occupant: Occupant::Embedded,
    });
    Ok((Host::Embedded(table), seats.collect()))
}

impl Rules<'_> {
    fn called(self, spec: &EpisodeSpec, choice: &Choice) -> Option<Called> {
        let name = match (choice, self) {
            (Choice::Function(name), _) => return Some(Called::Function(name.clone())),
            // Its manifest was written here, so each player's command ends in the policy's name.
            (Choice::Declared(runnable), Self::Program(_)) => runnable.run.last()?,
            (Choice::Declared(runnable), Self::Bundled(game)) => {
                let name = OwnCommand::policy_of(runnable)?;
                // The fixture seats a policy that calls out with no key, and then it plays as a pure one.
                let is_the_fixture = spec.players.is_empty() && spec.request.is_none();
                let has_no_key = is_the_fixture && spec.variables.is_empty() && spec.llm.is_none();
                let callout = game.callout(name).filter(|_| has_no_key);
                callout.map_or(name, |callout| callout.without_a_key)
            }
            _ => return None,
        };
        Some(Called::Policy(name.to_owned()))
    }

    /// Whether the Python package has these rules in its own process.
    fn can_be_called(self, source: &Source) -> bool {
        use RulesSpec::{Caller, OpenSpiel, Python};
        match self {
            Self::Bundled(_) => true,
            Self::Program(program) => {
                source.folder().is_none()
                    && matches!(program.spec, Caller(_) | OpenSpiel(_) | Python(_))
            }
        }
    }
}

fn cannot(why: String) -> Error {
    Error::input("the embedded runtime cannot play this")
        .cause(why)
        .hint("use `--runtime process`, which gives the same results")
}
