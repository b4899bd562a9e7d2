//! Policies and their versions. A version never changes, apart from its secrets.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::SystemTime;

use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::{Secrets, Store};
use crate::manifest::{Resources, Startup};
use crate::util::error::{Error, Result};
use crate::util::{json, random, text};

#[derive(Clone, Debug, Serialize)]
pub struct Policy {
    pub name: String,
    pub version: u32,
    pub id: String,
    pub created_at: String,
    #[serde(flatten)]
    pub spec: Spec,
    /// Their names only.
    pub secrets: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Spec {
    #[serde(flatten)]
    pub artifact: Artifact,
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    #[serde(default)]
    pub tags: BTreeMap<String, String>,
    /// With `None`, those of the slot's bundled player.
    pub resources: Option<Resources>,
    pub startup: Option<Startup>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Artifact {
    /// `image` is a tag of its own, which keeps the image from being pruned as unused.
    Image {
        uploaded_as: String,
        image: String,
        image_id: String,
        run: Vec<String>,
    },
    Bundled {
        game: String,
        player: String,
    },
    File {
        sha256: String,
        size_bytes: u64,
    },
    Command {
        command: Vec<String>,
        folder: PathBuf,
    },
}

pub struct NewPolicy {
    pub id: String,
    pub name: String,
    pub spec: Spec,
    pub file: Option<Vec<u8>>,
    pub secrets: Secrets,
}

impl NewPolicy {
    pub fn new_id() -> Result<String> {
        random::uuid()
    }
}

/// `NAME`, for its newest version, or `NAME:v3`.
#[derive(Clone, Debug)]
pub struct PolicyName {
    pub name: String,
    pub version: Option<u32>,
}

impl PolicyName {
    pub fn parse(word: &str) -> Result<Self> {
        let word = word
            .strip_prefix("policy:")
            .filter(|rest| rest.contains(':') || parse_version(rest).is_none())
            .unwrap_or(word);
        let (name, version) = word
            .split_once(':')
            .map_or((word, None), |(name, version)| (name, Some(parse_version(version))));
        match version {
            Some(None) => Err(Error::input(format!("`{word}` does not name a policy"))
                .hint("write NAME, or NAME:v3")),
            version => Ok(Self { name: name.to_owned(), version: version.flatten() }),
        }
    }

    pub fn check(name: &str) -> Result<()> {
        let is_plain = name.starts_with(char::is_alphanumeric)
            && name.chars().all(|c| c.is_alphanumeric() || "._-".contains(c));
        if is_plain && name.chars().count() <= 64 {
            return Ok(());
        }
        Err(Error::input(format!("`{}` cannot be a policy's name", text::shorten(name, 70)))
            .hint("give --name up to 64 letters, digits, `.`, `_` and `-`, starting with a letter or digit"))
    }
}

fn parse_version(text: &str) -> Option<u32> {
    text.strip_prefix('v').unwrap_or(text).parse().ok()
}

impl Policy {
    /// Such as `bot:v3`.
    pub fn label(&self) -> String {
        format!("{}:v{}", self.name, self.version)
    }
}

impl Store {
    /// Adds the next version of a name.
    pub fn add(&self, new: &NewPolicy) -> Result<Policy> {
        self.change(|| {
            let now = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
            let version = self.sql(self.database.query_row(
                "INSERT INTO policies (id, name, version, created_at, spec)
                 SELECT ?1, ?2, coalesce(max(version), 0) + 1, ?3, ?4 FROM policies WHERE owner = 0 AND name = ?2
                 RETURNING version",
                params![new.id, new.name, now, json::compact(&new.spec)],
                |row| row.get(0),
            ))?;
            if let Some(content) = &new.file {
                self.sql(self.database.execute("INSERT INTO policy_files VALUES (?, ?)", params![new.id, content]))?;
            }
            self.seal(&new.id, &new.secrets)?;
            self.find(&PolicyName { name: new.name.clone(), version: Some(version) })
        })
    }

    /// By name, and then oldest first.
    pub fn policies(&self, name: Option<&str>) -> Result<Vec<Policy>> {
        let query = "SELECT name, version, id, created_at, spec,
                         (SELECT json_group_array(name ORDER BY name) FROM secrets WHERE policy = policies.id)
                     FROM policies WHERE owner = 0 AND spec IS NOT NULL AND name = coalesce(?, name) ORDER BY name, version";
        self.rows(query, [name], |row| {
            fn json_column<T: serde::de::DeserializeOwned>(
                row: &rusqlite::Row,
                index: usize,
            ) -> rusqlite::Result<T> {
                let failed = |error: serde_json::Error| {
                    rusqlite::Error::FromSqlConversionFailure(
                        index,
                        rusqlite::types::Type::Text,
                        error.into(),
                    )
                };
                serde_json::from_str(&row.get::<_, String>(index)?).map_err(failed)
            }
            let (spec, secrets) = (json_column(row, 4)?, json_column(row, 5)?);
            Ok(Policy {
                name: row.get(0)?,
                version: row.get(1)?,
                id: row.get(2)?,
                created_at: row.get(3)?,
                spec,
                secrets,
            })
        })
    }

    /// The versions that `wanted` covers: one, or all of a name.
    pub fn versions(&self, wanted: &PolicyName) -> Result<Vec<Policy>> {
        let (PolicyName { name, version }, all) = (wanted, self.policies(Some(&wanted.name))?);
        let found: Vec<_> = all
            .iter()
            .filter(|policy| version.is_none_or(|version| policy.version == version))
            .cloned()
            .collect();
        if !found.is_empty() {
            return Ok(found);
        } else if let Some(version) = version.filter(|_| !all.is_empty()) {
            let versions = text::list(all.iter().map(|policy| format!("v{}", policy.version)));
            return Err(Error::input(format!("the policy {name} has no version {version}"))
                .hint(format!("it has {versions}")));
        }
        let everything = self.policies(None)?;
        let guess = text::closest(name, everything.iter().map(|policy| &*policy.name));
        let hint = guess.map_or(
            "`sandlot policies list` shows what is there, and `sandlot upload-policy` adds to it"
                .to_owned(),
            |guess| format!("did you mean `{guess}`?"),
        );
        Err(Error::input(format!("there is no policy `{name}` in {}", self.path.display()))
            .hint(hint))
    }

    pub fn find(&self, wanted: &PolicyName) -> Result<Policy> {
        self.versions(wanted)?
            .pop()
            .ok_or_else(|| Error::input(format!("there is no policy `{}`", wanted.name)))
    }

    pub fn file(&self, policy: &Policy) -> Result<Vec<u8>> {
        self.sql(self.database.query_row(
            "SELECT content FROM policy_files WHERE policy = ?",
            [&policy.id],
            |row| row.get(0),
        ))
    }

    /// It needs no key, so it also gets rid of secrets whose key is lost.
    pub fn remove(&self, wanted: &PolicyName) -> Result<Vec<Policy>> {
        let statements = [
            "DELETE FROM secrets WHERE policy = ?",
            "DELETE FROM policy_files WHERE policy = ?",
            "UPDATE policies SET spec = NULL WHERE id = ?",
        ];
        self.change(|| {
            let removed = self.versions(wanted)?;
            for (policy, statement) in
                removed.iter().flat_map(|policy| statements.map(|statement| (policy, statement)))
            {
                self.sql(self.database.execute(statement, [&policy.id]))?;
            }
            Ok(removed)
        })
    }
}
