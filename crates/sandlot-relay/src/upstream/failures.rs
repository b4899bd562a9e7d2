//! Sorts an upstream's errors by whose fault they are.

use std::time::Duration;

use reqwest::header::HeaderMap;
use sandlot_base::text;
use serde_json::Value;

use crate::{Category, Refusal};

const LONGEST_MESSAGE: usize = 1000;
const WRONG_KEY: [&str; 2] = ["API key not valid", "Incorrect API key"];

/// The error in a response, if it has one. `body` is `text` as JSON, or else null.
pub fn find(status: u16, headers: &HeaderMap, body: &Value, text: &str) -> Option<Refusal> {
    // Gemini puts its error into an array.
    let body = body.get(0).unwrap_or(body);
    let choice = &body["choices"][0];
    // OpenRouter puts errors into a 200, with the status that is meant as their code.
    let error = match &body["error"] {
        Value::Null if choice["finish_reason"] == "error" => &choice["error"],
        Value::Null if status == 200 => return None,
        error => error,
    };
    let meant = match status {
        200 => error["code"].as_u64().unwrap_or(200),
        _ => status.into(),
    };
    let message = error["message"].as_str().or(error.as_str()).unwrap_or(text);
    // OpenAI says this with a 429, and Anthropic with a 400.
    let has_no_credit = error["code"] == "insufficient_quota"
        || message.starts_with("Your credit balance is too low");
    let category = match meant {
        _ if has_no_credit => Category::ProviderCredits,
        // OpenRouter's moderation refuses a prompt with a 403.
        403 if error["metadata"]["reasons"].is_array() => Category::InvalidRequest,
        // Gemini and xAI refuse a key with a 400, and OpenRouter a model.
        400 if WRONG_KEY.iter().any(|words| message.starts_with(words)) => Category::ProviderAccess,
        400 if message.ends_with("is not a valid model ID") => Category::ModelUnavailable,
        400 | 413 | 422 => Category::InvalidRequest,
        401 | 403 | 407 => Category::ProviderAccess,
        402 => Category::ProviderCredits,
        404 | 405 => Category::ModelUnavailable,
        429 => Category::ProviderRateLimit,
        408 | 409 | 500.. => Category::ProviderUnavailable,
        _ => Category::ProviderError,
    };
    let wait = |name: &str, unit: f64| {
        let count: f64 = headers.get(name)?.to_str().ok()?.trim().parse().ok()?;
        Duration::try_from_secs_f64(count * unit).ok()
    };
    Some(Refusal {
        category,
        message: text::one_line(message, LONGEST_MESSAGE),
        upstream_status: Some(status),
        retry_after: wait("retry-after-ms", 1e-3).or_else(|| wait("retry-after", 1.0)),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_providers_way_to_fail_is_sorted() {
        use Category::*;
        let error = |error: Value| json!({"error": error});
        for (status, body, category) in [
            (200, json!({"choices": [{"finish_reason": "length"}]}), None),
            (
                200,
                json!({"choices": [{"finish_reason": "error"}]}),
                Some(ProviderError),
            ),
            (
                200,
                error(json!({"code": 402, "message": "m"})),
                Some(ProviderCredits),
            ),
            (
                429,
                error(json!({"code": "insufficient_quota"})),
                Some(ProviderCredits),
            ),
            (
                400,
                error(json!({"message": "Your credit balance is too low to go on"})),
                Some(ProviderCredits),
            ),
            (
                400,
                error(json!({"code": 400, "message": "too long"})),
                Some(InvalidRequest),
            ),
            (
                403,
                error(json!({"metadata": {"reasons": ["r"]}})),
                Some(InvalidRequest),
            ),
            (
                400,
                json!([error(
                    json!({"message": "API key not valid. Pass a valid one."})
                )]),
                Some(ProviderAccess),
            ),
            (
                400,
                error(json!("Incorrect API key provided: x")),
                Some(ProviderAccess),
            ),
            (
                400,
                error(json!({"message": "a/b is not a valid model ID"})),
                Some(ModelUnavailable),
            ),
            (403, error(json!("no")), Some(ProviderAccess)),
            (404, Value::Null, Some(ModelUnavailable)),
            (429, Value::Null, Some(ProviderRateLimit)),
            (529, Value::Null, Some(ProviderUnavailable)),
            (302, Value::Null, Some(ProviderError)),
        ] {
            let found = find(status, &HeaderMap::new(), &body, "");
            assert_eq!(
                found.map(|refusal| refusal.category),
                category,
                "{status} {body}"
            );
        }
    }
}
