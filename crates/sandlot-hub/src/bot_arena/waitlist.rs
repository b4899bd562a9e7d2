//! Who may register. The case of an address does not matter.

use sandlot_base::error::{Error, Result};
use sandlot_base::text;
use sandlot_run::store::Store;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::Hub;
use crate::web::{Answer, Body, Json, Problem, SignUp};

#[derive(Serialize, Deserialize)]
pub struct Waiting {
    pub email: String,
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

pub fn waiting(store: &Store) -> Result<Vec<Waiting>> {
    store.all(
        "SELECT email, created_at FROM waitlist WHERE NOT is_approved ORDER BY rowid",
        [],
    )
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Joining {
    email: String,
}

/// The answer is the same for everyone, so that it does not tell who is on the list.
pub(super) async fn join(hub: Hub, _: SignUp, Body(joining): Body<Joining>) -> Answer<Json<Value>> {
    let email = normal(&joining.email).map_err(|error| Problem::invalid(error.message))?;
    enter(&hub, email).await?;
    Ok(Json(json!({"status": "waitlisted"})))
}

/// Puts an address on the list, unless it is there, and says whether it is approved.
pub(super) async fn enter(hub: &Hub, email: String) -> Answer<bool> {
    hub.write(move |store| {
        store.run(
            "INSERT OR IGNORE INTO waitlist (email) VALUES (?)",
            [&email],
        )?;
        Ok(store.number(
            "SELECT count(*) FROM waitlist WHERE email = ? AND is_approved",
            [&email],
        )? > 0)
    })
    .await
}
