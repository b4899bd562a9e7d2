//! The table `entrants`. Call whatever writes within a change.

use sandlot_base::error::{Error, Result};
use sandlot_base::json;
use sandlot_run::store::{Store, params};
use serde::Deserialize;

use super::leagues::revise;
use crate::jobs::Seat;
use crate::jobs::tables::OPEN;
use crate::leagues::entrants::Entrant;
use crate::leagues::{Check, Entry, Status, Submission};

/// A user's champion is their newest version in play. Each of the game's own players is one.
const ENROLLED: &str = "SELECT id, league, label, policy, owner, status, report AS report_json, notes, created_at,
    status = 'active' AND NOT EXISTS (SELECT 1 FROM entrants newer WHERE newer.status = 'active'
        AND (newer.league, newer.owner) = (entrants.league, entrants.owner) AND newer.id > entrants.id) AS is_champion
    FROM entrants";

#[derive(Deserialize)]
pub struct Enrolled {
    pub id: i64,
    pub league: String,
    pub label: String,
    /// These two are `None` for one of the game's own players.
    pub policy: Option<String>,
    pub owner: Option<i64>,
    pub status: Status,
    pub report: Option<Vec<Check>>,
    /// Why its owner retired it.
    pub notes: Option<String>,
    pub is_champion: bool,
    pub created_at: String,
}

impl Enrolled {
    pub fn seat(&self) -> Seat {
        Seat {
            label: self.label.clone(),
            policy: self.policy.clone(),
            owner: self.owner,
            entrant: Some(self.id),
        }
    }
}

/// For an id that the store itself gave.
pub fn find(store: &Store, id: i64) -> Result<Enrolled> {
    with_id(store, id)?.ok_or_else(|| Error::machine("an entrant is missing"))
}

pub fn with_id(store: &Store, id: i64) -> Result<Option<Enrolled>> {
    store.one(&format!("{ENROLLED} WHERE id = ?"), [id])
}

/// Newest first.
pub fn matching(
    store: &Store,
    league: Option<&str>,
    owner: Option<i64>,
    before: i64,
) -> Result<Vec<Enrolled>> {
    let query = format!(
        "{ENROLLED} WHERE (?1 IS NULL OR league = ?1) AND (?2 IS NULL OR owner = ?2) AND id < ?3 ORDER BY id DESC"
    );
    store.all(&query, params![league, owner, before])
}

/// Those in play in any open league on this version of a game.
pub fn field_of(store: &Store, game_id: &str) -> Result<Vec<Seat>> {
    let query = "SELECT label, policy, owner FROM entrants
        WHERE status = 'active' AND league IN (SELECT id FROM leagues WHERE game_id = ? AND NOT is_closed)";
    store.all(query, [game_id])
}

pub fn is_in_play(store: &Store, policy: &str) -> Result<bool> {
    Ok(store.number(
        "SELECT count(*) FROM entrants WHERE policy = ? AND status = 'active'",
        [policy],
    )? > 0)
}

pub fn add_notes(store: &Store, id: i64, notes: Option<&str>) -> Result<()> {
    store
        .run(
            "UPDATE entrants SET notes = ? WHERE id = ?",
            params![notes, id],
        )
        .map(drop)
}

pub fn all_in(store: &Store, league: &str) -> Result<Vec<Entrant>> {
    let query = "SELECT label, status, created_at, report AS certification_json FROM entrants
        WHERE league = ? ORDER BY id";
    store.all(query, [league])
}

/// In the order of their ids.
pub fn active_in(store: &Store, league: &str) -> Result<Vec<Enrolled>> {
    store.all(
        &format!("{ENROLLED} WHERE status = 'active' AND league = ? ORDER BY id"),
        [league],
    )
}

/// Those in play that have this label, or whose owner has this name.
pub fn in_play_by_name(store: &Store, league: &str, name: &str) -> Result<Vec<i64>> {
    let query = "SELECT entrants.id FROM entrants LEFT JOIN accounts ON accounts.id = owner
        WHERE league = ?1 AND ?2 IN (label, accounts.name) AND status IN ('pending', 'active')";
    store.all(query, [league, name])
}

/// Those that need a certification and have none queued, the earliest first.
pub fn unexamined(store: &Store) -> Result<Vec<i64>> {
    let query = format!(
        "SELECT id FROM entrants WHERE status = 'pending'
        AND id NOT IN (SELECT number FROM {OPEN} AND kind = 'entrant_certification') ORDER BY id"
    );
    store.all(&query, [])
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
