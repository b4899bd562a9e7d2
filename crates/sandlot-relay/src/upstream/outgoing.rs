//! A request as the upstream gets it, and the most that it can cost.

use serde_json::Value;

use super::{OPENAI, Upstream};
use crate::budget::Estimate;
use crate::question::Question;
use crate::{Api, Category, Price, Refusal, Route, Usd, translate};

const OLD_CAP: &str = "max_tokens";
const NEW_CAP: &str = "max_completion_tokens";
/// What a model is expected to write at most, if the request sets no cap.
const TOKENS_WITHOUT_A_CAP: u64 = 16_384;
/// The highest cap that the relay adds. Many models refuse a higher one.
const HIGHEST_ADDED_CAP: u64 = 4096;

pub struct Outgoing {
    pub route: Route,
    /// By the upstream's name for it.
    pub model: String,
    pub body: String,
    /// Whether the caller set a cap on tokens.
    pub is_capped: bool,
    cap_field: &'static str,
    /// The most tokens of one answer.
    cap: u64,
    /// How many answers are asked for.
    answers: u64,
}

impl Upstream {
    pub(crate) fn prepare(&self, question: &Question) -> Result<Outgoing, Refusal> {
        let route = question.route;
        if route == Route::SystemOne && self.api == Api::Anthropic {
            return Err(Refusal::new(
                Category::ModelUnavailable,
                "the upstream has no System One",
            ));
        }
        let given = serde_json::from_str(&question.body)
            .map_err(|error| Refusal::invalid(error.to_string()))?;
        let mut body = translate::request(route, self.api, given)?;
        let model = match question.is_mapped {
            true => question.model.clone(),
            false => translate::model_name(&question.model, self.api),
        };
        body["model"] = model.clone().into();

        // OpenAI's reasoning models refuse the older name of the cap, and Ollama reads no other.
        let cap_field = if self.address.is_at(OPENAI) {
            NEW_CAP
        } else {
            OLD_CAP
        };
        let caps = [NEW_CAP, OLD_CAP].map(|name| body.as_object_mut()?.shift_remove(name));
        let cap = caps.into_iter().flatten().find(|cap| !cap.is_null());
        let most_tokens = match &cap {
            None if route == Route::SystemOne => 0,
            None => TOKENS_WITHOUT_A_CAP,
            Some(cap) => whole_number(cap, "the cap on tokens")?,
        };
        if cap.is_some() {
            body[cap_field] = most_tokens.into();
        }
        Ok(Outgoing {
            route,
            model,
            is_capped: cap.is_some(),
            cap_field,
            cap: most_tokens,
            answers: match &body["n"] {
                Value::Null => 1,
                answers => whole_number(answers, "`n`")?,
            },
            body: body.to_string(),
        })
    }
}

/// Servers read other values in their own ways, such as -1 for no cap, which no budget could hold.
fn whole_number(value: &Value, name: &str) -> Result<u64, Refusal> {
    let number = value
        .as_f64()
        .filter(|number| *number >= 1.0 && number.fract() == 0.0);
    number
        .map(|number| number as u64)
        .ok_or_else(|| Refusal::invalid(format!("{name} must be a whole number from 1")))
}

impl Outgoing {
    /// No token is shorter than a byte.
    fn most_input_tokens(&self) -> u64 {
        self.body.len() as u64
    }

    pub fn estimate(&self, price: Price) -> Estimate {
        let with_cap =
            |cap: u64| price.of(self.most_input_tokens(), cap.saturating_mul(self.answers));
        Estimate {
            least: with_cap(self.cap.min(1)),
            most: with_cap(self.cap),
        }
    }

    /// Lowers the cap on tokens if the call could cost more than `limit`, and says whether it did.
    pub fn keep_within(&mut self, limit: Usd, price: Price) -> bool {
        if self.estimate(price).most <= limit {
            return false;
        }
        let for_output = limit - price.of(self.most_input_tokens(), 0);
        self.cap = (price.output_tokens_for(for_output) / self.answers).max(1);
        if !self.is_capped {
            self.cap = self.cap.min(HIGHEST_ADDED_CAP);
        }
        let mut body: Value = serde_json::from_str(&self.body).unwrap_or_default();
        body[self.cap_field] = self.cap.into();
        self.body = body.to_string();
        true
    }
}
