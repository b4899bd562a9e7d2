//! Runs episodes: engines, runtimes, builds, batches, comparisons and the store.

pub mod batch;
pub mod build;
pub mod catalog;
pub mod contest;
pub mod drill;
pub mod engine;
pub mod episode;
pub mod html;
mod jev;
pub mod plan;
pub mod runtime;
pub mod store;
