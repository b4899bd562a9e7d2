//! The table `leagues`.

use sandlot_base::error::Result;
use sandlot_base::json;
use sandlot_run::store::{Store, params};

use crate::jobs::tables::OPEN;
use crate::leagues::{League, Terms};

const LEAGUES: &str =
    "SELECT id, name, game, game_id, terms AS terms_json, is_closed, created_at FROM leagues";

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

pub fn add(store: &Store, id: &str, name: &str, game_id: &str, terms: &Terms) -> Result<()> {
    let insert = "INSERT INTO leagues (id, name, game, game_id, terms) SELECT ?, ?, name, id, ? FROM games WHERE id = ?";
    store
        .run(insert, params![id, name, json::compact(terms), game_id])
        .map(drop)
}

/// Its next round will be played on this version of its game.
pub fn move_to(store: &Store, id: &str, game_id: &str) -> Result<()> {
    store
        .run(
            "UPDATE leagues SET game_id = ?, revision = revision + 1 WHERE id = ?",
            [game_id, id],
        )
        .map(drop)
}

/// Those with pairs to play and no round under way. After a round in which the hub gave up on a
/// pair, a league waits for a minute, since that pair is still due.
pub fn due_for_a_round(store: &Store) -> Result<Vec<String>> {
    let query = format!(
        "SELECT id FROM leagues WHERE NOT is_closed
        AND id NOT IN (SELECT league FROM {OPEN} AND kind = 'round')
        AND id IN (SELECT league FROM pairings CROSS JOIN entrants ON entrants.id = one WHERE is_due)
        AND NOT coalesce((SELECT error IS NOT NULL AND unixepoch(completed_at) + 60 > unixepoch()
            FROM jobs WHERE kind = 'round' AND league = leagues.id ORDER BY jobs.id DESC LIMIT 1), 0)"
    );
    store.all(&query, [])
}

/// Its number, or 0.
pub fn last_round(store: &Store, id: &str) -> Result<i64> {
    store.number(
        "SELECT number FROM jobs WHERE kind = 'round' AND league = ? ORDER BY id DESC LIMIT 1",
        [id],
    )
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
