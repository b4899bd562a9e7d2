//! A call to the upstream: within the rate and every budget, and with its failure judged.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::Shared;
use crate::budget::{Hold, UsedUp};
use crate::question::Question;
use crate::upstream::{NoReply, Outgoing, Reply};
use crate::{Budget, Caller, Category, Fault, Price, Refusal, Route, Upstream, Usd, translate};

/// After this many failures of the upstream's with no answer between them, it counts as down.
const FAILURES_IN_A_ROW: u32 = 6;

pub struct Outcome {
    pub result: Result<Value, Refusal>,
    pub tokens: [u64; 2],
    /// `None` if it is not known.
    pub cost: Option<Usd>,
}

impl Outcome {
    pub fn free(refusal: Refusal) -> Self {
        Self {
            result: Err(refusal),
            tokens: [0; 2],
            cost: Some(Usd::ZERO),
        }
    }
}

/// Whose a budget is. A call takes them in this order, so no two calls wait for each other.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Whose {
    Slot,
    Episode,
    Owner,
    Run,
}

/// One call on its way to the upstream.
struct Attempt<'a> {
    session: &'a Shared,
    upstream: &'a Upstream,
    question: &'a Question,
    payer: Caller,
    budgets: Vec<(Whose, Arc<Budget>)>,
    price: Option<Price>,
    holds: Vec<Hold>,
    /// The position in `budgets` of the one for which the cap on tokens was lowered.
    shortened_for: Option<usize>,
    has_a_cap_of_its_own: bool,
}

impl Shared {
    pub async fn pay(
        &self,
        upstream: &Upstream,
        question: &Question,
        payer: Caller,
        caller_left: &CancellationToken,
    ) -> Outcome {
        let budgets = [
            (Whose::Slot, self.ledgers().of(payer).budget.clone()),
            (Whose::Episode, self.episode_budget.clone()),
            (
                Whose::Owner,
                self.terms(payer)
                    .and_then(|terms| terms.owners_budget.clone())
                    .or_else(|| self.episode.payer.clone()),
            ),
            (Whose::Run, self.relay.run.budget.clone()),
        ];
        let mut attempt = Attempt {
            session: self,
            upstream,
            question,
            payer,
            budgets: budgets
                .into_iter()
                .filter_map(|(whose, budget)| Some((whose, budget?)))
                .collect(),
            price: None,
            holds: Vec::new(),
            shortened_for: None,
            has_a_cap_of_its_own: false,
        };
        let too_late = || {
            Refusal::new(
                Category::PlatformError,
                "the episode ended before an answer came",
            )
        };
        let outgoing = match self.given_up.run_until_cancelled(attempt.admit()).await {
            Some(Ok(outgoing)) => outgoing,
            Some(Err(refusal)) => return Outcome::free(refusal),
            None => return Outcome::free(too_late()),
        };
        let was_delayed_by_the_run = attempt.has_budget_of(Whose::Run)
            && attempt.holds.last().is_some_and(|hold| hold.was_delayed);
        let sent = upstream.send(outgoing, &question.headers);
        let outcome = match self.given_up.run_until_cancelled(sent).await {
            Some(Ok(reply)) => attempt.take(reply),
            Some(Err(no_reply)) => attempt.lose(no_reply),
            None => {
                self.ledgers().of(payer).unanswered += 1;
                attempt.lose_track(too_late())
            }
        };
        if let Some(budget) = self
            .relay
            .run
            .budget
            .as_ref()
            .filter(|_| was_delayed_by_the_run)
        {
            let fault = Fault::delayed_by(budget);
            if caller_left.is_cancelled() {
                self.void(fault);
            } else {
                self.ledgers().delays.insert(payer, fault);
            }
        }
        outcome
    }
}

