//! What the runner and a game's program tell each other. A game is built with one release and run
//! by later ones, so each message may gain fields and never loses any.

use sandlot_base::error::{Error, Result};
use sandlot_core::fault::Fault;
use sandlot_core::laws::Report;
use sandlot_core::referee::Rulebook;
use sandlot_core::referee::embedded::Played;
use sandlot_core::referee::replay::Stored;
use sandlot_core::{About, Game, policy_names};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The version of all that is in this file.
pub const FORMAT: u32 = 1;
/// Makes the program print a [`Described`] as its last line.
pub const DESCRIBE_FLAG: &str = "--describe";
/// Makes it answer each [`Job`] with a [`Done`].
pub const WORKER_FLAG: &str = "--worker";
/// Seconds for which the program is to search its rules for a fault, before it serves.
pub const CHECK_VARIABLE: &str = "SANDLOT_CHECK_RULES_SECONDS";
/// The [`ReportFile`] of that search, beside the results.
pub const REPORT_FILE: &str = "rules_report.json";
/// The [`ReportFile`] of an episode that a fault has ended, in place of the results.
pub const FAULT_FILE: &str = "rules_fault.json";

/// All that a manifest is written from.
#[derive(Clone, Serialize, Deserialize)]
pub struct Description {
    /// [`FORMAT`].
    pub format: u32,
    /// The game's facts.
    pub about: About,
    /// Each variant's name and config, `default` first.
    pub variants: Vec<(String, Value)>,
    /// As in a manifest.
    pub config_schema: Value,
    /// As in a manifest.
    pub results_schema: Value,
    /// The names of its own policies, `random` among them.
    pub policies: Vec<String>,
}

impl Description {
    pub(super) fn of<G: Game>(rules: &Rulebook<G>) -> Result<Self> {
        let variants = rules.about.configs().map_err(Error::input)?;
        for (name, config) in &variants {
            let wrong = |why| Error::input(format!("the variant {name}: {why}"));
            rules.config(config.clone()).map_err(wrong)?;
        }
        let [config_schema, results_schema] = rules.schemas();
        Ok(Self {
            format: FORMAT,
            about: About::clone(&rules.about),
            variants,
            config_schema,
            results_schema,
            policies: policy_names::<G>().into_iter().map(str::to_owned).collect(),
        })
    }
}

/// The answer to [`DESCRIBE_FLAG`].
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Described {
    /// The rules are sound so far.
    Game(Box<Description>),
    /// They could not be loaded.
    Error {
        /// What failed, and then why.
        causes: Vec<String>,
        /// What the author can do about it.
        hint: Option<String>,
    },
}

impl From<Result<Description>> for Described {
    fn from(description: Result<Description>) -> Self {
        match description {
            Ok(description) => Self::Game(Box::new(description)),
            Err(error) => Self::Error {
                causes: [error.message].into_iter().chain(error.causes).collect(),
                hint: error.hint,
            },
        }
    }
}

/// One line to a worker.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Job {
    /// Play these seeds, or as many of the first as take a moment.
    Play {
        /// The config, without a seed.
        config: Value,
        /// By slot.
        policies: Vec<String>,
        /// In the order of play.
        seeds: Vec<u64>,
        /// Whether the results files and the replays are wanted.
        with_files: bool,
        /// Whether each episode's luck is wanted.
        #[serde(default)]
        with_luck: bool,
    },
    /// Play this replay again.
    Verify(Box<Stored>),
}

/// One line from a worker.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Done {
    /// The episodes that ended well.
    pub played: Vec<Played>,
    /// What ended the one after those.
    pub fault: Option<Fault>,
    /// Why the config or the replay is not the game's.
    pub refusal: Option<String>,
    /// The worker can do no further job.
    pub is_last: bool,
}

/// What the program writes of a search or a fault.
#[derive(Serialize, Deserialize)]
pub struct ReportFile {
    /// [`FORMAT`].
    pub format: u32,
    /// What was found.
    #[serde(flatten)]
    pub report: Report,
}
