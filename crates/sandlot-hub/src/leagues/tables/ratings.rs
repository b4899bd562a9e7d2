//! The table `ratings`: how each entrant stood at the end of each round.

use sandlot_base::error::Result;
use sandlot_run::store::{Store, params};
use serde::Deserialize;

use crate::leagues::board::Standing;

#[derive(Deserialize)]
pub struct Point {
    pub round: i64,
    pub at: String,
    pub rating: f64,
    /// Half of its interval.
    pub error: f64,
}

pub fn add(store: &Store, round: i64, standings: &[Standing]) -> Result<()> {
    let insert = "INSERT OR REPLACE INTO ratings VALUES (?, ?, strftime('%FT%TZ'), ?, ?)";
    for standing in standings {
        if let Some((rating, [_, high])) =
            standing.deciding().filter(|(_, ends)| ends[1].is_finite())
        {
            store.run(insert, params![standing.id, round, rating, high - rating])?;
        }
    }
    Ok(())
}

/// At most a hundred and one, spread evenly from its first round to its last.
pub fn history(store: &Store, league: &str, policy: &str) -> Result<Vec<Point>> {
    let query = "WITH RECURSIVE steps(step) AS (SELECT 0 UNION ALL SELECT step + 1 FROM steps WHERE step < 100),
        span AS (SELECT id, (SELECT min(round) FROM ratings WHERE entrant = id) AS low,
            (SELECT max(round) FROM ratings WHERE entrant = id) AS high FROM entrants WHERE league = ? AND policy = ?)
        SELECT DISTINCT round, at, rating, error FROM span CROSS JOIN steps CROSS JOIN ratings
        ON entrant = id AND round = (SELECT min(round) FROM ratings WHERE entrant = id AND round >= low + (high - low) * step / 100)
        ORDER BY round";
    store.all(query, [league, policy])
}
