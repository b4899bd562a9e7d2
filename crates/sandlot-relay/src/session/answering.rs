//! From a request to its response: who pays, who answers, and what is written down.

use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use sandlot_io::random;
use serde_json::Value;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::Shared;
use super::paying::Outcome;
use crate::call::tree;
use crate::question::{Question, masked};
use crate::recording::Place;
use crate::server::SLOT_HEADER;
use crate::{Call, Caller, Category, Fault, Refusal, Request, Response, Route, Usage, Usd, lock};

/// A call that has ended, and what its caller gets. Only the former is masked.
type Ended = (Call, Result<Value, Refusal>);

impl Shared {
    pub async fn respond(
        self: Arc<Self>,
        request: Request,
        caller_left: CancellationToken,
    ) -> Response {
        let (caller, route) = (request.caller, request.route);
        let response = match (self.payer(&request), route) {
            (Ok(payer), None) => {
                Response::new(200, self.ledgers().spending(caller, payer).to_string())
            }
            (Ok(payer), Some(route)) => {
                let response = self.answer(request, route, payer, &caller_left).await;
                let response =
                    response.unwrap_or_else(|refusal| self.refuse_at_once(&refusal, route, payer));
                self.with_spending(response, payer)
            }
            (Err(refusal), _) => {
                let caller = caller.filter(|_| self.terms(caller).is_some());
                self.refuse_at_once(&refusal, route.unwrap_or(Route::Chat), caller)
            }
        };
        Response {
            ends_the_episode: self.ledgers().fault.is_some(),
            ..response
        }
    }

    /// A player pays for itself. The game may name the slot that it calls for.
    fn payer(&self, request: &Request) -> Result<Caller, Refusal> {
        let mut payer = request.caller;
        for (_, value) in request
            .headers
            .iter()
            .filter(|(name, _)| name == SLOT_HEADER)
        {
            let is_decimal = value.bytes().all(|byte| byte.is_ascii_digit());
            let named = value.parse().ok().filter(|_| is_decimal);
            if named.is_none() || payer.is_some() && payer != named {
                return Err(Refusal::invalid(
                    "X-Coworld-Player-Slot must be the number of one slot, and a player's own",
                ));
            }
            payer = named;
        }
        if payer.is_some() && self.terms(payer).is_none() {
            return Err(Refusal::invalid(
                "X-Coworld-Player-Slot names a slot that this episode does not have",
            ));
        }
        Ok(payer)
    }

    /// For a request that is counted, and not stored.
    fn refuse_at_once(&self, refusal: &Refusal, route: Route, payer: Caller) -> Response {
        let usage = Usage {
            calls: 1,
            refused_calls: 1,
            ..Usage::default()
        };
        self.ledgers().of(payer).count(&usage, Some(refusal));
        lock(&self.relay.run.usage).add(&usage);
        refusal.response(route, &random::uuid().unwrap_or_default())
    }

    fn with_spending(&self, response: Response, payer: Caller) -> Response {
        let (spend, limit) = self.ledgers().of(payer).spend_and_limit();
        let response = response.with("x-coworld-spend-usd", spend.dollars());
        match limit {
            Some(limit) => response.with("x-coworld-spend-limit-usd", limit.dollars()),
            None => response,
        }
    }

    async fn answer(
        &self,
        request: Request,
        route: Route,
        payer: Caller,
        caller_left: &CancellationToken,
    ) -> Result<Response, Refusal> {
        self.check_that_it_goes_on()?;
        let began = request
            .received
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default();
        let may_be_repeated = self.episode.game_repeats_its_calls && request.caller.is_none();
        let own_model = self.terms(payer).and_then(|terms| terms.model.as_deref());
        let question = Question::read(
            request,
            route,
            own_model.or(self.relay.model()),
            &self.episode.mask,
        )?;
        if may_be_repeated
            && let Some(answer) = self.ledgers().of(payer).games_answers.get(&question.key)
        {
            return Ok(answer.clone());
        }
        let size = question.body.len();
        let place = Place {
            episode: self.episode.number,
            seed: self.episode.seed,
            slot: payer,
            occurrence: self.ledgers().of(payer).open_call(&question.key, size)?,
        };
        // A slot that goes on to a new request has given up on the one that failed.
        let given_up_on = payer.and_then(|slot| self.ledgers().failure_of(slot));
        if let Some(fault) = given_up_on.filter(|_| place.occurrence == 0) {
            self.void(fault);
        }
        let is_a_cache = self.relay.upstream().is_some();
        let (call, result) = match self.relay.recording.find(&question.key, place, is_a_cache) {
            Some(recorded) => self.replay(recorded, place, began, caller_left).await,
            None => self.ask_anew(&question, place, began, caller_left).await,
        };
        lock(&self.relay.run.usage).add(&call.usage());
        let written = self
            .ledgers()
            .of(payer)
            .close_call(size, &call, &self.episode.folder);
        written.unwrap_or_else(|error| self.void(error.into()));
        let response = match result {
            Ok(reply) => Response::new(200, reply.to_string()).with_call_id(&call.id),
            Err(refusal) => return Ok(refusal.response(route, &call.id)),
        };
        if may_be_repeated {
            self.ledgers()
                .of(payer)
                .games_answers
                .insert(question.key, response.clone());
        }
        Ok(response)
    }

