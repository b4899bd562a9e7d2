//! The table `jobs`. Call whatever writes within a change.

use sandlot_base::error::Result;
use sandlot_base::json;
use sandlot_run::store::{Store, params};
use serde::Deserialize;

use super::{Job, Kind, NewJob, Seat, Status};

const JOBS: &str =
    "SELECT jobs.id, jobs.kind, game, games.name AS game_name, games.version AS game_version,
    jobs.owner, accounts.name AS requester, league, number, is_private,
    pending, running, completed, failed, cancelled, status, error,
    jobs.created_at, started_at, completed_at, spec AS spec_json
    FROM jobs CROSS JOIN games ON games.id = game LEFT JOIN accounts ON accounts.id = jobs.owner";
/// The jobs that have not ended. There are few, among however many that have.
pub const OPEN: &str = "jobs INDEXED BY open_jobs WHERE pending + running > 0";

pub fn find(store: &Store, id: i64) -> Result<Option<Job>> {
    store.one(&format!("{JOBS} WHERE jobs.id = ?"), [id])
}

pub fn of_kind(store: &Store, kind: Kind, id: i64) -> Result<Option<Job>> {
    Ok(find(store, id)?.filter(|job| job.kind == kind))
}

pub fn with_key(store: &Store, owner: i64, idempotency_key: &str) -> Result<Option<Job>> {
    store.one(
        &format!("{JOBS} WHERE jobs.owner = ? AND idempotency_key = ?"),
        params![owner, idempotency_key],
    )
}

/// Newest first.
pub fn requests_of(store: &Store, owner: i64, before: i64, limit: i64) -> Result<Vec<Job>> {
    let query = format!(
        "{JOBS} WHERE jobs.owner = ? AND jobs.kind = 'request' AND jobs.id < ? ORDER BY jobs.id DESC LIMIT ?"
    );
    store.all(&query, [owner, before, limit])
}

/// Newest first.
pub fn rounds(
    store: &Store,
    league: &str,
    status: Option<Status>,
    before: i64,
    limit: i64,
) -> Result<Vec<Job>> {
    let query = format!(
        "{JOBS} WHERE jobs.kind = 'round' AND league = ? AND status = coalesce(?, status) AND jobs.id < ?
        ORDER BY jobs.id DESC LIMIT ?"
    );
    store.all(
        &query,
        params![league, status.map(json::word), before, limit],
    )
}

/// Adds a job with an episode for each of `lineups`, and gives its id.
pub fn queue<'a>(
    store: &Store,
    job: &NewJob,
    lineups: impl IntoIterator<Item = &'a Vec<Seat>>,
) -> Result<i64> {
    let insert =
        "INSERT INTO jobs (kind, game, owner, league, number, is_private, idempotency_key, spec)
        VALUES (?, ?, ?, ?, ?, ?, ?, ?) RETURNING id";
    let (kind, spec) = (json::word(job.kind), json::compact(&job.spec));
    let values = params![
        kind,
        job.game,
        job.owner,
        job.league,
        job.number,
        job.is_private,
        job.idempotency_key,
        spec
    ];
    let id = store.number(insert, values)?;
    for (seats, number) in lineups.into_iter().zip(1..) {
        let insert = "INSERT INTO episodes (job, number, seats) VALUES (?, ?, ?)";
        store.run(insert, params![id, number, json::compact(seats)])?;
    }
    store.run(
        "UPDATE jobs SET pending = (SELECT count(*) FROM episodes WHERE job = ?1) WHERE id = ?1",
        [id],
    )?;
    // A private episode is not listed under its rivals' versions.
    let appear = "INSERT OR IGNORE INTO appearances SELECT value ->> 'policy', episodes.id
        FROM episodes, json_each(seats) WHERE job = ?1 AND value ->> 'policy' IS NOT NULL
        AND (NOT ?2 OR value ->> 'owner' = ?3)";
    store.run(appear, params![id, job.is_private, job.owner])?;
    Ok(id)
}

/// A job with episodes that have not begun.
#[derive(Deserialize)]
pub struct Waiting {
    pub id: i64,
    pub kind: Kind,
    pub owner: Option<i64>,
    pub league: Option<String>,
    /// It grows whenever one of its episodes begins or ends.
    pub revision: i64,
}

pub fn waiting(store: &Store) -> Result<Vec<Waiting>> {
    store.all(
        &format!("SELECT id, kind, owner, league, revision FROM {OPEN} AND pending > 0"),
        [],
    )
}

/// What one user has in the queue.
#[derive(Default, Deserialize)]
pub struct Load {
    pub jobs: u64,
    pub episodes: u64,
}

pub fn load_of(store: &Store, owner: i64) -> Result<Load> {
    let query = format!(
        "SELECT count(*) AS jobs, coalesce(sum(pending + running), 0) AS episodes FROM {OPEN} AND owner = ?"
    );
    Ok(store.one(&query, [owner])?.unwrap_or_default())
}

/// Cancels the episodes that have not begun.
pub fn cancel(store: &Store, job: i64) -> Result<()> {
    store
        .run(
            "UPDATE episodes SET status = 'cancelled' WHERE job = ? AND status = 'pending'",
            [job],
        )
        .map(drop)
}

pub fn cancel_all_on(store: &Store, game: &str) -> Result<()> {
    let jobs: Vec<i64> = store.all(&format!("SELECT id FROM {OPEN} AND game = ?"), [game])?;
    jobs.into_iter().try_for_each(|job| cancel(store, job))
}

/// Cancels the requests of users who have no token left.
pub fn cancel_abandoned(store: &Store) -> Result<()> {
    let query = format!(
        "SELECT id FROM {OPEN} AND kind = 'request' AND owner NOT IN (SELECT account FROM tokens)"
    );
    store
        .all(&query, [])?
        .into_iter()
        .try_for_each(|job| cancel(store, job))
}

pub fn note_error(store: &Store, job: i64, error: &str) -> Result<()> {
    store
        .run(
            "UPDATE jobs SET error = ? WHERE id = ?",
            params![error, job],
        )
        .map(drop)
}

/// The jobs with an episode that is said to be running.
pub fn running(store: &Store) -> Result<Vec<i64>> {
    store.all(&format!("SELECT id FROM {OPEN} AND running > 0"), [])
}

/// Has a job's running episodes wait again.
pub fn restart(store: &Store, job: i64) -> Result<()> {
    store
        .run(
            "UPDATE episodes SET status = 'pending' WHERE job = ? AND status = 'running'",
            [job],
        )
        .map(drop)
}
