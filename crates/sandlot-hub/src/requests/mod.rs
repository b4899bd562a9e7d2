//! Requests: episodes that a user asks for. `coworld` calls them experience requests.

mod admission;
pub mod comparisons;
mod creation;
mod page;
mod roster;
mod watch;

use axum::extract::Path;
use sandlot_run::store::Store;
use serde_json::{Value, json};

use crate::Hub;
use crate::access::Audience;
use crate::accounts::{Caller, User};
use crate::episodes::Shapes;
use crate::jobs::{self, Job, Kind};
use crate::links::Link;
use crate::observatory::{Listing, Params, REQUEST, number_in, path, without_markup};
use crate::web::{Answer, Api, Json, Origin};

/// In one request of `coworld`'s. A comparison may have more, and shows only so many at once.
const MOST_EPISODES: i64 = 100;

pub fn routes() -> Api<()> {
    Api::default()
        .post(
            &path("experience-requests"),
            "Ask for episodes",
            creation::create,
        )
        .get(
            &path("experience-requests"),
            "Your requests, newest first",
            list,
        )
        .get(
            &path("experience-requests/{id}"),
            "A request with its episodes",
            one,
        )
        .get(
            &path("experience-requests/{id}/episodes"),
            "Only those episodes",
            episodes,
        )
        .post(
            &path("experience-requests/{id}/cancel"),
            "Cancel the episodes that have not begun",
            cancel,
        )
        .get(
            &path("episode-requests/changes"),
            "Wait for the episodes of the requests `ids` to change",
            watch::changes,
        )
        .post(
            comparisons::PATH,
            "Ask for rounds of episodes, each round on one seed",
            comparisons::create,
        )
        .get(
            &format!("{}/{{id}}/records", comparisons::PATH),
            "Their records, in order, after the episode `cursor`",
            comparisons::records,
        )
        .get(
            "/requests/{id}",
            "A request as a page, for whoever has its `key`",
            page::request,
        )
}

fn find(store: &Store, caller: &Caller, id: &str) -> Answer<Job> {
    caller.sees(jobs::tables::of_kind(
        store,
        Kind::Request,
        number_in(id, REQUEST),
    )?)
}

fn batch(hub: &Hub, origin: &str, job: &Job) -> Value {
    let text = |text: &Option<String>| text.as_deref().map(without_markup);
    json!({
        "id": job.public_id(),
        "status": job.status,
        "title": text(&job.spec.title),
        "description": text(&job.spec.description),
        "notes": text(&job.spec.notes),
        "requester": job.requester,
        "requester_user_id": job.requester,
        "private": job.is_private,
        "coworld_id": job.game,
        "coworld_name": job.game_name,
        "coworld_version": job.game_version,
        "variant_id": text(&job.spec.variant),
        "episode_count": job.episodes(),
        "pending_count": job.pending,
        "submitted_count": 0,
        "running_count": job.running,
        "completed_count": job.completed,
        "failed_count": job.failed,
        "cancelled_count": job.cancelled,
        "error": text(&job.error),
        "created_at": job.created_at,
        "started_at": job.started_at,
        "completed_at": job.completed_at,
        "page_url": format!("{origin}/requests/{}?key={}", job.public_id(), hub.links.key(Link::JobPage(job.id))),
    })
}

/// A request with its episodes.
async fn detail(hub: &Hub, origin: String, caller: Caller, id: String) -> Answer<Json<Value>> {
    let (reader, hub, shapes) = (hub, hub.clone(), Shapes::new(hub, origin));
    let read = move |store: &Store| {
        let job = find(store, &caller, &id)?;
        let mut shown = batch(&hub, &shapes.origin, &job);
        let episodes = jobs::episodes::of_job(store, job.id, 0, MOST_EPISODES)?;
        shown["episodes"] = episodes
            .iter()
            .map(|episode| shapes.whole(episode))
            .collect();
        Ok(Json(shown))
    };
    reader.read(read).await
}

async fn one(
    hub: Hub,
    user: User,
    Origin(origin): Origin,
    Path(id): Path<String>,
) -> Answer<Json<Value>> {
    detail(&hub, origin, user.into(), id).await
}

async fn episodes(
    hub: Hub,
    user: User,
    Origin(origin): Origin,
    Path(id): Path<String>,
) -> Answer<Json<Value>> {
    Ok(Json(
        detail(&hub, origin, user.into(), id).await?.0["episodes"].take(),
    ))
}

async fn list(
    hub: Hub,
    User(user): User,
    Origin(origin): Origin,
    params: Params,
) -> Answer<Json<Value>> {
    let (limit, before) = (params.limit(50, 1000)?, params.before()?);
    let jobs = hub
        .read(move |store| {
            Ok(jobs::tables::requests_of(
                store,
                user.id,
                before,
                limit + 1,
            )?)
        })
        .await?;
    Ok(Listing::of(
        jobs.iter().map(|job| (job.id, batch(&hub, &origin, job))),
        limit,
    )
    .into_page())
}

async fn cancel(
    hub: Hub,
    user: User,
    Origin(origin): Origin,
    Path(id): Path<String>,
) -> Answer<Json<Value>> {
    let caller = Caller::from(user);
    let (asking, cancelled) = (caller.clone(), id.clone());
    let cancel = move |store: &Store| {
        let job = find(store, &asking, &cancelled)?;
        asking.must_be_in(Audience::OwnerAndOperator(job.owner), "cancel it")?;
        jobs::tables::cancel(store, job.id)?;
        Ok(job.id)
    };
    let _ = hub.changed_jobs.send(hub.write(cancel).await?);
    detail(&hub, origin, caller, id).await
}
