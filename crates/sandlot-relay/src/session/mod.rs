//! One episode's calls.

mod answering;
mod ledger;
mod paying;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use futures_util::FutureExt;
use ledger::Ledgers;
use sandlot_base::mask::Mask;
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::{
    Budget, Caller, Category, Fault, FaultKind, Handler, Refusal, Relay, Request, Route,
    UsageByCaller, lock,
};

/// How long the end of an episode waits for open calls, whose cost is not known before they end.
const TIME_FOR_OPEN_CALLS: Duration = Duration::from_secs(5);

/// The name of the file, in an episode's folder, with the calls that count toward `caller`.
pub fn calls_file(caller: Caller) -> String {
    match caller {
        Some(slot) => format!("llm_calls_{slot}.jsonl"),
        None => "llm_calls_game.jsonl".to_owned(),
    }
}

/// What a session must know of its episode.
#[derive(Clone, Default)]
pub struct Episode {
    /// From 1.
    pub number: u64,
    /// `None` if the game takes none.
    pub seed: Option<i128>,
    /// By slot.
    pub slots: Vec<SlotTerms>,
    /// Stands for the owner's budget of the game, and of each slot that has none.
    pub payer: Option<Arc<Budget>>,
    /// Where each caller's [`calls_file`] is written.
    pub folder: PathBuf,
    /// The secrets that no file may hold.
    pub mask: Mask,
    /// The game runs its rules again to write the replay. A request of its own that it repeats
    /// then gets the first answer, and is neither paid for nor stored again.
    pub game_repeats_its_calls: bool,
}

/// How one slot's calls are treated.
#[derive(Clone, Default)]
pub struct SlotTerms {
    /// It answers them, in place of the relay's model.
    pub model: Option<String>,
    /// The budget of the slot's owner, if that is not whoever runs the relay. Running out of it,
    /// or asking for a model that cannot be had, is then the slot's own trouble.
    pub owners_budget: Option<Arc<Budget>>,
}

/// What an episode's calls came to.
pub struct Report {
    /// Their sums.
    pub usage: UsageByCaller,
    /// With this, the episode is void.
    pub fault: Option<Fault>,
    /// The first refusal of each caller that had one of its own making.
    pub refusals: Vec<(Caller, Refusal)>,
    /// Callers that had to wait for room in the run's budget, each with the fault that voids the
    /// episode if it then missed a deadline.
    pub delays: BTreeMap<Caller, Fault>,
    /// Whether the upstream failed a request, and answered it when it was sent again.
    pub has_mended_failures: bool,
}

/// Answers one episode's calls. Dropping it gives up those that are open.
pub struct Session(Arc<Shared>);

struct Shared {
    relay: Arc<Relay>,
    episode: Episode,
    opened: Instant,
    episode_budget: Option<Arc<Budget>>,
    ledgers: Mutex<Ledgers>,
    open_calls: TaskTracker,
    given_up: CancellationToken,
}

impl Session {
    /// Begins an episode.
    pub fn open(relay: Arc<Relay>, episode: Episode) -> Self {
        relay.begin_episode();
        let limits = relay.run.limits;
        Self(Arc::new(Shared {
            ledgers: Ledgers::new(episode.slots.len(), limits).into(),
            episode_budget: limits.episode.map(Budget::lenient),
            relay,
            episode,
            opened: Instant::now(),
            open_calls: TaskTracker::new(),
            given_up: CancellationToken::new(),
        }))
    }

    /// What answers its requests.
    pub fn handler(&self) -> Handler {
        let shared = self.0.clone();
        Arc::new(move |request: Request| {
            let route = request.route.unwrap_or(Route::Chat);
            let caller_left = CancellationToken::new();
            // The call goes on without its caller, since it is paid for all the same.
            let call = shared.clone().respond(request, caller_left.clone());
            let call = shared.open_calls.spawn(call);
            let on_hanging_up = caller_left.drop_guard();
            async move {
                let response = call.await;
                on_hanging_up.disarm();
                response.unwrap_or_else(|_| {
                    Refusal::new(Category::PlatformError, "the relay failed").response(route, "")
                })
            }
            .boxed()
        })
    }

    /// Ends the episode. Open calls get a little more time, unless `hurry` is cancelled.
    pub async fn close(self, hurry: &CancellationToken) -> Report {
        let shared = &self.0;
        shared.open_calls.close();
        if shared.ledgers().fault.is_none() {
            let ended = timeout(TIME_FOR_OPEN_CALLS, shared.open_calls.wait());
            hurry.run_until_cancelled(ended).await;
        }
        shared.given_up.cancel();
        shared.open_calls.wait().await;
        shared.ledgers().report(shared.relay.upstream())
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.0.given_up.cancel();
    }
}

impl Shared {
    fn ledgers(&self) -> MutexGuard<'_, Ledgers> {
        lock(&self.ledgers)
    }

    fn terms(&self, payer: Caller) -> Option<&SlotTerms> {
        self.episode.slots.get(payer?)
    }

    fn check_that_it_goes_on(&self) -> Result<(), Refusal> {
        if self.ledgers().fault.is_some() || self.given_up.is_cancelled() {
            return Err(Refusal::new(Category::PlatformError, "the episode is over"));
        }
        Ok(())
    }

    /// Voids the episode. The first reason is the one that is reported.
    fn void(&self, fault: Fault) {
        if fault.kind == FaultKind::Budget {
            self.relay.run.is_out_of_budget.store(true, Relaxed);
        }
        self.ledgers().fault.get_or_insert(fault);
    }
}
