//! A request that has been checked, and names the model that will answer it.

use sandlot_base::mask::Mask;
use sandlot_base::{json, text};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::{Refusal, Request, Route};

const LONGEST_MODEL: usize = 512;
/// With these a caller could reach other models and paid extras, at prices that we do not know.
const ROUTING_FIELDS: [&str; 5] = ["provider", "models", "route", "plugins", "metadata"];

/// It holds JSON as text, since a tree of it can take thirty times the memory.
pub struct Question {
    pub route: Route,
    pub asked_model: String,
    pub model: String,
    /// The user chose `model`, whatever was asked for.
    pub is_mapped: bool,
    /// What is sent on: the caller's body, with `model` in it.
    pub body: String,
    /// The same with secrets masked, for files.
    pub stored: Box<RawValue>,
    /// Equal for questions that a recording takes for the same.
    pub key: String,
    /// The caller's `anthropic-` headers.
    pub headers: Vec<(String, String)>,
}

impl Question {
    pub fn read(
        request: Request,
        route: Route,
        mapped: Option<&str>,
        mask: &Mask,
    ) -> Result<Self, Refusal> {
        let mut fields: json::Object = serde_json::from_str(&request.body)
            .map_err(|error| Refusal::invalid(format!("the body is not a JSON object: {error}")))?;
        let in_body = fields.get("model").and_then(Value::as_str);
        let asked_model = request.model_in_path.as_deref().or(in_body).or(mapped);
        let asked_model = asked_model
            .filter(|model| (1..=LONGEST_MODEL).contains(&model.len()))
            .ok_or_else(|| Refusal::invalid("`model` must name a model"))?
            .to_owned();
        let model = mapped.unwrap_or(&asked_model).to_owned();
        fields.retain(|name, _| !ROUTING_FIELDS.contains(&name.as_str()));
        fields.insert("model".to_owned(), model.clone().into());

        let mut tree = Value::Object(fields);
        check(&tree, route)?;
        let body = tree.to_string();
        let stored = masked(&mut tree, mask);
        let mut headers = request.headers;
        headers.retain(|(name, _)| name.starts_with("anthropic-"));
        Ok(Self {
            route,
            asked_model,
            model,
            is_mapped: mapped.is_some(),
            body,
            stored,
            key: key(route, tree),
            headers,
        })
    }
}

fn check(body: &Value, route: Route) -> Result<(), Refusal> {
    let flaw = if body["stream"] == true {
        "the relay does not stream; leave `stream` out"
    } else if route != Route::SystemOne {
        match body["messages"].as_array() {
            Some(all) if !all.is_empty() && all.iter().all(Value::is_object) => return Ok(()),
            _ => "`messages` must list one message or more",
        }
    } else if body.get("state").is_none() {
        "`state` is missing"
    } else if body["questions"]
        .as_object()
        .is_none_or(json::Object::is_empty)
    {
        "`questions` must hold one question or more"
    } else {
        return Ok(());
    };
    Err(Refusal::invalid(flaw))
}

/// Neither the order of keys nor the spelling of a number makes another question.
pub fn key(route: Route, mut body: Value) -> String {
    body.sort_all_objects();
    json::whole_floats_to_integers(&mut body);
    text::sha256_hex(format!("{} {body}", json::word(route)).as_bytes())
}

/// Masks each string of `value`, and gives it as text.
pub fn masked(value: &mut Value, mask: &Mask) -> Box<RawValue> {
    mask_strings(value, mask);
    serde_json::value::to_raw_value(value).unwrap_or_default()
}

fn mask_strings(value: &mut Value, mask: &Mask) {
    match value {
        Value::String(text) => *text = mask.text(text),
        Value::Array(items) => items.iter_mut().for_each(|item| mask_strings(item, mask)),
        Value::Object(fields) => fields
            .values_mut()
            .for_each(|field| mask_strings(field, mask)),
        _ => {}
    }
}
