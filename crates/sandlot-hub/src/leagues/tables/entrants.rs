//! The table `entrants`. Call whatever writes within a change.

use sandlot_base::error::Result;
use sandlot_base::json;
use sandlot_run::store::{Store, params};
use serde::Deserialize;

use super::leagues::revise;
use crate::leagues::entrants::Entrant;
use crate::leagues::episodes::Named;
use crate::leagues::{Check, Entry, Submission};

/// An entrant as the worker needs it.
#[derive(Deserialize)]
pub struct Enrolled {
    pub league: String,
    pub label: String,
    /// These two are `None` for one of the game's own players.
    pub policy: Option<String>,
    pub owner: Option<i64>,
}

#[derive(Deserialize)]
pub struct Active {
    pub id: i64,
    #[serde(flatten)]
    pub entrant: Named,
}

pub fn find(store: &Store, id: i64) -> Result<Option<Enrolled>> {
    store.one("SELECT * FROM entrants WHERE id = ?", [id])
}

pub fn all_in(store: &Store, league: &str) -> Result<Vec<Entrant>> {
    let query = "SELECT label, status, created_at, report AS certification_json FROM entrants
        WHERE league = ? ORDER BY id";
    store.all(query, [league])
}

/// In the order of their ids.
pub fn active_in(store: &Store, league: &str) -> Result<Vec<Active>> {
    let query = "SELECT id, label, policy FROM entrants
        WHERE status = 'active' AND league = ? ORDER BY id";
    store.all(query, [league])
}

/// Those in play that have this label, or whose owner has this name.
pub fn in_play_by_name(store: &Store, league: &str, name: &str) -> Result<Vec<i64>> {
    let query = "SELECT entrants.id FROM entrants LEFT JOIN accounts ON accounts.id = owner
        WHERE league = ?1 AND ?2 IN (label, accounts.name) AND status IN ('pending', 'active')";
    store.all(query, [league, name])
}

/// Those that wait for their certification, the earliest first.
pub fn pending(store: &Store) -> Result<Vec<i64>> {
    store.all(
        "SELECT id FROM entrants WHERE status = 'pending' ORDER BY id",
        [],
    )
}

pub fn count_pending_of(store: &Store, owner: i64) -> Result<i64> {
    store.number(
        "SELECT count(*) FROM entrants WHERE status = 'pending' AND owner = ?",
        [owner],
    )
}

pub fn of_policy(store: &Store, policy: &str) -> Result<Vec<i64>> {
    store.all("SELECT id FROM entrants WHERE policy = ?", [policy])
}

pub fn label_of_policy(store: &Store, policy: &str) -> Result<Option<String>> {
    store.one("SELECT label FROM entrants WHERE policy = ?", [policy])
}

/// How a policy stands in each league, with every pairing as seen from its own side.
pub fn entries_of_policy(store: &Store, policy: &str, with_reports: bool) -> Result<Vec<Entry>> {
    let query = "SELECT league, status, iif(?2, report, NULL) AS certification_json,
        (SELECT json_group_array(json_object(
            'label', them.label,
            'policy', them.policy,
            'pentanomial', json(iif(one = us.id, pentanomial,
                (SELECT json_group_array(value ORDER BY key DESC) FROM json_each(pentanomial))))))
         FROM pairings JOIN entrants them ON them.id = one + other - us.id
         WHERE (one = us.id OR other = us.id) AND played) AS opponents_json
        FROM entrants us WHERE policy = ?1 ORDER BY id";
    store.all(query, params![policy, with_reports])
}

/// Enters a policy. Entering it again changes nothing, unless it was rejected.
pub fn submit(
    store: &Store,
    league: &str,
    policy: &str,
    owner: i64,
    label: &str,
) -> Result<Option<Submission>> {
    let insert = "INSERT INTO entrants (league, policy, owner, label, status)
        VALUES (?, ?, ?, ?, 'pending')
        ON CONFLICT DO UPDATE SET status = 'pending', report = NULL WHERE status = 'rejected'";
    store.run(insert, params![league, policy, owner, label])?;
    let query = "SELECT CAST(id AS TEXT) AS id, status, created_at FROM entrants
        WHERE league = ? AND policy = ?";
    store.one(query, [league, policy])
}

/// Puts one of the game's own players into play, which needs no certification.
pub fn add_house_player(store: &Store, league: &str, label: &str) -> Result<()> {
    let insert =
        "INSERT INTO entrants (league, label, status) VALUES (?, ?, 'pending') RETURNING id";
    admit(store, store.number(insert, [league, label])?)
}

/// Stores a certification's report, and admits or rejects its entrant.
pub fn settle(store: &Store, entrant: i64, report: &[Check], has_passed: bool) -> Result<()> {
    let reject =
        "UPDATE entrants SET status = 'rejected', report = ? WHERE id = ? AND status = 'pending'";
    // It may have been withdrawn meanwhile.
    let was_pending = store.run(reject, params![json::compact(&report), entrant])? > 0;
    if was_pending && has_passed {
        admit(store, entrant)
    } else {
        revise(store, entrant)
    }
}

/// Makes an entrant meet all the others, and retires its owner's oldest if they have too many.
fn admit(store: &Store, entrant: i64) -> Result<()> {
    let surplus = "SELECT old.id FROM entrants old JOIN entrants new USING (league, owner)
        WHERE new.id = ?1 AND old.status = 'active' ORDER BY old.id DESC
        LIMIT -1 OFFSET (SELECT terms ->> 'entries' - 1
            FROM leagues JOIN entrants ON league = leagues.id WHERE entrants.id = ?1)";
    for old in store.all(surplus, [entrant])? {
        retire(store, old)?;
    }
    let meet = "INSERT INTO pairings (one, other)
        SELECT new.id, old.id FROM entrants old JOIN entrants new USING (league)
        WHERE new.id = ? AND old.status = 'active'";
    store.run(meet, [entrant])?;
    store.run(
        "UPDATE entrants SET status = 'active' WHERE id = ?",
        [entrant],
    )?;
    revise(store, entrant)
}

pub fn retire(store: &Store, entrant: i64) -> Result<()> {
    store.run(
        "UPDATE entrants SET status = 'retired' WHERE id = ? AND status != 'rejected'",
        [entrant],
    )?;
    store.run(
        "UPDATE pairings SET is_due = 0 WHERE one = ?1 OR other = ?1",
        [entrant],
    )?;
    revise(store, entrant)
}

/// Takes a policy out of every league that is still open.
pub fn withdraw(store: &Store, policy: &str) -> Result<()> {
    let query = "SELECT entrants.id FROM entrants JOIN leagues ON leagues.id = league
        WHERE policy = ? AND NOT is_closed";
    for entrant in store.all(query, [policy])? {
        retire(store, entrant)?;
    }
    Ok(())
}
