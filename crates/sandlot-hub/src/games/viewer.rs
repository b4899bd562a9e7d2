//! A game's viewer: a zip of its author's pages and scripts. It is served in a sandbox, so that it
//! has no origin, cannot act as a page of the hub's, and can load only its own files and replays.

use std::fs::File;
use std::io::Read;

use axum::extract::Path;
use axum::http::header::{
    ACCESS_CONTROL_ALLOW_ORIGIN, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY,
};
use axum::response::{IntoResponse, Response};
use sandlot_base::text;
use sandlot_run::episode::viewing;
use serde_json::{Value, json};
use zip::ZipArchive;

use super::upload::Announced;
use super::{Game, Origin as GameOrigin, State, VIEWER_PLACE, tables, text_at};
use crate::accounts::User;
use crate::links::Link;
use crate::uploads::{self, Blobs, Digest, Uploads};
use crate::web::{Answer, Body, Json, Origin, Problem};
use crate::{Feature, Hub};

const LARGEST_ZIP: u64 = 256 << 20;
const LARGEST_UNPACKED: u64 = 512 << 20;
const LARGEST_FILE: u64 = 64 << 20;
const MOST_FILES: usize = 4096;

pub async fn begin(
    uploads: Feature<Uploads>,
    User(user): User,
    Origin(origin): Origin,
    Body(zip): Body<Announced>,
) -> Answer<Json<Value>> {
    let digest = zip.digest(LARGEST_ZIP)?;
    let address =
        uploads::address_for(&uploads, user.id, &origin, digest.clone(), zip.size_bytes).await?;
    Ok(Json(json!({"bundle": digest, "upload_url": address})))
}

pub async fn complete(
    uploads: Feature<Uploads>,
    User(user): User,
    Body(zip): Body<Announced>,
) -> Answer<Json<Value>> {
    let (hub, digest) = (uploads.hub.clone(), zip.digest(LARGEST_ZIP)?);
    hub.compute(move || {
        check(&uploads.blobs, user.id, &digest)?;
        Ok(Json(json!({"bundle": digest, "status": "ready"})))
    })
    .await
}

fn open(blobs: &Blobs, owner: i64, digest: &Digest) -> Answer<ZipArchive<File>> {
    let is_small = blobs
        .size(owner, digest)
        .is_some_and(|size| size <= LARGEST_ZIP);
    let file = File::open(blobs.path(owner, digest))
        .ok()
        .filter(|_| is_small);
    let file = file.ok_or_else(|| Problem::unknown("viewer of yours"))?;
    ZipArchive::new(file)
        .map_err(|error| Problem::new(400, format!("the viewer is not a zip: {error}")))
}

pub fn check(blobs: &Blobs, owner: i64, digest: &Digest) -> Answer<()> {
    let mut zip = open(blobs, owner, digest)?;
    let count = zip.len();
    let size_of = |index| zip.by_index_raw(index).map_or(u64::MAX, |file| file.size());
    let sizes: Vec<_> = (0..count.min(MOST_FILES)).map(size_of).collect();
    if count > MOST_FILES
        || sizes.iter().any(|&size| size > LARGEST_FILE)
        || sizes.iter().sum::<u64>() > LARGEST_UNPACKED
    {
        let [one, all] = [LARGEST_FILE, LARGEST_UNPACKED].map(text::bytes);
        return Err(Problem::new(
            413,
            format!("a viewer may have {MOST_FILES} files of {one} each, and {all} in all"),
        ));
    }
    match zip.index_for_name("index.html") {
        Some(_) => Ok(()),
        None => Err(Problem::new(
            400,
            "the viewer has no index.html at its root",
        )),
    }
}

fn bundle_of(game: &Game) -> Option<(i64, Digest)> {
    let is_here = game.origin == GameOrigin::Upload && game.state != State::Removed;
    let digest = Digest::parse(&text_at(&game.document(), VIEWER_PLACE)).ok();
    game.owner.zip(digest).filter(|_| is_here)
}

/// Where the game's own viewer shows the replay at `replay_url`, if the hub has such a viewer.
pub fn address(hub: &Hub, origin: &str, game: &Game, replay_url: &str) -> Option<String> {
    bundle_of(game)?;
    let key = hub.links.key(Link::Viewer(&game.id));
    let replay: String = url::form_urlencoded::byte_serialize(replay_url.as_bytes()).collect();
    // Viewers look for it in the query or in the fragment.
    Some(format!(
        "{origin}/viewers/{}/{key}/index.html?replay={replay}#replay={replay}",
        game.id
    ))
}

pub async fn file(
    uploads: Feature<Uploads>,
    Origin(origin): Origin,
    Path((id, key, name)): Path<(String, String, String)>,
) -> Answer<Response> {
    let hub = uploads.hub.clone();
    hub.links.require(Link::Viewer(&id), Some(&key))?;
    let policy = format!(
        "sandbox allow-scripts; base-uri 'none'; form-action 'none'; object-src 'none'; \
        default-src {origin}/viewers/{id}/ data: blob: 'unsafe-inline' 'wasm-unsafe-eval'; \
        connect-src {origin}/viewers/{id}/ {origin}/files/ data: blob:"
    );
    let game = hub
        .read(move |store| Ok(tables::with_id(store, &id)?))
        .await?;
    let (owner, digest) = game
        .as_ref()
        .and_then(bundle_of)
        .ok_or_else(|| Problem::unknown("viewer"))?;
    let headers = [
        (CONTENT_TYPE, viewing::media_type(name.as_ref())),
        (CONTENT_SECURITY_POLICY, &policy),
        (ACCESS_CONTROL_ALLOW_ORIGIN, "*"),
        (REFERRER_POLICY, "no-referrer"),
    ];
    let unpack = move || {
        let (mut zip, mut content) = (open(&uploads.blobs, owner, &digest)?, Vec::new());
        let file = zip.by_name(&name).map_err(|_| Problem::unknown("file"))?;
        // A zip can understate its sizes.
        file.take(LARGEST_FILE)
            .read_to_end(&mut content)
            .map_err(|_| Problem::unknown("readable file"))?;
        Ok(content)
    };
    Ok((headers, hub.compute(unpack).await?).into_response())
}
