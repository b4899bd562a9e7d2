//! Adding a version of a game, having it certified, and removing it.

use axum::extract::Path;
use pep440_rs::Version;
use sandlot_base::{json, text};
use sandlot_io::files;
use sandlot_manifest::{Manifest, Mode};
use sandlot_run::plan::PlayerFile;
use sandlot_run::store::{PolicyName, Store};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Game, State, VIEWER_PLACE, file_places, image_places, reading, tables, text_at, viewer,
};
use crate::access::Audience;
use crate::accounts::{Account, Caller, User};
use crate::jobs::{self, Kind, NewJob, Seat};
use crate::uploads::{self, Blobs, Digest, Uploads};
use crate::web::{Answer, Body, Json, Origin, Problem, Raw};
use crate::{Feature, Hub, leagues};

pub const BEGIN_PLAYER_FILE: &str = "/observatory/v2/coworlds/player-files/upload";
pub const BEGIN_VIEWER: &str = "/observatory/v2/coworlds/replay-viewer-bundles/upload";
pub const UPLOAD: &str = "/observatory/v2/coworlds/upload";

const MOST_VERSIONS: i64 = 1000;
/// These stand in the place of a game's name in other routes.
const RESERVED_NAMES: [&str; 3] = ["secrets", "summaries", "upload"];

/// A file that is about to be sent.
#[derive(Deserialize, JsonSchema)]
pub struct Announced {
    /// SHA-256, in hex.
    content_hash: String,
    pub size_bytes: u64,
}

impl Announced {
    pub fn digest(&self, size_limit: u64) -> Answer<Digest> {
        if self.size_bytes > size_limit {
            return Err(Problem::new(
                413,
                format!("such a file may hold {}", text::bytes(size_limit)),
            ));
        }
        Digest::parse(&self.content_hash)
    }
}

#[derive(Serialize, Deserialize)]
pub struct NewGame {
    pub manifest: Value,
    /// `public` or `private`. With neither, that of the version before.
    pub visibility: Option<String>,
}

pub async fn begin_player_file(
    uploads: Feature<Uploads>,
    User(user): User,
    Origin(origin): Origin,
    Body(file): Body<Announced>,
) -> Answer<Json<Value>> {
    let digest = file.digest(PlayerFile::SIZE_LIMIT)?;
    let address = uploads::address_for(&uploads, user.id, &origin, digest, file.size_bytes).await?;
    Ok(Json(json!({"upload_url": address})))
}

/// It takes the body raw, since a manifest's `1.0` must stay a float.
pub async fn add(
    uploads: Feature<Uploads>,
    User(user): User,
    Origin(origin): Origin,
    body: Raw,
) -> Answer<Json<Value>> {
    let (hub, body, checker) = (uploads.hub.clone(), body.whole().await?, uploads.clone());
    let check = move || {
        let source = files::decode("the body", &body).map_err(Problem::refused)?;
        let new: NewGame = json::parse("the body", &source).map_err(Problem::refused)?;
        let manifest = examine(&new.manifest)?;
        if let Some(bundle) = &manifest.game.replay_viewer {
            viewer::check(
                &checker.blobs,
                user.id,
                &own_blob(&checker.blobs, user.id, &bundle.bundle)?,
            )?;
        }
        Ok((new, manifest))
    };
    let (new, manifest) = hub.compute(check).await?;
    let game = hub
        .write(move |store| store_version(store, &uploads, &user, &new, &manifest))
        .await?;
    hub.new_work.notify_one();
    Ok(Json(reading::for_coworld(
        &hub,
        &game,
        game.document(),
        &origin,
    )))
}

fn examine(document: &Value) -> Answer<Manifest> {
    let text = json::pretty(document);
    let manifest = Manifest::from_value(document.clone(), "the manifest", &text, Mode::Strict)
        .map_err(Problem::refused)?;
    let name = &manifest.game.name;
    if PolicyName::check(name).is_err()
        || name.starts_with("cow_")
        || RESERVED_NAMES.contains(&&**name)
    {
        let name = text::shorten(name, 70);
        let rule = "use up to 64 letters, digits, `.`, `_` and `-`, and no `cow_` at the start";
        return Err(Problem::new(
            400,
            format!("a hub cannot have a game called `{name}`; {rule}"),
        ));
    }
    if !manifest.game.task_environments.is_empty() {
        return Err(Problem::new(400, "a hub runs no task_environments"));
    }
    // Its path would be looked for on the hub's disk.
    if manifest.document["reporter"]
        .as_array()
        .into_iter()
        .flatten()
        .any(|it| it["wasm"].is_string())
    {
        return Err(Problem::new(
            400,
            "a hub takes no reporter that is a Wasm file",
        ));
    }
    Ok(manifest)
}

fn own_blob(blobs: &Blobs, owner: i64, reference: &str) -> Answer<Digest> {
    let digest = Digest::parse(reference)
        .ok()
        .filter(|digest| blobs.size(owner, digest).is_some());
    let reference = text::shorten(reference, 80);
    digest.ok_or_else(|| {
        Problem::new(
            400,
            format!("the manifest names `{reference}`, which is no file that you have uploaded"),
        )
    })
}

/// Its images and files. All must be the uploader's, or a manifest could run a rival's image.
fn parts(store: &Store, blobs: &Blobs, owner: i64, document: &Value) -> Answer<Vec<String>> {
    let mut parts = Vec::new();
    for place in image_places(document) {
        let image = text_at(document, &place);
        if uploads::tables::image(store, owner, &image)?.is_none() {
            let image = text::shorten(&image, 80);
            return Err(Problem::new(
                400,
                format!("{place} is `{image}`, which is no image that you have uploaded"),
            ));
        }
        parts.push(image);
    }
    let viewer = document
        .pointer(VIEWER_PLACE)
        .map(|_| VIEWER_PLACE.to_owned());
    for place in file_places(document).into_iter().chain(viewer) {
        parts.push(own_blob(blobs, owner, &text_at(document, &place))?.to_string());
    }
    Ok(parts)
}

