//! `policy:NAME`: a player from the store, with the variables that belong to it.

use super::PlayerFile;
use super::choice::{self, Choice};
use super::variables::{Given, Variable};
use crate::episode::Source;
use crate::games::Slot;
use crate::manifest::Runnable;
use crate::store::{Artifact, PolicyName, Spec, Store};
use crate::util::error::{Error, Result};

/// The slot's label and choice. The label names the version, so that it means the same tomorrow.
pub fn seat(
    source: &Source,
    name: &str,
    slot: Slot,
    bundled: &Runnable,
    variables: &mut Vec<Variable>,
) -> Result<(String, Choice)> {
    let store = Store::local()?;
    let policy = store.find(&PolicyName::parse(name)?)?;
    let (label, Spec { artifact, env, resources, startup, .. }) =
        (policy.label(), policy.spec.clone());
    let unfit = |why: &str| {
        Error::input(format!("the policy {label} cannot play {}", source.manifest.game.name))
            .cause(why)
    };
    let resources = resources.unwrap_or_else(|| bundled.resources.clone());
    let choice = match artifact {
        Artifact::File { sha256, .. } if source.manifest.is_game_hosted() => {
            Choice::StoredFile(PlayerFile { bytes: store.file(&policy)?.into(), sha256 })
        }
        Artifact::File { .. } => {
            return Err(unfit("it is a file, and the game is not game-hosted"));
        }
        _ if source.manifest.is_game_hosted() => {
            return Err(unfit("the game is game-hosted, and takes only files"));
        }
        Artifact::Image { image_id, run, .. } => Choice::StoredImage {
            policy: label.clone(),
            runnable: Runnable { image: image_id, run, resources, startup, ..Runnable::default() },
        },
        Artifact::Command { command, folder } => Choice::Command(command, Some(folder)),
        Artifact::Bundled { game, player } => match choice::bundled(source, &player) {
            Some(Choice::Declared(runnable)) => {
                Choice::Declared(Runnable { resources, ..runnable })
            }
            other => other.ok_or_else(|| unfit(&format!("it is {player}, of {game}")))?,
        },
    };
    let own = env
        .into_iter()
        .map(|pair| (pair, false))
        .chain(store.secrets(&policy)?.into_iter().map(|pair| (pair, true)));
    // At the front, so that a flag overrides them.
    variables.splice(
        ..0,
        own.map(|((name, value), secret)| Variable {
            slot: Some(slot),
            name,
            value,
            secret,
            given: Given::Policy,
        }),
    );
    Ok((format!("policy:{label}"), choice))
}
