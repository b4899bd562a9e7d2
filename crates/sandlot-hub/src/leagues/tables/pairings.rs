//! The table `pairings`: for every two entrants, the sum of their pairs.

use sandlot_base::error::Result;
use sandlot_run::store::{Store, params};
use sandlot_stats::{Pairs, Pentanomial, Sample, adjusted_score};
use serde::Deserialize;

#[derive(Deserialize)]
pub struct Pairing {
    pub one: i64,
    pub other: i64,
    pentanomial: Pentanomial,
    adjusted_sum: f64,
    adjusted_squares: f64,
    is_adjusted: bool,
    pub played: u64,
    pub is_due: bool,
}

impl Pairing {
    /// The first entrant's.
    pub fn pairs(&self) -> Pairs {
        let count = self.pentanomial.pairs();
        Pairs {
            counts: self.pentanomial,
            adjusted: Sample::from_sums(count, self.adjusted_sum, self.adjusted_squares),
            has_luck: self.is_adjusted,
        }
    }
}

/// Those whose first entrant is in play.
pub fn all_in(store: &Store, league: &str) -> Result<Vec<Pairing>> {
    let query = "SELECT one, other, pentanomial AS pentanomial_json, played, is_due,
            adjusted_sum, adjusted_squares, is_adjusted
        FROM entrants JOIN pairings ON one = id WHERE status = 'active' AND league = ?";
    store.all(query, [league])
}

/// The entrants of those that have pairs left to play, the least played first.
pub fn due(store: &Store, league: &str, limit: i64) -> Result<Vec<[i64; 2]>> {
    let query = "SELECT json_array(one, other) AS both_json FROM pairings JOIN entrants ON id = one
        WHERE is_due AND league = ? ORDER BY played LIMIT ?";
    store.all(query, params![league, limit])
}

/// These two entrants in their pairing's order, if it has pairs left to play.
pub fn due_between(store: &Store, a: i64, b: i64) -> Result<Option<[i64; 2]>> {
    let query = "SELECT json_array(one, other) AS both_json FROM pairings
        WHERE (one = ?1 AND other = ?2 OR one = ?2 AND other = ?1) AND is_due";
    store.one(query, [a, b])
}

/// Counts one more of `wanted` pairs, and gives its number. `half_points` are the first entrant's
/// in both episodes together, and `None` for a void pair. `luck` is its mean luck in them.
pub fn count_pair(
    store: &Store,
    [one, other]: [i64; 2],
    wanted: u32,
    half_points: Option<usize>,
    luck: Option<f64>,
) -> Result<i64> {
    let update = "UPDATE pairings SET played = played + 1, is_due = is_due AND played + 1 < ?3,
        pentanomial =
            iif(?4 IS NULL, pentanomial, json_replace(pentanomial, ?4, (pentanomial ->> ?4) + 1)),
        adjusted_sum = adjusted_sum + ?5, adjusted_squares = adjusted_squares + ?5 * ?5,
        is_adjusted = is_adjusted OR ?6
        WHERE one = ?1 AND other = ?2 RETURNING played";
    let cell = half_points.map(|index| format!("$[{index}]"));
    let adjusted = half_points.map_or(0.0, |it| adjusted_score(it, luck));
    store.number(
        update,
        params![one, other, wanted, cell, adjusted, luck.is_some()],
    )
}