impl Attempt<'_> {
    fn has_budget_of(&self, whose: Whose) -> bool {
        self.budgets.iter().any(|(owner, _)| *owner == whose)
    }

    /// Whether the model was chosen by someone who does not run the relay.
    fn is_an_owners_choice(&self) -> bool {
        self.has_budget_of(Whose::Owner) && !self.question.is_mapped
    }

    /// Waits until every budget has room for the call, and gives what is to be sent.
    async fn admit(&mut self) -> Result<Outgoing, Refusal> {
        let relay = &self.session.relay;
        let mut outgoing = self.upstream.prepare(self.question)?;
        self.price = relay
            .price(self.upstream, &outgoing.model, !self.budgets.is_empty())
            .await;
        if self.price.is_none() && relay.has_prices() && self.is_an_owners_choice() {
            let message = format!(
                "the model {} has no price here, so it cannot be used",
                outgoing.model
            );
            return Err(Refusal::new(Category::ModelDenied, message));
        }
        self.has_a_cap_of_its_own = outgoing.is_capped;
        let estimate = self.price.map(|price| outgoing.estimate(price));
        for position in 0..self.budgets.len() {
            let (_, budget) = &self.budgets[position];
            let hold = budget
                .admit(estimate)
                .await
                .map_err(|UsedUp| self.used_up(position))?;
            if let Some((limit, price)) = hold.limit().zip(self.price)
                && outgoing.keep_within(limit, price)
            {
                self.shortened_for = Some(position);
            }
            self.holds.push(hold);
        }
        if self.price.is_none()
            && !self.budgets.is_empty()
            && relay.run.hides_its_costs.load(Relaxed)
        {
            self.session.void(Fault::no_price(self.upstream));
        }
        // The episode may have become void while the call waited.
        self.session.check_that_it_goes_on()?;
        // This comes last, since a call that is refused for another reason uses none of the rate.
        let now = self.session.opened.elapsed();
        self.session
            .ledgers()
            .take_a_turn(self.payer, self.question.route, now)?;
        Ok(outgoing)
    }

    fn used_up(&self, position: usize) -> Refusal {
        let (whose, budget) = &self.budgets[position];
        let name = match whose {
            Whose::Slot => "this slot's limit for an episode",
            Whose::Episode => "the episode's limit",
            Whose::Owner => "the budget of this policy's owner",
            Whose::Run => {
                self.session.void(Fault::budget_reached(budget));
                return Refusal::new(Category::PlatformError, "the run's budget is used up");
            }
        };
        Refusal::new(
            Category::SpendLimit,
            format!("{name}, {}, is used up", budget.cap()),
        )
    }

    fn take(mut self, reply: Reply) -> Outcome {
        let by_price = self
            .price
            .zip(reply.tokens)
            .map(|(price, [input, output])| price.of(input, output));
        let is_free = reply.body.is_err()
            || self
                .price
                .is_some_and(|price| price.input + price.output == Usd::ZERO);
        let cost = reply.cost.or(by_price).or(is_free.then_some(Usd::ZERO));
        if cost.is_none() && !self.budgets.is_empty() {
            self.session
                .relay
                .run
                .hides_its_costs
                .fetch_or(self.price.is_none(), Relaxed);
            self.session.void(match self.price {
                Some(_) => Fault::no_token_counts(self.upstream),
                None => Fault::no_price(self.upstream),
            });
        }
        for hold in self.holds.drain(..) {
            match cost {
                // An error that cost nothing says nothing of what the next call will cost.
                Some(Usd::ZERO) if reply.body.is_err() => {}
                Some(cost) => hold.settle(cost),
                None => hold.settle_in_full(),
            }
        }
        let question = self.question;
        let result = reply.body.and_then(|body| {
            let translated = translate::reply(
                question.route,
                self.upstream.api,
                body,
                &question.asked_model,
            );
            translated.ok_or_else(|| {
                Refusal::new(
                    Category::ProviderResponse,
                    "its body is not a model's reply",
                )
            })
        });
        let result = match (result, self.shortened_for) {
            // What the upstream finds invalid may be the cap that the relay added.
            (Err(refusal), Some(position))
                if refusal.category == Category::InvalidRequest && !self.has_a_cap_of_its_own =>
            {
                Err(self.used_up(position))
            }
            (Err(refusal), _) => Err(self.judge(refusal)),
            // The caller did not ask for so short an answer.
            (Ok(_), Some(position)) if reply.is_cut_short => Err(self.used_up(position)),
            (Ok(reply), _) => {
                let mut ledgers = self.session.ledgers();
                let mended = ledgers.failures.remove(&(self.payer, question.key.clone()));
                ledgers.has_mended_failures |= mended.is_some();
                (ledgers.failures_in_a_row, ledgers.has_been_answered) = (0, true);
                Ok(reply)
            }
        };
        Outcome {
            result,
            tokens: reply.tokens.unwrap_or_default(),
            cost,
        }
    }

    fn lose(self, NoReply { refusal, was_sent }: NoReply) -> Outcome {
        if !was_sent {
            self.session.void(self.fault(&refusal));
            return Outcome::free(refusal);
        }
        let refusal = self.judge(refusal);
        self.lose_track(refusal)
    }

    /// For a call that was sent, and whose cost will never be known.
    fn lose_track(self, refusal: Refusal) -> Outcome {
        self.holds.into_iter().for_each(Hold::settle_in_full);
        Outcome {
            cost: None,
            ..Outcome::free(refusal)
        }
    }

    fn fault(&self, refusal: &Refusal) -> Fault {
        Fault::of_upstream(self.upstream, &self.question.model, refusal)
    }

    /// Decides what an error of the upstream's means for the episode, and gives what the caller is told.
    fn judge(&self, refusal: Refusal) -> Refusal {
        use Category::*;
        match refusal.category {
            InvalidRequest => return refusal,
            // Most upstreams lack System One, and a game's own fixture may seat a player that tries it.
            ModelUnavailable if self.question.route == Route::SystemOne => {
                return Refusal::new(
                    ModelUnavailable,
                    "the upstream has no System One, or not this model of it",
                );
            }
            ModelUnavailable if self.is_an_owners_choice() => return refusal,
            ModelUnavailable | ProviderAccess | ProviderCredits => {
                self.session.void(self.fault(&refusal));
                // Its message can hold part of the key, or the name of the account.
                let category = if refusal.category == ModelUnavailable {
                    ProviderError
                } else {
                    refusal.category
                };
                return Refusal {
                    upstream_status: refusal.upstream_status,
                    ..Refusal::new(
                        category,
                        "the upstream will not serve this relay, so the episode is void",
                    )
                };
            }
            _ => {}
        }
        let mut ledgers = self.session.ledgers();
        ledgers.failures.insert(
            (self.payer, self.question.key.clone()),
            self.fault(&refusal),
        );
        ledgers.failures_in_a_row += u32::from(refusal.category != ProviderRateLimit);
        if ledgers.failures_in_a_row >= FAILURES_IN_A_ROW {
            ledgers.fault.get_or_insert_with(|| self.fault(&refusal));
        }
        refusal
    }
}
