//! An episode request: a manifest, a config and a runnable for each slot, in one file.

use std::path::Path;

use sandlot_base::error::{Error, Result};
use sandlot_base::json;
use sandlot_base::json::JsonPath;
use sandlot_io::files;
use serde::Deserialize;
use serde_json::Value;

use crate::shape::{Reader, UnknownFields};
use crate::{Manifest, Problems, Runnable, format};

/// A file that gives one episode's config and players.
#[derive(Debug, Deserialize)]
pub struct Request {
    /// The config, without tokens.
    pub game_config: Value,
    /// By slot.
    pub players: Vec<Runnable>,
}

impl Request {
    /// Reads the file, and checks it against `manifest`.
    pub fn read(path: &Path, manifest: &Manifest) -> Result<Self> {
        let (name, source) = (path.display().to_string(), files::read_text(path)?);
        let given: Value = json::parse(&name, &source)?;
        let mut problems = Problems::default();
        let mut reader = Reader {
            unknown: UnknownFields::Refuse,
            problems: &mut problems,
        };
        let mut request = reader.read(&format::REQUEST, &given, &JsonPath::default());
        if problems.total == 0 && request["manifest"] != manifest.document {
            let why = "differs from the manifest on the command line; copy that one in again";
            problems.add(JsonPath::of("manifest"), why);
        }
        problems.into_result(&name, &source, "episode request")?;
        if let Some(config) = request["game_config"].as_object_mut() {
            config.shift_remove("tokens");
        }
        json::typed(&request).map_err(|why| Error::input(format!("{name}: {why}")))
    }
}
