//! What is known of each caller in an episode, and what follows from that at its end.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use sandlot_base::error::Result;
use serde_json::{Value, json};

use super::{Report, calls_file};
use crate::rate::Allowance;
use crate::recording::Recorder;
use crate::{
    Budget, Call, Caller, Category, Fault, Limits, Refusal, Response, Route, Upstream, Usage,
    UsageByCaller, Usd,
};

/// Past this, a caller's file takes no more calls. They still count.
const FILE_LIMIT: usize = 64 << 20;
const MOST_OPEN_CALLS: usize = 1024;
const MOST_OPEN_BYTES: usize = 64 << 20;
/// Refused requests cost nothing, so their number needs a limit of its own.
const MOST_COUNTED_REQUESTS: usize = 100_000;
const SYSTEM_ONE_FACTOR: u32 = 4;
/// One or two calls can be open at the end because a player thinks ahead.
const TOO_MANY_UNANSWERED: u64 = 3;

pub struct Ledgers {
    /// By slot, and then the game's.
    all: Vec<Ledger>,
    limits: Limits,
    pub fault: Option<Fault>,
    /// By its payer and the key of its request, each failure of the upstream's that no later
    /// attempt has mended.
    pub failures: BTreeMap<(Caller, String), Fault>,
    pub has_mended_failures: bool,
    pub delays: BTreeMap<Caller, Fault>,
    pub failures_in_a_row: u32,
    pub has_been_answered: bool,
}

#[derive(Default)]
pub struct Ledger {
    pub budget: Option<Arc<Budget>>,
    /// Calls that the upstream had not answered when the episode ended.
    pub unanswered: u64,
    usage: Usage,
    /// With what replayed calls once cost.
    spend: Usd,
    first_refusal: Option<Refusal>,
    rate_limited: u64,
    chat_allowance: Allowance,
    system_one_allowance: Allowance,
    open_calls: usize,
    open_bytes: usize,
    /// By the key of a request, how often it has come.
    occurrences: HashMap<String, u64>,
    /// By the key of a request, what the game was answered, if it repeats its calls.
    pub games_answers: HashMap<String, Response>,
    file: Option<Recorder>,
    file_size: usize,
}

impl Ledgers {
    pub fn new(slots: usize, limits: Limits) -> Self {
        let of_slot = |_| Ledger {
            budget: limits.slot.map(Budget::lenient),
            ..Ledger::default()
        };
        Self {
            all: (0..slots).map(of_slot).chain([Ledger::default()]).collect(),
            limits,
            fault: None,
            failures: BTreeMap::new(),
            has_mended_failures: false,
            delays: BTreeMap::new(),
            failures_in_a_row: 0,
            has_been_answered: false,
        }
    }

    fn slots(&self) -> usize {
        self.all.len() - 1
    }

    pub fn of(&mut self, payer: Caller) -> &mut Ledger {
        let position = payer.unwrap_or(self.slots());
        &mut self.all[position]
    }

    fn per_minute(&self, payer: Caller, route: Route) -> Option<u32> {
        let seats = if payer.is_some() {
            1
        } else {
            self.slots().max(1) as u32
        };
        let factor = if route == Route::SystemOne {
            SYSTEM_ONE_FACTOR
        } else {
            1
        };
        Some(self.limits.calls_per_minute?.saturating_mul(seats * factor))
    }

    /// A failure of `slot`'s that it has not had mended.
    pub fn failure_of(&self, slot: usize) -> Option<Fault> {
        let mut failures = self.failures.iter();
        failures
            .find(|((payer, _), _)| *payer == Some(slot))
            .map(|(_, fault)| fault.clone())
    }

    /// Counts a call against the rate.
    pub fn take_a_turn(
        &mut self,
        payer: Caller,
        route: Route,
        now: Duration,
    ) -> Result<(), Refusal> {
        let Some(per_minute) = self.per_minute(payer, route) else {
            return Ok(());
        };
        let ledger = self.of(payer);
        let allowance = match route {
            Route::SystemOne => &mut ledger.system_one_allowance,
            _ => &mut ledger.chat_allowance,
        };
        allowance.take(now, per_minute).map_err(|wait| {
            ledger.rate_limited += 1;
            let message = format!("the limit is {per_minute} calls a minute");
            Refusal {
                retry_after: Some(wait),
                ..Refusal::new(Category::RequestRateLimit, message)
            }
        })
    }

