//! Episodes of any job, as `coworld` reads them: their rows, their files and their replays.

mod files;
mod shapes;
pub mod watching;

use axum::extract::Path;
use sandlot_base::json;
use sandlot_run::store::Store;
use serde_json::Value;
pub use shapes::Shapes;

use crate::Hub;
use crate::access::Audience;
use crate::accounts::{Caller, User};
use crate::jobs::episodes::{self, Episode};
use crate::jobs::{self, Kind};
use crate::observatory::{EPISODE, Listing, Params, REQUEST, ROUND, number_in, path};
use crate::web::{Answer, Api, Json, Origin, Problem};

pub const MOST_IDS: usize = 50;
/// How many episodes are read at a time, where some of them may be passed over.
const CHUNK: i64 = 200;

pub fn routes() -> Api<()> {
    let episode = |rest: &str| path(&format!("episode-requests/{{id}}{rest}"));
    Api::default()
        .get(
            &path("episode-requests"),
            "The episodes that `ids` name, or those of the requests that they name",
            list,
        )
        .get(
            &path("episode-requests/download-manifest"),
            "The files of those, with links that need no token",
            files::manifest,
        )
        .get(&episode(""), "An episode", one)
        .get(
            &episode("/artifacts/{name}"),
            "Its `results`, `replay` or `events`, or the game's `logs`",
            files::shared,
        )
        .get(
            &episode("/episode-stats"),
            "The numbers in its results",
            files::stats,
        )
        .get(
            &episode("/policy-artifacts"),
            "Which files your own seats have",
            files::of_own_seats,
        )
        .get(
            &episode("/{version}/policy-logs/{slot}"),
            "What your policy printed",
            files::log,
        )
        .get(
            &episode("/{version}/policy-artifact/{slot}"),
            "The file that your policy left",
            files::artifact,
        )
        .get(
            &path("rounds/{id}/episode-requests"),
            "A round's episodes",
            of_round,
        )
        .get(
            &path("policy-versions/{id}/episode-requests"),
            "A version's episodes, newest first",
            of_policy,
        )
        .post(
            &path("coworlds/replays/session"),
            "A link to the page that shows a replay",
            watching::session,
        )
        .get(
            "/files/{episode}/{name}",
            "An episode's file, for whoever has its `key`",
            files::by_link,
        )
        .get(
            "/watch/{episode}",
            "An episode's replay as a page, for whoever has its `key`",
            watching::page,
        )
}

fn find(store: &Store, caller: &Caller, id: &str) -> Answer<Episode> {
    caller.sees(episodes::find(store, number_in(id, EPISODE))?)
}

/// The requests or the episodes that a query's `ids` name.
struct Selection {
    /// Each is a job, with the number of its one episode that is meant, or else all are.
    parts: Vec<(i64, Option<i64>)>,
    unavailable: Vec<String>,
}

impl Selection {
    fn of(store: &Store, caller: &Caller, params: &Params) -> Answer<Self> {
        let ids = params.all("ids");
        if !(1..=MOST_IDS).contains(&ids.len()) {
            return Err(Problem::invalid(format!("give 1 to {MOST_IDS} ids")));
        }
        let (mut parts, mut unavailable) = (Vec::new(), Vec::new());
        for id in ids {
            let part = if id.starts_with(EPISODE) {
                let episode = episodes::find(store, number_in(id, EPISODE))?;
                caller
                    .sees(episode)
                    .map(|it| (it.job, Some(it.number as i64)))
            } else {
                let job = jobs::tables::of_kind(store, Kind::Request, number_in(id, REQUEST))?;
                caller.sees(job).map(|job| (job.id, None))
            };
            match part {
                Ok(part) => parts.push(part),
                Err(_) => unavailable.push(id.to_owned()),
            }
        }
        parts.sort();
        parts.dedup();
        Ok(Self { parts, unavailable })
    }

