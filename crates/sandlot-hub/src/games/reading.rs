//! A game and its certification, as `coworld` reads them.

use axum::extract::Path;
use axum::response::Response;
use sandlot_certify::Status;
use sandlot_core::referee::report::ASK_PROTOCOL_VARIABLE;
use sandlot_run::rules::manifest::SDK_VARIABLE;
use sandlot_run::store::Store;
use serde_json::{Value, json};

use super::{
    Game, Origin as GameOrigin, State, file_places, image_places, replace_at, tables, text_at,
};
use crate::access::{Audience, Guarded};
use crate::accounts::{Caller, User};
use crate::episodes::Shapes;
use crate::leagues::Check;
use crate::links::Link;
use crate::observatory::{self, Listing, Params, without_markup};
use crate::uploads::{self, Digest, Uploads};
use crate::web::{Answer, Json, Origin, Problem};
use crate::{Feature, Hub, jobs};

/// What a version and its summary have in common.
fn facts(game: &Game) -> Value {
    json!({
        "id": game.id,
        "name": game.name,
        "version": game.version,
        "visibility": if game.is_public { "public" } else { "private" },
        "manifest_hash": Digest::of_bytes(game.manifest.as_bytes()),
        "size_bytes": game.manifest.len(),
        "canonical": game.is_canonical,
        "created_at": game.created_at,
    })
}

pub fn for_coworld(hub: &Hub, game: &Game, manifest: Value, origin: &str) -> Value {
    let mut page = format!("{origin}/games/{}", game.id);
    if !game.is_public {
        page += &format!("?key={}", hub.links.key(Link::GamePage(&game.id)));
    }
    let certification = format!(
        "{origin}{}",
        observatory::path(&format!("coworlds/{}/certification", game.id))
    );
    let mut shown = facts(game);
    shown["manifest"] = manifest;
    shown["documentation_url"] = page.into();
    shown["certification_status_url"] = certification.into();
    for unused in [
        "certification_transcript_url",
        "forum_markdown_url",
        "wiki_markdown_url",
    ] {
        shown[unused] = "".into();
    }
    shown
}

fn summary(game: &Game) -> Value {
    let document = game.document();
    let text = |value: &Value| without_markup(value.as_str().unwrap_or_default());
    let variants = document["variants"].as_array().into_iter().flatten();
    let variants: Vec<_> = variants
        .map(|it| json!({"id": text(&it["id"]), "name": text(&it["name"])}))
        .collect();
    let roles = ["player", "commissioner", "grader", "diagnoser", "optimizer"];
    let role_counts: Value = roles
        .into_iter()
        .map(|role| (role, document[role].as_array().map_or(0, Vec::len)))
        .collect();
    let mut summary = facts(game);
    summary["manifest_summary"] = json!({
        "description": text(&document["game"]["description"]),
        "owner": text(&document["game"]["owner"]),
        "variants": variants,
        "role_counts": role_counts,
    });
    summary
}

pub async fn list(hub: Hub, caller: Caller, params: Params) -> Answer<Listing> {
    let limit = params.limit(200, 500)?;
    hub.read(move |store| {
        let sees_all = caller.is_in(Audience::OwnerAndOperator(None));
        let owner = (!sees_all).then(|| caller.0.map_or(0, |user| user.id));
        let games = tables::visible(store, owner, params.before()?, limit + 1)?;
        Ok(Listing::of(
            games.iter().map(|game| (game.row, summary(game))),
            limit,
        ))
    })
    .await
}

/// With a token its images are ids, which `--from-coworld` keeps. With none they can be pulled.
pub async fn one(
    uploads: Feature<Uploads>,
    caller: Caller,
    Origin(origin): Origin,
    Path(id): Path<String>,
) -> Answer<Json<Value>> {
    let hub = uploads.hub.clone();
    hub.read(move |store| {
        let game = caller.sees(tables::find(store, &id)?)?;
        let mut manifest = game.document();
        if game.origin == GameOrigin::Operator && !caller.is_in(Audience::OwnerAndOperator(None)) {
            remove_variables(&mut manifest);
        }
        if caller.0.is_none() && game.origin == GameOrigin::Upload {
            for place in image_places(&manifest) {
                let image = uploads::tables::stored_image(store, &text_at(&manifest, &place))?;
                let image = image.ok_or_else(|| Problem::unknown("image"))?;
                replace_at(
                    &mut manifest,
                    &place,
                    uploads::public_name(&image, &uploads.blobs, &origin)?,
                );
            }
        }
        Ok(Json(for_coworld(&uploads.hub, &game, manifest, &origin)))
    })
    .await
}

