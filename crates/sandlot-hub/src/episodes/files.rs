//! An episode's files: with a token, by a link, and as a list of links.

use axum::extract::Path;
use axum::http::HeaderMap;
use axum::http::header::{
    ACCESS_CONTROL_ALLOW_ORIGIN, CONTENT_SECURITY_POLICY, CONTENT_TYPE, ETAG, IF_MATCH,
};
use axum::response::{IntoResponse, Response};
use sandlot_base::json::{self, Object};
use sandlot_io::files;
use serde_json::{Value, json};

use super::{Selection, Shapes, find};
use crate::Hub;
use crate::accounts::{Caller, User};
use crate::jobs::episodes::{self, Episode};
use crate::jobs::files::File;
use crate::links::Link;
use crate::observatory::{EPISODE, Params, without_markup};
use crate::web::{Answer, Json, Origin, Problem};

/// What is listed where `include` does not say. `coworld` knows no other category.
const USUAL_CATEGORIES: [&str; 7] = [
    "results",
    "replay",
    "events",
    "error_info",
    "game_logs",
    "player_logs",
    "player_artifact",
];

/// A file never changes.
fn etag(episode: &Episode, file: File) -> String {
    format!("\"{}-{}\"", episode.id, file.name())
}

fn response(episode: &Episode, file: File, content: Vec<u8>) -> Response {
    let headers = [
        (CONTENT_TYPE, file.media_type()),
        (ETAG, &etag(episode, file)),
        // A stranger's program wrote it, so a browser must run nothing of it.
        (CONTENT_SECURITY_POLICY, "sandbox"),
    ];
    (headers, content).into_response()
}

async fn send(hub: &Hub, user: User, id: String, file: File) -> Answer<Response> {
    let caller = Caller::from(user);
    hub.read(move |store| {
        let episode = find(store, &caller, &id)?;
        caller.must_be_in(file.audience(&episode), "see a seat's files")?;
        Ok(response(&episode, file, file.read(store, &episode)?))
    })
    .await
}

pub async fn shared(
    hub: Hub,
    user: User,
    Path((id, name)): Path<(String, String)>,
) -> Answer<Response> {
    let file = match &*name {
        "results" => File::Results,
        "replay" => File::Replay,
        "events" => File::Events,
        "logs" => File::GameLog,
        _ => return Err(Problem::unknown("file")),
    };
    send(&hub, user, id, file).await
}

/// The slot says whose it is, so the version is not looked at.
pub async fn log(
    hub: Hub,
    user: User,
    Path((id, _, slot)): Path<(String, String, u16)>,
) -> Answer<Response> {
    send(&hub, user, id, File::Log(slot.into())).await
}

pub async fn artifact(
    hub: Hub,
    user: User,
    Path((id, _, slot)): Path<(String, String, u16)>,
) -> Answer<Response> {
    send(&hub, user, id, File::Artifact(slot.into())).await
}

pub async fn by_link(
    hub: Hub,
    params: Params,
    headers: HeaderMap,
    Path((id, name)): Path<(i64, String)>,
) -> Answer<Response> {
    hub.links
        .require(Link::File(id, &name), params.text("key"))?;
    hub.read(move |store| {
        let episode = episodes::find(store, id)?.ok_or_else(|| Problem::unknown("episode"))?;
        let file = File::all(episode.seats.len()).find(|file| file.name() == name);
        let file = file.ok_or_else(|| Problem::unknown("file"))?;
        if headers
            .get(IF_MATCH)
            .is_some_and(|wanted| *wanted != etag(&episode, file))
        {
            return Err(Problem::new(412, "this file has another etag"));
        }
        // A game's viewer has no origin.
        let for_viewers = [(ACCESS_CONTROL_ALLOW_ORIGIN, "*")];
        Ok((
            for_viewers,
            response(&episode, file, file.read(store, &episode)?),
        )
            .into_response())
    })
    .await
}

pub async fn of_own_seats(
    hub: Hub,
    user: User,
    Path(id): Path<String>,
) -> Answer<Json<Vec<Value>>> {
    let caller = Caller::from(user);
    hub.read(move |store| {
        let episode = find(store, &caller, &id)?;
        let has = |file: File| episode.is_kept && file.size(&episode).is_some();
        let own = (0..episode.seats.len())
            .filter(|&slot| caller.is_in(File::Log(slot).audience(&episode)));
        let row = |slot: usize| {
            json!({
                "position": slot,
                "policy_version_id": episode.seats[slot].policy,
                "has_log": has(File::Log(slot)),
                "has_artifact": has(File::Artifact(slot)),
            })
        };
        Ok(Json(own.map(row).collect()))
    })
    .await
}