    /// The body of `/spend`. A player is not told what the others have spent.
    pub fn spending(&mut self, caller: Caller, payer: Caller) -> Value {
        let served = self.all[..self.slots()].iter().enumerate();
        let served = served.filter(|(slot, ledger)| {
            caller.is_none_or(|own| own == *slot) && !ledger.usage.is_empty()
        });
        let by_slot: BTreeMap<_, _> = served.map(|(slot, ledger)| (slot, ledger.spend)).collect();
        let rates = [Route::Chat, Route::SystemOne].map(|route| self.per_minute(payer, route));
        let ledger = self.of(payer);
        let (spend, limit) = ledger.spend_and_limit();
        json!({
            "spend_usd": spend,
            "spend_by_slot": by_slot,
            "spend_limit_usd": limit,
            "remaining_usd": limit.map(|limit| limit - spend),
            "rate_limited_requests": ledger.rate_limited,
            "request_limit_per_minute": rates[0],
            "system_one_request_limit_per_minute": rates[1],
        })
    }

    pub fn report(&self, upstream: Option<&Upstream>) -> Report {
        let unanswered = self.all.iter().map(|ledger| ledger.unanswered);
        let most_unanswered = unanswered.clone().max().unwrap_or(0);
        let is_down = most_unanswered >= TOO_MANY_UNANSWERED
            || most_unanswered > 0 && !self.has_been_answered;
        let silence = upstream
            .filter(|_| is_down)
            .map(|upstream| Fault::unanswered(upstream, unanswered.sum()));
        let failure = self.failures.values().next();
        let (slots, game) = self.all.split_at(self.slots());
        let usage = UsageByCaller {
            slots: slots.iter().map(|ledger| ledger.usage).collect(),
            game: game[0].usage,
        };
        let refusals = usage.iter().zip(&self.all);
        let refusals = refusals
            .filter_map(|((caller, _), ledger)| Some((caller, ledger.first_refusal.clone()?)));
        Report {
            refusals: refusals.collect(),
            fault: self.fault.as_ref().or(failure).cloned().or(silence),
            delays: self.delays.clone(),
            has_mended_failures: self.has_mended_failures,
            usage,
        }
    }
}

impl Ledger {
    pub fn spend_and_limit(&self) -> (Usd, Option<Usd>) {
        (self.spend, self.budget.as_ref().map(|budget| budget.cap()))
    }

    /// Opens a call, and says how often its request has come before.
    pub fn open_call(&mut self, key: &str, size: usize) -> Result<u64, Refusal> {
        // A caller that hangs up on its calls could otherwise have any number open.
        if self.open_calls >= MOST_OPEN_CALLS || self.open_bytes + size > MOST_OPEN_BYTES {
            return Err(Refusal {
                retry_after: Some(Duration::from_secs(1)),
                ..Refusal::new(
                    Category::RequestRateLimit,
                    "too many calls are open at once",
                )
            });
        }
        self.open_calls += 1;
        self.open_bytes += size;
        if self.occurrences.len() >= MOST_COUNTED_REQUESTS && !self.occurrences.contains_key(key) {
            return Ok(0);
        }
        let count = self.occurrences.entry(key.to_owned()).or_default();
        *count += 1;
        Ok(*count - 1)
    }

    /// Counts a call that has ended, and adds it to the caller's file in `folder`.
    pub fn close_call(&mut self, size: usize, call: &Call, folder: &Path) -> Result<()> {
        self.open_calls -= 1;
        self.open_bytes -= size;
        self.spend += call.nominal_cost();
        self.count(&call.usage(), call.error.as_ref());
        if self.file_size > FILE_LIMIT {
            return Ok(());
        }
        let file = match &self.file {
            Some(file) => file,
            None => self
                .file
                .insert(Recorder::append_to(&folder.join(calls_file(call.slot)))?),
        };
        self.file_size += file.add(call)?;
        Ok(())
    }

    pub fn count(&mut self, usage: &Usage, refusal: Option<&Refusal>) {
        self.usage.add(usage);
        if self.first_refusal.is_none() {
            self.first_refusal = refusal.filter(|it| !it.category.is_the_hosts()).cloned();
        }
    }
}
