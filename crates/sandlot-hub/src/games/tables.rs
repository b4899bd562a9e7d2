//! The tables `games`, `game_parts` and `game_secrets`. Call whatever writes within a change.

use std::path::Path;

use pep440_rs::Version;
use sandlot_base::error::Result;
use sandlot_base::json;
use sandlot_io::random;
use sandlot_run::registry::Registry;
use sandlot_run::store::{Store, params};
use serde::{Deserialize, Serialize};

use super::{Game, Report, State};

const GAMES: &str =
    "SELECT rowid AS row, id, name, version, origin, owner, state, is_public, is_canonical,
    created_at, certification, path, report AS report_json, manifest FROM games";
/// As in `coworld`, `-` and `_` are the same in a name.
const HAS_THE_NAME: &str = "replace(name, '-', '_') = replace(?1, '-', '_')";
const IS_KEPT: &str = "state != 'removed'";

/// Even if it was removed.
pub fn with_id(store: &Store, id: &str) -> Result<Option<Game>> {
    store.one(&format!("{GAMES} WHERE id = ?"), [id])
}

/// A name stands for its canonical version, or else for its newest.
pub fn find(store: &Store, id_or_name: &str) -> Result<Option<Game>> {
    if let Some(game) = with_id(store, id_or_name)? {
        return Ok(Some(game).filter(|game| game.state != State::Removed));
    }
    let query = format!(
        "{GAMES} WHERE {HAS_THE_NAME} AND {IS_KEPT} ORDER BY is_canonical DESC, rowid DESC LIMIT 1"
    );
    store.one(&query, [id_or_name])
}

/// A version without its manifest.
#[derive(Deserialize)]
pub struct Release {
    pub id: String,
    pub name: String,
    pub version: String,
    pub owner: Option<i64>,
    pub state: State,
    pub is_public: bool,
    pub is_canonical: bool,
    pub created_at: String,
}

const RELEASES: &str =
    "SELECT id, name, version, owner, state, is_public, is_canonical, created_at FROM games";

/// Newest first.
pub fn versions(store: &Store, name: &str) -> Result<Vec<Release>> {
    store.all(
        &format!("{RELEASES} WHERE {HAS_THE_NAME} AND {IS_KEPT} ORDER BY rowid DESC"),
        [name],
    )
}

/// For each name, its canonical version if that is public.
pub fn public_games(store: &Store) -> Result<Vec<Release>> {
    store.all(
        &format!("{RELEASES} WHERE is_canonical AND is_public ORDER BY name"),
        [],
    )
}

/// The public versions and those of `owner`, or with `None` all. Newest first.
pub fn visible(store: &Store, owner: Option<i64>, before: i64, limit: i64) -> Result<Vec<Game>> {
    let query = format!(
        "{GAMES} WHERE state != 'removed' AND (is_public OR ?1 IS NULL OR owner = ?1) AND rowid < ?2
        ORDER BY rowid DESC LIMIT ?3"
    );
    store.all(&query, params![owner, before, limit])
}

/// Whoever has ever uploaded under this name keeps it, and with it its secrets.
pub fn owner_of_name(store: &Store, name: &str) -> Result<Option<i64>> {
    let query =
        format!("SELECT owner FROM games WHERE {HAS_THE_NAME} AND owner IS NOT NULL LIMIT 1");
    store.one(&query, [name])
}

/// That of a name's latest upload, even if that was removed.
pub fn was_public(store: &Store, name: &str) -> Result<Option<bool>> {
    let query = format!(
        "SELECT is_public FROM games WHERE {HAS_THE_NAME} AND owner IS NOT NULL
        ORDER BY rowid DESC LIMIT 1"
    );
    store.one(&query, [name])
}

/// Whether an open league plays a game of the operator's that has this name.
pub fn is_the_operators(store: &Store, name: &str) -> Result<bool> {
    let query = format!(
        "SELECT count(*) FROM games WHERE {HAS_THE_NAME} AND {IS_KEPT} AND origin = 'operator'
        AND id IN (SELECT game_id FROM leagues WHERE NOT is_closed)"
    );
    Ok(store.number(&query, [name])? > 0)
}

pub fn count_of(store: &Store, owner: i64) -> Result<i64> {
    store.number(
        "SELECT count(*) FROM games WHERE owner = ? AND state != 'removed'",
        [owner],
    )
}

pub fn bundled_id(name: &str) -> String {
    format!("cow_{name}")
}

