//! What voids an episode, in words for the user. A program is told less, since it may be a stranger's.

use sandlot_base::error::Error;

use crate::budget::Budget;
use crate::{Caller, Category, Refusal, Upstream};

/// Something that kept a program from its model, and is not its doing.
#[derive(Clone, Debug)]
pub struct Fault {
    /// Where the trouble lies.
    pub kind: FaultKind,
    /// What happened, and what to do about it.
    pub error: Error,
}

/// Where the trouble lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// With the upstream, or with this machine.
    Host,
    /// The run's budget is used up, or cannot be kept. No further episode should start.
    Budget,
    /// A request is not in the recording, since the game or a player has changed.
    NotRecorded,
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self {
            kind: FaultKind::Host,
            error,
        }
    }
}

impl Fault {
    pub(crate) fn of_upstream(upstream: &Upstream, model: &str, refusal: &Refusal) -> Self {
        let (what, hint) = match refusal.category {
            Category::ProviderAccess if upstream.key.is_none() => (
                "wants a key".to_owned(),
                "put it into SANDLOT_LLM_KEY, or name its variable with --llm-api-key-env",
            ),
            Category::ProviderAccess => (
                "refuses the key".to_owned(),
                "check the key, and that it is this upstream's",
            ),
            Category::ProviderCredits => {
                ("has no credit for the key".to_owned(), "add credit there")
            }
            Category::ModelUnavailable => (
                format!("does not serve the model {model}"),
                "name one that it has with --llm-model, and check --llm-upstream and --llm-api",
            ),
            Category::ProviderRateLimit => {
                ("refused a call as one too many".to_owned(), "lower --jobs")
            }
            Category::ProviderTransport => (
                "cannot be reached".to_owned(),
                "check that it runs, and its address",
            ),
            Category::ProviderResponse => (
                "gave no reply that can be read".to_owned(),
                "check --llm-upstream and --llm-api",
            ),
            _ => (
                "failed a call".to_owned(),
                "try again later, or look at its log",
            ),
        };
        let status = refusal
            .upstream_status
            .map(|status| format!("status {status}: "));
        Error::machine(format!("the upstream {} {what}", upstream.address))
            .cause(status.unwrap_or_default() + &refusal.message)
            .hint(hint)
            .into()
    }

    pub(crate) fn unanswered(upstream: &Upstream, calls: u64) -> Self {
        let calls = sandlot_base::text::count(calls, "call");
        Error::machine(format!("the upstream {} left {calls} unanswered", upstream.address))
            .hint("if it is only slow, lower --jobs, or raise the game's deadline, as with --set action_timeout_seconds=60")
            .into()
    }

    pub(crate) fn budget_reached(budget: &Budget) -> Self {
        let error = Error::input(format!(
            "the run has reached its --llm-budget of {}",
            budget.cap()
        ))
        .cause(format!(
            "{} is spent, and the rest may not pay for the next call",
            budget.spent()
        ));
        Self {
            kind: FaultKind::Budget,
            error,
        }
    }

    pub(crate) fn delayed_by(budget: &Budget) -> Self {
        let error = Error::input(format!(
            "a call waited too long for room in the --llm-budget of {}",
            budget.cap()
        ))
        .cause("each open call holds the most that it may cost")
        .hint("raise the budget, lower --jobs, or ask for fewer tokens");
        Self {
            kind: FaultKind::Budget,
            error,
        }
    }

    pub(crate) fn no_price(upstream: &Upstream) -> Self {
        let error = Error::input("a budget cannot be kept without prices")
            .cause(format!(
                "the upstream {} does not say what a call costs",
                upstream.address
            ))
            .hint("give the dollars for a million tokens in and out, as in --llm-price 1,5");
        Self {
            kind: FaultKind::Budget,
            error,
        }
    }

    pub(crate) fn no_token_counts(upstream: &Upstream) -> Self {
        let error = Error::input("a budget cannot be kept without counts of tokens")
            .cause(format!(
                "a reply of the upstream {} has no `usage`",
                upstream.address
            ))
            .hint("leave the budget out");
        Self {
            kind: FaultKind::Budget,
            error,
        }
    }

    pub(crate) fn not_recorded(caller: Caller, explanation: Vec<String>) -> Self {
        let who = caller.map_or("the game".to_owned(), |slot| format!("slot {slot}"));
        let error = Error::input(format!("a request of {who} is not in the recording"))
            .causes(explanation)
            .hint("give the seed, the players and the --llm-model that it was recorded with, or record it again; for a fixture, --update-snapshots with --llm-upstream does that");
        Self {
            kind: FaultKind::NotRecorded,
            error,
        }
    }
}
