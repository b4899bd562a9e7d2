//! Runs episodes. A typed [`EpisodeSpec`](plan::EpisodeSpec) becomes a [`Plan`](plan::Plan), the
//! [`Executor`](executor::Executor) plays that on a runtime, and [`Event`](episode::Event)s come
//! out. Batches, comparisons, builds and the store are here too. It knows no game by name: its
//! caller brings those, and the path of the `sandlot` command, in an
//! [`Installation`](registry::Installation). It leaves the terminal and signals to its caller.
//!
//! Planning finds a mistake before anything is started. `sandlot-bundled` has an example that plays.
//!
//! ```
//! use std::sync::Arc;
//!
//! use sandlot_run::episode::{Control, Source};
//! use sandlot_run::plan::{EngineCache, EpisodeSpec, Plan, Runtime};
//! use sandlot_run::registry::Installation;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> sandlot_base::error::Result<()> {
//! # let project = concat!(env!("CARGO_MANIFEST_DIR"), "/../../starter-game/raw");
//! let installation = Installation { games: Default::default(), binary: "sandlot".into() };
//! let runtime = Some(Runtime::Process);
//! let source = Source::open(&installation, runtime, project, None).await?;
//! let spec = EpisodeSpec { runtime, variant: Some("defualt".into()), ..EpisodeSpec::default() };
//! let control = Control::quiet(&Default::default());
//! let plan = Plan::new(Arc::new(source), spec, &EngineCache::default(), &control).await;
//! assert_eq!(plan.err().unwrap().message, "my-game has no variant `defualt`");
//! # Ok(())
//! # }
//! ```

#![deny(missing_docs)]

pub mod batch;
pub mod build;
pub mod contest;
pub mod drill;
pub mod engine;
pub mod episode;
pub mod executor;
pub mod html;
pub mod plan;
pub mod profile;
pub mod registry;
pub mod rules;
pub mod runtime;
pub mod store;
