//! Leagues: a game, the policies that were submitted to it, and the pairs that they play.

mod board;
pub mod entrants;
mod episodes;
mod history;
mod pages;
mod pairs;
mod record;
mod submit;
mod tables;
mod worker;

use std::path::PathBuf;
use std::sync::Arc;

pub(super) use board::Boards;
pub(super) use pages::how_to_enter;
pub use record::{Check, Entry, Record, Status};
use sandlot_base::error::{AtPath, Error, Result};
use sandlot_certify as certify;
use sandlot_certify::{Step, Verdict};
use sandlot_core::referee::seconds;
use sandlot_io::files;
use sandlot_run::episode::{Control, Origin, Source, UncheckedManifest};
use sandlot_run::plan::{
    Confinement, EngineCache, EpisodeSpec, Options, Plan, PlayerSpec, Runtime,
};
use sandlot_run::registry::Installation;
use sandlot_run::store::{PolicyName, Store};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
pub use submit::{NewSubmission, Submission};
pub(super) use tables::entrants::withdraw;
use tables::leagues::StoredManifest;
pub use tables::leagues::all;
pub(super) use tables::leagues::count;
pub(super) use worker::work;

use crate::uploads::wire;
use crate::web::{Answer, Api, Json, Problem};
use crate::{Hub, llm_budgets};

/// A game, and the terms on which policies meet in it.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[schemars(description = "")]
pub struct League {
    /// What users give to `submit --league`.
    #[schemars(description = "")]
    pub id: String,
    /// Its title on pages.
    #[schemars(description = "")]
    pub name: String,
    /// The game's name.
    #[schemars(description = "")]
    pub game: String,
    /// How it is played.
    #[schemars(description = "")]
    pub terms: Terms,
    /// It takes no more submissions, and plays no more.
    #[schemars(description = "")]
    pub is_closed: bool,
    /// In RFC 3339.
    #[schemars(description = "")]
    pub created_at: String,
}

/// How a league is played.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[schemars(description = "")]
pub struct Terms {
    /// `None` is the certification fixture.
    #[schemars(description = "")]
    pub variant: Option<String>,
    /// Overrides of the variant's config.
    #[schemars(with = "Vec<Vec<Value>>")]
    pub settings: Vec<(String, Value)>,
    /// How many pairs of episodes every two entrants play.
    pub pairs: u32,
    /// How many versions one user may have in play. One more retires their oldest.
    pub entries: u32,
    /// The limit for each wait: a game's start, and a game.
    #[schemars(description = "")]
    pub timeout_seconds: u32,
    /// Whether policies have a way out of their network.
    #[schemars(description = "")]
    pub allows_internet: bool,
    /// The slots of one side. If empty, the even ones.
    pub team: Vec<usize>,
}

pub(super) fn routes() -> Api<Boards> {
    Api::default()
        .get(
            &format!("{}/{{id}}", wire::LEAGUES),
            "A league, as coworld reads it",
            submit::league,
        )
        .post(
            wire::SUBMISSIONS,
            "Enter a version of yours in a league",
            submit::submit,
        )
        .get("/api/leagues", "All leagues", async |hub: Hub| {
            hub.read(|store| Ok(Json(all(store)?))).await
        })
        .get("/api/leagues/{id}", "A league's leaderboard", board::json)
        .get(
            "/api/policies/{id}",
            "A policy's record; with its owner's token, also its certification",
            record::json,
        )
        .get("/api/episodes/{id}", "An episode", episodes::json)
        .get(
            "/api/episodes/{id}/replay",
            "An episode's replay, as the game wrote it",
            episodes::replay,
        )
        .get(
            "/api/episodes/{id}/logs/{slot}",
            "What your policy printed in an episode",
            episodes::log,
        )
        .get(
            "/api/episodes/{id}/llm-calls/{slot}",
            "Your policy's calls to language models in an episode, as lines of JSON",
            episodes::llm_calls,
        )
        .get(
            "/api/llm-budget",
            "What your policies may spend on language models, and have spent",
            llm_budgets::json,
        )
        .get("/leagues/{id}", "A leaderboard as a page", pages::board)
        .get(
            "/policies/versions/{id}",
            "A record as a page",
            pages::record,
        )
        .get("/episodes/{id}", "An episode as a page", pages::episode)
        .get(
            "/episodes/{id}/viewer",
            "The replay of a bundled game, playing",
            pages::viewer,
        )
}

fn find(store: &Store, id: &str) -> Answer<League> {
    tables::leagues::find(store, id)?.ok_or_else(|| Problem::unknown("league"))
}

