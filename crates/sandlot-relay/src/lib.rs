//! Carries the calls that games and players make to language models, as `coworld`'s hosted sidecar
//! does. It holds the key, translates between chat formats, keeps budgets, and records and replays.
//! It knows nothing of games, programs or runtimes.
//!
//! A run has one [`Relay`]. Each episode opens a [`Session`] on it, and a [`Server`] that gives each
//! program an address. The two are apart, since a server in a pod hands its requests back to the run.
//!
//! ```
//! use std::net::Ipv4Addr;
//! use std::sync::Arc;
//!
//! use sandlot_relay::{Episode, FaultKind, Relay, Server, Session};
//! use tokio_util::sync::CancellationToken;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let folder = tempfile::tempdir()?;
//! let episode = Episode { folder: folder.path().into(), ..Episode::default() };
//! let session = Session::open(Arc::new(Relay::replaying(Vec::new())), episode);
//! let mut server = Server::new(session.handler(), CancellationToken::new());
//! let endpoint = server.admit(None, Ipv4Addr::LOCALHOST.into(), "127.0.0.1").await?;
//!
//! let url = format!("{endpoint}/v1/chat/completions").parse()?;
//! let body = r#"{"model": "m", "messages": [{"role": "user", "content": "Hello"}]}"#;
//! sandlot_io::http::client(&url).build()?.post(url).body(body).send().await?;
//!
//! let report = session.close(&CancellationToken::new()).await;
//! assert_eq!(report.fault.unwrap().kind, FaultKind::NotRecorded);
//! # Ok(())
//! # }
//! ```

#![deny(missing_docs)]

mod budget;
mod call;
mod fault;
mod message;
mod money;
mod question;
mod rate;
mod recording;
mod refusal;
mod relay;
mod server;
mod session;
mod translate;
mod upstream;
mod usage;
pub mod variables;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use budget::Budget;
pub use call::Call;
pub use fault::{Fault, FaultKind};
pub use message::{Api, Caller, Handler, Request, Response, Route};
pub use money::{GivenPrice, Price, Usd};
pub use recording::{parse_calls, read_calls};
pub use refusal::{Category, Refusal};
pub use relay::{Limits, Relay, Settings};
pub use server::{BODY_LIMIT, Server};
pub use session::{Episode, Report, Session, SlotTerms, calls_file};
pub use upstream::{Address, Upstream};
pub use usage::{Usage, UsageByCaller};

/// No lock here guards anything that a panic could leave half done.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
