//! The variables that say where a model is, and which API it speaks.

use serde_json::Value;

use crate::player::callout::setting;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Api {
    ChatCompletions,
    Messages,
}

/// Where a model is, as the variables say.
pub struct Route {
    pub api: Api,
    pub base: String,
    pub key: Option<String>,
    pub model: Option<String>,
}

impl Route {
    pub fn from_environment() -> Result<Self, String> {
        let model = setting(&[super::MODEL_VARIABLE, "COWORLD_LLM_MODEL"]);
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
            (
                "OPENROUTER",
                Api::ChatCompletions,
                "https://openrouter.ai/api/v1",
            ),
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
                    base: if api == Api::Messages {
                        with_v1(base)
                    } else {
                        base
                    },
                    key,
                    model: model.clone(),
                })
            });
        configured.ok_or_else(|| "no model is set up; give --llm-upstream, or OPENAI_API_KEY, OPENAI_BASE_URL or ANTHROPIC_API_KEY".to_owned())
    }
}
