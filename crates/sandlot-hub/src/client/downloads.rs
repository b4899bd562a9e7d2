//! Fetching the files that a download manifest lists.

use std::path::{Path, PathBuf};

use sandlot_base::error::{Error, Result};
use sandlot_base::json;
use sandlot_io::files;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Client, safe_address};

/// One row of a download manifest.
#[derive(Serialize, Deserialize)]
pub struct ListedFile {
    /// The episode's id.
    pub episode_request_id: String,
    /// Such as `replay` or `player_logs`.
    pub category: String,
    /// The slot, for a seat's file.
    pub position: Option<usize>,
    /// As the hub gives it, so it may hold anything.
    pub filename: String,
    /// `ready`, `not_produced`, `pending` or `unavailable`. In a receipt, `completed` for `ready`.
    pub state: String,
    size: Option<u64>,
    /// It opens the file for anyone, so no receipt has it.
    #[serde(skip_serializing)]
    url: Option<String>,
    #[serde(skip_serializing)]
    inline_json: Option<Value>,
}

/// What came of one file.
#[derive(Serialize)]
pub struct Receipt {
    /// The file.
    #[serde(flatten)]
    pub file: ListedFile,
    /// Where it is, from the folder that was given.
    pub path: Option<PathBuf>,
}

impl Receipt {
    /// Whether there is, or will be, a file that could not be had.
    pub fn is_missing(&self) -> bool {
        self.path.is_none() && self.file.state != "not_produced"
    }
}

impl Client {
    /// Saves a file that is ready as `name` in `folder`.
    pub async fn save(
        &self,
        mut file: ListedFile,
        folder: &Path,
        name: PathBuf,
    ) -> Result<Receipt> {
        if file.state != "ready" {
            return Ok(Receipt { file, path: None });
        }
        let path = folder.join(&name);
        let content = match (&file.inline_json, &file.url) {
            (Some(document), _) => json::pretty(document).into_bytes(),
            (None, Some(url)) => self.bytes(self.http.get(safe_address(url)?)).await?,
            (None, None) => {
                return Err(Error::machine(format!(
                    "{} gave no address for a file",
                    self.server
                )));
            }
        };
        files::create_dir(path.parent().unwrap_or(folder))?;
        files::write_atomic(&path, &content)?;
        file.state = "completed".to_owned();
        Ok(Receipt {
            file,
            path: Some(name),
        })
    }
}
