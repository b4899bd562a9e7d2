//! `xp-request watch`: the episodes that have changed since a cursor, held back until there are any.

use std::sync::Arc;
use std::time::Duration;

use sandlot_run::store::Store;
use serde_json::{Value, json};
use tokio::sync::broadcast::Receiver;
use tokio::time::{Instant, sleep, timeout_at};

use super::find;
use crate::Hub;
use crate::accounts::{Caller, User};
use crate::episodes::{MOST_IDS, Shapes, numbers_in_cursor, time_in};
use crate::jobs::{self, Job};
use crate::observatory::{EPISODE, Params, REQUEST};
use crate::web::{Answer, Json, Origin, Problem};

const LONGEST_WAIT_SECONDS: f64 = 25.0;
/// A woken watcher waits this long for further changes, so that quick episodes cost few reads.
const GATHERING: Duration = Duration::from_millis(100);
/// A cursor never expires, but `coworld` wants a date.
const CURSOR_LIFE_SECONDS: u64 = 365 * 24 * 3600;

struct Watch {
    caller: Caller,
    params: Params,
    shapes: Shapes,
}

pub async fn changes(
    hub: Hub,
    user: User,
    Origin(origin): Origin,
    params: Params,
) -> Answer<Json<Value>> {
    let seconds: f64 = params.parsed("wait_seconds")?.unwrap_or(0.0);
    let wait = Duration::try_from_secs_f64(seconds.min(LONGEST_WAIT_SECONDS)).unwrap_or_default();
    let watch = Arc::new(Watch {
        caller: user.into(),
        params,
        shapes: Shapes::new(&hub, origin),
    });
    // It listens before it reads, so that no change falls between the two.
    let (mut changes, deadline) = (hub.changed_jobs.subscribe(), Instant::now() + wait);
    loop {
        let reading = watch.clone();
        let turn = hub.watchers_turn.acquire().await;
        let (jobs, page) = hub.read(move |store| reading.read(store)).await?;
        drop(turn);
        let has_news =
            page["entries"].get(0).is_some() || jobs.iter().all(|job| job.status.has_ended());
        let change = hub
            .stop
            .run_until_cancelled(timeout_at(deadline, change_in(&jobs, &mut changes)));
        if has_news || !matches!(change.await, Some(Ok(()))) {
            return Ok(Json(page));
        }
        sleep(GATHERING).await;
        changes = changes.resubscribe();
    }
}

async fn change_in(jobs: &[Job], changes: &mut Receiver<i64>) {
    // A listener that has fallen behind may have missed one, so that counts too.
    while changes
        .recv()
        .await
        .is_ok_and(|id| jobs.iter().all(|job| job.id != id))
    {}
}

impl Watch {
    fn read(&self, store: &Store) -> Answer<(Vec<Job>, Value)> {
        let (mut ids, limit) = (self.params.all("ids"), self.params.limit(200, 1000)?);
        ids.sort();
        ids.dedup();
        if !(1..=MOST_IDS).contains(&ids.len()) {
            return Err(Problem::invalid(format!("give 1 to {MOST_IDS} ids")));
        }
        let cursor = numbers_in_cursor(&self.params)?;
        // One snapshot for all, or a change to one job could fall below the cursor that another sets.
        let (jobs, mut episodes) = store.snapshot(|| {
            let (mut jobs, mut episodes) = (Vec::new(), Vec::new());
            for id in ids {
                let job = find(store, &self.caller, id)?;
                episodes.extend(jobs::episodes::changed(
                    store,
                    job.id,
                    cursor.unwrap_or_default(),
                    limit + 1,
                )?);
                jobs.push(job);
            }
            Ok::<_, Problem>((jobs, episodes))
        })?;
        episodes.sort_by_key(|episode| (episode.revision, episode.id));
        let has_more = episodes.len() as i64 > limit;
        episodes.truncate(limit as usize);
        let [revision, id] = episodes
            .last()
            .map_or(cursor.unwrap_or_default(), |last| [last.revision, last.id]);
        let batch = |job: &Job| json!({"id": job.public_id(), "status": job.status, "episode_count": job.episodes()});
        let entry = |episode: &jobs::episodes::Episode| {
            json!({
                "id": format!("{EPISODE}{}", episode.id),
                "experience_request_id": format!("{REQUEST}{}", episode.job),
                "revision": episode.revision,
                "removed": false,
                "episode": self.shapes.brief(episode, &self.params),
            })
        };
        // One answer a second is enough for a client that is told of every change.
        let may_pause =
            !has_more && !episodes.is_empty() && jobs.iter().any(|job| !job.status.has_ended());
        let page = json!({
            "batches": Vec::from_iter(jobs.iter().map(batch)),
            "phase": if cursor.is_none() { "snapshot" } else { "changes" },
            "entries": Vec::from_iter(episodes.iter().map(entry)),
            "next_cursor": format!("{revision}.{id}"),
            "has_more": has_more,
            "poll_after_seconds": u8::from(may_pause),
            "expires_at": time_in(CURSOR_LIFE_SECONDS),
        });
        Ok((jobs, page))
    }
}
