//! Secrets at rest: XChaCha20-Poly1305, each bound to its policy version and its name, so that
//! a row which is copied elsewhere does not open.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;

use chacha20poly1305::aead::{Aead, KeyInit, Payload};
use chacha20poly1305::{XChaCha20Poly1305, XNonce};
use rusqlite::params;
use sandlot_base::error::{AtPath, Error, Result};
use sandlot_base::text;
use sandlot_io::{files, random};
use sha2::{Digest, Sha256};

use super::{Policy, PolicyName, Store};

pub const KEY_VARIABLE: &str = "SANDLOT_SECRET_KEY";
pub const KEY_FILE: &str = "secret.key";
/// The key is only hashed, not stretched, so it must be too long to guess.
const SHORTEST_KEY: usize = 32;
/// A variable much longer than this cannot be given to a process.
pub const LONGEST_SECRET: usize = 64 << 10;
const NONCE_SIZE: usize = 24;
/// No policy's id has a space, so a game's secret cannot pass for a policy's.
const GAME_SECRETS: &str = "SELECT 'game ' || game, name, sealed FROM game_secrets";

/// Values by name.
pub type Secrets = BTreeMap<String, String>;

struct Sealed {
    policy: String,
    name: String,
    bytes: Vec<u8>,
}

fn context(policy: &str, name: &str) -> String {
    format!("sandlot secret 1\0{policy}\0{name}")
}

fn encrypt(key: &XChaCha20Poly1305, policy: &str, name: &str, value: &[u8]) -> Result<Vec<u8>> {
    let (nonce, aad) = (random::bytes::<NONCE_SIZE>()?, context(policy, name));
    let payload = Payload {
        msg: value,
        aad: aad.as_bytes(),
    };
    let sealed = key.encrypt(&XNonce::from(nonce), payload);
    let sealed = sealed.map_err(|_| Error::machine(format!("cannot encrypt {name}")))?;
    Ok([&nonce[..], &sealed].concat())
}

impl Sealed {
    fn of(row: &rusqlite::Row) -> rusqlite::Result<Self> {
        Ok(Self {
            policy: row.get(0)?,
            name: row.get(1)?,
            bytes: row.get(2)?,
        })
    }

    fn open(&self, key: &XChaCha20Poly1305) -> Option<Vec<u8>> {
        let (nonce, msg) = self.bytes.split_first_chunk::<NONCE_SIZE>()?;
        let payload = Payload {
            msg,
            aad: &context(&self.policy, &self.name).into_bytes(),
        };
        key.decrypt(&XNonce::from(*nonce), payload).ok()
    }
}

impl Store {
    /// The values of a policy's secrets, for its own slot and nothing else.
    pub fn secrets(&self, policy: &Policy) -> Result<Secrets> {
        let sealed = self.sealed(&policy.id)?;
        if sealed.is_empty() {
            return Ok(Secrets::new());
        }
        let key = self.key()?;
        let open = |secret: Sealed| {
            let value = secret
                .open(&key)
                .and_then(|bytes| String::from_utf8(bytes).ok());
            let value = value.ok_or_else(|| {
                Error::input(format!(
                    "the secret {} of {} is damaged, or is another policy's",
                    secret.name,
                    policy.label()
                ))
                .hint(format!(
                    "set it again: sandlot policies secrets {} --secret-env {}",
                    policy.label(),
                    secret.name
                ))
            })?;
            Ok((secret.name, value))
        };
        sealed.into_iter().map(open).collect()
    }

    /// Removes some secrets of a version, and then sets others.
    pub fn change_secrets(
        &self,
        wanted: &PolicyName,
        remove: &[String],
        set: &Secrets,
    ) -> Result<Policy> {
        self.change(|| {
            let policy = self.find(wanted)?;
            for name in remove {
                if self.sql(self.database.execute(
                    "DELETE FROM secrets WHERE policy = ? AND name = ?",
                    [&policy.id, name],
                ))? == 0
                {
                    // What stands in the place of a name may be the secret itself.
                    return Err(Error::input(format!(
                        "{} has no secret of that name",
                        policy.label()
                    ))
                    .hint(format!("it has: {}", text::list(&policy.secrets))));
                }
            }
            self.seal(&policy.id, set)?;
            self.find(wanted)
        })
    }

