//! The one way to run an episode: plan it, play it on a runtime, judge it, and keep its files.

mod blame;
pub(crate) mod calls;
mod conduct;
pub(crate) mod embedded;
mod events;
mod failure;
pub(crate) mod files;
mod metric;
pub mod play;
mod provenance;
mod record;
pub(crate) mod script;
mod source;
pub mod upload;
pub mod viewing;

pub use blame::Presence;
pub use events::{Control, Event, Speaker};
pub use failure::{ErrorType, Failure, Party, Phase};
pub use files::{Scratch, names, tail};
pub use metric::Metric;
pub use record::Record;
pub use source::{Origin, Source, UncheckedManifest};
