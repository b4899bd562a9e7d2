//! A league's episodes as they are stored and shown.

use axum::extract::Path;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use sandlot_run::episode::{Failure, Party};
use sandlot_run::store::Store;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::tables;
use crate::accounts::{Caller, User};
use crate::jobs::files::File;
use crate::web::{Answer, Json, Problem};
use crate::{Hub, jobs};

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Episode {
    pub id: i64,
    pub league: String,
    pub game: String,
    pub entrants: [Named; 2],
    /// Which of these two's pairs it belongs to, from 1.
    pub pair: u32,
    pub outcome: Outcome,
    pub created_at: String,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Named {
    pub label: String,
    /// The version's id; null for one of the game's own players.
    pub policy: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Outcome {
    pub seed: Option<i64>,
    /// For each slot, which of the two entrants sat in it.
    pub sides: Vec<usize>,
    pub scores: Option<Vec<f64>>,
    pub fallbacks: Option<Vec<u64>>,
    pub fault: Option<Fault>,
    /// The first entrant's: 2 for a win, 1 for a draw. Null if the pair is void.
    pub half_points: Option<usize>,
    /// What chance added to the first entrant's points, where a win is 1. Null if the pair is void,
    /// or the game has no value function.
    #[serde(default)]
    pub luck: Option<f64>,
    /// Those of the two entrants that never connected, or fell back on half of their asks.
    #[serde(default)]
    pub hardly_played: Vec<usize>,
    /// Equal for equal replays; null for a bundled game.
    #[serde(default)]
    pub replay_digest: Option<String>,
}

/// What everyone may know of a failure. The rest is in the slot's log.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Fault {
    pub error_type: String,
    #[schemars(with = "String")]
    pub party: Party,
    pub slot: Option<usize>,
}

impl Fault {
    pub fn of(failure: &Failure) -> Self {
        Self {
            error_type: failure.error_type.to_string(),
            party: failure.party,
            slot: failure.slot,
        }
    }
}

pub fn find(store: &Store, id: i64) -> Answer<Episode> {
    tables::episodes::find(store, id)?.ok_or_else(|| Problem::unknown("episode"))
}

/// An episode that counts in a league, which everyone may see, as the executor has it.
pub fn stored(store: &Store, id: i64) -> Answer<jobs::episodes::Episode> {
    Caller(None).sees(jobs::episodes::find(store, id)?)
}

pub async fn json(hub: Hub, Path(id): Path<i64>) -> Answer<Json<Episode>> {
    hub.read(move |store| find(store, id).map(Json)).await
}

pub async fn replay(hub: Hub, Path(id): Path<i64>) -> Answer<Response> {
    let name = format!("attachment; filename=episode-{id}.replay");
    let replay = hub
        .read(move |store| File::Replay.read(store, &stored(store, id)?))
        .await?;
    Ok(([(CONTENT_DISPOSITION, name)], replay).into_response())
}

pub async fn log(hub: Hub, user: User, Path((id, slot)): Path<(i64, u16)>) -> Answer<Response> {
    own_file(&hub, user, id, File::Log(slot.into()), "log of yours").await
}

pub async fn llm_calls(
    hub: Hub,
    user: User,
    Path((id, slot)): Path<(i64, u16)>,
) -> Answer<Response> {
    own_file(&hub, user, id, File::Calls(slot.into()), "slot of yours").await
}

/// A file of a slot in which the user's policy sat. `what` names it for anyone else.
async fn own_file(
    hub: &Hub,
    user: User,
    episode: i64,
    file: File,
    what: &'static str,
) -> Answer<Response> {
    let caller = Caller::from(user);
    let content = hub.read(move |store| {
        let episode = caller.sees(jobs::episodes::find(store, episode)?).ok();
        let own = episode.filter(|episode| caller.is_in(file.audience(episode)));
        file.read(store, &own.ok_or_else(|| Problem::unknown(what))?)
    });
    Ok((
        [(CONTENT_TYPE, "text/plain; charset=utf-8")],
        content.await?,
    )
        .into_response())
}
