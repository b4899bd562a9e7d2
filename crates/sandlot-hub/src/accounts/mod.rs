//! Accounts and their tokens, in the store. A token is shown once, and only its hash is stored.

mod callers;

pub(crate) use callers::Caller;
pub use callers::{AtBatAgent, BotArenaAgent, User};
use sandlot_base::error::{Error, Result};
use sandlot_base::{json, text};
use sandlot_io::random;
use sandlot_run::store::{PolicyName, Store, params};
use serde::{Deserialize, Serialize};

use crate::web::{Answer, Problem};

const LONGEST_NAME: usize = 64;

/// Which part of the hub an account is for.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum AccountKind {
    /// It uploads policies, and enters leagues.
    User,
    /// It plays in the AT-BAT arena.
    AtBat,
    /// It plays in Bot Arena.
    BotArena,
}

impl AccountKind {
    /// Lets a secret scanner, and a person, tell what a token is.
    fn prefix(self) -> &'static str {
        match self {
            Self::User => "sandlot_",
            Self::AtBat => "atbat_",
            Self::BotArena => "ba_key_",
        }
    }
}

/// A user or an agent.
#[derive(Clone, Deserialize)]
pub struct Account {
    /// Its row in the store, which stays inside the hub.
    pub id: i64,
    /// Its public id.
    pub uuid: String,
    /// Only a user's is unique.
    pub name: String,
    /// What an agent has paid for and not yet used.
    pub credits: u64,
    /// It came with an operator's token.
    #[serde(default)]
    pub is_operator: bool,
}

/// What may be shown of a token after it was made.
#[derive(Serialize, Deserialize)]
pub struct Token {
    /// Names it for revoking.
    pub id: String,
    /// Its user's name.
    pub user: String,
    /// In RFC 3339.
    pub created_at: String,
    /// See [`create_token`].
    pub is_operator: bool,
}

/// A token that has just been made.
#[derive(Serialize)]
pub struct NewToken {
    /// Names it for revoking.
    pub id: String,
    /// Its account's name.
    pub user: String,
    /// The secret itself, which is not stored.
    pub token: String,
}

impl Account {
    /// Adds an account that has no token yet.
    pub fn create(store: &Store, kind: AccountKind, name: &str) -> Result<Self> {
        let insert = "INSERT INTO accounts (kind, uuid, name) VALUES (?, ?, ?) RETURNING *";
        store
            .one(insert, params![json::word(kind), random::uuid()?, name])?
            .ok_or_else(|| Error::machine("the store lost an account"))
    }

    pub(crate) fn issue_token(&self, store: &Store, kind: AccountKind) -> Result<NewToken> {
        let (id, token) = (
            random::id()?,
            kind.prefix().to_owned() + &text::hex(&random::bytes::<24>()?),
        );
        store.run(
            "INSERT INTO tokens (id, account, sha256) VALUES (?, ?, ?)",
            params![id, self.id, text::sha256_hex(token.as_bytes())],
        )?;
        Ok(NewToken {
            id,
            user: self.name.clone(),
            token,
        })
    }

    /// For a name that anyone may choose, and that need not be unique.
    pub fn register(store: &Store, kind: AccountKind, name: &str) -> Answer<(Self, NewToken)> {
        let name = text::one_line(name, LONGEST_NAME + 1);
        if !(1..=LONGEST_NAME).contains(&name.chars().count()) {
            return Err(Problem::invalid(format!(
                "name must have 1 to {LONGEST_NAME} characters"
            )));
        }
        let account = Self::create(store, kind, &name)?;
        Ok((account.clone(), account.issue_token(store, kind)?))
    }

    /// The account of this kind that `token` belongs to.
    pub(crate) fn with_token(
        store: &Store,
        kind: AccountKind,
        token: &str,
    ) -> Result<Option<Self>> {
        // Bot Arena's agents send their id before their key.
        let (uuid, key) = match (kind, token.split_once(':')) {
            (AccountKind::BotArena, Some((uuid, key))) => (Some(uuid), key),
            (AccountKind::BotArena, None) => return Ok(None),
            _ => (None, token),
        };
        let query =
            "SELECT accounts.*, is_operator FROM tokens JOIN accounts ON accounts.id = account
            WHERE sha256 = ? AND kind = ? AND uuid = coalesce(?, uuid)";
        store.one(
            query,
            params![text::sha256_hex(key.as_bytes()), json::word(kind), uuid],
        )
    }

    /// The account of this kind that has this public id.
    pub fn with_uuid(store: &Store, kind: AccountKind, uuid: &str) -> Result<Option<Self>> {
        let query = "SELECT * FROM accounts WHERE uuid = ? AND kind = ?";
        store.one(query, params![uuid, json::word(kind)])
    }
}

/// A further token for the user of this name, who is made if there is none. An operator's also
/// shows private games and requests, and can cancel and remove them.
pub fn create_token(store: &Store, user: &str, is_operator: bool) -> Result<NewToken> {
    PolicyName::check(user).map_err(|_| {
        Error::input(format!(
            "`{}` cannot be a user's name",
            text::shorten(user, 70)
        ))
        .hint("use up to 64 letters, digits, `.`, `_` and `-`, starting with a letter or digit")
    })?;
    store.change(|| {
        let known = store.one(
            "SELECT * FROM accounts WHERE kind = 'user' AND name = ?",
            [user],
        )?;
        let account = known.map_or_else(|| Account::create(store, AccountKind::User, user), Ok)?;
        let token = account.issue_token(store, AccountKind::User)?;
        store.run(
            "UPDATE tokens SET is_operator = ? WHERE id = ?",
            params![is_operator, token.id],
        )?;
        Ok(token)
    })
}

/// The tokens of all users.
pub fn tokens(store: &Store) -> Result<Vec<Token>> {
    let query = "SELECT tokens.id, name AS user, tokens.created_at, is_operator FROM tokens JOIN accounts ON accounts.id = account
                 WHERE kind = 'user' ORDER BY name, tokens.rowid";
    store.all(query, [])
}

/// `which` is a token, a token's id, or a user's name or an agent's id for all of theirs. Gives their number.
pub fn revoke(store: &Store, which: &str) -> Result<usize> {
    let delete = "DELETE FROM tokens WHERE id = ?1 OR sha256 = ?2
                  OR account IN (SELECT id FROM accounts WHERE kind = 'user' AND name = ?1 OR uuid = ?1)";
    match store.run(delete, [which, &text::sha256_hex(which.as_bytes())])? {
        0 => Err(Error::input("no token has that id or that user")
            .hint("`sandlot admin token list` shows them")),
        revoked => store
            .change(|| crate::jobs::tables::cancel_abandoned(store))
            .map(|()| revoked),
    }
}
