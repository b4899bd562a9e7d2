//! The SQL of uploads: the table `images`, and what it needs to know of `policies`.

use std::collections::HashSet;
use std::time::Duration;

use sandlot_base::error::Result;
use sandlot_base::json;
use sandlot_run::store::{Store, params};

use serde::Deserialize;

use super::Digest;
use super::recipe::Recipe;
use super::wire::{Image, NewImage};

const READY_IMAGES: &str = "SELECT id, name, 1 AS version, 'ready' AS status FROM images
    WHERE recipe IS NOT NULL AND owner = ?";

const DROP_UNUSED_IMAGES: &str = "UPDATE images SET recipe = NULL
    WHERE owner = ?1 AND recipe IS NOT NULL AND id NOT IN (
        SELECT spec ->> 'image_id' FROM policies WHERE owner = ?1 AND spec ->> 'kind' = 'image')
    AND id NOT IN (SELECT part FROM game_parts)";

/// An image whose blobs are there.
#[derive(Deserialize)]
pub struct StoredImage {
    pub row: i64,
    pub id: String,
    pub owner: i64,
    pub name: String,
    pub recipe: Recipe,
    /// A public game has it.
    pub is_public: bool,
}

const STORED_IMAGES: &str = "SELECT rowid AS row, id, owner, name, recipe AS recipe_json, EXISTS (
        SELECT 1 FROM game_parts JOIN games ON games.id = game WHERE part = images.id AND is_public) AS is_public
    FROM images WHERE recipe IS NOT NULL";

pub fn stored_image(store: &Store, id: &str) -> Result<Option<StoredImage>> {
    store.one(&format!("{STORED_IMAGES} AND id = ?"), [id])
}

/// Newest first.
pub fn images_of(store: &Store, owner: i64, before: i64, limit: i64) -> Result<Vec<StoredImage>> {
    let query = format!("{STORED_IMAGES} AND owner = ? AND rowid < ? ORDER BY rowid DESC LIMIT ?");
    store.all(&query, [owner, before, limit])
}

pub fn image(store: &Store, owner: i64, id: &str) -> Result<Option<Image>> {
    store.one(&format!("{READY_IMAGES} AND id = ?"), params![owner, id])
}

pub fn image_with_hash(store: &Store, owner: i64, client_hash: &str) -> Result<Option<Image>> {
    let query = format!("{READY_IMAGES} AND client_hash = ?");
    store.one(&query, params![owner, client_hash])
}

pub fn add_image(
    store: &Store,
    owner: i64,
    id: &str,
    image: &NewImage,
    recipe: &Recipe,
) -> Result<()> {
    let insert = "INSERT INTO images (id, owner, name, client_hash, recipe) VALUES (?, ?, ?, ?, ?)";
    let values = params![
        id,
        owner,
        image.name,
        image.client_hash,
        json::compact(recipe)
    ];
    store.run(insert, values).map(drop)
}

pub fn recipe(store: &Store, owner: i64, id: &str) -> Result<Option<Recipe>> {
    let query = "SELECT recipe AS recipe_json FROM images
        WHERE owner = ? AND id = ? AND recipe IS NOT NULL";
    store.one(query, params![owner, id])
}

/// Notes whether the engine has the image.
pub fn set_loaded(store: &Store, id: &str, is_loaded: bool) -> Result<()> {
    store
        .run(
            "UPDATE images SET is_loaded = ? WHERE id = ?",
            params![is_loaded, id],
        )
        .map(drop)
}

/// The images in the engine that neither an entrant nor an open league will play with again.
pub fn idle_images(store: &Store) -> Result<Vec<String>> {
    let query = "SELECT id FROM images WHERE is_loaded AND id NOT IN (
        SELECT spec ->> 'image_id' FROM entrants JOIN policies ON policies.id = policy
        WHERE status IN ('pending', 'active') AND spec ->> 'kind' = 'image')
        AND id NOT IN (SELECT part FROM game_parts JOIN leagues ON game_id = game_parts.game WHERE NOT is_closed)";
    store.all(query, [])
}

/// Drops an image, unless a version or a game still has it.
pub fn drop_image_if_unused(store: &Store, owner: i64, id: &str) -> Result<()> {
    store
        .run(
            &format!("{DROP_UNUSED_IMAGES} AND id = ?2"),
            params![owner, id],
        )
        .map(drop)
}

/// Drops the images above this age that no version has.
pub fn drop_unclaimed_images(store: &Store, owner: i64, age: Duration) -> Result<()> {
    let update = format!("{DROP_UNUSED_IMAGES} AND created < unixepoch() - ?2");
    store.run(&update, [owner, age.as_secs() as i64]).map(drop)
}

/// The layers of `owner`'s images, and the files of their versions and games.
pub fn blobs_in_use(store: &Store, owner: i64) -> Result<HashSet<Digest>> {
    let recipes = "SELECT recipe AS recipe_json FROM images WHERE owner = ? AND recipe IS NOT NULL";
    let recipes: Vec<Recipe> = store.all(recipes, [owner])?;
    let files = "SELECT spec ->> 'sha256' FROM policies WHERE owner = ?1 AND spec ->> 'kind' = 'file'
        UNION SELECT part FROM game_parts JOIN games ON games.id = game WHERE owner = ?1 AND part LIKE 'sha256:%'";
    let files: Vec<Digest> = store.all(files, [owner])?;
    let layers = recipes.into_iter().flat_map(|recipe| recipe.layers);
    Ok(layers.chain(files).collect())
}

pub fn count_versions(store: &Store, owner: i64) -> Result<i64> {
    store.number(
        "SELECT count(*) FROM policies WHERE owner = ? AND spec IS NOT NULL",
        [owner],
    )
}
