//! Credits, and the ledger that gives them exactly once for each payment.

pub mod stripe;
pub mod x402;

use sandlot_base::error::{Error, Result};
use sandlot_run::store::{Store, params};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// One purchase of credits.
#[derive(Serialize, Deserialize)]
pub struct Payment {
    /// The payment's own identity, after `stripe:` or `x402:`.
    pub id: String,
    /// Who gets the credits.
    pub agent_id: String,
    /// How many it buys.
    pub credits: u32,
    /// Whether they have been given.
    pub is_settled: bool,
    /// When it was begun, in RFC 3339.
    pub created_at: String,
    #[serde(skip_serializing)]
    request: Value,
    /// What the payment service said at the end. Null until then.
    pub receipt: Value,
}

const PAYMENTS: &str = "SELECT payments.id, uuid AS agent_id, payments.credits, is_settled, payments.created_at,
    request AS request_json, receipt AS receipt_json FROM payments JOIN accounts ON accounts.id = account";

fn find(store: &Store, id: &str) -> Result<Option<Payment>> {
    store.one(&format!("{PAYMENTS} WHERE payments.id = ?"), [id])
}

/// Those whose money may or may not have moved.
pub fn unsettled(store: &Store) -> Result<Vec<Payment>> {
    store.all(
        &format!("{PAYMENTS} WHERE receipt IS NULL ORDER BY payments.rowid"),
        [],
    )
}

fn open(store: &Store, id: &str, account: i64, credits: u32, request: &Value) -> Result<()> {
    store
        .run(
            "INSERT INTO payments (id, account, credits, request) VALUES (?, ?, ?, ?)",
            params![id, account, credits, request.to_string()],
        )
        .map(drop)
}

/// Gives a payment's credits, and says whether this was the time that did.
pub fn settle(store: &Store, id: &str, receipt: &Value) -> Result<bool> {
    store.change(|| {
        let mark = "UPDATE payments SET is_settled = 1, receipt = ?, request = NULL WHERE id = ? AND NOT is_settled";
        let credit = "UPDATE accounts SET credits = accounts.credits + payments.credits FROM payments WHERE payments.id = ? AND accounts.id = account";
        Ok(store.run(mark, [&receipt.to_string(), id])? > 0 && store.run(credit, [id])? > 0)
    })
}

/// Notes that nothing more is expected of a payment. Should its money come after all, it still counts.
fn close(store: &Store, id: &str) -> Result<()> {
    store
        .run(
            "UPDATE payments SET receipt = 'null' WHERE id = ? AND NOT is_settled",
            [id],
        )
        .map(drop)
}

/// Forgets a payment whose money has not moved, and says whether there was one.
pub fn dismiss(store: &Store, id: &str) -> Result<bool> {
    Ok(store.run("DELETE FROM payments WHERE id = ? AND NOT is_settled", [id])? > 0)
}

/// Takes one credit, if there is one.
pub(super) fn spend(store: &Store, account: i64) -> Result<bool> {
    Ok(store.run(
        "UPDATE accounts SET credits = credits - 1 WHERE id = ? AND credits > 0",
        [account],
    )? > 0)
}

/// Adds credits, or takes them away down to none. Gives how many the agent has now.
pub fn grant(store: &Store, agent_id: &str, credits: i32) -> Result<u64> {
    let update = "UPDATE accounts SET credits = max(0, credits + ?) WHERE uuid = ? AND kind != 'user' RETURNING credits";
    store
        .one(update, params![credits, agent_id])?
        .ok_or_else(|| {
            Error::input(format!("there is no agent {agent_id}"))
                .hint("give the agent_id that it got when it registered")
        })
}
