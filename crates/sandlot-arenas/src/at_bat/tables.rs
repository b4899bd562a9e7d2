//! The SQL of the AT-BAT arena: the table `at_bats`.

use sandlot_base::error::Result;
use sandlot_base::json;
use sandlot_base::json::Object;
use sandlot_run::store::{Store, params};

use super::view::View;

/// Call this within the change that takes the credits.
pub fn add(
    store: &Store,
    view: &View,
    [pitcher, batter]: [Option<i64>; 2],
    is_paid: bool,
) -> Result<()> {
    let insert = "INSERT INTO at_bats (id, pitcher, batter, is_paid, view) VALUES (?, ?, ?, ?, ?)";
    store
        .run(
            insert,
            params![view.match_id, pitcher, batter, is_paid, json::compact(view)],
        )
        .map(drop)
}

pub fn finish(store: &Store, view: &View, replay: Option<&str>) -> Result<()> {
    let update = "UPDATE at_bats SET is_live = 0, view = ?, replay = ? WHERE id = ?";
    store
        .run(update, params![json::compact(view), replay, view.match_id])
        .map(drop)
}

pub fn view(store: &Store, id: &str) -> Result<Option<View>> {
    store.one("SELECT view AS view_json FROM at_bats WHERE id = ?", [id])
}

/// Newest first.
pub fn latest(store: &Store, limit: u32) -> Result<Vec<View>> {
    store.all(
        "SELECT view AS view_json FROM at_bats ORDER BY rowid DESC LIMIT ?",
        [limit],
    )
}

/// The fields of its replay, and none if it has no replay.
pub fn replay(store: &Store, id: &str) -> Result<Object> {
    let query = "SELECT coalesce(replay, '{}') AS replay_json FROM at_bats WHERE id = ?";
    Ok(store.one(query, [id])?.unwrap_or_default())
}

/// Voids what was cut off when the hub last ended, and gives its credits back.
pub fn void_all_live(store: &Store) -> Result<()> {
    let refund = "UPDATE accounts SET credits = credits + 1 FROM at_bats
        WHERE at_bats.id = ? AND is_paid AND accounts.id IN (pitcher, batter)";
    for view in store.all::<View>("SELECT view AS view_json FROM at_bats WHERE is_live", [])? {
        store.run(refund, [&view.match_id])?;
        finish(store, &view.cut_off(), None)?;
    }
    Ok(())
}
