//! What a hub's operator sees of a league's entrants, and does to them.

use sandlot_base::error::{Error, Result};
use sandlot_run::store::Store;
use serde::{Deserialize, Serialize};

use super::record::Check;
use super::{Status, find, tables, unknown};

#[derive(Serialize, Deserialize)]
pub struct Entrant {
    pub label: String,
    pub status: Status,
    pub created_at: String,
    pub certification: Option<Vec<Check>>,
}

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
