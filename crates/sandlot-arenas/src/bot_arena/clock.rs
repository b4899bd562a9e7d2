//! An arena's life: the gate, the ticks, and the end. It never waits for an agent or for the disk
//! between two ticks.

use std::sync::Arc;
use std::time::Duration;

use backon::{ConstantBuilder, Retryable};
use futures_util::FutureExt;
use sandlot_io::files;
use sandlot_run::store::Store;
use serde_json::json;
use tokio::time::{Instant, sleep_until, timeout};

use super::arena::{Arena, Governor};
use super::runs::{Ending, Reason};
use super::{Lobby, runs};
use sandlot_hub::web::Answer;
use sandlot_hub::{Hub, lock};

/// For what only time can bring about.
const LOOK_AGAIN: Duration = Duration::from_millis(100);

pub async fn run(lobby: Lobby, arena: Arc<Arena>) {
    // Apart, so that even a panic ends the runs and gives their credits back.
    let (stop, playing) = (lobby.hub.stop.clone(), play(lobby.clone(), arena.clone()));
    let _ = tokio::spawn(async move { stop.run_until_cancelled(playing).await }).await;
    let ended = arena.clone();
    let concluded = sandlot_hub::blocking(move || {
        Ok(ended.conclude())
            .map(|(endings, replay)| (endings, replay.map(|replay| files::gzip(replay.as_bytes()))))
    });
    let failed = vec![
        Ending::Failed {
            failure_reason: Reason::SimError
        };
        arena.tickets.len()
    ];
    let (endings, replay) = concluded.await.unwrap_or((failed.clone(), None));
    let (stored, told) = (arena.clone(), endings.clone());
    let record = move |store: &Store| {
        Ok(runs::end_galaxy(
            store,
            &stored.id,
            &stored.tickets,
            &endings,
            replay.as_deref(),
        )?)
    };
    let told = if persist(&lobby.hub, record).await {
        told
    } else {
        failed
    };
    let runs: Vec<_> = arena.tickets.iter().map(|ticket| &ticket.run_id).collect();
    lobby
        .hub
        .log("run_ended", json!({"runs": runs, "endings": told}));
    for (governor, ending) in arena.lock().governors.iter_mut().zip(told) {
        governor.ending.get_or_insert(ending);
    }
    arena.news.send_replace(());
    let mut queue = lock(&lobby.queue);
    queue.running -= 1;
    queue.finished.push_back((Instant::now(), arena));
    lobby.changed.notify_one();
}

/// Tries until it is stored or the hub stops, and says whether it was.
async fn persist(hub: &Hub, work: impl Fn(&Store) -> Answer<()> + Clone + Send + 'static) -> bool {
    let every_five_seconds = ConstantBuilder::new()
        .with_delay(Duration::from_secs(5))
        .without_max_times();
    let stop = hub.stop.clone();
    let pause_unless_stopped =
        move |pause| timeout(pause, stop.clone().cancelled_owned()).map(drop);
    let attempt = || hub.write(work.clone());
    let stored = attempt
        .retry(every_five_seconds)
        .sleep(pause_unless_stopped)
        .when(|_| !hub.stop.is_cancelled())
        .notify(|problem, _| hub.log("run_unstored", json!({"error": problem.to_string()})));
    stored.await.is_ok()
}

async fn play(lobby: Lobby, arena: Arc<Arena>) {
    let (settings, mut news) = (&lobby.settings, arena.news.subscribe());
    while arena.opened.elapsed() < settings.gate
        && !arena.lock().governors.iter().all(Governor::is_present)
    {
        let _ = timeout(LOOK_AGAIN, news.changed()).await;
    }
    // One whose stream has only just opened has come in time.
    if !fail_runs(&lobby.hub, &arena, Reason::ConnectionTimeout, |governor| {
        governor.present_from.is_none()
    }) {
        return;
    }
    let (began, period) = (Instant::now(), arena.terms.period);
    {
        let mut inner = arena.lock();
        inner.has_started = true;
        // Waiting at the gate for others is no silence.
        inner
            .governors
            .iter_mut()
            .for_each(|governor| governor.last_heard = Some(began));
    }
    arena.news.send_replace(());
    let watchdog = began + period * arena.terms.ticks * 3 / 2 + Duration::from_secs(30);
    let is_gone = |governor: &Governor| {
        governor.open_streams == 0
            && governor
                .last_heard
                .is_some_and(|heard| heard.elapsed() > settings.silence)
    };
    for tick in 1..=arena.terms.ticks {
        sleep_until(began + period * tick).await;
        if Instant::now() > watchdog
            || !fail_runs(&lobby.hub, &arena, Reason::AgentDisconnected, is_gone)
        {
            return;
        }
        arena.lock().tick();
        arena.news.send_replace(());
    }
}

/// Fails the runs of the governors that `applies` to, and says whether any is left.
fn fail_runs(
    hub: &Hub,
    arena: &Arc<Arena>,
    failure_reason: Reason,
    applies: impl Fn(&Governor) -> bool,
) -> bool {
    let mut inner = arena.lock();
    for (slot, governor) in inner
        .governors
        .iter_mut()
        .enumerate()
        .filter(|(_, governor)| governor.out.is_none() && applies(governor))
    {
        governor.out = Some(failure_reason);
        let (hub, arena) = (hub.clone(), arena.clone());
        tokio::spawn(async move {
            let run_id = arena.tickets[slot].run_id.clone();
            persist(&hub, move |store| {
                Ok(runs::end(
                    store,
                    &run_id,
                    &Ending::Failed { failure_reason },
                )?)
            })
            .await;
            arena.lock().governors[slot].ending = Some(Ending::Failed { failure_reason });
            arena.news.send_replace(());
        });
    }
    inner
        .governors
        .iter()
        .any(|governor| governor.out.is_none())
}