fn unknown(id: &str) -> Error {
    Error::input(format!("there is no league {id}")).hint("`sandlot admin league list` shows them")
}

impl Terms {
    /// What every episode of the league has in common, its certifications included.
    fn confined(&self) -> EpisodeSpec {
        let confinement = Some(Confinement {
            allows_internet: self.allows_internet,
        });
        let options = Options {
            timeout: seconds(self.timeout_seconds.into()),
            confinement,
            ..Options::default()
        };
        EpisodeSpec {
            runtime: Some(Runtime::Docker),
            seeds_needed: 1,
            options,
            ..EpisodeSpec::default()
        }
    }

    fn ranked(&self) -> EpisodeSpec {
        EpisodeSpec {
            variant: self.variant.clone(),
            settings: self.settings.clone(),
            draws_its_seed: true,
            ..self.confined()
        }
    }

    fn certification(
        &self,
        spec: EpisodeSpec,
        player: Option<PlayerSpec>,
        output: PathBuf,
    ) -> certify::Settings {
        certify::Settings {
            budget: spec.options.timeout * 5,
            reuse_containers: player.is_none(),
            spec,
            player,
            output,
            fixtures: None,
            update_snapshots: false,
            check_sources: false,
            strict: false,
            required: Vec::new(),
            only: Vec::new(),
            jobs: None,
        }
    }
}

impl League {
    fn manifest(&self, store: &Store, installation: &Installation) -> Result<UncheckedManifest> {
        let (text, origin) = match tables::leagues::manifest(store, &self.id)? {
            Some(StoredManifest { path, text }) => {
                (text, path.map_or(Origin::Download, Origin::File))
            }
            None => (
                installation.games.require(&self.game)?.manifest_text(),
                Origin::Bundled,
            ),
        };
        Ok(UncheckedManifest {
            name: self.game.clone(),
            given: self.game.clone(),
            text,
            origin,
            installation: installation.clone(),
        })
    }
}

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

/// Certifies the game as the league will run it, and makes the league if it passes.
pub async fn create(
    store: &Store,
    manifest: &UncheckedManifest,
    new: NewLeague,
    control: &Control,
    show: &dyn Fn(&Step),
) -> Result<(Verdict, Option<League>)> {
    let NewLeague {
        id,
        name,
        mut terms,
        mut house,
    } = new;
    PolicyName::check(&id).map_err(|_| {
        Error::input(format!("`{id}` cannot be a league's id"))
            .hint("give --id up to 64 letters, digits, `.`, `_` and `-`")
    })?;
    if find(store, &id).is_ok() {
        return Err(Error::input(format!("there is a league {id} already"))
            .hint("give this one another --id"));
    }
    let source = Arc::new(Source::read(manifest)?);
    terms.variant = terms.variant.or(source.default_variant());
    let seated = terms.ranked().bundled_players(&source.manifest)?;
    sandlot_run::contest::lineup::team(seated.len(), &terms.team)?;
    house.extend(seated.first().filter(|_| house.is_empty()).cloned());
    house.sort_by_key(PlayerSpec::to_string);
    house.dedup();
    let (engine_cache, quiet) = (EngineCache::default(), Control::quiet(&control.stop));
    for player in &house {
        let spec = EpisodeSpec {
            players: vec![player.clone(); seated.len()],
            ..terms.ranked()
        };
        let plan = Plan::new(source.clone(), spec, &engine_cache, &quiet).await?;
        if plan.is_used_from_here()
            || matches!(player, PlayerSpec::Stored(_) | PlayerSpec::Drill(_))
        {
            return Err(Error::input(format!("`{player}` cannot be a house player"))
                .hint("name one of the game's players, or an image"));
        }
    }
    let output = super::folder_of(store).join("certifications").join(&id);
    let verdict = certify::certify(
        manifest,
        &terms.certification(terms.confined(), None, output),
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
    let text = manifest.text.clone();
    let stored =
        (!matches!(manifest.origin, Origin::Bundled)).then_some(StoredManifest { path, text });
    store.change(|| {
        let (name, game) = (name.as_ref().unwrap_or(&id), &source.manifest.game.name);
        tables::leagues::add(store, &id, name, game, &terms, stored.as_ref())?;
        for player in &house {
            tables::entrants::add_house_player(store, &id, &player.to_string())?;
        }
        Ok::<_, Error>(())
    })?;
    Ok((verdict, find(store, &id).ok()))
}

/// It takes no more submissions and plays no more pairs. Its pages stay.
pub fn close(store: &Store, id: &str) -> Result<()> {
    if !store.change(|| tables::leagues::close(store, id))? {
        return Err(unknown(id));
    }
    Ok(())
}
