//! The table `league_episodes`: what each episode of a pair means to its league.

use sandlot_base::error::Result;
use sandlot_base::json;
use sandlot_run::store::{Store, params};
use serde::Deserialize;

use super::{leagues, pairings};
use crate::leagues::episodes::{Episode, Outcome};

/// An episode without the names of its entrants.
#[derive(Deserialize)]
pub struct Row {
    /// It grows with each episode that comes to count.
    pub turn: i64,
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
        FROM league_episodes episodes JOIN entrants a ON a.id = one JOIN entrants b ON b.id = other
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
                "episodes.id IN (SELECT id FROM league_episodes WHERE {column} = ? AND id < ?
                    ORDER BY id DESC LIMIT {limit})"
            );
            episodes.extend(select(store, &filter, [entrant, before])?);
        }
    }
    episodes.sort_by_key(|episode| -episode.id);
    episodes.truncate(limit);
    Ok(episodes)
}

/// A league's episodes with a turn above `after`, oldest first.
pub fn since(store: &Store, league: &str, after: i64, limit: usize) -> Result<Vec<Row>> {
    let query = "SELECT turn, one, other, outcome AS outcome_json
        FROM league_episodes CROSS JOIN entrants ON entrants.id = one
        WHERE turn > ? AND league = ? ORDER BY turn LIMIT ?";
    store.all(query, params![after, league, limit as i64])
}

/// Those of one round that count.
pub fn of_round(store: &Store, job: i64) -> Result<Vec<Row>> {
    let query = "SELECT turn, one, other, league_episodes.outcome AS outcome_json
        FROM episodes CROSS JOIN league_episodes USING (id) WHERE job = ?";
    store.all(query, [job])
}

/// Makes both episodes of one of `wanted` pairs count. Call this within a change.
pub fn add_pair(
    store: &Store,
    [one, other]: [i64; 2],
    wanted: u32,
    episodes: [(i64, Outcome); 2],
) -> Result<()> {
    let half_points = episodes
        .iter()
        .map(|(_, outcome)| outcome.half_points)
        .sum();
    let luck = sandlot_stats::luck_of_a_pair(episodes.iter().map(|(_, outcome)| outcome.luck));
    let pair = pairings::count_pair(store, [one, other], wanted, half_points, luck)?;
    for (side, (id, outcome)) in (0..).zip(episodes) {
        let insert = "INSERT INTO league_episodes (id, one, other, pair, side, outcome) VALUES (?, ?, ?, ?, ?, ?)";
        store.run(
            insert,
            params![id, one, other, pair, side, json::compact(&outcome)],
        )?;
    }
    leagues::revise(store, one)
}
