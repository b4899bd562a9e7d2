//! Who may register. The case of an address does not matter.

use sandlot_base::error::{Error, Result};
use sandlot_base::text;
use sandlot_run::store::Store;
use serde::{Deserialize, Serialize};

/// An address that waits for approval.
#[derive(Serialize, Deserialize)]
pub struct Waiting {
    /// In lower case.
    pub email: String,
    /// When it joined, in RFC 3339.
    pub created_at: String,
}

pub(super) fn normal(email: &str) -> Result<String> {
    let email = email.trim().to_lowercase();
    let has_both_parts = email
        .rsplit_once('@')
        .is_some_and(|(name, host)| !name.is_empty() && !host.is_empty());
    match has_both_parts && email.len() <= 254 && text::one_line(&email, 254) == email {
        true => Ok(email),
        false => Err(Error::input(format!(
            "`{}` is not an email address",
            text::shorten(&email, 60)
        ))
        .hint("write it like ada@example.org")),
    }
}

/// It need not have joined.
pub fn approve(store: &Store, email: &str) -> Result<String> {
    let email = normal(email)?;
    store.run("INSERT INTO waitlist (email, is_approved) VALUES (?, 1) ON CONFLICT DO UPDATE SET is_approved = 1", [&email]).map(|_| email)
}

/// Those that are not approved yet, the earliest first.
pub fn waiting(store: &Store) -> Result<Vec<Waiting>> {
    store.all(
        "SELECT email, created_at FROM waitlist WHERE NOT is_approved ORDER BY rowid",
        [],
    )
}

/// Puts an address on the list, unless it is there, and says whether it is approved.
pub(super) fn enter(store: &Store, email: &str) -> Result<bool> {
    store.run("INSERT OR IGNORE INTO waitlist (email) VALUES (?)", [email])?;
    let query = "SELECT count(*) FROM waitlist WHERE email = ? AND is_approved";
    Ok(store.number(query, [email])? > 0)
}
