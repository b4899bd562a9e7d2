//! Carries the calls that games and players make to language models.

#![deny(missing_docs)]

mod budget;
mod call;
mod message;
mod money;
mod question;
mod rate;
mod recording;
mod refusal;
mod server;
mod translate;
mod upstream;
mod usage;
pub mod variables;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use budget::Budget;
pub use call::Call;
pub use message::{Api, Caller, Handler, Request, Response, Route};
pub use money::{GivenPrice, Price, Usd};
pub use recording::{parse_calls, read_calls};
pub use refusal::{Category, Refusal};
pub use server::{BODY_LIMIT, Server};
pub use upstream::{Address, Upstream};
pub use usage::{Usage, UsageByCaller};

/// No lock here guards anything that a panic could leave half done.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
