//! Leagues: a game, the policies that were submitted to it, and the pairs that they play.

mod board;
mod coworld;
mod creation;
pub mod entrants;
mod episodes;
mod history;
mod memberships;
mod pages;
mod record;
mod rounds;
mod submit;
mod tables;

use std::path::PathBuf;

pub(super) use board::{Boards, champions};
pub use creation::{NewLeague, create, create_for_bundled, create_for_upload};
pub(super) use pages::how_to_enter;
pub use record::{Check, Entry, Record, Status};
pub(super) use rounds::{
    count_pair, follow_canonical, pairing_of, pending_seat, queue_what_is_due,
};
use sandlot_base::error::{Error, Result};
use sandlot_certify as certify;
use sandlot_run::plan::{EpisodeSpec, PlayerSpec};
use sandlot_run::store::Store;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
pub use submit::{NewSubmission, Submission};
pub(super) use tables::entrants::{field_of, is_in_play, settle, withdraw};
pub use tables::leagues::all;
pub(super) use tables::leagues::count;

use crate::jobs::Spec;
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
    /// The id of the version that is played.
    pub game_id: String,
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
    coworld::routes()
        .get(
            &format!("{}/{{id}}", wire::LEAGUES),
            "A league, as coworld reads it",
            coworld::league,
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

/// It also answers to `coworld`'s forms of its id, and of its division's.
pub(super) fn find(store: &Store, id: &str) -> Answer<League> {
    let bare = ["league_", "div_"]
        .iter()
        .find_map(|prefix| id.strip_prefix(prefix));
    let found = match tables::leagues::find(store, id)? {
        None => tables::leagues::find(store, bare.unwrap_or_default())?,
        found => found,
    };
    found.ok_or_else(|| Problem::unknown("league"))
}

fn unknown(id: &str) -> Error {
    Error::input(format!("there is no league {id}")).hint("`sandlot admin league list` shows them")
}

impl Terms {
    /// What every episode of the league has in common.
    pub(super) fn spec(&self) -> Spec {
        Spec {
            variant: self.variant.clone(),
            settings: self.settings.clone(),
            timeout_seconds: self.timeout_seconds,
            allows_internet: self.allows_internet,
            ..Spec::default()
        }
    }
}

/// How a hub certifies a game, or with `player` a policy.
pub(super) fn certification(
    spec: EpisodeSpec,
    player: Option<PlayerSpec>,
    output: PathBuf,
) -> certify::Settings {
    certify::Settings {
        budget: spec.options.timeout * 5,
        reuse_containers: true,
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

/// It takes no more submissions and plays no more pairs. Its pages stay.
pub fn close(store: &Store, id: &str) -> Result<()> {
    if !store.change(|| tables::leagues::close(store, id))? {
        return Err(unknown(id));
    }
    Ok(())
}
