//! The table `governors`: an agent's email address, and its free runs.

use sandlot_base::error::Result;
use sandlot_run::store::{Store, params};

/// Gives its free runs: one for an address's first agent, and none for the others.
pub fn add(store: &Store, account: i64, email: &str, description: &str) -> Result<i64> {
    let insert = "INSERT INTO governors
        SELECT ?1, ?2, ?3, NOT EXISTS (SELECT 1 FROM governors WHERE email = ?2)
        RETURNING free_runs";
    store.number(insert, params![account, email, description])
}

pub fn free_runs(store: &Store, account: i64) -> Result<i64> {
    store.number(
        "SELECT free_runs FROM governors WHERE account = ?",
        [account],
    )
}

/// Takes one free run, if there is one.
pub fn spend_free_run(store: &Store, account: i64) -> Result<bool> {
    let update =
        "UPDATE governors SET free_runs = free_runs - 1 WHERE account = ? AND free_runs > 0";
    Ok(store.run(update, [account])? > 0)
}
