//! `compare` on a hub.

use reqwest::Method;
use sandlot_base::error::Result;
use sandlot_run::episode::Record;
use sandlot_run::plan::Runtime;
use serde::Deserialize;
use serde_json::Value;

use super::Client;
pub use crate::requests::comparisons::NewComparison;
use crate::requests::comparisons::PATH;

/// The next records of a comparison.
#[derive(Deserialize)]
pub struct Records {
    /// In order. There are none while the next episode has not ended.
    pub records: Vec<Record>,
    /// No more will come.
    pub is_at_the_end: bool,
    /// Where the hub plays.
    pub runtime: Runtime,
    /// How many episodes it plays at once.
    pub jobs: usize,
}

impl Client {
    /// Queues a comparison's episodes, and gives their request.
    pub async fn begin_comparison(&self, new: &NewComparison) -> Result<Value> {
        self.post(PATH, new).await
    }

    /// Those after the episode with this number.
    pub async fn records(&self, request: &str, after: u64) -> Result<Records> {
        let path = format!("{PATH}/{request}/records?cursor={after}");
        self.patiently(async || self.fetch(self.request(Method::GET, &path)).await)
            .await
    }
}
