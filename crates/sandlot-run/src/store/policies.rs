//! Policies and their versions. A version never changes, apart from its secrets.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::SystemTime;

use rusqlite::params;
use sandlot_base::error::{Error, Result};
use sandlot_base::{json, text};
use sandlot_io::random;
use sandlot_manifest::{Resources, Startup};
use serde::{Deserialize, Serialize};

use super::{Secrets, Store};

/// Whoever uses this machine. Every other owner is an account of the hub.
pub const LOCAL_OWNER: i64 = 0;

/// One version of a stored policy.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Policy {
    /// The policy's name.
    pub name: String,
    /// From 1.
    pub version: u32,
    /// It stays the same for good.
    pub id: String,
    /// In RFC 3339.
    pub created_at: String,
    /// What it is.
    #[serde(flatten)]
    pub spec: Spec,
    /// Their names only.
    pub secrets: Vec<String>,
}

/// All of a stored policy but its name and its secrets.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Spec {
    /// What is run.
    #[serde(flatten)]
    pub artifact: Artifact,
    /// Variables that are no secrets.
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// The user's own labels.
    #[serde(default)]
    pub tags: BTreeMap<String, String>,
    /// With `None`, those of the slot's bundled player.
    pub resources: Option<Resources>,
    /// With it, the policy is started before the game, and waited for.
    pub startup: Option<Startup>,
}

/// What a stored policy runs.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Artifact {
    /// `image` is a tag of its own, which keeps the image from being pruned as unused.
    Image {
        /// The name that the user gave.
        uploaded_as: String,
        /// The tag that keeps it in the engine.
        image: String,
        /// The image's id.
        image_id: String,
        /// Its command. If it is empty, the image's own.
        run: Vec<String>,
    },
    /// A bundled policy.
    Bundled {
        /// The bundled game.
        game: String,
        /// The policy's name.
        player: String,
    },
    /// A file for a game-hosted game.
    File {
        /// Its digest, in hex.
        sha256: String,
        /// Its size.
        size_bytes: u64,
    },
    /// A command on this machine.
    Command {
        /// The program, and then its arguments.
        command: Vec<String>,
        /// Where it runs.
        folder: PathBuf,
    },
}

/// A version that is about to be stored.
pub struct NewPolicy {
    /// From [`Self::new_id`].
    pub id: String,
    /// The policy's name.
    pub name: String,
    /// What it is.
    pub spec: Spec,
    /// The content, if it is a file that the store is to hold.
    pub file: Option<Vec<u8>>,
    /// They are stored encrypted.
    pub secrets: Secrets,
}

impl NewPolicy {
    /// An id that no other version has.
    pub fn new_id() -> Result<String> {
        random::uuid()
    }
}

/// `NAME`, for its newest version, or `NAME:v3`.
#[derive(Clone, Debug)]
pub struct PolicyName {
    /// The policy's name.
    pub name: String,
    /// `None` is the latest.
    pub version: Option<u32>,
}

impl PolicyName {
    /// Reads `NAME` or `NAME:vN`.
    pub fn parse(word: &str) -> Result<Self> {
        let word = word
            .strip_prefix("policy:")
            .filter(|rest| rest.contains(':') || parse_version(rest).is_none())
            .unwrap_or(word);
        let (name, version) = word
            .split_once(':')
            .map_or((word, None), |(name, version)| {
                (name, Some(parse_version(version)))
            });
        match version {
            Some(None) => Err(Error::input(format!("`{word}` does not name a policy"))
                .hint("write NAME, or NAME:v3")),
            version => Ok(Self {
                name: name.to_owned(),
                version: version.flatten(),
            }),
        }
    }

