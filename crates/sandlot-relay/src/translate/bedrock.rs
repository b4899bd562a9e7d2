//! Bedrock's two routes, to and from Messages.

use serde_json::{Value, json};

use super::messages_upstream::USUAL_MAX_TOKENS;
use super::{items, set, text_of, tokens, untranslatable};
use crate::Refusal;

/// Its body is that of Messages, with two headers in it.
pub fn invoke_request(mut body: Value) -> Value {
    if let Some(fields) = body.as_object_mut() {
        fields.retain(|name, _| !name.starts_with("anthropic_"));
    }
    body
}

pub fn converse_request(given: &Value) -> Result<Value, Refusal> {
    let mut messages = Vec::new();
    for message in items(&given["messages"]) {
        messages.push(json!({"role": message["role"], "content": blocks(&message["content"])?}));
    }
    let mut request =
        json!({"model": given["model"], "max_tokens": USUAL_MAX_TOKENS, "messages": messages});
    let system = text_of(&given["system"]);
    if !system.is_empty() {
        request["system"] = system.into();
    }
    for (theirs, ours) in [
        ("maxTokens", "max_tokens"),
        ("temperature", "temperature"),
        ("topP", "top_p"),
        ("stopSequences", "stop_sequences"),
    ] {
        set(&mut request, ours, &given["inferenceConfig"][theirs]);
    }
    add_tools(&given["toolConfig"], &mut request);
    Ok(request)
}

fn blocks(content: &Value) -> Result<Vec<Value>, Refusal> {
    let mut translated = Vec::new();
    for block in items(content) {
        // A block is an object with one field, whose name is its kind.
        let Some((kind, inner)) = block.as_object().and_then(|fields| fields.iter().next()) else {
            return Err(untranslatable("the content", block));
        };
        translated.push(match kind.as_str() {
            "text" => json!({"type": "text", "text": inner}),
            "json" => json!({"type": "text", "text": inner.to_string()}),
            "image" => {
                let media_type = format!("image/{}", text_of(&inner["format"]));
                let source = json!({"type": "base64", "media_type": media_type, "data": inner["source"]["bytes"]});
                json!({"type": "image", "source": source})
            }
            "toolUse" => json!({"type": "tool_use", "id": inner["toolUseId"], "name": inner["name"], "input": inner["input"]}),
            "toolResult" => json!({
                "type": "tool_result",
                "tool_use_id": inner["toolUseId"],
                "content": blocks(&inner["content"])?,
                "is_error": inner["status"] == "error",
            }),
            "cachePoint" | "reasoningContent" => continue,
            _ => return Err(untranslatable("content of the type", &kind.as_str().into())),
        });
    }
    Ok(translated)
}

fn add_tools(config: &Value, request: &mut Value) {
    let specs = items(&config["tools"])
        .iter()
        .filter_map(|tool| tool.get("toolSpec"));
    let tool = |spec: &Value| {
        let mut tool = json!({"name": spec["name"], "input_schema": spec["inputSchema"]["json"]});
        set(&mut tool, "description", &spec["description"]);
        tool
    };
    let tools: Vec<_> = specs.map(tool).collect();
    if tools.is_empty() {
        return;
    }
    request["tools"] = tools.into();
    let choice = &config["toolChoice"];
    if let Some(name) = choice["tool"]["name"].as_str() {
        request["tool_choice"] = json!({"type": "tool", "name": name});
    } else if choice["any"].is_object() {
        request["tool_choice"] = json!({"type": "any"});
    }
}

pub fn converse_reply(given: &Value) -> Value {
    let block = |block: &Value| match block["type"].as_str()? {
        "text" => Some(json!({"text": block["text"]})),
        "tool_use" => Some(
            json!({"toolUse": {"toolUseId": block["id"], "name": block["name"], "input": block["input"]}}),
        ),
        _ => None,
    };
    let content: Vec<_> = items(&given["content"]).iter().filter_map(block).collect();
    let stop_reason = match given["stop_reason"].as_str() {
        Some("refusal") => "content_filtered",
        reason => reason.unwrap_or("end_turn"),
    };
    let [input, output] = tokens(given).unwrap_or_default();
    json!({
        "output": {"message": {"role": "assistant", "content": content}},
        "stopReason": stop_reason,
        "usage": {"inputTokens": input, "outputTokens": output, "totalTokens": input.saturating_add(output)},
        "metrics": {"latencyMs": 0},
    })
}
