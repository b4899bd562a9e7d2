//! The local store: one SQLite file with uploaded policies and their secrets.
//!
//! Every change is one transaction, so concurrent commands wait for each other and a kill leaves
//! all of a change or none.

mod policies;
mod secrets;
#[cfg(test)]
mod tests;

use std::fs::{DirBuilder, File};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::{Connection, ErrorCode, Transaction, TransactionBehavior};

pub use policies::{Artifact, NewPolicy, Policy, PolicyName, Spec};
pub use secrets::Secrets;

use crate::util::error::{AtPath, Error, Result};
use crate::util::files;

const FILE: &str = "store.sqlite";
const WAIT_FOR_OTHERS: Duration = Duration::from_secs(60);

/// A store's `user_version` is how many of these it has had. Add to the end; never change one.
const MIGRATIONS: &[&str] = &["
    CREATE TABLE policies (
        id TEXT PRIMARY KEY,
        owner INTEGER NOT NULL DEFAULT 0, -- 0 is whoever uses this machine
        name TEXT NOT NULL,
        version INTEGER NOT NULL,
        created_at TEXT NOT NULL,
        spec TEXT, -- NULL once removed; the row stays, so that its number is not used again
        UNIQUE (owner, name, version)
    ) STRICT;
    CREATE TABLE policy_files (
        policy TEXT PRIMARY KEY REFERENCES policies (id),
        content BLOB NOT NULL
    ) STRICT;
    CREATE TABLE secrets (
        policy TEXT NOT NULL REFERENCES policies (id),
        name TEXT NOT NULL,
        sealed BLOB NOT NULL,
        PRIMARY KEY (policy, name)
    ) STRICT;
"];

pub struct Store {
    database: Connection,
    pub path: PathBuf,
    /// `SANDLOT_SECRET_KEY`, which takes the key file's place.
    given_key: Option<String>,
}

impl Store {
    /// The one under `SANDLOT_HOME`.
    pub fn local() -> Result<Self> {
        let variable =
            |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let data =
            || variable("XDG_DATA_HOME").or_else(|| Some(variable("HOME")?.join(".local/share")));
        let home = variable("SANDLOT_HOME").or_else(|| Some(data()?.join("sandlot")));
        let home = home.ok_or_else(|| {
            Error::input("there is no home folder for the store").hint("set SANDLOT_HOME")
        })?;
        Self::open(
            &home,
            std::env::var(secrets::KEY_VARIABLE).ok().filter(|key| !key.is_empty()),
            MIGRATIONS,
        )
    }

    fn open(home: &Path, given_key: Option<String>, migrations: &[&str]) -> Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(home).at("create the folder", home)?;
        let path = files::absolute(&home.join(FILE))?;
        // SQLite would let everyone read it. Closing a second handle would drop SQLite's locks.
        let _ = File::options().write(true).create_new(true).mode(0o600).open(&path);
        let connect = || {
            let database = Connection::open(&path)?;
            database.busy_timeout(WAIT_FOR_OTHERS)?;
            database.execute_batch("PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON;")?;
            Ok(database)
        };
        let database = connect().map_err(|error| explain(&path, &error))?;
        let store = Self { database, path, given_key };
        store.migrate(migrations)?;
        Ok(store)
    }

    fn migrate(&self, migrations: &[&str]) -> Result<()> {
        let version = || {
            self.sql(
                self.database.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0)),
            )
            .map(|n| n as usize)
        };
        if version()? == migrations.len() {
            return Ok(());
        }
        self.change(|| {
            let missing = migrations.get(version()?..).ok_or_else(|| {
                Error::input(format!("a newer sandlot wrote {}", self.path.display()))
                    .hint("upgrade this one; the store is unharmed")
            })?;
            self.sql(self.database.execute_batch(&missing.concat()))?;
            self.sql(self.database.pragma_update(None, "user_version", migrations.len() as u32))
        })
    }

    /// Does all of `work` or none of it, while nobody else writes.
    fn change<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let transaction =
            self.sql(Transaction::new_unchecked(&self.database, TransactionBehavior::Immediate))?;
        let done = work()?;
        self.sql(transaction.commit()).map(|()| done)
    }

    fn sql<T>(&self, result: rusqlite::Result<T>) -> Result<T> {
        result.map_err(|error| explain(&self.path, &error))
    }

    fn rows<T>(
        &self,
        query: &str,
        values: impl rusqlite::Params,
        read: impl FnMut(&rusqlite::Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        self.sql(
            self.database
                .prepare(query)
                .and_then(|mut query| query.query_map(values, read)?.collect()),
        )
    }
}

fn explain(path: &Path, error: &rusqlite::Error) -> Error {
    let hint = match error.sqlite_error_code() {
        Some(ErrorCode::DiskFull) => "free some disk space and try again; nothing was changed",
        Some(ErrorCode::DatabaseBusy) => "another command has held it for a minute; try again",
        Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt) => {
            "restore it from a backup, or move it away to start afresh"
        }
        _ => "check its permissions, or set SANDLOT_HOME to another folder",
    };
    Error::machine(format!("cannot use the store {}", path.display())).cause(error).hint(hint)
}