    /// Fails unless `name` can be a policy's.
    pub fn check(name: &str) -> Result<()> {
        let is_plain = name.starts_with(char::is_alphanumeric)
            && name
                .chars()
                .all(|c| c.is_alphanumeric() || "._-".contains(c));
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
    pub fn add(&self, owner: i64, new: &NewPolicy) -> Result<Policy> {
        self.change(|| {
            let now = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
            self.run(
                "INSERT INTO policies (id, name, version, created_at, spec, owner)
                 SELECT ?1, ?2, coalesce(max(version), 0) + 1, ?3, ?4, ?5 FROM policies WHERE owner = ?5 AND name = ?2",
                params![new.id, new.name, now, json::compact(&new.spec), owner],
            )?;
            if let Some(content) = &new.file {
                self.sql(self.database.execute("INSERT INTO policy_files VALUES (?, ?)", params![new.id, content]))?;
            }
            self.seal(&new.id, &new.secrets)?;
            self.policy_of(owner, &new.id)?.ok_or_else(|| Error::machine("the store lost a policy"))
        })
    }

    /// Those of whoever uses this machine: by name, and then oldest first.
    pub fn policies(&self, name: Option<&str>) -> Result<Vec<Policy>> {
        self.policies_of(LOCAL_OWNER, name)
    }

    /// All of an owner's versions, or those of one name.
    pub fn policies_of(&self, owner: i64, name: Option<&str>) -> Result<Vec<Policy>> {
        self.select(
            "owner = ? AND name = coalesce(?, name)",
            params![owner, name],
        )
    }

    /// The version that has this id, if it is `owner`'s.
    pub fn policy_of(&self, owner: i64, id: &str) -> Result<Option<Policy>> {
        Ok(self
            .select("owner = ? AND id = ?", params![owner, id])?
            .pop())
    }

    fn select(&self, filter: &str, values: impl rusqlite::Params) -> Result<Vec<Policy>> {
        let query = format!(
            "SELECT json_insert(spec, '$.name', name, '$.version', version, '$.id', id, '$.created_at', created_at,
                 '$.secrets', json((SELECT json_group_array(name ORDER BY name) FROM secrets WHERE policy = policies.id))) AS policy_json
             FROM policies WHERE spec IS NOT NULL AND {filter} ORDER BY name, version"
        );
        self.all(&query, values)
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
            return Err(
                Error::input(format!("the policy {name} has no version {version}"))
                    .hint(format!("it has {versions}")),
            );
        }
        let everything = self.policies(None)?;
        let guess = text::closest(name, everything.iter().map(|policy| &*policy.name));
        let hint = guess.map_or(
            "`sandlot policies list` shows what is there, and `sandlot upload-policy` adds to it"
                .to_owned(),
            |guess| format!("did you mean `{guess}`?"),
        );
        Err(Error::input(format!(
            "there is no policy `{name}` in {}",
            self.path.display()
        ))
        .hint(hint))
    }

    /// One of the local user's versions, or an error that lists the others.
    pub fn find(&self, wanted: &PolicyName) -> Result<Policy> {
        self.versions(wanted)?
            .pop()
            .ok_or_else(|| Error::input(format!("there is no policy `{}`", wanted.name)))
    }

    /// The content of a policy that is a file.
    pub fn file(&self, policy: &Policy) -> Result<Vec<u8>> {
        self.sql(self.database.query_row(
            "SELECT content FROM policy_files WHERE policy = ?",
            [&policy.id],
            |row| row.get(0),
        ))
    }

    /// It needs no key, so it also gets rid of secrets whose key is lost.
    pub fn remove(&self, wanted: &PolicyName) -> Result<Vec<Policy>> {
        self.change(|| {
            let removed = self.versions(wanted)?;
            removed
                .iter()
                .try_for_each(|policy| self.remove_version(policy))
                .map(|()| removed)
        })
    }

    /// Call this within a change.
    pub fn remove_version(&self, policy: &Policy) -> Result<()> {
        let statements = [
            "DELETE FROM secrets WHERE policy = ?",
            "DELETE FROM policy_files WHERE policy = ?",
            "UPDATE policies SET spec = NULL WHERE id = ?",
        ];
        statements
            .iter()
            .try_for_each(|statement| self.run(statement, [&policy.id]).map(drop))
    }
}
