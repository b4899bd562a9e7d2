//! Leagues, their divisions and their rounds, as `coworld` reads them. A league has one division.

use std::collections::BTreeMap;

use axum::extract::Path;
use sandlot_base::json;
use sandlot_run::store::Store;
use serde_json::{Value, json};

use super::board::{self, Boards};
use super::{League, all, find, memberships, tables};
use crate::jobs::{self, Job, Kind, Seat};
use crate::observatory::{Listing, Params, ROUND, number_in, path, without_markup};
use crate::uploads::wire;
use crate::web::{Answer, Api, Json, Origin, Problem};
use crate::{Feature, Hub};

pub fn routes() -> Api<Boards> {
    Api::default()
        .get(wire::LEAGUES, "All leagues, as coworld reads them", leagues)
        .get(
            &path("leagues/{id}/division-ladder"),
            "A league's one division, with its size",
            ladder,
        )
        .get(
            &path("divisions"),
            "The divisions of all leagues, or of `league_id`",
            divisions,
        )
        .get(&path("divisions/{id}"), "A division", one_division)
        .get(
            &path("divisions/{id}/leaderboard"),
            "Its entrants by rating",
            leaderboard,
        )
        .get(&path("rounds"), "Rounds, newest first", rounds)
        .get(&path("rounds/{id}"), "A round with its results", one_round)
        .get(
            wire::SUBMISSIONS,
            "Submissions, newest first",
            memberships::submissions,
        )
        .get(
            &path("league-policy-memberships"),
            "Entrants that were admitted, newest first",
            memberships::list,
        )
        .post(
            &path("league-policy-memberships/{id}/retire"),
            "Take an entrant of yours out of play",
            memberships::retire,
        )
}

/// A league under the id that it was asked for by.
pub fn league_called(id: &str, league: &League, origin: &str) -> Value {
    let League {
        game,
        game_id,
        created_at,
        ..
    } = league;
    json!({
        "id": id,
        "name": without_markup(&league.name),
        "created_at": created_at,
        "public": true,
        "participation_url": format!("{origin}/leagues/{}", league.id),
        "forum_markdown_url": null,
        "wiki_markdown_url": null,
        "game": {"id": game, "name": without_markup(game), "coworld_id": game_id, "coworld_name": game, "created_at": created_at},
    })
}

/// `coworld results` takes only an id with this prefix.
pub fn shown(league: &League, origin: &str) -> Value {
    league_called(&format!("league_{}", league.id), league, origin)
}

pub fn division(league: &League, origin: &str) -> Value {
    json!({
        "id": format!("div_{}", league.id),
        "name": without_markup(&league.name),
        "level": 1,
        "type": "competition",
        "hidden": false,
        "league": shown(league, origin),
        "created_at": league.created_at,
    })
}

pub fn version(seat: &Seat) -> Value {
    let it = seat.identity();
    json!({"id": it.policy_version_id, "version": it.version, "policy": {"id": it.policy_id, "name": it.policy_name}})
}

pub fn player(seat: &Seat) -> Value {
    let it = seat.identity();
    json!({"id": it.player_id, "name": it.player_name})
}

/// The league that a query names, by its own id or its division's.
pub fn chosen(store: &Store, params: &Params) -> Answer<Option<League>> {
    params
        .text("league_id")
        .or(params.text("division_id"))
        .map(|id| find(store, id))
        .transpose()
}

fn chosen_or_all(store: &Store, params: &Params) -> Answer<Vec<League>> {
    Ok(match chosen(store, params)? {
        Some(league) => vec![league],
        None => all(store)?,
    })
}

pub async fn league(
    hub: Hub,
    Origin(origin): Origin,
    Path(id): Path<String>,
) -> Answer<Json<Value>> {
    hub.read(move |store| Ok(Json(league_called(&id, &find(store, &id)?, &origin))))
        .await
}

async fn leagues(hub: Hub, Origin(origin): Origin) -> Answer<Json<Vec<Value>>> {
    hub.read(move |store| {
        Ok(Json(
            all(store)?
                .iter()
                .map(|league| shown(league, &origin))
                .collect(),
        ))
    })
    .await
}

async fn ladder(
    hub: Hub,
    Origin(origin): Origin,
    Path(id): Path<String>,
) -> Answer<Json<Vec<Value>>> {
    hub.read(move |store| {
        let league = find(store, &id)?;
        let mut step = division(&league, &origin);
        step["member_count"] = tables::entrants::active_in(store, &league.id)?.len().into();
        Ok(Json(vec![step]))
    })
    .await
}

