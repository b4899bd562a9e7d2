//! Entering a league.

use sandlot_run::store::Store;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Status, coworld, find, tables};
use crate::Hub;
use crate::accounts::{Account, User};
use crate::jobs::Seat;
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
        league: coworld::league_called(&new.league_id, &league, origin),
        policy_version: coworld::version(&Seat {
            policy: Some(policy.id),
            ..Seat::house(&label)
        }),
        ..entered.ok_or_else(|| Problem::unknown("submission"))?
    })
}