    async fn replay(
        &self,
        recorded: &Call,
        place: Place,
        began: Duration,
        caller_left: &CancellationToken,
    ) -> Ended {
        let started = Instant::now();
        if recorded.is_late {
            // Its caller gave up on it, and must do so again for the episode to repeat.
            let wait = sleep(Duration::try_from_secs_f64(recorded.seconds).unwrap_or_default());
            self.given_up
                .run_until_cancelled(caller_left.run_until_cancelled(wait))
                .await;
        }
        let reply = recorded.reply.as_deref().map(tree);
        // A fixture has its calls indented, and a line of a file may have no break in it.
        let compact = |value: &Value| serde_json::value::to_raw_value(value).unwrap_or_default();
        let here = Call {
            episode: place.episode,
            seed: place.seed,
            slot: place.slot,
            request: compact(&tree(&recorded.request)),
            reply: reply.as_ref().map(compact),
            ..recorded.clone()
        };
        self.record(&here, place.is_that_of(recorded));
        let cost = recorded.nominal_cost();
        let slot_budget = self.ledgers().of(place.slot).budget.clone();
        slot_budget
            .iter()
            .chain(&self.episode_budget)
            .for_each(|budget| budget.charge(cost));
        let call = Call {
            began: began.as_secs_f64(),
            seconds: seconds_since(started),
            is_replayed: true,
            cost_usd: Some(Usd::ZERO),
            first_cost_usd: recorded.first_cost_usd.or(recorded.cost_usd),
            ..here
        };
        let result = recorded
            .error
            .clone()
            .map_or(Ok(reply.unwrap_or_default()), Err);
        (call, result)
    }

    async fn ask_anew(
        &self,
        question: &Question,
        place: Place,
        began: Duration,
        caller_left: &CancellationToken,
    ) -> Ended {
        let started = Instant::now();
        let outcome = match self.relay.upstream() {
            Some(upstream) => self.pay(upstream, question, place.slot, caller_left).await,
            None => {
                let explanation = self.relay.recording.explain_miss(question, place);
                let message = format!(
                    "this request is not in the recording: {}",
                    explanation.join("; ")
                );
                self.void(Fault::not_recorded(place.slot, explanation));
                Outcome::free(Refusal::new(Category::PlatformError, message))
            }
        };
        let mask = &self.episode.mask;
        let is_too_late = caller_left.is_cancelled() || self.given_up.is_cancelled();
        let [input_tokens, output_tokens] = outcome.tokens;
        let call = Call {
            format: Call::FORMAT,
            id: random::uuid().unwrap_or_default(),
            episode: place.episode,
            seed: place.seed,
            slot: place.slot,
            occurrence: place.occurrence,
            route: question.route,
            model: mask.text(&question.model),
            is_mapped: question.is_mapped,
            began: began.as_secs_f64(),
            seconds: seconds_since(started),
            is_late: is_too_late && self.ledgers().fault.is_none(),
            is_replayed: false,
            input_tokens,
            output_tokens,
            cost_usd: outcome.cost,
            first_cost_usd: None,
            request: question.stored.clone(),
            reply: outcome
                .result
                .clone()
                .ok()
                .map(|mut reply| masked(&mut reply, mask)),
            error: outcome.result.as_ref().err().map(|refusal| Refusal {
                message: mask.text(&refusal.message),
                ..refusal.clone()
            }),
        };
        self.record(&call, false);
        (call, outcome.result)
    }

    fn record(&self, call: &Call, is_recorded_here: bool) {
        let recorded = self.relay.record(call, is_recorded_here);
        recorded.unwrap_or_else(|error| self.void(error.into()));
    }
}

fn seconds_since(start: Instant) -> f64 {
    start.elapsed().as_micros() as f64 / 1e6
}
