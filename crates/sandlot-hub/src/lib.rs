//! The self-hosted server: accounts, uploads, games, requests and leagues, and their client. It
//! knows no game's rules. Each feature owns its state and its SQL, and another crate can add one
//! with [`Server::add`], as the arenas do.
//!
//! ```
//! use sandlot_hub::web::{Api, Json};
//! use sandlot_hub::{Feature, Server, Settings};
//! use sandlot_run::registry::Installation;
//! use sandlot_run::store::Store;
//! use tokio_util::sync::CancellationToken;
//!
//! struct Greeting(&'static str);
//!
//! async fn greet(greeting: Feature<Greeting>) -> Json<&'static str> {
//!     Json(greeting.0)
//! }
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let home = tempfile::tempdir()?;
//! let settings = Settings {
//!     installation: Installation { games: Default::default(), binary: "sandlot".into() },
//!     listen: "127.0.0.1:0".parse()?,
//!     public_url: None,
//!     is_behind_a_proxy: false,
//!     rate_limit: 300,
//!     quota: 1 << 30,
//!     jobs: 1,
//!     terms: Default::default(),
//!     llm: None,
//!     llm_user_budget: Default::default(),
//!     log: |line| eprintln!("{line}"),
//! };
//! let stop = CancellationToken::new();
//! let mut server = Server::open(Store::at(home.path())?, settings, stop.clone()).await?;
//! let greeting = Feature::new(server.hub(), Greeting("hello"));
//! server.add(greeting, Api::default().get("/greeting", "A greeting", greet));
//! server.run(|_address| stop.cancel()).await?;
//! # Ok(())
//! # }
//! ```

#![deny(missing_docs)]

mod access;
pub mod accounts;
pub mod backup;
pub mod client;
mod episodes;
pub mod games;
mod hub;
pub mod jobs;
pub mod leagues;
mod links;
pub mod llm_budgets;
mod observatory;
mod requests;
mod server;
pub mod site;
mod uploads;
pub mod web;

pub use hub::{Feature, Hub, Shared, blocking, lock};
use server::folder_of;
pub use server::{Server, Settings, USUAL_ADDRESS, address_of};