/// An operator's manifest was never published, so its variables may hold keys. Ours stay, since
/// they say what the game can do.
fn remove_variables(manifest: &mut Value) {
    for runnable in sandlot_run::build::runnables(manifest) {
        if let Some(Value::Object(variables)) = manifest.pointer_mut(&format!("{runnable}/env")) {
            variables.retain(|name, _| [ASK_PROTOCOL_VARIABLE, SDK_VARIABLE].contains(&&**name));
        }
    }
}

pub fn standing(store: &Store, caller: &Caller, game: &Game, origin: &str) -> Answer<Value> {
    let job = jobs::tables::find(store, game.certification.unwrap_or(0))?;
    let state = match game.state {
        State::Queued if job.is_some_and(|job| job.running > 0) => "certifying",
        State::Queued => "queued",
        State::Certified => "certified",
        State::Failed | State::Removed => "failed",
    };
    let checks = game
        .report
        .as_ref()
        .map_or(&[][..], |report| &report.checks);
    let steps: Vec<_> = checks
        .iter()
        .map(|check| json!({"id": check.id, "status": check.status}))
        .collect();
    let failed = checks.iter().find(|check| check.status == Status::Fail);
    let failure = failed.zip(game.report.as_ref()).map(|(failed, report)| {
        let detail = match caller.is_in(Audience::OwnerAndOperator(game.owner)) {
            true => without_markup(&Vec::from_iter(Check::causes(checks)).join("\n")),
            false => "only its owner may see the findings".to_owned(),
        };
        let remediation = match report.is_the_hubs_fault {
            true => "ask the hub's operator, and then run retry-certification",
            false => "`sandlot certify` runs the same steps, but a hub lets a game write only to /tmp and /coworld",
        };
        json!({
            "kind": failed.id,
            "detail": detail,
            "remediation": remediation,
            "retryable": report.is_the_hubs_fault,
            "documentation_url": format!("{origin}/games/{}", game.id),
        })
    });
    Ok(json!({
        "coworld_id": game.id,
        "state": state,
        "certified": game.state == State::Certified,
        "contract_version": concat!("sandlot ", env!("CARGO_PKG_VERSION")),
        "failed_step": failed.map(|check| &check.id),
        "transcript_summary": steps,
        "failure": failure,
    }))
}

pub async fn certification(
    hub: Hub,
    caller: Caller,
    Origin(origin): Origin,
    Path(id): Path<String>,
) -> Answer<Json<Value>> {
    hub.read(move |store| {
        standing(
            store,
            &caller,
            &caller.sees(tables::find(store, &id)?)?,
            &origin,
        )
        .map(Json)
    })
    .await
}

pub async fn smoke_episodes(
    hub: Hub,
    user: User,
    Origin(origin): Origin,
    Path(id): Path<String>,
) -> Answer<Json<Value>> {
    let shapes = Shapes::new(&hub, origin);
    hub.read(move |store| {
        let caller = Caller::from(user);
        let game = caller.sees(tables::find(store, &id)?)?;
        let row = |episode: &jobs::episodes::Episode| {
            let mut row = shapes.summary(episode);
            if !caller.is_in(episode.audience()) {
                row["replay_url"].take();
            }
            (episode.id, row)
        };
        let episodes = jobs::episodes::of_job(store, game.certification.unwrap_or(0), 0, 1)?;
        Ok(Listing::of(episodes.iter().map(row), 1).into_page())
    })
    .await
}

pub async fn player_file(
    uploads: Feature<Uploads>,
    caller: Caller,
    Path((id, digest)): Path<(String, String)>,
) -> Answer<Response> {
    let game = uploads
        .hub
        .read(move |store| caller.sees(tables::find(store, &id)?))
        .await?;
    let (document, digest) = (game.document(), Digest::parse(&digest)?);
    let is_its_own = file_places(&document)
        .iter()
        .any(|place| text_at(&document, place) == digest.to_string());
    let owner = game
        .owner
        .filter(|_| is_its_own)
        .ok_or_else(|| Problem::unknown("file"))?;
    uploads.blobs.send(owner, &digest).await
}

/// `coworld` fails a command that has gone well unless this answers, for any name.
pub async fn feed(_: Path<String>) -> Json<Value> {
    Json(json!({"human_name": null, "rounds": [], "sensei_due": null}))
}