async fn divisions(hub: Hub, Origin(origin): Origin, params: Params) -> Answer<Json<Vec<Value>>> {
    let leagues = hub.read(move |store| chosen_or_all(store, &params)).await?;
    Ok(Json(
        leagues
            .iter()
            .map(|league| division(league, &origin))
            .collect(),
    ))
}

async fn one_division(
    hub: Hub,
    Origin(origin): Origin,
    Path(id): Path<String>,
) -> Answer<Json<Value>> {
    hub.read(move |store| Ok(Json(division(&find(store, &id)?, &origin))))
        .await
}

async fn leaderboard(boards: Feature<Boards>, id: Path<String>) -> Answer<Json<Vec<Value>>> {
    let row = |standing: board::Standing| {
        let label = without_markup(&standing.entrant.label);
        let identity = Seat {
            policy: standing.entrant.policy,
            ..Seat::house(&label)
        }
        .identity();
        json!({
            "rank": standing.rank,
            "player_id": identity.player_id,
            // A player may have several versions in play.
            "player_name": label,
            "policy_version_id": identity.policy_version_id,
        "score": standing.rating.unwrap_or_default(),
        "adjusted": standing.adjusted,
            "rounds_played": standing.rounds,
        })
    };
    Ok(Json(
        board::json(boards, id)
            .await?
            .0
            .standings
            .into_iter()
            .map(row)
            .collect(),
    ))
}

fn round(hub: &Hub, job: &Job, league: &League, origin: &str) -> Value {
    json!({
        "id": job.public_id(),
        "round_number": job.number,
        "commissioner_key": "sandlot",
        "execution_backend": if hub.settings.terms.cluster.is_some() { "k8s" } else { "docker" },
        "round_config": {},
        "status": job.status,
        "division": division(league, origin),
        "created_at": job.created_at,
        "started_at": job.started_at,
        "completed_at": job.completed_at,
        "error": job.error.as_deref().map(without_markup),
    })
}

async fn rounds(hub: Hub, Origin(origin): Origin, params: Params) -> Answer<Json<Value>> {
    let (reader, limit) = (hub.clone(), params.limit(25, 200)?);
    let status = params
        .text("status")
        .map(|word| json::typed(&word.into()))
        .transpose()
        .map_err(Problem::invalid)?;
    let list = move |store: &Store| {
        let (leagues, mut jobs) = (chosen_or_all(store, &params)?, Vec::new());
        for league in &leagues {
            let own = jobs::tables::rounds(store, &league.id, status, params.before()?, limit + 1)?;
            jobs.extend(own.into_iter().map(|job| (job, league)));
        }
        jobs.sort_by_key(|(job, _)| -job.id);
        Ok(Listing::of(
            jobs.iter()
                .map(|(job, league)| (job.id, round(&hub, job, league, &origin))),
            limit,
        )
        .into_page())
    };
    reader.read(list).await
}

async fn one_round(
    hub: Hub,
    Origin(origin): Origin,
    Path(id): Path<String>,
) -> Answer<Json<Value>> {
    let reader = hub.clone();
    let read = move |store: &Store| {
        let job = jobs::tables::of_kind(store, Kind::Round, number_in(&id, ROUND))?;
        let job = job.ok_or_else(|| Problem::unknown("round"))?;
        let league = find(store, job.league.as_deref().unwrap_or_default())?;
        let mut shown = round(&hub, &job, &league, &origin);
        shown["results"] = results(store, &job)?.into();
        Ok(Json(shown))
    };
    reader.read(read).await
}

/// Each entrant's share of the points in a round, best first.
fn results(store: &Store, round: &Job) -> Answer<Vec<Value>> {
    let mut half_points = BTreeMap::<i64, Vec<usize>>::new();
    for row in tables::episodes::of_round(store, round.id)? {
        if let Some(points) = row.outcome.half_points {
            half_points.entry(row.one).or_default().push(points);
            half_points.entry(row.other).or_default().push(2 - points);
        }
    }
    let share = |points: &[usize]| points.iter().sum::<usize>() as f64 / (2 * points.len()) as f64;
    let mut shares: Vec<_> = half_points
        .iter()
        .map(|(&entrant, points)| (entrant, share(points)))
        .collect();
    shares.sort_by(|one, other| other.1.total_cmp(&one.1));
    let result = |&(entrant, score): &(i64, f64)| {
        let seat = tables::entrants::find(store, entrant)?.seat();
        Ok(json!({
            "id": format!("{}_{entrant}", round.public_id()),
            "rank": 1 + shares.partition_point(|&(_, other)| other > score),
            "score": score,
            "policy_version": version(&seat),
            "player": player(&seat),
            "created_at": round.completed_at.as_ref().unwrap_or(&round.created_at),
        }))
    };
    shares.iter().map(result).collect()
}
