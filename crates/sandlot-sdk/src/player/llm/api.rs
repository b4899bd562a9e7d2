//! Asking a model, through either of the two chat APIs.

use std::time::Instant;

use sandlot_base::json;
use serde_json::{Number, Value, json};

use super::prompt::Question;
use super::route::{Api, Route};
use super::schema;
use crate::player::callout::{Failed, Service, setting};

const ANTHROPIC_VERSION: &str = "2026-10-21";
/// A model's thinking counts toward the cap. Each next one is for a model that refuses so many.
const CAPS: [u64; 3] = [16_384, 4096, 1024];
const OLD_CAP_FIELD: &str = "max_tokens";
const NEW_CAP_FIELD: &str = "max_completion_tokens";
const CAP_VARIABLE: &str = "SANDLOT_LLM_MAX_TOKENS";
const EFFORT_VARIABLE: &str = "SANDLOT_LLM_EFFORT";
const TEMPERATURE_VARIABLE: &str = "SANDLOT_LLM_TEMPERATURE";

pub struct Model {
    service: Service,
    api: Api,
    name: String,
    cap: Number,
    /// What to try if `cap` is refused; nothing if the user chose it.
    lower_caps: &'static [u64],
    cap_field: String,
    effort: Option<String>,
    temperature: Option<Number>,
    sends_schema: bool,
    /// What the user should be told, and has not been yet.
    pub warnings: Vec<String>,
}

impl Model {
    pub fn from_environment() -> Result<Self, String> {
        let Route {
            api,
            base,
            key,
            model,
        } = Route::from_environment()?;
        let name = model.ok_or("COWORLD_LLM_MODEL does not name a model")?;
        let number = |name: &str| {
            let read = |text: String| {
                text.parse::<Number>()
                    .map_err(|_| format!("{name} is not a number"))
            };
            setting(&[name]).map(read).transpose()
        };
        let (cap, lower_caps) = match number(CAP_VARIABLE)? {
            Some(chosen) => (chosen, &[][..]),
            None => (CAPS[0].into(), &CAPS[1..]),
        };
        // OpenAI's reasoning models refuse the older name, and Ollama reads no other.
        let is_openai = api == Api::ChatCompletions && base.contains("openai.");
        let usual_field = if is_openai {
            NEW_CAP_FIELD
        } else {
            OLD_CAP_FIELD
        };
        let (route, headers) = match api {
            Api::ChatCompletions => (
                "chat/completions",
                Vec::from_iter(
                    key.iter()
                        .map(|key| ("authorization", format!("Bearer {key}"))),
                ),
            ),
            Api::Messages => {
                let key = key.clone().unwrap_or_else(|| "none".to_owned());
                (
                    "messages",
                    vec![
                        ("anthropic-version", ANTHROPIC_VERSION.to_owned()),
                        ("x-api-key", key),
                    ],
                )
            }
        };
        let mut model = Self {
            service: Service::new(&base, route, &headers, &key.unwrap_or_default())?,
            api,
            name,
            cap,
            lower_caps,
            cap_field: setting(&["SANDLOT_LLM_MAX_TOKENS_FIELD"])
                .unwrap_or_else(|| usual_field.to_owned()),
            effort: setting(&[EFFORT_VARIABLE]),
            temperature: number(TEMPERATURE_VARIABLE)?,
            sends_schema: true,
            warnings: Vec::new(),
        };
        // This version of the API refuses any temperature.
        if api == Api::Messages {
            model.drop_temperature();
        }
        Ok(model)
    }

    /// The model's text, if it finished saying it.
    pub fn complete(&mut self, question: &Question, deadline: Instant) -> Result<String, Failed> {
        loop {
            let left = deadline.saturating_duration_since(Instant::now());
            match self.service.post(&self.request(question), left) {
                Ok(reply) => return Ok(self.text_of(&reply)?),
                Err(Failed {
                    objection: Some(said),
                    ..
                }) if self.give_way(&said) => {}
                Err(failed) => return Err(failed),
            }
        }
    }

    fn request(
        &self,
        Question {
            system,
            user,
            schema,
        }: &Question,
    ) -> Value {
        let mut request = json!({"model": self.name, &self.cap_field: self.cap});
        let user = json!({"role": "user", "content": user});
        let schema = schema::enforceable(schema).filter(|_| self.sends_schema);
        if let Some(temperature) = &self.temperature {
            request["temperature"] = json!(temperature);
        }
        if self.api == Api::Messages {
            request["system"] = json!(system);
            request["messages"] = json!([user]);
            if let Some(schema) = schema {
                request["output_config"]["format"] =
                    json!({"type": "json_schema", "schema": schema});
            }
            if let Some(effort) = &self.effort {
                request["output_config"]["effort"] = json!(effort);
            }
        } else {
            request["messages"] = json!([{"role": "system", "content": system}, user]);
            if let Some(schema) = schema {
                let format = json!({"name": "action", "strict": schema::requires_all(&schema), "schema": schema});
                request["response_format"] = json!({"type": "json_schema", "json_schema": format});
            }
            if let Some(effort) = &self.effort {
                request["reasoning_effort"] = json!(effort);
            }
        }
        request
    }

    /// Changes for good the part of the request that the service objects to, if we can play without.
    /// Models differ in what they refuse, and their names do not tell.
    fn give_way(&mut self, objection: &str) -> bool {
        let names = |words: &[&str]| words.iter().any(|word| objection.contains(word));
        if names(&["temperature"]) && self.temperature.is_some() {
            self.drop_temperature();
        } else if names(&[NEW_CAP_FIELD]) && self.cap_field == OLD_CAP_FIELD {
            self.cap_field = NEW_CAP_FIELD.to_owned();
        } else if names(&[OLD_CAP_FIELD, NEW_CAP_FIELD, "context length"])
            && let Some((&cap, rest)) = self.lower_caps.split_first()
        {
            (self.cap, self.lower_caps) = (cap.into(), rest);
        } else if names(&["schema", "Schema", "response_format"]) && self.sends_schema {
            self.sends_schema = false;
            self.warnings
                .push("asks with no output schema, since the service refuses it".to_owned());
        } else {
            return false;
        }
        true
    }

    fn drop_temperature(&mut self) {
        if self.temperature.take().is_some() {
            self.warnings.push(format!(
                "ignores {TEMPERATURE_VARIABLE}, since the service refuses it"
            ));
        }
    }

    fn text_of(&self, reply: &Value) -> Result<String, String> {
        let (text, reason) = if self.api == Api::Messages {
            let mut blocks = reply["content"].as_array().into_iter().flatten();
            let text = blocks
                .find(|block| block["type"] == "text")
                .and_then(|block| block["text"].as_str());
            (
                text.filter(|_| reply["stop_reason"] == "end_turn"),
                &reply["stop_reason"],
            )
        } else {
            let choice = &reply["choices"][0];
            (
                choice["message"]["content"].as_str(),
                &choice["finish_reason"],
            )
        };
        if reason == "length" || reason == "max_tokens" {
            return Err(format!(
                "the model gave no whole answer in {} tokens, thinking included; raise {CAP_VARIABLE}, or lower {EFFORT_VARIABLE}",
                self.cap
            ));
        }
        let unfinished = || {
            format!(
                "the model gave no whole answer (it stopped for {})",
                json::brief(reason)
            )
        };
        text.map(str::to_owned).ok_or_else(unfinished)
    }
}
