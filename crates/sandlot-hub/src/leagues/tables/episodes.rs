//! The tables `episodes` and `episode_files`.

use sandlot_base::error::Result;
use sandlot_base::json;
use sandlot_core::Slot;
use sandlot_run::store::{Store, params};
use serde::Deserialize;

use super::{leagues, pairings};
use crate::leagues::episodes::{Episode, Outcome};

/// Names, and gzipped content.
pub type Files = Vec<(String, Vec<u8>)>;

/// An episode without the names of its entrants.
#[derive(Deserialize)]
pub struct Row {
    pub id: i64,
    pub one: i64,
    pub other: i64,
    pub outcome: Outcome,
}

/// Newest first.
fn select(store: &Store, filter: &str, values: impl rusqlite::Params) -> Result<Vec<Episode>> {
    let query = format!(
        "SELECT episodes.id, a.league, game, pair, outcome AS outcome_json, episodes.created_at,
            json_array(
                json_object('label', a.label, 'policy', a.policy),
                json_object('label', b.label, 'policy', b.policy)) AS entrants_json
        FROM episodes JOIN entrants a ON a.id = one JOIN entrants b ON b.id = other
            JOIN leagues ON leagues.id = a.league
        WHERE {filter} ORDER BY episodes.id DESC"
    );
    store.all(&query, values)
}

pub fn find(store: &Store, id: i64) -> Result<Option<Episode>> {
    Ok(select(store, "episodes.id = ?", [id])?.pop())
}

/// The latest episodes of these entrants with an id below `before`, newest first.
pub fn latest_of(
    store: &Store,
    entrants: &[i64],
    before: i64,
    limit: usize,
) -> Result<Vec<Episode>> {
    let mut episodes = Vec::new();
    for &entrant in entrants {
        // Each column has an index of its own, which one query over both would not use.
        for column in ["one", "other"] {
            let filter = format!(
                "episodes.id IN (SELECT id FROM episodes WHERE {column} = ? AND id < ?
                    ORDER BY id DESC LIMIT {limit})"
            );
            episodes.extend(select(store, &filter, [entrant, before])?);
        }
    }
    episodes.sort_by_key(|episode| -episode.id);
    episodes.truncate(limit);
    Ok(episodes)
}

/// A league's episodes with an id above `after`, oldest first.
pub fn since(store: &Store, league: &str, after: i64, limit: usize) -> Result<Vec<Row>> {
    let query = "SELECT episodes.id, one, other, outcome AS outcome_json
        FROM episodes CROSS JOIN entrants ON entrants.id = one
        WHERE episodes.id > ? AND league = ? ORDER BY episodes.id LIMIT ?";
    store.all(query, params![after, league, limit as i64])
}

/// Gzipped.
pub fn file(store: &Store, episode: i64, name: &str) -> Result<Option<Vec<u8>>> {
    store.bytes(
        "SELECT gzip FROM episode_files WHERE episode = ? AND name = ?",
        params![episode, name],
    )
}

/// Whether a policy of `owner`'s sat in this slot.
pub fn is_slot_of(store: &Store, episode: i64, slot: Slot, owner: i64) -> Result<bool> {
    let query = "SELECT count(*) FROM episodes JOIN entrants
        ON entrants.id = CASE outcome -> 'sides' ->> ?2 WHEN 0 THEN one WHEN 1 THEN other END
        WHERE episodes.id = ?1 AND owner = ?3";
    Ok(store.number(query, [episode, slot as i64, owner])? > 0)
}

/// Stores both episodes of one of `wanted` pairs, and makes them count. Call this within a change.
pub fn add_pair(
    store: &Store,
    [one, other]: [i64; 2],
    wanted: u32,
    episodes: Vec<(Outcome, Files)>,
) -> Result<()> {
    let half_points = episodes
        .iter()
        .map(|(outcome, _)| outcome.half_points)
        .sum();
    let pair = pairings::count_pair(store, [one, other], wanted, half_points)?;
    for (side, (outcome, files)) in (0..).zip(episodes) {
        let insert = "INSERT INTO episodes (one, other, pair, side, outcome)
            VALUES (?, ?, ?, ?, ?) RETURNING id";
        let episode = store.number(
            insert,
            params![one, other, pair, side, json::compact(&outcome)],
        )?;
        for (name, gzip) in files {
            store.run(
                "INSERT INTO episode_files VALUES (?, ?, ?)",
                params![episode, name, gzip],
            )?;
        }
    }
    leagues::revise(store, one)
}
