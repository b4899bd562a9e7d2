//! Opening a league.

use std::sync::Arc;

use sandlot_base::error::{AtPath, Error, Result};
use sandlot_base::{json, text};
use sandlot_certify::{self as certify, Step, Verdict};
use sandlot_io::files;
use sandlot_manifest::{Manifest, Mode};
use sandlot_run::episode::{Control, Origin, Source, UncheckedManifest};
use sandlot_run::plan::{EngineCache, EpisodeSpec, Plan, PlayerSpec, Runtime};
use sandlot_run::registry::Registry;
use sandlot_run::store::{PolicyName, Store};

use super::{League, Terms, certification, find, tables, unknown};
use crate::games::{self, Game};

/// A league as its operator asks for it.
pub struct NewLeague {
    /// What users will give to `submit --league`.
    pub id: String,
    /// Its title on pages, if that is not its id.
    pub name: Option<String>,
    /// How it is played.
    pub terms: Terms,
    /// The game's own players that take part. If empty, its first.
    pub house: Vec<PlayerSpec>,
}

impl NewLeague {
    /// Fills in what was left open, and gives the number of slots.
    fn complete(&mut self, store: &Store, manifest: &Manifest) -> Result<usize> {
        let id = &self.id;
        PolicyName::check(id).map_err(|_| {
            Error::input(format!("`{id}` cannot be a league's id"))
                .hint("give --id up to 64 letters, digits, `.`, `_` and `-`")
        })?;
        if find(store, id).is_ok() {
            return Err(Error::input(format!("there is a league {id} already"))
                .hint("give this one another --id"));
        }
        let usual = manifest
            .variants
            .iter()
            .map(|variant| variant.id.clone())
            .find(|id| id == "default");
        self.terms.variant = self.terms.variant.take().or(usual);
        let seated = self.terms.spec().confined().bundled_players(manifest)?;
        sandlot_run::contest::lineup::team(seated.len(), &self.terms.team)?;
        self.house
            .extend(seated.first().filter(|_| self.house.is_empty()).cloned());
        self.house.sort_by_key(PlayerSpec::to_string);
        self.house.dedup();
        Ok(seated.len())
    }

    /// Call this within a change.
    fn add(&self, store: &Store, game_id: &str) -> Result<League> {
        tables::leagues::add(
            store,
            &self.id,
            self.name.as_ref().unwrap_or(&self.id),
            game_id,
            &self.terms,
        )?;
        for player in &self.house {
            tables::entrants::add_house_player(store, &self.id, &player.to_string())?;
        }
        tables::leagues::find(store, &self.id)?.ok_or_else(|| unknown(&self.id))
    }
}

fn no_house_player(player: &PlayerSpec, hint: &str) -> Error {
    Error::input(format!("`{player}` cannot be a house player")).hint(hint)
}

/// Makes a league for a game that a user has uploaded. It will follow the canonical version.
pub fn create_for_upload(store: &Store, game: &Game, mut new: NewLeague) -> Result<League> {
    if game.state != games::State::Certified || !game.is_public {
        let (name, version) = (&game.name, &game.version);
        return Err(
            Error::input(format!("{name}:{version} is not a public, certified game"))
                .hint(format!("`sandlot status {}` says how it stands", game.id)),
        );
    }
    let manifest = game.checked()?;
    new.complete(store, &manifest)?;
    if let Some(player) = new
        .house
        .iter()
        .find(|player| manifest.player(&player.to_string()).is_none())
    {
        return Err(no_house_player(player, "name one of the game's players"));
    }
    store.change(|| new.add(store, &game.id))
}

/// Certifies the game as the league will run it, and makes the league if it passes.
pub async fn create(
    store: &Store,
    manifest: &UncheckedManifest,
    mut new: NewLeague,
    control: &Control,
    show: &dyn Fn(&Step),
) -> Result<(Verdict, Option<League>)> {
    let source = Arc::new(Source::read(manifest)?);
    let slots = new.complete(store, &source.manifest)?;
    let spec = EpisodeSpec {
        runtime: Some(Runtime::Docker),
        ..new.terms.spec().confined()
    };
    let (engine_cache, quiet) = (EngineCache::default(), Control::quiet(&control.stop));
    for player in &new.house {
        let spec = EpisodeSpec {
            players: vec![player.clone(); slots],
            draws_its_seed: true,
            ..spec.clone()
        };
        let plan = Plan::new(source.clone(), spec, &engine_cache, &quiet).await?;
        if plan.is_used_from_here()
            || matches!(player, PlayerSpec::Stored(_) | PlayerSpec::Drill(_))
        {
            return Err(no_house_player(
                player,
                "name one of the game's players, or an image",
            ));
        }
    }

    let output = crate::folder_of(store).join("certifications").join(&new.id);
    let fixture = EpisodeSpec {
        variant: None,
        settings: Vec::new(),
        ..spec
    };
    let verdict = certify::certify(
        manifest,
        &certification(fixture, None, output),
        control,
        show,
    )
    .await?;
    if !verdict.passed || control.stop.is_cancelled() {
        return Ok((verdict, None));
    }
    let path = match &manifest.origin {
        Origin::File(path) => Some(files::absolute(path)?.canonicalize().at("find", path)?),
        _ => None,
    };
    let league = store.change(|| {
        let game = &source.manifest.game;
        if matches!(manifest.origin, Origin::Bundled) {
            return add_for_bundled(store, manifest.installation.games, &game.name, &new);
        }
        let id = games::tables::add_operators(
            store,
            [&game.name, &game.version, &manifest.text],
            path.as_deref(),
        )?;
        new.add(store, &id)
    })?;
    Ok((verdict, Some(league)))
}

fn add_for_bundled(
    store: &Store,
    registry: Registry,
    name: &str,
    new: &NewLeague,
) -> Result<League> {
    games::tables::add_bundled(store, registry)?;
    new.add(store, &games::tables::bundled_id(name))
}

/// Makes a league for a bundled game with no certification, where there is no engine to run one.
pub fn create_for_bundled(
    store: &Store,
    registry: Registry,
    name: &str,
    mut new: NewLeague,
) -> Result<League> {
    let game = registry.require(name)?;
    let text = game.manifest_text();
    new.complete(
        store,
        &Manifest::from_value(json::parse(name, &text)?, name, &text, Mode::Tolerant)?,
    )?;
    let pure = game.rules.pure_policies();
    if let Some(player) = new
        .house
        .iter()
        .find(|player| !pure.contains(&&*player.to_string()))
    {
        return Err(no_house_player(
            player,
            &format!("with no engine here, name one of {}", text::list(pure)),
        ));
    }
    store.change(|| add_for_bundled(store, registry, name, &new))
}
