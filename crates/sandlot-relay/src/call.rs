//! One call as it is stored: a line of a recording, and of an episode's files.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::{Caller, Refusal, Route, Usage, Usd};

/// A call and what came of it. Secrets are masked in it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Call {
    /// The version of this format.
    #[serde(deserialize_with = "sandlot_base::json::whole")]
    pub format: u32,
    /// The UUID that its caller was given.
    pub id: String,
    /// The number of its episode.
    pub episode: u64,
    /// That episode's seed.
    pub seed: Option<i128>,
    /// Whom it counts toward.
    pub slot: Caller,
    /// How often the same request had been answered for that slot in the episode.
    pub occurrence: u64,
    /// The format of `request` and `reply`.
    pub route: Route,
    /// The model that it went to.
    pub model: String,
    /// The user chose that, whatever the program asked for.
    pub is_mapped: bool,
    /// When it came, in seconds since 1970.
    pub began: f64,
    /// How long it took.
    pub seconds: f64,
    /// Its caller had hung up by then.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_late: bool,
    /// A recording answered it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_replayed: bool,
    /// The tokens that were sent.
    pub input_tokens: u64,
    /// The tokens that came back.
    pub output_tokens: u64,
    /// What was paid, if that is known.
    pub cost_usd: Option<Usd>,
    /// For one that was replayed, what was paid the first time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_cost_usd: Option<Usd>,
    /// The body that the program sent, with `model` in it.
    pub request: Box<RawValue>,
    /// The body that it got, unless it was refused.
    pub reply: Option<Box<RawValue>>,
    /// Why it was refused, if it was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<Refusal>,
}

impl Call {
    /// The version that is written.
    pub const FORMAT: u32 = 1;

    /// What it counts for in a slot's spending, which a replay must show as it was.
    pub(crate) fn nominal_cost(&self) -> Usd {
        self.first_cost_usd.or(self.cost_usd).unwrap_or_default()
    }

    pub(crate) fn usage(&self) -> Usage {
        Usage {
            calls: 1,
            refused_calls: self.error.is_some().into(),
            replayed_calls: self.is_replayed.into(),
            unpriced_calls: self.cost_usd.is_none().into(),
            input_tokens: self.input_tokens,
            output_tokens: self.output_tokens,
            cost_usd: self.cost_usd.unwrap_or_default(),
        }
    }

    /// Each message of the request, as its role and its text.
    pub fn prompt_in_words(&self) -> Vec<(String, String)> {
        let request = tree(&self.request);
        let mut parts = Vec::new();
        for name in ["system", "state", "questions"] {
            parts.extend(
                request
                    .get(name)
                    .map(|part| (name.to_owned(), in_words(part))),
            );
        }
        for message in request["messages"].as_array().into_iter().flatten() {
            parts.push((in_words(&message["role"]), message_in_words(message)));
        }
        parts
    }

    /// What the model said, or why it said nothing.
    pub fn reply_in_words(&self) -> String {
        if let Some(error) = &self.error {
            return error.message.clone();
        }
        let reply = self.reply.as_deref().map(tree).unwrap_or_default();
        match self.route {
            Route::SystemOne => reply["answers"].to_string(),
            Route::Chat => message_in_words(&reply["choices"][0]["message"]),
            Route::Converse => message_in_words(&reply["output"]["message"]),
            Route::Messages | Route::Invoke => message_in_words(&reply),
        }
    }
}

pub fn tree(raw: &RawValue) -> Value {
    serde_json::from_str(raw.get()).unwrap_or_default()
}

fn message_in_words(message: &Value) -> String {
    let parts = [&message["content"], &message["tool_calls"]].map(in_words);
    parts.join("\n").trim().to_owned()
}

/// Text stands as it is, and anything else, such as the call of a tool, as JSON.
fn in_words(content: &Value) -> String {
    match content {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(parts) => parts.iter().map(in_words).collect::<Vec<_>>().join("\n"),
        part => part["text"]
            .as_str()
            .map_or_else(|| part.to_string(), str::to_owned),
    }
}
