//! Joins the bundled games to the runner: the [`REGISTRY`] with each game's manifest and fixtures,
//! the players that call a service, and the measure behind `exploit`. It uses only what
//! `sandlot-run` offers to anyone, and nothing below it may depend on it. It knows nothing of the
//! command line or the hub.
//!
//! This plays a batch inside the process:
//!
//! ```
//! use std::sync::Arc;
//!
//! use sandlot_run::batch::Batch;
//! use sandlot_run::episode::{Control, Source};
//! use sandlot_run::plan::{EngineCache, EpisodeSpec, Plan, PlayerSpec, Runtime};
//! use sandlot_run::registry::Installation;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let installation = Installation {
//!     games: sandlot_bundled::REGISTRY,
//!     binary: "sandlot".into(),
//! };
//! let source = Source::open(&installation, None, "at-bat", None).await?;
//! let spec = EpisodeSpec {
//!     players: vec![PlayerSpec::named("heuristic"), PlayerSpec::named("random")],
//!     runtime: Some(Runtime::Embedded),
//!     ..EpisodeSpec::default()
//! };
//! let control = Control::quiet(&Default::default());
//! let plan = Plan::new(Arc::new(source), spec, &EngineCache::default(), &control).await?;
//!
//! let output = tempfile::tempdir()?;
//! let batch = Batch { episodes: 10, ..Batch::single(output.path().into()) };
//! assert_eq!(batch.run(&plan, &control).await?.completed, 10);
//! # Ok(())
//! # }
//! ```

#![deny(missing_docs)]

pub mod exploitation;
mod jev;
#[cfg(test)]
mod tests;

use sandlot_games::at_bat::AtBat;
use sandlot_games::bot_arena::BotArena;
use sandlot_games::ninth::BottomOfTheNinth;
use sandlot_run::registry::{BundledGame, Callout, Registry, rules_of};

/// A game whose files are in `manifests/NAME` and `certification/NAME`.
macro_rules! bundled {
    ($rules:ty, $name:literal) => {
        BundledGame {
            name: $name,
            rules: rules_of::<$rules>(),
            template: include_str!(concat!(
                "../../../manifests/",
                $name,
                "/coworld_manifest_template.json"
            )),
            compose: include_str!(concat!("../../../manifests/", $name, "/compose.yaml")),
            snapshots: include!(concat!(env!("OUT_DIR"), "/", $name, ".rs")),
            usual_policy: "heuristic",
            callouts: &[],
        }
    };
}

/// The games that sandlot ships.
pub static REGISTRY: Registry = Registry {
    games: &[
        BundledGame {
            callouts: &[Callout {
                name: jev::NAME,
                new: jev::Jev::from_environment,
                calls_out: jev::Jev::calls_out,
                without_a_key: "heuristic",
            }],
            ..bundled!(BottomOfTheNinth, "bottom-of-the-ninth")
        },
        bundled!(AtBat, "at-bat"),
        bundled!(BotArena, "bot-arena"),
    ],
};
