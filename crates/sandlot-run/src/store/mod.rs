//! The store: one SQLite file with uploaded policies, their secrets, and the hub's records.
//!
//! Every change is one transaction, so concurrent commands wait for each other and a kill leaves
//! all of a change or none.

mod policies;
mod query;
mod secrets;
#[cfg(test)]
mod tests;

use std::fs::{DirBuilder, File};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use etcetera::base_strategy::{BaseStrategy, Xdg};
pub use policies::{Artifact, LOCAL_OWNER, NewPolicy, Policy, PolicyName, Spec};
pub use rusqlite::params;
use rusqlite::{Connection, ErrorCode, Transaction, TransactionBehavior};
use sandlot_base::error::{AtPath, Error, Result};
use sandlot_io::files;
pub use secrets::{LONGEST_SECRET, Secrets};

const FILE: &str = "store.sqlite";
const WAIT_FOR_OTHERS: Duration = Duration::from_secs(60);

/// A store's `user_version` is how many of these it has had. Add to the end; never change one.
const MIGRATIONS: &[&str] = &[
    include_str!("migrations/1-policies.sql"),
    include_str!("migrations/2-leagues.sql"),
    include_str!("migrations/3-at-bats.sql"),
    include_str!("migrations/4-bot-arena.sql"),
    include_str!("migrations/5-llm-budgets.sql"),
    include_str!("migrations/6-jobs.sql"),
    include_str!("migrations/7-luck.sql"),
];

/// One connection to the store.
pub struct Store {
    database: Connection,
    /// The SQLite file.
    pub path: PathBuf,
    /// `SANDLOT_SECRET_KEY`, which takes the key file's place.
    given_key: Option<String>,
}

impl Store {
    /// The one under `SANDLOT_HOME`.
    pub fn local() -> Result<Self> {
        Self::at(&Self::home()?)
    }

    /// The same, but never a new one.
    pub fn existing() -> Result<Self> {
        match Self::home()? {
            home if home.join(FILE).exists() => Self::at(&home),
            home => Err(
                Error::input(format!("there is no store in {}", home.display()))
                    .hint("set SANDLOT_HOME as it is for `sandlot serve`"),
            ),
        }
    }

    fn home() -> Result<PathBuf> {
        if let Some(home) = std::env::var_os("SANDLOT_HOME").filter(|home| !home.is_empty()) {
            return Ok(home.into());
        }
        // XDG's folders on every system, since that is where stores already are.
        let folders = Xdg::new().map_err(|_| {
            Error::input("there is no home folder for the store").hint("set SANDLOT_HOME")
        })?;
        Ok(folders.data_dir().join("sandlot"))
    }

    /// The one in the folder `home`, which is made or migrated if need be.
    pub fn at(home: &Path) -> Result<Self> {
        Self::open(
            home,
            std::env::var(secrets::KEY_VARIABLE)
                .ok()
                .filter(|key| !key.is_empty()),
            MIGRATIONS,
        )
    }

    fn open(home: &Path, given_key: Option<String>, migrations: &[&str]) -> Result<Self> {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(home)
            .at("create the folder", home)?;
        let path = files::absolute(&home.join(FILE))?;
        // SQLite would let everyone read it. Closing a second handle would drop SQLite's locks.
        let _ = File::options()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(&path);
        let connect = || {
            let database = Connection::open(&path)?;
            database.busy_timeout(WAIT_FOR_OTHERS)?;
            // On macOS a plain sync leaves the data in the drive's cache.
            database.execute_batch(
                "PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON; PRAGMA fullfsync = ON;",
            )?;
            Ok(database)
        };
        let database = connect().map_err(|error| explain(&path, &error))?;
        let store = Self {
            database,
            path,
            given_key,
        };
        store.migrate(migrations)?;
        Ok(store)
    }

    fn migrate(&self, migrations: &[&str]) -> Result<()> {
        let version = || {
            self.sql(
                self.database
                    .pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0)),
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
            self.sql(
                self.database
                    .pragma_update(None, "user_version", migrations.len() as u32),
            )
        })
    }

    /// Does all of `work` or none of it, while nobody else writes.
    pub fn change<T, E: From<Error>>(&self, work: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        if !self.database.is_autocommit() {
            return work();
        }
        let transaction = self.sql(Transaction::new_unchecked(
            &self.database,
            TransactionBehavior::Immediate,
        ))?;
        let done = work()?;
        self.sql(transaction.commit())?;
        Ok(done)
    }

    /// Has all of `work` read the store as it is at one moment.
    pub fn snapshot<T, E: From<Error>>(&self, work: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        let _transaction = self.sql(self.database.unchecked_transaction())?;
        work()
    }

    /// Lets readers go on while another connection writes. It stays so.
    pub fn allow_concurrent_reads(&self) -> Result<()> {
        self.sql(self.database.execute_batch("PRAGMA journal_mode = WAL"))
    }

    /// Writes the store as it is at this moment into the folder `home`, with its key file.
    pub fn copy_to(&self, home: &Path) -> Result<()> {
        let (copy, key) = (home.join(FILE), self.path.with_file_name(secrets::KEY_FILE));
        let file = File::options()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(&copy)
            .at("create", &copy)?;
        self.run("VACUUM INTO ?", [copy.to_string_lossy()])?;
        if key.exists() {
            std::fs::copy(&key, home.join(secrets::KEY_FILE)).at("copy", &key)?;
        }
        file.sync_all().at("write", &copy)
    }

    fn sql<T>(&self, result: rusqlite::Result<T>) -> Result<T> {
        result.map_err(|error| explain(&self.path, &error))
    }
}

fn explain(path: &Path, error: &rusqlite::Error) -> Error {
    let message = format!("cannot use the store {}", path.display());
    let hint = match error.sqlite_error_code() {
        Some(ErrorCode::DiskFull) => return Error::disk_full(message).cause(error),
        Some(ErrorCode::DatabaseBusy) => "another command has held it for a minute; try again",
        Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt) => {
            "restore it from a backup, or move it away to start afresh"
        }
        _ => "check its permissions, or set SANDLOT_HOME to another folder",
    };
    Error::machine(message).cause(error).hint(hint)
}
