//! What a hub's operator sees of a league's entrants, and does to them.

use sandlot_base::error::{Error, Result};
use sandlot_run::store::Store;
use serde::{Deserialize, Serialize};

use super::record::Check;
use super::{Status, find, tables, unknown};

/// A policy, or one of the game's own players, in a league.
#[derive(Serialize, Deserialize)]
pub struct Entrant {
    /// Its name on the leaderboard.
    pub label: String,
    /// Whether it is in play.
    pub status: Status,
    /// When it was submitted, in RFC 3339.
    pub created_at: String,
    /// What its certification found, once it has had one.
    pub certification: Option<Vec<Check>>,
}

/// A league's entrants, the earliest first.
pub fn all(store: &Store, league: &str) -> Result<Vec<Entrant>> {
    find(store, league).map_err(|_| unknown(league))?;
    tables::entrants::all_in(store, league)
}

/// Retires the entrant with this label, or all of the user with this name, and counts them.
pub fn retire(store: &Store, league: &str, which: &str) -> Result<usize> {
    find(store, league).map_err(|_| unknown(league))?;
    store.change(|| {
        let entrants = tables::entrants::in_play_by_name(store, league, which)?;
        if entrants.is_empty() {
            return Err(
                Error::input(format!("nothing of `{which}` is in play in {league}")).hint(format!(
                    "`sandlot admin league show {league}` lists the entrants"
                )),
            );
        }
        entrants
            .iter()
            .try_for_each(|&entrant| tables::entrants::retire(store, entrant))?;
        Ok(entrants.len())
    })
}