    /// Call this within a change.
    pub(super) fn seal(&self, policy: &str, secrets: &Secrets) -> Result<()> {
        if secrets.is_empty() {
            return Ok(());
        }
        let key = self.key()?;
        for (name, value) in secrets {
            if value.len() > LONGEST_SECRET {
                return Err(Error::input(format!(
                    "the secret {name} is larger than the limit of {}",
                    text::bytes(LONGEST_SECRET as u64)
                )));
            }
            let row = params![policy, name, encrypt(&key, policy, name, value.as_bytes())?];
            self.sql(
                self.database
                    .execute("INSERT OR REPLACE INTO secrets VALUES (?, ?, ?)", row),
            )?;
        }
        Ok(())
    }

    /// Sets a secret of the game of this name, on a hub.
    pub fn seal_for_game(&self, game: &str, name: &str, value: &[u8]) -> Result<()> {
        let sealed = encrypt(&self.key()?, &format!("game {game}"), name, value)?;
        let insert = "INSERT OR REPLACE INTO game_secrets (game, name, size_bytes, sealed) VALUES (?, ?, ?, ?)";
        self.run(insert, params![game, name, value.len() as i64, sealed])
            .map(drop)
    }

    /// The secrets of the game of this name, for that game and nothing else.
    pub fn game_secrets(&self, game: &str) -> Result<Vec<(String, Vec<u8>)>> {
        let sealed = self.rows(
            &format!("{GAME_SECRETS} WHERE game = ?"),
            [game],
            Sealed::of,
        )?;
        if sealed.is_empty() {
            return Ok(Vec::new());
        }
        let key = self.key()?;
        let open = |secret: Sealed| match secret.open(&key) {
            Some(value) => Ok((secret.name, value)),
            None => Err(Error::input(format!(
                "the secret {} of {game} is damaged",
                secret.name
            ))),
        };
        sealed.into_iter().map(open).collect()
    }

    fn sealed(&self, policy: &str) -> Result<Vec<Sealed>> {
        self.rows(
            "SELECT policy, name, sealed FROM secrets WHERE policy = ?",
            [policy],
            Sealed::of,
        )
    }

    /// A few secrets of any policy or game.
    fn samples(&self) -> Result<Vec<Sealed>> {
        let query =
            format!("SELECT policy, name, sealed FROM secrets UNION ALL {GAME_SECRETS} LIMIT 16");
        self.rows(&query, [], Sealed::of)
    }

    /// The key that this store's secrets are under. A store never holds secrets under two.
    fn key(&self) -> Result<XChaCha20Poly1305> {
        let (file, samples) = (self.path.with_file_name(KEY_FILE), self.samples()?);
        let recovery = "if that key is lost, remove the secrets with `sandlot policies secrets NAME --remove KEY`, and set them again";
        let (source, text) = match &self.given_key {
            Some(key) => (KEY_VARIABLE.to_owned(), key.clone()),
            None if file.exists() => (file.display().to_string(), files::read_text(&file)?),
            None if samples.is_empty() => (file.display().to_string(), create_key(file)?),
            None => {
                return Err(Error::input(format!(
                    "the store's secrets need their key, and {} is missing",
                    file.display()
                ))
                .hint(format!(
                    "put that file back, or set {KEY_VARIABLE}; {recovery}"
                )));
            }
        };
        if text.trim().len() < SHORTEST_KEY {
            return Err(Error::input(format!(
                "the key in {source} is shorter than {SHORTEST_KEY} characters"
            ))
            .hint("`openssl rand -hex 32` makes one"));
        }
        let key = XChaCha20Poly1305::new(&<[u8; 32]>::from(Sha256::digest(text.trim())).into());
        if samples.is_empty() || samples.iter().any(|sample| sample.open(&key).is_some()) {
            return Ok(key);
        }
        Err(Error::input(format!(
            "the key in {source} is not the one that the store's secrets were encrypted with"
        ))
        .hint(format!(
            "give the right key; nothing was changed; {recovery}"
        )))
    }
}

/// The file is on disk, whole and private, before any secret depends on it.
fn create_key(file: PathBuf) -> Result<String> {
    let (key, folder) = (text::hex(&random::bytes::<32>()?), file.with_file_name(""));
    let write = || {
        let mut draft = tempfile::NamedTempFile::new_in(&folder)?;
        writeln!(draft, "{key}")?;
        draft.as_file().sync_all()?;
        draft.persist_noclobber(&file)?;
        std::fs::File::open(&folder)?.sync_all()
    };
    write().at("write", &file).map(|()| key)
}
