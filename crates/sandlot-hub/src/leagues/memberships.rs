//! Entrants as `coworld` reads them: each is a submission, and once admitted also a membership.

use axum::extract::Path;
use sandlot_base::text;
use sandlot_run::store::Store;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::tables::entrants::Enrolled;
use super::{Check, League, Status, coworld, find, tables};
use crate::Hub;
use crate::access::Audience;
use crate::accounts::{Caller, User};
use crate::observatory::{Listing, MEMBERSHIP, Params, number_in, without_markup};
use crate::web::{Answer, Body, Json, Origin, Problem};

const MOST_AT_ONCE: i64 = 1000;

#[derive(Deserialize, JsonSchema)]
pub struct Retirement {
    reason: Option<String>,
}

fn was_admitted(entrant: &Enrolled) -> bool {
    let checks = entrant.report.as_deref();
    // One that was withdrawn while it waited has no report, and neither has one of the game's own.
    entrant.status == Status::Active
        || entrant.status == Status::Retired && (checks.is_some() || entrant.policy.is_none())
}

/// What a submission and a membership have in common.
fn facts(entrant: &Enrolled, league: &League, origin: &str) -> Value {
    json!({
        "league": coworld::shown(league, origin),
        "policy_version": coworld::version(&entrant.seat()),
        "player": coworld::player(&entrant.seat()),
        "created_at": entrant.created_at,
    })
}

fn membership(entrant: &Enrolled, league: &League, origin: &str) -> Value {
    let (status, substatus) = match entrant.status {
        Status::Active => ("competing", "active"),
        _ => ("disqualified", "inactive"),
    };
    let mut shown = facts(entrant, league, origin);
    shown["id"] = format!("{MEMBERSHIP}{}", entrant.id).into();
    shown["status"] = status.into();
    shown["substatus"] = substatus.into();
    shown["is_champion"] = entrant.is_champion.into();
    shown["division"] = coworld::division(league, origin);
    shown["notes"] = entrant.notes.as_deref().map(without_markup).into();
    shown
}

fn submission(entrant: &Enrolled, league: &League, origin: &str, caller: &Caller) -> Value {
    let mut shown = facts(entrant, league, origin);
    shown["id"] = entrant.id.to_string().into();
    if was_admitted(entrant) {
        shown["status"] = "placed".into();
        shown["league_policy_membership_id"] = format!("{MEMBERSHIP}{}", entrant.id).into();
    } else {
        shown["status"] = if entrant.status == Status::Pending {
            "pending"
        } else {
            "rejected"
        }
        .into();
        let findings = entrant
            .report
            .as_ref()
            .filter(|_| caller.is_in(Audience::OwnerAndOperator(entrant.owner)));
        shown["notes"] = findings
            .map(|checks| without_markup(&Vec::from_iter(Check::causes(checks)).join("\n")))
            .into();
    }
    shown
}

/// Lists those that fit the query and that `is_wanted`.
fn listing(
    store: &Store,
    caller: &Caller,
    params: &Params,
    is_wanted: impl Fn(&Enrolled) -> bool,
    show: impl Fn(&Enrolled, &League) -> Value,
) -> Answer<Listing> {
    let (league, limit) = (
        coworld::chosen(store, params)?,
        params.limit(MOST_AT_ONCE, MOST_AT_ONCE)?,
    );
    let owner = caller
        .0
        .as_ref()
        .map(|user| user.id)
        .filter(|_| params.is_true("mine"));
    let fits = |entrant: &Enrolled| {
        let identity = entrant.seat().identity();
        let allows = |name, own: &str| params.text(name).is_none_or(|wanted| wanted == own);
        allows("player_id", &identity.player_id)
            && allows("policy_version_id", &identity.policy_version_id)
    };
    let entrants = tables::entrants::matching(
        store,
        league.as_ref().map(|it| &*it.id),
        owner,
        params.before()?,
    )?;
    let mut rows = Vec::new();
    for entrant in entrants
        .iter()
        .filter(|it| is_wanted(it) && fits(it))
        .take(limit as usize + 1)
    {
        rows.push((entrant.id, show(entrant, &find(store, &entrant.league)?)));
    }
    Ok(Listing::of(rows, limit))
}

pub async fn submissions(
    hub: Hub,
    user: User,
    Origin(origin): Origin,
    params: Params,
) -> Answer<Listing> {
    let caller = Caller::from(user);
    hub.read(move |store| {
        let show =
            |entrant: &Enrolled, league: &League| submission(entrant, league, &origin, &caller);
        listing(
            store,
            &caller,
            &params,
            |entrant| entrant.policy.is_some(),
            show,
        )
    })
    .await
}

pub async fn list(hub: Hub, user: User, Origin(origin): Origin, params: Params) -> Answer<Listing> {
    hub.read(move |store| {
        let is_wanted = |entrant: &Enrolled| {
            was_admitted(entrant)
                && (entrant.status == Status::Active || !params.is_true("active_only"))
                && (entrant.is_champion || !params.is_true("champions_only"))
        };
        listing(
            store,
            &user.into(),
            &params,
            is_wanted,
            |entrant, league| membership(entrant, league, &origin),
        )
    })
    .await
}

pub async fn retire(
    hub: Hub,
    user: User,
    Origin(origin): Origin,
    Path(id): Path<String>,
    Body(given): Body<Retirement>,
) -> Answer<Json<Value>> {
    hub.write(move |store| {
        let entrant =
            tables::entrants::with_id(store, number_in(&id, MEMBERSHIP))?.filter(was_admitted);
        let entrant = entrant.ok_or_else(|| Problem::unknown("membership"))?;
        Caller::from(user).must_be_in(Audience::OwnerAndOperator(entrant.owner), "retire it")?;
        tables::entrants::retire(store, entrant.id)?;
        tables::entrants::add_notes(
            store,
            entrant.id,
            given.reason.map(|it| text::one_line(&it, 1000)).as_deref(),
        )?;
        Ok(Json(membership(
            &tables::entrants::find(store, entrant.id)?,
            &find(store, &entrant.league)?,
            &origin,
        )))
    })
    .await
}
