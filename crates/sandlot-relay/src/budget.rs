//! A cap on spending that holds while many calls are open.
//!
//! What a call costs is known only afterwards. So each open call holds the most that it may cost,
//! and a call for which too little is free waits for the others to end.

use std::sync::{Arc, Mutex};

use tokio::sync::Notify;

use crate::{Usd, lock};

/// A cap, and what has been spent against it.
pub struct Budget {
    /// If not, calls are refused only once the cap is reached, so the last one may pass it.
    is_strict: bool,
    state: Mutex<State>,
    has_changed: Notify,
}

#[derive(Default)]
struct State {
    cap: Usd,
    spent: Usd,
    held: Usd,
    open_calls: usize,
    /// The most that one call has cost.
    dearest: Option<Usd>,
}

/// What a call may cost, by its price.
#[derive(Clone, Copy)]
pub(crate) struct Estimate {
    pub least: Usd,
    pub most: Usd,
}

/// The part of a budget that an open call holds. Dropping it frees that.
pub(crate) struct Hold {
    budget: Arc<Budget>,
    amount: Usd,
    /// If not, nothing showed what the call would cost, and it holds all that was left.
    is_estimated: bool,
    /// It had to wait for other calls.
    pub was_delayed: bool,
}

/// Too little is left for the call.
#[derive(Debug)]
pub(crate) struct UsedUp;

impl Budget {
    /// A budget that calls may not pass, of which `spent` is gone already.
    pub fn strict(cap: Usd, spent: Usd) -> Arc<Self> {
        Self::new(true, cap, spent)
    }

    pub(crate) fn lenient(cap: Usd) -> Arc<Self> {
        Self::new(false, cap, Usd::ZERO)
    }

    fn new(is_strict: bool, cap: Usd, spent: Usd) -> Arc<Self> {
        let state = State {
            cap,
            spent,
            ..State::default()
        };
        Arc::new(Self {
            is_strict,
            state: state.into(),
            has_changed: Notify::new(),
        })
    }

    /// The most that may be spent.
    pub fn cap(&self) -> Usd {
        lock(&self.state).cap
    }

    /// Changes the cap, also while calls are open.
    pub fn set_cap(&self, cap: Usd) {
        lock(&self.state).cap = cap;
        self.has_changed.notify_waiters();
    }

    /// What the calls that have ended were charged.
    pub fn spent(&self) -> Usd {
        lock(&self.state).spent
    }

    /// Charges an amount that no call held.
    pub(crate) fn charge(&self, cost: Usd) {
        lock(&self.state).spent += cost;
    }

    /// Waits until the call fits beside the open ones. `estimate` is `None` without a price.
    pub(crate) async fn admit(
        self: &Arc<Self>,
        estimate: Option<Estimate>,
    ) -> Result<Hold, UsedUp> {
        let mut was_delayed = false;
        loop {
            let has_changed = self.has_changed.notified();
            if let Some(mut hold) = self.try_to_admit(estimate)? {
                hold.was_delayed = was_delayed;
                return Ok(hold);
            }
            was_delayed = true;
            has_changed.await;
        }
    }

    fn try_to_admit(self: &Arc<Self>, estimate: Option<Estimate>) -> Result<Option<Hold>, UsedUp> {
        let mut state = lock(&self.state);
        let left = state.cap - state.spent;
        // Earlier calls are the only guide where there is no price, and they correct a wrong one.
        let least = estimate.map(|it| it.least).max(state.dearest);
        let most = estimate.map(|it| it.most).max(state.dearest);
        if left == Usd::ZERO || self.is_strict && least > Some(left) {
            return Err(UsedUp);
        }
        let amount = match most {
            // Waiting uses up a player's time, so these calls wait only when the cap is near.
            _ if !self.is_strict && state.held < left => least.unwrap_or_default(),
            Some(most) if state.held + most <= left => most,
            _ if state.open_calls == 0 => left,
            _ => return Ok(None),
        };
        state.held += amount;
        state.open_calls += 1;
        Ok(Some(Hold {
            budget: self.clone(),
            amount,
            is_estimated: most.is_some(),
            was_delayed: false,
        }))
    }
}

impl Hold {
    /// What the call must not cost more than, if its budget is strict.
    pub fn limit(&self) -> Option<Usd> {
        self.budget.is_strict.then_some(self.amount)
    }

    pub fn settle(self, cost: Usd) {
        let mut state = lock(&self.budget.state);
        state.spent += cost;
        state.dearest = state.dearest.max(Some(cost));
    }

    /// For a call that was sent and never answered. The provider may bill it all the same.
    pub fn settle_in_full(self) {
        if self.is_estimated {
            self.budget.charge(self.amount);
        }
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        let mut state = lock(&self.budget.state);
        state.held = state.held - self.amount;
        state.open_calls -= 1;
        self.budget.has_changed.notify_waiters();
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn cents(cents: u32) -> Usd {
        (f64::from(cents) / 100.0).try_into().unwrap()
    }

    #[test]
    fn without_a_price_the_first_call_goes_alone_and_sets_the_estimate() {
        let budget = Budget::strict(cents(10), Usd::ZERO);
        let admit = || budget.try_to_admit(None);
        let first = admit().unwrap().unwrap();
        assert!(admit().unwrap().is_none());
        first.settle(cents(3));
        let open = [admit().unwrap().unwrap(), admit().unwrap().unwrap()];
        assert!(admit().unwrap().is_none());
        open.into_iter().for_each(|hold| hold.settle(cents(3)));
        assert!(admit().is_err());
        assert_eq!(budget.spent(), cents(9));
    }

    #[test]
    fn a_lenient_budget_refuses_only_once_it_is_reached() {
        let budget = Budget::lenient(cents(10));
        while let Ok(hold) = budget.try_to_admit(None) {
            hold.unwrap().settle(cents(4));
        }
        assert_eq!(budget.spent(), cents(12));
        assert!(Budget::lenient(Usd::ZERO).try_to_admit(None).is_err());
    }

    proptest! {
        #![proptest_config(sandlot_base::testing::seeded(256))]

        #[test]
        fn calls_that_keep_to_their_limits_never_pass_the_cap(
            cap in 0..200_u32,
            steps in prop::collection::vec((any::<bool>(), 1..40_u32, 0..40_u32), 0..80),
        ) {
            let budget = Budget::strict(cents(cap), Usd::ZERO);
            let mut open: Vec<(Hold, Usd)> = Vec::new();
            for (starts, most, cost) in steps {
                let estimate = Estimate { least: cents(1), most: cents(most) };
                if starts && let Ok(Some(hold)) = budget.try_to_admit(Some(estimate)) {
                    let cost = cents(cost.min(most)).min(hold.limit().unwrap());
                    open.push((hold, cost));
                } else if !starts && !open.is_empty() {
                    let (hold, cost) = open.swap_remove(most as usize % open.len());
                    hold.settle(cost);
                }
            }
            open.into_iter().for_each(|(hold, _)| hold.settle_in_full());
            prop_assert!(budget.spent() <= cents(cap));
        }
    }
}
