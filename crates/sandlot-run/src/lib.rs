//! Runs episodes: engines, runtimes, builds, batches, comparisons and the store.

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
pub mod runtime;
pub mod store;
