//! `batch.json`: says that a folder's batch files are ours, and what they are a batch of.

use std::collections::BTreeMap;
use std::path::Path;

use sandlot_base::error::Result;
use sandlot_base::json;
use sandlot_io::{files, hashing};
use serde::{Deserialize, Serialize};

use super::identity::Identity;

/// The version of a batch's files.
pub const FORMAT: u32 = 1;
pub const FILE: &str = "batch.json";

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Marker {
    pub sandlot_batch_format: u32,
    pub planned: u64,
    pub slots: usize,
    #[serde(flatten)]
    pub identity: Identity,
    /// What drawn seeds follow from.
    pub seed_key: String,
    /// Further files at the top of the folder.
    pub reports: Vec<String>,
    /// The digest of each file that we wrote and that belongs to no finished episode. The first
    /// release did not record these.
    #[serde(default)]
    pub written: Option<BTreeMap<String, String>>,
}

impl Marker {
    pub fn new(planned: u64, slots: usize) -> Self {
        let written = Some(BTreeMap::new());
        Self {
            sandlot_batch_format: FORMAT,
            planned,
            slots,
            written,
            ..Self::default()
        }
    }

    pub fn read(folder: &Path) -> Option<Self> {
        serde_json::from_slice(&files::read(&folder.join(FILE), 1 << 30).ok()?).ok()
    }

    pub fn write(&self, folder: &Path) -> Result<()> {
        files::write_atomic(&folder.join(FILE), json::pretty(self).as_bytes())
    }

    /// Notes that these files of the folder are ours, so that the next run may replace them.
    pub fn claim(folder: &Path, names: impl IntoIterator<Item = String>) -> Result<()> {
        let Some(mut marker) = Self::read(folder) else {
            return Ok(());
        };
        let digest =
            |name: String| hashing::short_digest(&folder.join(&name)).map(|digest| (name, digest));
        marker
            .written
            .get_or_insert_default()
            .extend(names.into_iter().filter_map(digest));
        marker.write(folder)
    }
}
