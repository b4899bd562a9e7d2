//! Removes the files of jobs that have ended: old ones, and a user's oldest once they pass the
//! quota. The episodes and their scores stay.

use std::time::Duration;

use sandlot_base::error::Result;
use sandlot_run::store::{Store, params};
use serde_json::json;

use crate::Hub;
use crate::web::Answer;

const TIME_BETWEEN_SWEEPS: Duration = Duration::from_secs(60);
/// So that no one change keeps other writers waiting.
const EPISODES_AT_ONCE: i64 = 100;

pub async fn run(hub: Hub) {
    while !hub.stop.is_cancelled() {
        if let Err(problem) = sweep(&hub).await {
            hub.log("expiry_failed", json!({"error": problem.to_string()}));
        }
        hub.stop
            .run_until_cancelled(tokio::time::sleep(TIME_BETWEEN_SWEEPS))
            .await;
    }
}

async fn sweep(hub: &Hub) -> Answer<()> {
    let terms = &hub.settings.terms;
    let (ages, quota) = (
        [Some(terms.keeps_files_for), terms.keeps_league_files_for],
        hub.settings.quota,
    );
    for job in hub
        .read(move |store| Ok(expired(store, ages, quota)?))
        .await?
    {
        while hub.write(move |store| Ok(remove_some(store, job)?)).await? {
            if hub.stop.is_cancelled() {
                return Ok(());
            }
        }
        hub.log("expired", json!({"job": job}));
    }
    Ok(())
}

/// `ages` are for a user's jobs and for rounds. Only a round has no owner.
fn expired(store: &Store, ages: [Option<Duration>; 2], quota: u64) -> Result<Vec<i64>> {
    let query = "SELECT id FROM (
            SELECT id, owner, completed_at,
                sum(file_bytes) OVER (PARTITION BY owner ORDER BY id DESC) - file_bytes AS newer_bytes
            FROM jobs INDEXED BY jobs_with_files WHERE file_bytes > 0)
        WHERE completed_at IS NOT NULL AND (
            unixepoch(completed_at) + iif(owner IS NULL, ?2, ?1) <= unixepoch()
            OR owner IS NOT NULL AND newer_bytes >= ?3)";
    let [own, rounds] = ages.map(|age| age.map(|age| age.as_secs() as i64));
    store.all(
        query,
        params![own, rounds, quota.try_into().unwrap_or(i64::MAX)],
    )
}

/// Says whether there may be more.
fn remove_some(store: &Store, job: i64) -> Result<bool> {
    let delete = "DELETE FROM episode_files WHERE episode IN (
        SELECT id FROM episodes WHERE job = ? AND EXISTS (SELECT 1 FROM episode_files WHERE episode = id) LIMIT ?)";
    if store.run(delete, [job, EPISODES_AT_ONCE])? > 0 {
        return Ok(true);
    }
    store
        .run("UPDATE jobs SET file_bytes = 0 WHERE id = ?", [job])
        .map(|_| false)
}
