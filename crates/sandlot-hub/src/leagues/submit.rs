//! Entering a league.

use axum::extract::Path;
use sandlot_run::store::Store;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{League, Status, find, tables};
use crate::Hub;
use crate::accounts::{Account, User};
use crate::web::{Answer, Body, Json, Origin, Problem};

/// For one user, so that nobody can fill the queue.
const MOST_PENDING: i64 = 5;

/// The body of a submission.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(description = "")]
pub struct NewSubmission {
    /// The league to enter.
    #[schemars(description = "")]
    pub league_id: String,
    /// The version that enters it.
    #[schemars(description = "")]
    pub policy_version_id: String,
}

/// The answer to a submission.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(description = "")]
pub struct Submission {
    /// The entrant's id.
    #[schemars(description = "")]
    pub id: String,
    /// Whether it is in play.
    #[schemars(description = "")]
    pub status: Status,
    /// When it was first submitted, in RFC 3339.
    #[schemars(description = "")]
    pub created_at: String,
    #[serde(default)]
    league: Value,
    #[serde(default)]
    policy_version: Value,
}

fn for_coworld(league: &League, origin: &str) -> Value {
    let League {
        id,
        name,
        game,
        created_at,
        ..
    } = league;
    json!({
        "id": id, "name": name, "created_at": created_at,
        "participation_url": format!("{origin}/leagues/{id}"), "forum_markdown_url": null, "wiki_markdown_url": null,
        "game": {"id": game, "name": game, "created_at": created_at},
    })
}

pub async fn league(
    hub: Hub,
    Origin(origin): Origin,
    Path(id): Path<String>,
) -> Answer<Json<Value>> {
    hub.read(move |store| Ok(Json(for_coworld(&find(store, &id)?, &origin))))
        .await
}

/// Submitting a version again changes nothing, unless it was rejected.
pub async fn submit(
    hub: Hub,
    User(user): User,
    Origin(origin): Origin,
    Body(new): Body<NewSubmission>,
) -> Answer<Json<Submission>> {
    hub.write(move |store| enter(store, &user, &new, &origin).map(Json))
        .await
}

fn enter(store: &Store, user: &Account, new: &NewSubmission, origin: &str) -> Answer<Submission> {
    let league = find(store, &new.league_id)?;
    let policy = store.policy_of(user.id, &new.policy_version_id)?;
    let policy = policy.ok_or_else(|| Problem::unknown("policy of yours"))?;
    if league.is_closed {
        return Err(Problem::new(409, "this league is closed"));
    }
    let label = format!("{}/{}", user.name, policy.label());
    let entered = tables::entrants::submit(store, &league.id, &policy.id, user.id, &label)?;
    // This error undoes the submission too.
    if tables::entrants::count_pending_of(store, user.id)? > MOST_PENDING {
        let message = format!("{MOST_PENDING} versions of yours are waiting to be certified");
        return Err(Problem::too_many(message, 30));
    }
    Ok(Submission {
        league: for_coworld(&league, origin),
        policy_version: json!({
            "id": policy.id,
            "version": policy.version,
            "policy": {"id": policy.id, "name": policy.name},
        }),
        ..entered.ok_or_else(|| Problem::unknown("submission"))?
    })
}
