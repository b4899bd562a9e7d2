//! A tuning's output folder: a batch for each step and for the test, and `tuning.json`.

use std::fs;
use std::path::{Path, PathBuf};

use sandlot_base::error::{AtPath, Error, Result};
use sandlot_base::json;
use sandlot_io::files;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Parameter;
use crate::batch::{MARKER_FILE, SingleFolder};
use crate::episode::Control;

pub const FORMAT: u32 = 1;
const FILE: &str = "tuning.json";
const STEP_PREFIX: &str = "step-";
const TEST_PREFIX: &str = "test-after-";

/// `tuning.json`. The search follows from it, so finished steps are not read again.
#[derive(Serialize, Deserialize)]
pub struct Stored {
    pub format: u32,
    pub parameters: Vec<Parameter>,
    pub pairs_per_step: u64,
    pub steps: Vec<Step>,
}

/// A finished step.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Step {
    /// How far the first probe was ahead of the second.
    pub lead: f64,
    /// Rounds that were void, and episodes that a probe failed.
    pub failures: u64,
}

pub struct Folder {
    pub top: SingleFolder,
    pub stored: Stored,
}

pub fn of_step(number: u64) -> String {
    format!("{STEP_PREFIX}{number:04}")
}

/// A search that is made longer has other values to test, so each length has a folder of its own.
pub fn of_test(steps: u64) -> String {
    format!("{TEST_PREFIX}{steps:04}")
}

impl Folder {
    /// With `resume`, it has the steps of an earlier run. Otherwise that run is removed.
    pub fn open(path: &Path, new: Stored, resume: bool, control: &Control) -> Result<Self> {
        let earlier = Stored::read(&path.join(FILE))?;
        let resumed = match earlier {
            _ if !resume => None,
            Some(earlier) => match earlier.difference(&new) {
                Some(why) => return Err(not_this_one(path, why)),
                None => Some(earlier),
            },
            None if path.join(MARKER_FILE).exists() => {
                return Err(not_this_one(path, "it is no tuning".to_owned()));
            }
            None => None,
        };
        let is_new = resumed.is_none();
        let folder = Self {
            top: SingleFolder::open(path, 0, control)?,
            stored: resumed.unwrap_or(new),
        };
        if is_new {
            for batch in folder.batches()? {
                SingleFolder::remove_batch(&batch, control)?;
            }
            folder.save()?;
        }
        Ok(folder)
    }

    pub fn add(&mut self, step: Step) -> Result<()> {
        self.stored.steps.push(step);
        self.save()
    }

    fn save(&self) -> Result<()> {
        let text = json::compact(&self.stored);
        files::write_atomic(&self.top.root().join(FILE), text.as_bytes())
    }

    fn batches(&self) -> Result<Vec<PathBuf>> {
        let is_ours = |name: &str| {
            let number = name
                .strip_prefix(STEP_PREFIX)
                .or(name.strip_prefix(TEST_PREFIX));
            number.is_some_and(|number| number.parse::<u64>().is_ok())
        };
        let root = self.top.root();
        let entries = fs::read_dir(root).at("list", root)?.flatten();
        let ours = entries.filter(|entry| entry.file_name().to_str().is_some_and(is_ours));
        Ok(ours.map(|entry| entry.path()).collect())
    }
}

impl Stored {
    fn read(path: &Path) -> Result<Option<Self>> {
        if !path.exists() {
            return Ok(None);
        }
        let refuse = |why: String| {
            Error::input(format!(
                "{} is not a tuning that this sandlot can read",
                path.display()
            ))
            .cause(why)
            .hint("give this run its own folder with -o")
        };
        let value: Value = serde_json::from_str(&files::read_text(path)?)
            .map_err(|error| refuse(error.to_string()))?;
        if value["format"]
            .as_u64()
            .is_some_and(|format| format > FORMAT.into())
        {
            return Err(refuse("a newer sandlot wrote it".to_owned()));
        }
        serde_json::from_value(value)
            .map(Some)
            .map_err(|error| refuse(error.to_string()))
    }

    fn difference(&self, new: &Self) -> Option<String> {
        if self.parameters != new.parameters {
            Some(format!(
                "its parameters were {}",
                json::compact(&self.parameters)
            ))
        } else if self.pairs_per_step != new.pairs_per_step {
            Some(format!("it had --pairs {}", self.pairs_per_step))
        } else {
            None
        }
    }
}

fn not_this_one(path: &Path, why: String) -> Error {
    Error::input(format!("the run in {} is not this one", path.display()))
        .cause(why)
        .hint("repeat it as it was to finish it, or leave out --resume to replace it")
}