/// A bundled game has one record, which follows the release.
pub fn add_bundled(store: &Store, games: Registry) -> Result<()> {
    let insert = "INSERT INTO games (id, name, version, origin, is_canonical, manifest) VALUES (?1, ?2, ?3, 'bundled', 1, ?4)
        ON CONFLICT DO UPDATE SET version = ?3, is_canonical = 1, manifest = ?4";
    for game in games.games {
        let version = env!("CARGO_PKG_VERSION");
        store.run(
            insert,
            params![
                bundled_id(game.name),
                game.name,
                version,
                game.manifest_text()
            ],
        )?;
    }
    Ok(())
}

fn new_id() -> Result<String> {
    Ok(format!("cow_{}", random::uuid()?))
}

/// Adds a game that its operator has certified, and gives its id.
pub fn add_operators(
    store: &Store,
    [name, version, manifest]: [&str; 3],
    path: Option<&Path>,
) -> Result<String> {
    let insert = "INSERT INTO games (id, name, version, origin, path, manifest) VALUES (?, ?, ?, 'operator', ?, ?)";
    let id = new_id()?;
    store.run(
        insert,
        params![id, name, version, path.map(Path::to_string_lossy), manifest],
    )?;
    Ok(id)
}

/// Adds a version that has yet to be certified, and gives its id.
pub fn add_upload(
    store: &Store,
    owner: i64,
    [name, version, manifest]: [&str; 3],
    is_public: bool,
    parts: &[String],
) -> Result<String> {
    let insert = "INSERT INTO games (id, name, version, origin, owner, state, is_public, manifest)
        VALUES (?, ?, ?, 'upload', ?, 'queued', ?, ?)";
    let id = new_id()?;
    store.run(
        insert,
        params![id, name, version, owner, is_public, manifest],
    )?;
    for part in parts {
        store.run(
            "INSERT OR IGNORE INTO game_parts VALUES (?, ?)",
            [part, &id],
        )?;
    }
    Ok(id)
}

pub fn await_certification(store: &Store, id: &str, job: i64) -> Result<()> {
    let update = "UPDATE games SET state = 'queued', report = NULL, certification = ? WHERE id = ?";
    store.run(update, params![job, id]).map(drop)
}

/// Stores a certification's verdict, unless the version was removed meanwhile.
pub fn settle(store: &Store, game: &Game, state: State, report: &Report) -> Result<()> {
    let update = "UPDATE games SET state = ?, report = ? WHERE id = ? AND state = 'queued'";
    store.run(
        update,
        params![json::word(state), json::compact(report), game.id],
    )?;
    choose_canonical(store, &game.name)
}

/// Gives the parts that it had. Its record stays, for the jobs that played it.
pub fn remove(store: &Store, game: &Game) -> Result<Vec<String>> {
    store.run(
        "UPDATE games SET state = 'removed', is_canonical = 0 WHERE id = ?",
        [&game.id],
    )?;
    choose_canonical(store, &game.name)?;
    if versions(store, &game.name)?.is_empty() {
        store.run("DELETE FROM game_secrets WHERE game = ?", [&game.name])?;
    }
    store.all(
        "DELETE FROM game_parts WHERE game = ? RETURNING part",
        [&game.id],
    )
}

/// Of a name's certified uploads, the highest version is canonical.
fn choose_canonical(store: &Store, name: &str) -> Result<()> {
    let certified = versions(store, name)?
        .into_iter()
        .filter(|it| it.owner.is_some() && it.state == State::Certified);
    let highest = certified.max_by_key(|it| it.version.parse::<Version>().ok());
    let update =
        format!("UPDATE games SET is_canonical = id IS ?2 WHERE {HAS_THE_NAME} AND {IS_KEPT}");
    store
        .run(&update, params![name, highest.map(|it| it.id)])
        .map(drop)
}

/// What may be shown of a game's secret.
#[derive(Serialize, Deserialize)]
pub struct Secret {
    pub secret_name: String,
    pub size_bytes: u64,
    pub updated_at: String,
}

pub fn secrets(store: &Store, game: &str) -> Result<Vec<Secret>> {
    let query = "SELECT name AS secret_name, size_bytes, updated_at FROM game_secrets WHERE game = ? ORDER BY name";
    store.all(query, [game])
}

pub fn remove_secret(store: &Store, game: &str, name: &str) -> Result<()> {
    store
        .run(
            "DELETE FROM game_secrets WHERE game = ? AND name = ?",
            [game, name],
        )
        .map(drop)
}
