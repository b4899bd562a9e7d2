//! Between the format that a caller speaks and the one that the upstream does.
//!
//! Bedrock's routes become Messages first. A setting that the other format lacks is left out, and
//! content that it cannot carry is refused.

mod bedrock;
mod chat_upstream;
mod messages_upstream;
mod model_names;
#[cfg(test)]
mod tests;

pub use model_names::model_name;
use sandlot_base::json;
use serde_json::Value;

use crate::{Api, Refusal, Route};

/// The request for an upstream that speaks `api`. `body` is an object.
pub fn request(route: Route, api: Api, body: Value) -> Result<Value, Refusal> {
    match (route, api) {
        (Route::Invoke, _) => request(Route::Messages, api, bedrock::invoke_request(body)),
        (Route::Converse, _) => request(Route::Messages, api, bedrock::converse_request(&body)?),
        (Route::Messages, Api::OpenAi) => chat_upstream::request(&body),
        (Route::Chat, Api::Anthropic) => messages_upstream::request(&body),
        _ => Ok(body),
    }
}

/// The reply for the caller, or `None` if the upstream's is not one. It names `asked_model`, since
/// clients check that it is theirs.
pub fn reply(route: Route, api: Api, body: Value, asked_model: &str) -> Option<Value> {
    let is_a_reply = match (route, api) {
        (Route::SystemOne, _) => body["answers"].is_object(),
        (_, Api::OpenAi) => body["choices"][0]["message"].is_object(),
        (_, Api::Anthropic) => body["content"].is_array(),
    };
    if !is_a_reply {
        return None;
    }
    let mut reply = match (route, api) {
        (Route::Messages | Route::Invoke | Route::Converse, Api::OpenAi) => {
            chat_upstream::reply(&body)
        }
        (Route::Chat, Api::Anthropic) => messages_upstream::reply(&body),
        _ => body,
    };
    if route == Route::Converse {
        return Some(bedrock::converse_reply(&reply));
    }
    reply["model"] = asked_model.into();
    Some(reply)
}

/// The tokens in and out that a reply in any of the formats counts.
pub fn tokens(reply: &Value) -> Option<[u64; 2]> {
    let count = |name: &str| reply["usage"][name].as_u64();
    let output = count("completion_tokens").or(count("output_tokens"))?;
    // Messages counts cached tokens apart from the others.
    let in_messages = [
        "input_tokens",
        "cache_read_input_tokens",
        "cache_creation_input_tokens",
    ];
    let in_messages = in_messages
        .into_iter()
        .filter_map(count)
        .reduce(u64::saturating_add);
    Some([count("prompt_tokens").or(in_messages)?, output])
}

/// The items of a list, and nothing for anything else.
fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Sets a field of an object, unless the value is null.
fn set(object: &mut Value, name: &str, value: &Value) {
    if !value.is_null() {
        object[name] = value.clone();
    }
}

/// The text of content that is a string, or a list of parts.
fn text_of(content: &Value) -> String {
    let parts: Vec<_> = items(content)
        .iter()
        .filter_map(|part| part["text"].as_str())
        .collect();
    content
        .as_str()
        .map_or_else(|| parts.join("\n"), str::to_owned)
}

fn untranslatable(what: &str, value: &Value) -> Refusal {
    Refusal::invalid(format!(
        "the relay cannot put {what} {} into its upstream's format",
        json::brief(value)
    ))
}
