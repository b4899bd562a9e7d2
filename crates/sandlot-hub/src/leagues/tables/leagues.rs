//! The table `leagues`.

use std::path::PathBuf;

use sandlot_base::error::Result;
use sandlot_base::json;
use sandlot_run::store::{Store, params};
use serde::{Deserialize, Serialize};

use crate::leagues::{League, Terms};

const LEAGUES: &str =
    "SELECT id, name, game, terms AS terms_json, is_closed, created_at FROM leagues";

/// How a league's manifest is stored, unless its game is bundled.
#[derive(Serialize, Deserialize)]
pub struct StoredManifest {
    pub path: Option<PathBuf>,
    pub text: String,
}

/// Every league, the open ones first.
pub fn all(store: &Store) -> Result<Vec<League>> {
    store.all(&format!("{LEAGUES} ORDER BY is_closed, id"), [])
}

pub fn count(store: &Store) -> Result<i64> {
    store.number("SELECT count(*) FROM leagues", [])
}

pub fn find(store: &Store, id: &str) -> Result<Option<League>> {
    store.one(&format!("{LEAGUES} WHERE id = ?"), [id])
}

pub fn manifest(store: &Store, id: &str) -> Result<Option<StoredManifest>> {
    let query = "SELECT manifest AS manifest_json FROM leagues WHERE id = ?";
    Ok(store.one(query, [id])?.flatten())
}

pub fn add(
    store: &Store,
    id: &str,
    name: &str,
    game: &str,
    terms: &Terms,
    manifest: Option<&StoredManifest>,
) -> Result<()> {
    let insert = "INSERT INTO leagues (id, name, game, terms, manifest) VALUES (?, ?, ?, ?, ?)";
    let manifest = manifest.map(json::compact);
    store
        .run(
            insert,
            params![id, name, game, json::compact(terms), manifest],
        )
        .map(drop)
}

/// Stops all of a league's play, and says whether there is such a league. Call this within a change.
pub fn close(store: &Store, id: &str) -> Result<bool> {
    let stop_pairs = "UPDATE pairings SET is_due = 0
        WHERE one IN (SELECT id FROM entrants WHERE league = ?)";
    store.run(stop_pairs, [id])?;
    let stop_certifications =
        "UPDATE entrants SET status = 'retired' WHERE league = ? AND status = 'pending'";
    store.run(stop_certifications, [id])?;
    let close = "UPDATE leagues SET is_closed = 1, revision = revision + 1 WHERE id = ?";
    Ok(store.run(close, [id])? > 0)
}

/// A number that changes whenever the league's leaderboard may have.
pub fn revision(store: &Store, id: &str) -> Result<i64> {
    store.number("SELECT revision FROM leagues WHERE id = ?", [id])
}

/// Notes that the leaderboard of this entrant's league has changed.
pub fn revise(store: &Store, entrant: i64) -> Result<()> {
    let update = "UPDATE leagues SET revision = revision + 1
        WHERE id = (SELECT league FROM entrants WHERE id = ?)";
    store.run(update, [entrant]).map(drop)
}
