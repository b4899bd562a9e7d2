//! Games, with a record for each version: the bundled ones, the operator's, and users' uploads.

mod page;
mod reading;
mod secrets;
pub(crate) mod tables;
mod upload;
pub(crate) mod viewer;

use std::path::PathBuf;

use axum::http::Method;
use sandlot_base::error::Result;
use sandlot_base::json;
use sandlot_manifest::{Manifest, Mode};
use sandlot_run::store::Store;
use serde::{Deserialize, Serialize};
use serde_json::Value;
pub(crate) use upload::{BEGIN_PLAYER_FILE, BEGIN_VIEWER, NewGame, UPLOAD};

use crate::access::{Audience, Guarded};
use crate::leagues::Check;
use crate::observatory::path;
use crate::uploads::Uploads;
use crate::web::Api;

/// One version of a game.
#[derive(Clone, Deserialize)]
pub struct Game {
    /// It begins with `cow_`.
    pub id: String,
    /// What all of its versions are called.
    pub name: String,
    pub(crate) version: String,
    pub(crate) row: i64,
    pub(crate) origin: Origin,
    pub(crate) owner: Option<i64>,
    pub(crate) state: State,
    pub(crate) is_public: bool,
    /// Its name stands for this version.
    pub(crate) is_canonical: bool,
    pub(crate) created_at: String,
    /// The job of its latest certification.
    pub(crate) certification: Option<i64>,
    /// Where an operator's manifest was, for the files that it names.
    pub(crate) path: Option<PathBuf>,
    pub(crate) report: Option<Report>,
    /// As text.
    pub(crate) manifest: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Origin {
    Bundled,
    /// From `admin league create`. Its images are in the hub's engine.
    Operator,
    /// A stranger's code.
    Upload,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum State {
    Queued,
    Certified,
    Failed,
    Removed,
}

/// What an upload's certification found.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Report {
    pub checks: Vec<Check>,
    /// The hub could not run it, so this says nothing of the game.
    pub is_the_hubs_fault: bool,
}

impl Guarded for Game {
    const NOUN: &str = "game";

    fn audience(&self) -> Audience {
        if self.is_public {
            Audience::Everyone
        } else {
            Audience::OwnerAndOperator(self.owner)
        }
    }
}

impl Game {
    /// Its manifest as it is stored, or null if that is damaged.
    pub fn document(&self) -> Value {
        serde_json::from_str(&self.manifest).unwrap_or_default()
    }

    pub(crate) fn checked(&self) -> Result<Manifest> {
        let document = json::parse(&self.name, &self.manifest)?;
        Manifest::from_value(document, &self.name, &self.manifest, Mode::Tolerant)
    }
}

/// The game that a user has uploaded under this id or name.
pub fn uploaded(store: &Store, id_or_name: &str) -> Result<Option<Game>> {
    Ok(tables::find(store, id_or_name)?.filter(|game| game.origin == Origin::Upload))
}

/// The variant that is played where none is named.
pub fn usual_variant(manifest: &Manifest) -> Option<String> {
    let mut variants = manifest.variants.iter();
    let usual = variants
        .clone()
        .find(|variant| variant.id == "default")
        .or(variants.next());
    usual.map(|variant| variant.id.clone())
}

/// The highest of these versions, with 1 added to its last number.
pub fn next_version(versions: &[String]) -> Option<String> {
    let highest = versions
        .iter()
        .filter_map(|it| it.parse::<pep440_rs::Version>().ok())
        .max()?;
    let mut numbers = highest.release().to_vec();
    let last = numbers.last_mut()?;
    *last = last.checked_add(1)?;
    Some(
        pep440_rs::Version::new(numbers)
            .with_epoch(highest.epoch())
            .to_string(),
    )
}

/// The place of each image's name in a manifest, as a JSON pointer.
pub(crate) fn image_places(document: &Value) -> Vec<String> {
    let places = sandlot_run::build::runnables(document).into_iter();
    places
        .map(|runnable| runnable + "/image")
        .filter(|place| document.pointer(place).is_some_and(Value::is_string))
        .collect()
}

/// The same for each player's file.
pub(crate) fn file_places(document: &Value) -> Vec<String> {
    let players = 0..document["player"].as_array().map_or(0, Vec::len);
    players
        .map(|index| format!("/player/{index}/file"))
        .filter(|place| document.pointer(place).is_some_and(Value::is_string))
        .collect()
}

pub(crate) const VIEWER_PLACE: &str = "/game/replay_viewer/bundle";

/// The text at one of those places.
pub(crate) fn text_at(document: &Value, place: &str) -> String {
    document
        .pointer(place)
        .and_then(Value::as_str)
        .unwrap_or_default()
        .to_owned()
}

pub(crate) fn replace_at(document: &mut Value, place: &str, text: String) {
    if let Some(value) = document.pointer_mut(place) {
        *value = text.into();
    }
}

pub(crate) fn routes() -> Api<Uploads> {
    let secret = path("coworlds/secrets/{game}/{name}");
    Api::default()
        .post(
            BEGIN_PLAYER_FILE,
            "Begin the upload of a game's own player file",
            upload::begin_player_file,
        )
        .post(
            BEGIN_VIEWER,
            "Begin the upload of a game's viewer",
            viewer::begin,
        )
        .post(
            &format!("{BEGIN_VIEWER}/complete"),
            "Check that viewer",
            viewer::complete,
        )
        .post(
            UPLOAD,
            "Add a version of a game, and have it certified",
            upload::add,
        )
        .get(
            &path("coworlds/summaries"),
            "The versions that you can see, newest first",
            reading::list,
        )
        .get(
            &path("coworlds/{id}"),
            "A version, by its id or its game's name",
            reading::one,
        )
        .on(
            Method::DELETE,
            &path("coworlds/{id}"),
            "Remove a version, and free its room",
            upload::remove,
        )
        .get(
            &path("coworlds/{id}/certification"),
            "How its certification stands",
            reading::certification,
        )
        .post(
            &path("coworlds/{id}/certification/retry"),
            "Certify it again",
            upload::retry,
        )
        .get(
            &path("coworlds/{id}/episode-requests"),
            "The episode of its certification",
            reading::smoke_episodes,
        )
        .get(
            &path("coworlds/{id}/player-files/{digest}"),
            "One of its players' files",
            reading::player_file,
        )
        .get(
            &path("coworlds/{id}/feed-posts/check"),
            "Nothing, as a hub has no feed",
            reading::feed,
        )
        .get(
            &path("coworlds/secrets/{game}"),
            "The names of your game's secrets",
            secrets::list,
        )
        .on(
            Method::PUT,
            &secret,
            "Set a secret of your game's",
            secrets::put,
        )
        .on(Method::DELETE, &secret, "Remove it", secrets::remove)
        .get(
            "/games/{id}",
            "A game's rules and versions as a page",
            page::game,
        )
        .undescribed(
            "/viewers/{game}/{key}/{*name}",
            axum::routing::get(viewer::file),
        )
}
