//! `sandlot.json`: the file that says where a project's rules are.

use std::path::{Path, PathBuf};

use sandlot_base::error::{Error, Result};
use sandlot_base::json;
use sandlot_io::files;
use sandlot_manifest::TEMPLATE_FILE;
use serde::Deserialize;

use super::RulesSpec;

/// Its name.
pub const PROJECT_FILE: &str = "sandlot.json";
const FORMAT: u32 = 1;

/// A game that is only rules, with the folder that its paths start from.
pub struct Project {
    /// Empty for the current one.
    pub folder: PathBuf,
    /// Where the rules are.
    pub rules: RulesSpec,
    /// The manifest's `owner`.
    pub owner: Option<String>,
}

#[derive(Deserialize)]
struct Version {
    #[serde(deserialize_with = "json::whole")]
    format: u32,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    #[serde(rename = "format")]
    _format: serde::de::IgnoredAny,
    rules: String,
    owner: Option<String>,
}

impl Project {
    /// For rules that the command line names.
    pub fn of(rules: RulesSpec) -> Self {
        Self {
            folder: PathBuf::new(),
            rules,
            owner: None,
        }
    }

    /// Whether `folder` is such a project. One with a template of its own is not.
    pub fn is_in(folder: &Path) -> bool {
        folder.join(PROJECT_FILE).is_file() && !folder.join(TEMPLATE_FILE).exists()
    }

    /// Reads the project in `folder`.
    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(PROJECT_FILE);
        let (name, text) = (path.display().to_string(), files::read_text(&path)?);
        let Version { format } = json::parse(&name, &text)?;
        if format != FORMAT {
            return Err(Error::input(format!(
                "{name} has format {format}, and this sandlot reads {FORMAT}"
            ))
            .hint("upgrade sandlot"));
        }
        let Written { rules, owner, .. } = json::parse(&name, &text)?;
        match RulesSpec::parse(rules.trim())? {
            None | Some(RulesSpec::Caller(_)) => {
                Err(Error::input(format!("{name}: `{rules}` names no rules"))
                    .hint("write py:FILE.py, cargo:DIR, bin:FILE, openspiel:NAME or cmd:COMMAND"))
            }
            Some(rules) => Ok(Self {
                folder: folder.to_owned(),
                rules,
                owner,
            }),
        }
    }
}
