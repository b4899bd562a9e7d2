//! `policy:NAME`: a player from the store, with the variables that belong to it.

use std::sync::Arc;

use sandlot_base::error::{Error, Result};
use sandlot_core::Slot;
use sandlot_manifest::Runnable;

use super::choice::Choice;
use super::variables::{Given, Variable};
use super::{PlayerFile, PlayerSpec, choice};
use crate::episode::Source;
use crate::store::{Artifact, PolicyName, Secrets, Spec, Store};

/// A stored policy, with all that it takes to seat it.
#[derive(Clone)]
pub struct Entrant {
    /// It names the version, so that it means the same tomorrow.
    pub label: String,
    /// What it is.
    pub spec: Spec,
    /// Its own secrets.
    pub secrets: Secrets,
    /// The content, if it is a file.
    pub file: Arc<[u8]>,
    /// What its calls to models are paid from, if its owner does not run the relay.
    pub llm_budget: Option<Arc<sandlot_relay::Budget>>,
}

impl Entrant {
    pub(super) fn find(name: &str, among: Option<&[Self]>) -> Result<Self> {
        if let Some(entrants) = among {
            let found = entrants.iter().find(|entrant| entrant.label == name);
            return found
                .cloned()
                .ok_or_else(|| Error::input(format!("there is no entrant {name}")));
        }
        let store = Store::local()?;
        let policy = store.find(&PolicyName::parse(name)?)?;
        let file = matches!(policy.spec.artifact, Artifact::File { .. })
            .then(|| store.file(&policy))
            .transpose()?;
        let secrets = store.secrets(&policy)?;
        Ok(Self {
            label: policy.label(),
            spec: policy.spec,
            secrets,
            file: file.unwrap_or_default().into(),
            llm_budget: None,
        })
    }

    /// The slot's player and choice.
    pub(super) fn seat(
        self,
        source: &Source,
        slot: Slot,
        bundled: &Runnable,
        variables: &mut Vec<Variable>,
    ) -> Result<(PlayerSpec, Choice)> {
        let Self {
            label,
            spec:
                Spec {
                    artifact,
                    env,
                    resources,
                    startup,
                    ..
                },
            secrets,
            file,
            ..
        } = self;
        let unfit = |why: &str| {
            Error::input(format!(
                "the policy {label} cannot play {}",
                source.manifest.game.name
            ))
            .cause(why)
        };
        let resources = resources.unwrap_or_else(|| bundled.resources.clone());
        let choice = match artifact {
            Artifact::File { sha256, .. } if source.manifest.is_game_hosted() => {
                Choice::StoredFile(PlayerFile {
                    bytes: file,
                    sha256,
                })
            }
            Artifact::File { .. } => {
                return Err(unfit("it is a file, and the game is not game-hosted"));
            }
            _ if source.manifest.is_game_hosted() => {
                return Err(unfit("the game is game-hosted, and takes only files"));
            }
            Artifact::Image { image_id, run, .. } => Choice::StoredImage {
                policy: label.clone(),
                runnable: Runnable {
                    image: image_id,
                    run,
                    resources,
                    startup,
                    ..Runnable::default()
                },
            },
            Artifact::Command { command, folder } => Choice::Command(command, Some(folder)),
            Artifact::Bundled { game, player } => match choice::bundled(source, &player) {
                Some(Choice::Declared(runnable)) => Choice::Declared(Runnable {
                    resources,
                    ..runnable
                }),
                other => other.ok_or_else(|| unfit(&format!("it is {player}, of {game}")))?,
            },
        };
        let own = env
            .into_iter()
            .map(|pair| (pair, false))
            .chain(secrets.into_iter().map(|pair| (pair, true)));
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
        Ok((PlayerSpec::Stored(label), choice))
    }
}
