//! Calls to language models from a pod. They travel over the worker's line to the batch's relay, so
//! the key never enters the cluster, and all pods share one budget.

use std::collections::HashMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures_util::FutureExt;
use sandlot_relay::{Handler, Request, Response, Session};
use tokio::sync::oneshot;
use tokio::task::{AbortHandle, JoinSet};

use super::messages::Report;

/// The worker's end.
pub struct SentCalls {
    send: fn(&Report),
    last_id: AtomicU64,
    waiting: Mutex<HashMap<u64, oneshot::Sender<Response>>>,
}

/// Tells the batch if a caller hangs up before its answer has come.
struct Waiting(Arc<SentCalls>, u64);

impl SentCalls {
    pub fn new(send: fn(&Report)) -> Arc<Self> {
        Arc::new(Self {
            send,
            last_id: 0.into(),
            waiting: Mutex::default(),
        })
    }

    fn waiting(&self) -> MutexGuard<'_, HashMap<u64, oneshot::Sender<Response>>> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn handler(self: Arc<Self>) -> Handler {
        Arc::new(move |request| {
            let (id, (sender, answer)) = (self.last_id.fetch_add(1, Relaxed), oneshot::channel());
            self.waiting().insert(id, sender);
            (self.send)(&Report::Call { id, request });
            let waiting = Waiting(self.clone(), id);
            async move {
                let _waiting = waiting;
                match answer.await {
                    Ok(response) => response,
                    Err(_) => std::future::pending().await,
                }
            }
            .boxed()
        })
    }

    pub fn answer(&self, id: u64, response: Response) {
        if let Some(sender) = self.waiting().remove(&id) {
            let _ = sender.send(response);
        }
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        let Self(calls, id) = self;
        if calls.waiting().remove(id).is_some() {
            (calls.send)(&Report::HungUp { id: *id });
        }
    }
}

/// The batch's end, for one episode.
pub struct TakenCalls {
    session: Session,
    answers: JoinSet<(u64, Response)>,
    by_id: HashMap<u64, AbortHandle>,
}

impl TakenCalls {
    pub fn new(session: Session) -> Self {
        Self {
            session,
            answers: JoinSet::new(),
            by_id: HashMap::new(),
        }
    }

    pub fn take(&mut self, id: u64, request: Request) {
        let answer = self.session.handler()(request).map(move |response| (id, response));
        self.by_id.insert(id, self.answers.spawn(answer));
    }

    pub fn hang_up(&mut self, id: u64) {
        self.by_id.remove(&id).inspect(|call| call.abort());
    }

    /// `None` if no call is open. It loses nothing if it is dropped.
    pub async fn next_answer(&mut self) -> Option<(u64, Response)> {
        loop {
            if let Ok((id, response)) = self.answers.join_next().await? {
                self.by_id.remove(&id);
                return Some((id, response));
            }
        }
    }

    pub fn into_session(self) -> Session {
        self.session
    }
}
