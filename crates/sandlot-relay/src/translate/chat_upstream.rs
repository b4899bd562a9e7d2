//! A caller of Messages, and an upstream of chat completions.

use serde_json::{Value, json};

use super::{items, set, text_of, tokens, untranslatable};
use crate::Refusal;

pub fn request(given: &Value) -> Result<Value, Refusal> {
    let mut messages = Vec::new();
    let system = text_of(&given["system"]);
    if !system.is_empty() {
        messages.push(json!({"role": "system", "content": system}));
    }
    for message in items(&given["messages"]) {
        add_message(message, &mut messages)?;
    }
    let mut request = json!({"model": given["model"], "messages": messages});
    for name in ["max_tokens", "temperature", "top_p"] {
        set(&mut request, name, &given[name]);
    }
    set(&mut request, "stop", &given["stop_sequences"]);
    set(
        &mut request,
        "reasoning_effort",
        &given["output_config"]["effort"],
    );
    let schema = &given["output_config"]["format"]["schema"];
    if schema.is_object() {
        request["response_format"] =
            json!({"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}});
    }
    add_tools(given, &mut request)?;
    Ok(request)
}

/// A message with the results of tools becomes one message for each, and then one with the rest.
fn add_message(message: &Value, messages: &mut Vec<Value>) -> Result<(), Refusal> {
    let Some(blocks) = message["content"].as_array() else {
        messages.push(json!({"role": message["role"], "content": message["content"]}));
        return Ok(());
    };
    let (mut parts, mut tool_calls) = (Vec::new(), Vec::new());
    for block in blocks {
        match block["type"].as_str() {
            Some("text") => parts.push(json!({"type": "text", "text": block["text"]})),
            Some("image") => parts.push(image(&block["source"])?),
            Some("tool_use") => {
                let function =
                    json!({"name": block["name"], "arguments": block["input"].to_string()});
                tool_calls
                    .push(json!({"id": block["id"], "type": "function", "function": function}));
            }
            Some("tool_result") => {
                let content = text_of(&block["content"]);
                messages.push(json!({"role": "tool", "tool_call_id": block["tool_use_id"], "content": content}));
                // A tool's message takes only text, so its images follow it.
                for inner in items(&block["content"])
                    .iter()
                    .filter(|it| it["type"] == "image")
                {
                    parts.push(image(&inner["source"])?);
                }
            }
            Some("thinking" | "redacted_thinking") => {}
            _ => return Err(untranslatable("content of the type", &block["type"])),
        }
    }
    // Not every server takes a list of parts, so text alone is sent as a string.
    let content = match parts.iter().all(|part| part["type"] == "text") {
        _ if parts.is_empty() => Value::Null,
        true => text_of(&parts.into()).into(),
        false => parts.into(),
    };
    if !tool_calls.is_empty() {
        messages
            .push(json!({"role": message["role"], "content": content, "tool_calls": tool_calls}));
    } else if !content.is_null() {
        messages.push(json!({"role": message["role"], "content": content}));
    }
    Ok(())
}

fn image(source: &Value) -> Result<Value, Refusal> {
    let field = |name: &str| source[name].as_str();
    let url = match (field("url"), field("media_type"), field("data")) {
        (Some(url), ..) => url.to_owned(),
        (_, Some(kind), Some(data)) => format!("data:{kind};base64,{data}"),
        _ => return Err(untranslatable("an image from the source", &source["type"])),
    };
    Ok(json!({"type": "image_url", "image_url": {"url": url}}))
}

fn add_tools(given: &Value, request: &mut Value) -> Result<(), Refusal> {
    let mut tools = Vec::new();
    for tool in items(&given["tools"]) {
        if !tool["input_schema"].is_object() {
            return Err(untranslatable("the provider's own tool", &tool["name"]));
        }
        let mut function = json!({"name": tool["name"], "parameters": tool["input_schema"]});
        set(&mut function, "description", &tool["description"]);
        set(&mut function, "strict", &tool["strict"]);
        tools.push(json!({"type": "function", "function": function}));
    }
    if tools.is_empty() {
        return Ok(());
    }
    request["tools"] = tools.into();
    let choice = &given["tool_choice"];
    let translated = match choice["type"].as_str() {
        Some("any") => json!("required"),
        Some("tool") => json!({"type": "function", "function": {"name": choice["name"]}}),
        _ => choice["type"].clone(),
    };
    set(request, "tool_choice", &translated);
    if choice["disable_parallel_tool_use"] == true {
        request["parallel_tool_calls"] = false.into();
    }
    Ok(())
}

pub fn reply(given: &Value) -> Value {
    let choice = &given["choices"][0];
    let message = &choice["message"];
    let text = text_of(&message["content"]) + &text_of(&message["refusal"]);
    let mut content = Vec::new();
    if !text.is_empty() {
        content.push(json!({"type": "text", "text": text}));
    }
    let tool_calls = items(&message["tool_calls"]);
    content.extend(tool_calls.iter().enumerate().map(tool_use));
    let stop_reason = match choice["finish_reason"].as_str() {
        Some("length") => "max_tokens",
        Some("content_filter") => "refusal",
        // A call of a tool that was forced ends with `stop`.
        _ if !tool_calls.is_empty() => "tool_use",
        _ if message["refusal"].is_string() => "refusal",
        _ => "end_turn",
    };
    let [input_tokens, output_tokens] = tokens(given).unwrap_or_default();
    json!({
        "id": given["id"].as_str().unwrap_or("msg"),
        "type": "message",
        "role": "assistant",
        "content": content,
        "stop_reason": stop_reason,
        "stop_sequence": null,
        "usage": {"input_tokens": input_tokens, "output_tokens": output_tokens},
    })
}

fn tool_use((position, call): (usize, &Value)) -> Value {
    let arguments = &call["function"]["arguments"];
    let parsed = arguments
        .as_str()
        .and_then(|text| serde_json::from_str(text).ok());
    // Messages promises an object, so arguments that a model has garbled become an empty one.
    let input = Some(parsed.unwrap_or_else(|| arguments.clone())).filter(Value::is_object);
    let id = call["id"].as_str().filter(|id| !id.is_empty());
    json!({
        "type": "tool_use",
        "id": id.map_or_else(|| format!("call_{position}"), str::to_owned),
        "name": call["function"]["name"],
        "input": input.unwrap_or_else(|| json!({})),
    })
}
