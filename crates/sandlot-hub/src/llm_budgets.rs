//! What each user's policies may spend on language models, and what they have spent.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use sandlot_base::error::{Error, Result};
use sandlot_relay::{Budget, Usd};
use sandlot_run::store::{Store, params};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Hub;
use crate::accounts::User;
use crate::web::{Answer, Json};

/// One user's.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct LlmBudget {
    /// The user's name.
    pub user: String,
    /// In all, and not for a period. Null where the operator has set none for this user.
    #[schemars(with = "Option<f64>")]
    pub budget_usd: Option<Usd>,
    /// A call that was never answered counts with the most that it could have cost.
    #[schemars(with = "f64")]
    pub spent_usd: Usd,
}

fn select(store: &Store, owner: Option<i64>) -> Result<Vec<LlmBudget>> {
    let query = "SELECT name AS user, budget_usd, coalesce(spent_usd, 0.0) AS spent_usd
        FROM accounts LEFT JOIN llm_budgets ON owner = id
        WHERE kind = 'user' AND id = coalesce(?, id) ORDER BY name";
    store.all(query, [owner])
}

/// Every user's, by name.
pub fn all(store: &Store) -> Result<Vec<LlmBudget>> {
    select(store, None)
}

/// Gives a user a budget of their own. A running hub uses it from that user's next episode on.
pub fn set(store: &Store, user: &str, budget: Usd) -> Result<()> {
    let insert = "INSERT INTO llm_budgets (owner, budget_usd)
        SELECT id, ?2 FROM accounts WHERE kind = 'user' AND name = ?1
        ON CONFLICT DO UPDATE SET budget_usd = ?2";
    match store.run(insert, params![user, budget.dollars()])? {
        0 => Err(Error::input(format!("there is no user {user}"))
            .hint("`sandlot admin token create NAME` makes one")),
        _ => Ok(()),
    }
}

/// With what the hub gives every user, if this one has no budget of their own.
fn in_force(store: &Store, hub: &Hub, owner: i64) -> Result<LlmBudget> {
    let found = select(store, Some(owner))?.pop();
    let found = found.ok_or_else(|| Error::machine("the store lost an account"))?;
    Ok(LlmBudget {
        budget_usd: found.budget_usd.or(Some(hub.settings.llm_user_budget)),
        ..found
    })
}

pub(crate) async fn json(hub: Hub, User(user): User) -> Answer<Json<LlmBudget>> {
    let reader = hub.clone();
    reader
        .read(move |store| Ok(Json(in_force(store, &hub, user.id)?)))
        .await
}

/// The budgets of the users who have played. All of a user's episodes share one, so it holds while
/// several are played at once.
#[derive(Default)]
pub(crate) struct OpenBudgets {
    /// By owner, each with what the store says is spent.
    by_owner: RefCell<HashMap<i64, (Arc<Budget>, Usd)>>,
}

impl OpenBudgets {
    pub fn of(&self, store: &Store, hub: &Hub, owner: i64) -> Result<Arc<Budget>> {
        let LlmBudget {
            budget_usd,
            spent_usd,
            ..
        } = in_force(store, hub, owner)?;
        let (cap, mut by_owner) = (budget_usd.unwrap_or_default(), self.by_owner.borrow_mut());
        let (budget, _) = by_owner
            .entry(owner)
            .or_insert_with(|| (Budget::strict(cap, spent_usd), spent_usd));
        budget.set_cap(cap);
        Ok(budget.clone())
    }

    /// Stores what has been spent since the last time.
    pub async fn save(&self, hub: &Hub) -> Answer<()> {
        let insert = "INSERT INTO llm_budgets (owner, spent_usd) VALUES (?1, ?2)
            ON CONFLICT DO UPDATE SET spent_usd = ?2";
        let owners: Vec<_> = self
            .by_owner
            .borrow()
            .iter()
            .map(|(&owner, it)| (owner, it.clone()))
            .collect();
        for (owner, (budget, stored)) in owners {
            if budget.spent() == stored {
                continue;
            }
            // It is read within the change, so that no save overwrites a later one.
            let save = move |store: &Store| {
                let spent = budget.spent();
                store.run(insert, params![owner, spent.dollars()])?;
                Ok(spent)
            };
            let saved = hub.write(save).await?;
            self.by_owner
                .borrow_mut()
                .entry(owner)
                .and_modify(|(_, stored)| *stored = saved);
        }
        Ok(())
    }
}