fn store_version(
    store: &Store,
    uploads: &Feature<Uploads>,
    user: &Account,
    new: &NewGame,
    manifest: &Manifest,
) -> Answer<Game> {
    let (name, version) = (&manifest.game.name, &manifest.game.version);
    let is_bundled = uploads
        .hub
        .settings
        .installation
        .games
        .find(&name.replace('_', "-"))
        .is_some();
    if is_bundled
        || tables::is_the_operators(store, name)?
        || tables::owner_of_name(store, name)?.is_some_and(|owner| owner != user.id)
    {
        return Err(Problem::new(
            409,
            format!("the name {name} is taken on this hub; give the game another"),
        ));
    }
    let mut earlier = tables::versions(store, name)?;
    earlier.retain(|it| it.owner.is_some());
    if let Some(other) = earlier.iter().find(|it| it.name != *name) {
        return Err(Problem::new(
            409,
            format!("this game is spelled {} on this hub", other.name),
        ));
    }
    let is_the_same = |other: &str| other.parse::<Version>().ok() == version.parse().ok();
    if earlier
        .iter()
        .any(|it| it.state != State::Failed && is_the_same(&it.version))
    {
        return Err(Problem::new(
            409,
            format!(
                "{name} has a version {version} already; `next-version {name}` gives a free one"
            ),
        ));
    }
    if tables::count_of(store, user.id)? >= MOST_VERSIONS {
        return Err(Problem::new(
            409,
            format!(
                "you have {MOST_VERSIONS} versions of games; `sandlot remove-coworld` removes one"
            ),
        ));
    }
    let is_public = match new.visibility.as_deref() {
        None => tables::was_public(store, name)?.unwrap_or(true),
        Some("public") => true,
        Some("private") => false,
        Some(_) => return Err(Problem::invalid("visibility must be public or private")),
    };
    let parts = parts(store, &uploads.blobs, user.id, &new.manifest)?;
    let id = tables::add_upload(
        store,
        user.id,
        [name, version, &json::compact(&new.manifest)],
        is_public,
        &parts,
    )?;
    queue_certification(store, &id, user.id, manifest)
}

fn queue_certification(store: &Store, id: &str, owner: i64, manifest: &Manifest) -> Answer<Game> {
    let seats = manifest
        .fixture
        .players
        .iter()
        .map(|seat| Seat::house(&seat.player_id));
    let job = NewJob {
        owner: Some(owner),
        is_private: true,
        ..NewJob::of(Kind::GameCertification, id)
    };
    tables::await_certification(store, id, jobs::queue(store, &job, &[seats.collect()])?)?;
    tables::with_id(store, id)?.ok_or_else(|| Problem::unknown("game"))
}

/// A version that the caller may change.
fn own_version(store: &Store, caller: &Caller, id: &str, act: &str) -> Answer<(Game, i64)> {
    let game = caller.sees(tables::find(store, id)?.filter(|game| game.id == id))?;
    caller.must_be_in(Audience::OwnerAndOperator(game.owner), act)?;
    let owner = game
        .owner
        .ok_or_else(|| Problem::new(409, "this game was not uploaded"))?;
    Ok((game, owner))
}

/// Only a failed certification is run again.
pub async fn retry(
    hub: Hub,
    user: User,
    Origin(origin): Origin,
    Path(id): Path<String>,
) -> Answer<Json<Value>> {
    let caller = Caller::from(user);
    let retry = move |store: &Store| {
        let (mut game, owner) = own_version(store, &caller, &id, "have it certified again")?;
        if game.state == State::Failed {
            let mut versions = tables::versions(store, &game.name)?.into_iter();
            if versions.any(|it| it.version == game.version && it.state != State::Failed) {
                return Err(Problem::new(
                    409,
                    "this version has been uploaded again since",
                ));
            }
            game = queue_certification(store, &id, owner, &game.checked()?)?;
        }
        reading::standing(store, &caller, &game, &origin).map(Json)
    };
    hub.write(retry).await
}

pub async fn remove(
    uploads: Feature<Uploads>,
    user: User,
    Path(id): Path<String>,
) -> Answer<Json<Value>> {
    let remove = move |store: &Store| {
        let (game, owner) = own_version(store, &user.into(), &id, "remove it")?;
        if let Some(league) = leagues::all(store)?
            .iter()
            .find(|it| it.game_id == id && !it.is_closed)
        {
            return Err(Problem::new(
                409,
                format!("the league {} plays this version", league.id),
            ));
        }
        jobs::tables::cancel_all_on(store, &id)?;
        let mut freed = Vec::new();
        for part in tables::remove(store, &game)? {
            freed.extend(
                uploads::tables::recipe(store, owner, &part)?
                    .into_iter()
                    .flat_map(|recipe| recipe.layers),
            );
            uploads::tables::drop_image_if_unused(store, owner, &part)?;
            freed.extend(Digest::parse(&part));
        }
        Ok((game, owner, freed))
    };
    let (game, owner, freed) = uploads.hub.write(remove).await?;
    uploads::tidy(&uploads, owner, freed).await?;
    Ok(Json(
        json!({"id": game.id, "name": game.name, "version": game.version}),
    ))
}