/// A number in the results is the game's, and a list with one for each slot is the seats'.
pub async fn stats(hub: Hub, user: User, Path(id): Path<String>) -> Answer<Json<Value>> {
    hub.read(move |store| {
        let episode = find(store, &user.into(), &id)?;
        let text =
            files::decode("the results", &File::Results.read(store, &episode)?).unwrap_or_default();
        let results: Object =
            serde_json::from_str(&json::replace_non_finite(&text, "null")).unwrap_or_default();
        let numbers = |pick: &dyn Fn(&Value) -> Option<&Value>| -> Object {
            let fields = results
                .iter()
                .filter_map(|(name, value)| Some((without_markup(name), pick(value)?.clone())));
            fields.filter(|(_, value)| value.is_number()).collect()
        };
        let seat = |slot: usize| {
            let identity = episode.seats[slot].identity();
            let mut metrics = numbers(&|value| {
                value
                    .as_array()
                    .filter(|list| list.len() == episode.seats.len())?
                    .get(slot)
            });
            let reward = metrics.shift_remove("scores").unwrap_or(0.into());
            json!({
                "position": slot,
                "policy_version_id": identity.policy_version_id,
                "policy_name": identity.policy_name,
                "policy_version": identity.version,
                "num_agents": 1,
                "avg_reward": reward,
                "avg_metrics": metrics,
                "agents": [{"agent_id": slot, "reward": reward, "metrics": metrics}],
            })
        };
        Ok(Json(json!({
            "game_stats": numbers(&|value| Some(value)),
            "steps": results.get("steps").and_then(Value::as_u64),
            "policy_stats": Vec::from_iter((0..episode.seats.len()).map(seat)),
        })))
    })
    .await
}

/// A row of the manifest that has no content yet.
fn row(episode: &Episode, category: &str, name: &str, media_type: &str) -> Value {
    json!({
        "episode_request_id": format!("{EPISODE}{}", episode.id),
        "category": category,
        "position": null,
        "artifact_id": format!("{EPISODE}{}/{name}", episode.id),
        "version": null,
        "filename": name,
        "media_type": media_type,
        "state": if episode.status.has_ended() { "not_produced" } else { "pending" },
    })
}

fn file_row(shapes: &Shapes, episode: &Episode, file: File) -> Value {
    let mut row = row(episode, file.category(), &file.name(), file.media_type());
    row["position"] = file.slot().into();
    if let Some(url) = shapes.file_url(episode, file) {
        row["state"] = "ready".into();
        row["version"] = "1".into();
        row["url"] = url.into();
        row["etag"] = etag(episode, file).into();
        row["size"] = file.size(episode).into();
    } else if file.size(episode).is_some() {
        row["state"] = "unavailable".into();
    }
    row
}

fn error_row(episode: &Episode) -> Value {
    let mut row = row(episode, "error_info", "error_info.json", "application/json");
    if let Some(outcome) = episode.outcome.as_ref().filter(|it| it.error.is_some()) {
        row["state"] = "ready".into();
        row["version"] = "1".into();
        row["inline_json"] = json!({"error_type": outcome.error_type, "message": outcome.error});
    }
    row
}

/// Other users' seats are left out, since `coworld` takes a file that it cannot have for a failure.
pub async fn manifest(
    hub: Hub,
    user: User,
    Origin(origin): Origin,
    params: Params,
) -> Answer<Json<Value>> {
    let (shapes, caller) = (Shapes::new(&hub, origin), Caller::from(user));
    hub.read(move |store| {
        let (mut categories, agents) = (params.all("include"), params.all("agent"));
        if categories.is_empty() {
            categories = USUAL_CATEGORIES.into();
        }
        let is_wanted = |file: &File| {
            let is_of_a_wanted_seat = file
                .slot()
                .is_none_or(|slot| agents.is_empty() || agents.contains(&&*slot.to_string()));
            categories.contains(&file.category()) && is_of_a_wanted_seat
        };
        let rows = |episode: &Episode| {
            let files = File::all(episode.seats.len())
                .filter(|file| is_wanted(file) && caller.is_in(file.audience(episode)));
            let error = categories
                .contains(&"error_info")
                .then(|| error_row(episode));
            files
                .map(|file| file_row(&shapes, episode, file))
                .chain(error)
                .collect()
        };
        Selection::of(store, &caller, &params)?
            .page(store, &params, rows)
            .map(Json)
    })
    .await
}
