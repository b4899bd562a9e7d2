//! An episode's record, and the tables `episodes`, `episode_files` and `appearances`. Call whatever
//! writes within a change.

use std::collections::BTreeMap;

use sandlot_base::error::{Error, Result};
use sandlot_base::json;
use sandlot_run::episode::{ErrorType, Record};
use sandlot_run::plan::Seed;
use sandlot_run::store::{Store, params};
use serde::{Deserialize, Serialize};

use super::files::Packed;
use super::{Kind, Seat, Status};
use crate::access::{Audience, Guarded};

const EPISODES: &str =
    "SELECT episodes.id, job, episodes.number, episodes.status, episodes.revision,
    seats AS seats_json, outcome AS outcome_json, files AS files_json,
    EXISTS (SELECT 1 FROM episode_files WHERE episode = episodes.id) AS is_kept,
    jobs.kind, game, jobs.owner, accounts.name AS requester, is_private, jobs.created_at
    FROM episodes CROSS JOIN jobs ON jobs.id = job LEFT JOIN accounts ON accounts.id = jobs.owner";

#[derive(Clone, Deserialize)]
pub struct Episode {
    pub id: i64,
    pub job: i64,
    /// In its job, from 1.
    pub number: u64,
    pub status: Status,
    pub revision: i64,
    pub seats: Vec<Seat>,
    pub outcome: Option<Outcome>,
    /// The size of each file that it had, by its stored name.
    pub files: BTreeMap<String, u64>,
    /// Those files have not expired.
    pub is_kept: bool,
    // The rest is its job's.
    pub kind: Kind,
    pub game: String,
    pub owner: Option<i64>,
    pub requester: Option<String>,
    pub is_private: bool,
    pub created_at: String,
}

/// What whoever sees an episode may know of its end.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Outcome {
    pub seed: Option<Seed>,
    pub scores: Option<Vec<f64>>,
    pub error_type: Option<ErrorType>,
    pub error: Option<String>,
}

/// An episode that is about to count.
pub struct Ended {
    pub id: i64,
    pub outcome: Outcome,
    pub record: Option<Record>,
    pub files: Vec<Packed>,
}

impl Guarded for Episode {
    const NOUN: &str = "episode";

    fn audience(&self) -> Audience {
        self.kind.audience(self.owner, self.is_private)
    }
}

impl Outcome {
    pub fn of(record: &Record) -> Self {
        let failure = record.failure.as_deref();
        Self {
            seed: record.seed,
            scores: record.scores.clone(),
            error_type: failure.map(|it| it.error_type),
            error: failure.map(|it| it.message.clone()),
        }
    }
}

pub fn find(store: &Store, id: i64) -> Result<Option<Episode>> {
    store.one(&format!("{EPISODES} WHERE episodes.id = ?"), [id])
}

/// Those with a number above `after`, in order.
pub fn of_job(store: &Store, job: i64, after: i64, limit: i64) -> Result<Vec<Episode>> {
    let query = format!(
        "{EPISODES} WHERE job = ? AND episodes.number > ? ORDER BY episodes.number LIMIT ?"
    );
    store.all(&query, [job, after, limit])
}

/// Those that come after this revision and id, in that order.
pub fn changed(
    store: &Store,
    job: i64,
    [revision, id]: [i64; 2],
    limit: i64,
) -> Result<Vec<Episode>> {
    let query = format!(
        "{EPISODES} WHERE job = ? AND (episodes.revision, episodes.id) > (?, ?)
        ORDER BY episodes.revision, episodes.id LIMIT ?"
    );
    store.all(&query, [job, revision, id, limit])
}

/// Those in which a version plays, newest first. `viewer` sees only their own private ones.
pub fn of_policy(
    store: &Store,
    policy: &str,
    viewer: Option<i64>,
    before: i64,
    limit: i64,
) -> Result<Vec<Episode>> {
    let query = format!(
        "{EPISODES} WHERE episodes.id IN (
            SELECT episode FROM appearances CROSS JOIN episodes ON episodes.id = episode CROSS JOIN jobs ON jobs.id = job
            WHERE policy = ?1 AND episode < ?3 AND (NOT is_private OR owner = coalesce(?2, owner))
            ORDER BY episode DESC LIMIT ?4)
        ORDER BY episodes.id DESC"
    );
    store.all(&query, params![policy, viewer, before, limit])
}

/// Marks the job's next episodes as running, and gives them.
pub fn begin(store: &Store, job: i64, count: i64) -> Result<Vec<Episode>> {
    let next = "SELECT id FROM episodes INDEXED BY pending_episodes WHERE job = ? AND status = 'pending' ORDER BY id LIMIT ?";
    let mut begun = Vec::new();
    for id in store.all(next, [job, count])? {
        store.run("UPDATE episodes SET status = 'running' WHERE id = ?", [id])?;
        begun.extend(find(store, id)?);
    }
    Ok(begun)
}

/// Ends a running episode's run with no outcome: it waits again, or is cancelled.
pub fn leave(store: &Store, id: i64, status: Status) -> Result<()> {
    let update = "UPDATE episodes SET status = ? WHERE id = ? AND status = 'running'";
    store.run(update, params![json::word(status), id]).map(drop)
}

/// Makes a running episode count. Its files are dropped if its job has `room` bytes of them already.
pub fn finish(store: &Store, ended: &Ended, room: u64) -> Result<()> {
    let Ended {
        id,
        outcome,
        record,
        files,
    } = ended;
    let status = if outcome.error.is_some() {
        Status::Failed
    } else {
        Status::Completed
    };
    let sizes: BTreeMap<_, _> = files.iter().map(|file| (&file.name, file.size)).collect();
    let update = "UPDATE episodes SET status = ?, outcome = ?, files = ?, record = ?
        WHERE id = ? AND status = 'running' RETURNING job";
    let values = params![
        json::word(status),
        json::compact(outcome),
        json::compact(&sizes),
        record.as_ref().map(json::compact),
        id
    ];
    let job: i64 = store
        .one(update, values)?
        .ok_or_else(|| Error::machine("an episode would count twice"))?;
    let bytes: usize = files.iter().map(|file| file.gzip.len()).sum();
    let charge = "UPDATE jobs SET file_bytes = file_bytes + ? WHERE id = ? AND (file_bytes < ? OR kind = 'round')";
    if store.run(
        charge,
        [bytes as i64, job, room.try_into().unwrap_or(i64::MAX)],
    )? > 0
    {
        for file in files {
            store.run(
                "INSERT INTO episode_files VALUES (?, ?, ?)",
                params![id, file.name, file.gzip],
            )?;
        }
    }
    Ok(())
}

/// Gzipped.
pub fn file(store: &Store, episode: i64, name: &str) -> Result<Option<Vec<u8>>> {
    store.bytes(
        "SELECT gzip FROM episode_files WHERE episode = ? AND name = ?",
        params![episode, name],
    )
}

#[derive(Deserialize)]
pub struct Recorded {
    pub status: Status,
    pub record: Option<serde_json::Value>,
}

/// For those with a number above `after`, in order.
pub fn records(store: &Store, job: i64, after: i64, limit: i64) -> Result<Vec<Recorded>> {
    let query = "SELECT status, record AS record_json FROM episodes WHERE job = ? AND number > ? ORDER BY number LIMIT ?";
    store.all(query, [job, after, limit])
}
