//! A caller of chat completions, and an upstream of Messages.

use serde_json::{Value, json};

use super::{items, set, text_of, tokens, untranslatable};
use crate::Refusal;

/// Messages demands a cap, and every model takes this one.
pub const USUAL_MAX_TOKENS: u64 = 4096;

pub fn request(given: &Value) -> Result<Value, Refusal> {
    if given["n"].as_u64() > Some(1) {
        return Err(untranslatable("an `n` of", &given["n"]));
    }
    let (mut system, mut turns) = (Vec::new(), Vec::<(&str, Vec<Value>)>::new());
    for message in items(&given["messages"]) {
        let (role, mut blocks) = match message["role"].as_str() {
            Some("system" | "developer") => {
                system.push(text_of(&message["content"]));
                continue;
            }
            Some("tool") => ("user", vec![tool_result(message)]),
            Some(role @ ("user" | "assistant")) => (role, blocks(message)?),
            _ => return Err(untranslatable("the role", &message["role"])),
        };
        // The results of tools that were called together must come in one message.
        match turns.last_mut() {
            Some((last_role, earlier)) if *last_role == role => earlier.append(&mut blocks),
            _ if blocks.is_empty() => {}
            _ => turns.push((role, blocks)),
        }
    }
    let messages = turns
        .into_iter()
        .map(|(role, blocks)| json!({"role": role, "content": blocks}));
    let max_tokens = given["max_completion_tokens"]
        .as_u64()
        .or(given["max_tokens"].as_u64());
    let mut request = json!({
        "model": given["model"],
        "max_tokens": max_tokens.unwrap_or(USUAL_MAX_TOKENS),
        "messages": messages.collect::<Vec<_>>(),
    });
    if !system.is_empty() {
        request["system"] = system.join("\n\n").into();
    }
    add_settings(given, &mut request);
    add_tools(given, &mut request)?;
    Ok(request)
}

fn tool_result(message: &Value) -> Value {
    json!({"type": "tool_result", "tool_use_id": message["tool_call_id"], "content": text_of(&message["content"])})
}

fn blocks(message: &Value) -> Result<Vec<Value>, Refusal> {
    let mut blocks = Vec::new();
    if let Some(text) = message["content"].as_str().filter(|text| !text.is_empty()) {
        blocks.push(json!({"type": "text", "text": text}));
    }
    for part in items(&message["content"]) {
        blocks.push(
            match (part["type"].as_str(), part["image_url"]["url"].as_str()) {
                (Some("text"), _) => part.clone(),
                (Some("image_url"), Some(url)) => {
                    json!({"type": "image", "source": image_source(url)})
                }
                _ => return Err(untranslatable("content of the type", &part["type"])),
            },
        );
    }
    for call in items(&message["tool_calls"]) {
        let arguments = &call["function"]["arguments"];
        let input = match arguments.as_str().unwrap_or_default() {
            "" => json!({}),
            text => serde_json::from_str(text)
                .map_err(|_| untranslatable("the arguments", arguments))?,
        };
        blocks.push(json!({"type": "tool_use", "id": call["id"], "name": call["function"]["name"], "input": input}));
    }
    Ok(blocks)
}

fn image_source(url: &str) -> Value {
    match url
        .strip_prefix("data:")
        .and_then(|rest| rest.split_once(";base64,"))
    {
        Some((kind, data)) => json!({"type": "base64", "media_type": kind, "data": data}),
        None => json!({"type": "url", "url": url}),
    }
}

fn add_settings(given: &Value, request: &mut Value) {
    // Chat's temperature goes up to 2, and that of Messages to 1. Its models refuse it with `top_p`.
    match given["temperature"].as_f64() {
        Some(temperature) => request["temperature"] = temperature.min(1.0).into(),
        None => set(request, "top_p", &given["top_p"]),
    }
    match &given["stop"] {
        Value::String(one) => request["stop_sequences"] = json!([one]),
        several => set(request, "stop_sequences", several),
    }
    let schema = &given["response_format"]["json_schema"]["schema"];
    if schema.is_object() {
        request["output_config"]["format"] = json!({"type": "json_schema", "schema": schema});
    }
    let effort = given["reasoning_effort"]
        .as_str()
        .or(given["reasoning"]["effort"].as_str());
    if let Some(effort @ ("low" | "medium" | "high")) = effort {
        request["output_config"]["effort"] = effort.into();
    }
}

fn add_tools(given: &Value, request: &mut Value) -> Result<(), Refusal> {
    let mut tools = Vec::new();
    for tool in items(&given["tools"]) {
        let function = &tool["function"];
        if !function.is_object() {
            return Err(untranslatable("a tool of the type", &tool["type"]));
        }
        let mut tool = json!({"name": function["name"], "input_schema": {"type": "object"}});
        set(&mut tool, "input_schema", &function["parameters"]);
        set(&mut tool, "description", &function["description"]);
        set(&mut tool, "strict", &function["strict"]);
        tools.push(tool);
    }
    if tools.is_empty() {
        return Ok(());
    }
    request["tools"] = tools.into();
    let choice = &given["tool_choice"];
    request["tool_choice"] = match (choice.as_str(), choice["function"]["name"].as_str()) {
        (Some("none"), _) => json!({"type": "none"}),
        (Some("required"), _) => json!({"type": "any"}),
        (_, Some(name)) => json!({"type": "tool", "name": name}),
        _ => json!({"type": "auto"}),
    };
    if given["parallel_tool_calls"] == false && choice != "none" {
        request["tool_choice"]["disable_parallel_tool_use"] = true.into();
    }
    Ok(())
}

pub fn reply(given: &Value) -> Value {
    let of_type = |kind: &'static str| {
        items(&given["content"])
            .iter()
            .filter(move |block| block["type"] == kind)
    };
    let text: String = of_type("text")
        .filter_map(|block| block["text"].as_str())
        .collect();
    let tool_call = |block: &Value| {
        let function = json!({"name": block["name"], "arguments": block["input"].to_string()});
        json!({"id": block["id"], "type": "function", "function": function})
    };
    let tool_calls: Vec<_> = of_type("tool_use").map(tool_call).collect();
    let content = (!text.is_empty() || tool_calls.is_empty()).then_some(text);
    let mut message = json!({"role": "assistant", "content": content});
    if !tool_calls.is_empty() {
        message["tool_calls"] = tool_calls.into();
    }
    let finish_reason = match given["stop_reason"].as_str() {
        Some("max_tokens" | "model_context_window_exceeded") => "length",
        Some("tool_use") => "tool_calls",
        Some("refusal") => "content_filter",
        _ => "stop",
    };
    let [input, output] = tokens(given).unwrap_or_default();
    json!({
        "id": given["id"].as_str().unwrap_or("chatcmpl"),
        "object": "chat.completion",
        "created": 0,
        "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
        "usage": {"prompt_tokens": input, "completion_tokens": output, "total_tokens": input.saturating_add(output)},
    })
}
