//! Entering and leaving a league.

use axum::extract::Path;
use sandlot_base::error::Result;
use sandlot_run::store::{Store, params};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{League, Status, find};
use crate::Hub;
use crate::accounts::User;
use crate::web::{Answer, Body, Json, Origin, Problem};

/// For one user, so that nobody can fill the queue.
const MOST_PENDING: i64 = 5;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct NewSubmission {
    pub league_id: String,
    pub policy_version_id: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Submission {
    pub id: String,
    pub status: Status,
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
    hub.write(move |store| {
        let league = find(store, &new.league_id)?;
        let policy = store.policy_of(user.id, &new.policy_version_id)?.ok_or_else(|| Problem::unknown("policy of yours"))?;
        if league.is_closed {
            return Err(Problem::new(409, "this league is closed"));
        }
        let enter = "INSERT INTO entrants (league, policy, owner, label, status) VALUES (?, ?, ?, ?, 'pending')
                     ON CONFLICT DO UPDATE SET status = 'pending', report = NULL WHERE status = 'rejected'";
        store.run(enter, params![league.id, policy.id, user.id, format!("{}/{}", user.name, policy.label())])?;
        if store.number("SELECT count(*) FROM entrants WHERE status = 'pending' AND owner = ?", [user.id])? > MOST_PENDING {
            return Err(Problem::too_many(format!("{MOST_PENDING} versions of yours are waiting to be certified"), 30));
        }
        let query = "SELECT CAST(id AS TEXT) AS id, status, created_at FROM entrants WHERE league = ? AND policy = ?";
        let entered = store.one(query, [&league.id, &policy.id])?.ok_or_else(|| Problem::unknown("submission"))?;
        let policy_version = json!({"id": policy.id, "version": policy.version, "policy": {"id": policy.id, "name": policy.name}});
        Ok(Json(Submission { league: for_coworld(&league, &origin), policy_version, ..entered }))
    })
    .await
}

/// Makes an entrant meet all the others, and retires its owner's oldest if they have too many.
pub fn admit(store: &Store, entrant: i64) -> Result<()> {
    let surplus = "SELECT old.id FROM entrants old JOIN entrants new USING (league, owner)
                   WHERE new.id = ?1 AND old.status = 'active' ORDER BY old.id DESC
                   LIMIT -1 OFFSET (SELECT terms ->> 'entries' - 1 FROM leagues JOIN entrants ON league = leagues.id WHERE entrants.id = ?1)";
    store
        .all(surplus, [entrant])?
        .into_iter()
        .try_for_each(|old| retire(store, old))?;
    let meet = "INSERT INTO pairings (one, other) SELECT new.id, old.id FROM entrants old JOIN entrants new USING (league)
                WHERE new.id = ? AND old.status = 'active'";
    store.run(meet, [entrant])?;
    store.run(
        "UPDATE entrants SET status = 'active' WHERE id = ?",
        [entrant],
    )?;
    revise(store, entrant)
}

pub fn retire(store: &Store, entrant: i64) -> Result<()> {
    store.run(
        "UPDATE entrants SET status = 'retired' WHERE id = ? AND status != 'rejected'",
        [entrant],
    )?;
    store.run(
        "UPDATE pairings SET is_due = 0 WHERE one = ?1 OR other = ?1",
        [entrant],
    )?;
    revise(store, entrant)
}

/// Takes a policy out of every league that is still open.
pub fn withdraw(store: &Store, policy: &str) -> Result<()> {
    let query = "SELECT entrants.id FROM entrants JOIN leagues ON leagues.id = league WHERE policy = ? AND NOT is_closed";
    store
        .all(query, [policy])?
        .into_iter()
        .try_for_each(|entrant| retire(store, entrant))
}

/// Notes that the leaderboard of this entrant's league has changed.
pub fn revise(store: &Store, entrant: i64) -> Result<()> {
    store.run("UPDATE leagues SET revision = revision + 1 WHERE id = (SELECT league FROM entrants WHERE id = ?)", [entrant]).map(drop)
}