    /// A page of the rows that `show` makes of each episode. Its cursor is a job, the number of an
    /// episode in that, and how many of that episode's rows have been given.
    fn page(
        self,
        store: &Store,
        params: &Params,
        show: impl Fn(&Episode) -> Vec<Value>,
    ) -> Answer<Value> {
        let (limit, mut rows) = (params.limit(200, 1000)?, Vec::new());
        let cursor: [i64; 3] = numbers_in_cursor(params)?.unwrap_or_default();
        for &(job, only) in self.parts.iter().filter(|(job, _)| *job >= cursor[0]) {
            let first = only.unwrap_or(if job == cursor[0] { cursor[1] } else { 1 });
            let mut after = first.saturating_sub(1);
            while rows.len() as i64 <= limit {
                let chunk =
                    episodes::of_job(store, job, after, if only.is_some() { 1 } else { CHUNK })?;
                for episode in &chunk {
                    let placed = show(episode)
                        .into_iter()
                        .zip(1..)
                        .map(|(row, given)| ([job, episode.number as i64, given], row));
                    rows.extend(placed.filter(|(place, _)| *place > cursor));
                }
                if (chunk.len() as i64) < CHUNK {
                    break;
                }
                after += CHUNK;
            }
        }
        let rows = rows
            .into_iter()
            .map(|([job, number, given], row)| (format!("{job}.{number}.{given}"), row));
        let Json(mut page) = Listing::of(rows, limit).into_page();
        page["unavailable_ids"] = self.unavailable.into();
        Ok(page)
    }
}

/// For a cursor such as `7.100`.
pub fn numbers_in_cursor<const N: usize>(params: &Params) -> Answer<Option<[i64; N]>> {
    let read = |cursor: &str| {
        let numbers: Option<Vec<_>> = cursor.split('.').map(|part| part.parse().ok()).collect();
        numbers
            .and_then(|it| it.try_into().ok())
            .ok_or_else(|| Problem::new(410, "this cursor is not from this list"))
    };
    params.text("cursor").map(read).transpose()
}

pub fn time_in(seconds: u64) -> String {
    humantime::format_rfc3339_seconds(
        std::time::SystemTime::now() + std::time::Duration::from_secs(seconds),
    )
    .to_string()
}

async fn list(hub: Hub, user: User, Origin(origin): Origin, params: Params) -> Answer<Json<Value>> {
    let shapes = Shapes::new(&hub, origin);
    hub.read(move |store| {
        let statuses = params.all("status");
        let show = |episode: &Episode| {
            let is_wanted = statuses.is_empty() || statuses.contains(&&*json::word(episode.status));
            Vec::from_iter(is_wanted.then(|| shapes.brief(episode, &params)))
        };
        let mut page = Selection::of(store, &user.into(), &params)?.page(store, &params, show)?;
        page["observed_at"] = time_in(0).into();
        Ok(Json(page))
    })
    .await
}

async fn one(
    hub: Hub,
    user: User,
    Origin(origin): Origin,
    Path(id): Path<String>,
) -> Answer<Json<Value>> {
    let episode = hub
        .read(move |store| find(store, &user.into(), &id))
        .await?;
    Ok(Json(Shapes::new(&hub, origin).whole(&episode)))
}

async fn of_round(
    hub: Hub,
    _: User,
    Origin(origin): Origin,
    params: Params,
    Path(id): Path<String>,
) -> Answer<Json<Value>> {
    let (shapes, limit) = (Shapes::new(&hub, origin), params.limit(50, 1000)?);
    hub.read(move |store| {
        let round = jobs::tables::of_kind(store, Kind::Round, number_in(&id, ROUND))?;
        let round = round.ok_or_else(|| Problem::unknown("round"))?;
        let episodes = episodes::of_job(
            store,
            round.id,
            params.parsed("cursor")?.unwrap_or(0),
            limit + 1,
        )?;
        Ok(Listing::of(
            episodes.iter().map(|it| (it.number, shapes.summary(it))),
            limit,
        )
        .into_page())
    })
    .await
}

async fn of_policy(
    hub: Hub,
    user: User,
    Origin(origin): Origin,
    params: Params,
    Path(id): Path<String>,
) -> Answer<Json<Value>> {
    let (shapes, limit) = (Shapes::new(&hub, origin), params.limit(50, 1000)?);
    let viewer =
        Some(user.0.id).filter(|_| !Audience::OwnerAndOperator(None).includes(Some(&user.0)));
    hub.read(move |store| {
        let episodes = episodes::of_policy(store, &id, viewer, params.before()?, limit + 1)?;
        Ok(Listing::of(episodes.iter().map(|it| (it.id, shapes.summary(it))), limit).into_page())
    })
    .await
}
