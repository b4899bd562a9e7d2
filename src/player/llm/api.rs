//! The two chat APIs, and the variables that choose between them.

use std::time::Duration;

use serde_json::{Value, json};

use super::prompt::Question;
use crate::player::callout::{Failed, Service, setting};
use crate::util::json;

const ANTHROPIC_VERSION: &str = "2026-10-21";
/// Room for models that think before they answer.
const MAX_TOKENS: u64 = 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Api {
    ChatCompletions,
    Messages,
}

pub struct Model {
    service: Service,
    api: Api,
    /// What every request holds.
    request: Value,
}

/// Where a model is, as the variables say.
struct Route {
    api: Api,
    base: String,
    key: Option<String>,
    model: Option<String>,
}

impl Route {
    fn from_environment() -> Result<Self, String> {
        let model = setting(&["SANDLOT_LLM_MODEL", "COWORLD_LLM_MODEL"]);
        let chosen = match setting(&["SANDLOT_LLM_API"]).as_deref() {
            None => None,
            Some("openai") => Some(Api::ChatCompletions),
            Some("anthropic") => Some(Api::Messages),
            Some(other) => {
                return Err(format!(
                    "SANDLOT_LLM_API is `{other}`, and must be openai or anthropic"
                ));
            }
        };
        let with_v1 =
            |base: String| format!("{}/v1", base.trim_end_matches('/').trim_end_matches("/v1"));
        if let Some(route) = setting(&[super::ROUTE_VARIABLE]) {
            let route: Value = serde_json::from_str(&route).unwrap_or_default();
            let field = |name: &str| route[name].as_str().map(str::to_owned);
            return Ok(Self {
                api: Api::ChatCompletions,
                base: field("base_url").unwrap_or_default(),
                key: field("api_key"),
                model: field("model"),
            });
        } else if let Some(endpoint) = setting(&["COWORLD_LLM_ENDPOINT"]) {
            // It is a relay that holds the real key, so none of the user's is sent there.
            return Ok(Self {
                api: chosen.unwrap_or(Api::ChatCompletions),
                base: with_v1(endpoint),
                key: None,
                model,
            });
        }
        let providers = [
            ("OPENAI", Api::ChatCompletions, "https://api.openai.com/v1"),
            ("OPENROUTER", Api::ChatCompletions, "https://openrouter.ai/api/v1"),
            ("ANTHROPIC", Api::Messages, "https://api.anthropic.com"),
        ];
        let configured = providers
            .into_iter()
            .filter(|(_, api, _)| chosen.is_none_or(|chosen| chosen == *api))
            .find_map(|(name, api, usual)| {
                let (key, base) = (
                    setting(&[&format!("{name}_API_KEY")]),
                    setting(&[&format!("{name}_BASE_URL")]),
                );
                let base = base.or(key.as_ref().map(|_| usual.to_owned()))?;
                Some(Self {
                    api,
                    base: if api == Api::Messages { with_v1(base) } else { base },
                    key,
                    model: model.clone(),
                })
            });
        configured.ok_or_else(|| "no model is set up; give --use-llm, or OPENAI_API_KEY, OPENAI_BASE_URL or ANTHROPIC_API_KEY".to_owned())
    }
}

impl Model {
    pub fn from_environment() -> Result<Self, String> {
        let Route { api, base, key, model } = Route::from_environment()?;
        let mut request = json!({"model": model.ok_or("COWORLD_LLM_MODEL does not name a model")?});
        let number = |name: &str| {
            let read = |text: String| {
                text.parse::<serde_json::Number>().map_err(|_| format!("{name} is not a number"))
            };
            setting(&[name]).map(read).transpose()
        };
        // OpenAI's reasoning models refuse the older name, and Ollama reads no other.
        let usual = if api == Api::ChatCompletions && base.contains("openai.") {
            "max_completion_tokens"
        } else {
            "max_tokens"
        };
        let field = setting(&["SANDLOT_LLM_MAX_TOKENS_FIELD"]).unwrap_or_else(|| usual.to_owned());
        request[field] = number("SANDLOT_LLM_MAX_TOKENS")?.unwrap_or(MAX_TOKENS.into()).into();
        if let Some(temperature) = number("SANDLOT_LLM_TEMPERATURE")? {
            request["temperature"] = temperature.into();
        }
        let (route, headers) = match api {
            Api::ChatCompletions => (
                "chat/completions",
                Vec::from_iter(key.iter().map(|key| ("authorization", format!("Bearer {key}")))),
            ),
            Api::Messages => {
                let key = key.clone().unwrap_or_else(|| "none".to_owned());
                (
                    "messages",
                    vec![("anthropic-version", ANTHROPIC_VERSION.to_owned()), ("x-api-key", key)],
                )
            }
        };
        Ok(Self {
            service: Service::new(&base, route, &headers, &key.unwrap_or_default())?,
            api,
            request,
        })
    }

    /// The model's text, if it finished saying it.
    pub fn complete(
        &mut self,
        Question { system, user, schema }: &Question,
        limit: Duration,
    ) -> Result<String, Failed> {
        let (mut request, user) = (self.request.clone(), json!({"role": "user", "content": user}));
        if self.api == Api::Messages {
            request["system"] = json!(system);
            request["messages"] = json!([user]);
            request["output_config"] = json!({"format": {"type": "json_schema", "schema": schema}});
        } else {
            request["messages"] = json!([{"role": "system", "content": system}, user]);
            request["response_format"] = json!({"type": "json_schema", "json_schema": {"name": "action", "strict": true, "schema": schema}});
        }
        let reply = self.service.post(&request, limit)?;
        let (text, reason, is_finished) = if self.api == Api::Messages {
            let block = reply["content"]
                .as_array()
                .into_iter()
                .flatten()
                .find(|block| block["type"] == "text");
            (
                block.and_then(|block| block["text"].as_str()),
                &reply["stop_reason"],
                reply["stop_reason"] == "end_turn",
            )
        } else {
            let choice = &reply["choices"][0];
            (
                choice["message"]["content"].as_str(),
                &choice["finish_reason"],
                choice["finish_reason"] != "length",
            )
        };
        let unfinished = || {
            format!("the model gave no whole answer (it stopped for {})", json::brief(reason))
                .into()
        };
        text.filter(|_| is_finished).map(str::to_owned).ok_or_else(unfinished)
    }
}
