use proptest::prelude::*;
use serde_json::json;

use super::*;

const SCHEMA: &str = r#"{"type": "object", "properties": {"n": {"type": "integer"}}}"#;

fn schema() -> Value {
    serde_json::from_str(SCHEMA).unwrap()
}

/// One conversation with two tools called at once, as Messages has it.
fn in_messages() -> Value {
    let image = json!({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AA=="}});
    json!({
        "model": "m",
        "max_tokens": 50,
        "system": "Play well.",
        "messages": [
            {"role": "user", "content": [{"type": "text", "text": "Look."}, image]},
            {"role": "assistant", "content": [
                {"type": "text", "text": "I will peek."},
                {"type": "tool_use", "id": "a", "name": "peek", "input": {"n": 1}},
                {"type": "tool_use", "id": "b", "name": "peek", "input": {"n": 2}},
            ]},
            {"role": "user", "content": [
                {"type": "tool_result", "tool_use_id": "a", "content": "red"},
                {"type": "tool_result", "tool_use_id": "b", "content": "blue"},
                {"type": "text", "text": "Your move."},
            ]},
        ],
        "temperature": 0.5,
        "stop_sequences": ["END"],
        "output_config": {"format": {"type": "json_schema", "schema": schema()}, "effort": "low"},
        "tools": [{"name": "peek", "input_schema": schema(), "description": "d"}],
        "tool_choice": {"type": "tool", "name": "peek", "disable_parallel_tool_use": true},
    })
}

fn in_chat() -> Value {
    let call = |id, arguments| json!({"id": id, "type": "function", "function": {"name": "peek", "arguments": arguments}});
    let image = json!({"type": "image_url", "image_url": {"url": "data:image/png;base64,AA=="}});
    json!({
        "model": "m",
        "max_tokens": 50,
        "messages": [
            {"role": "system", "content": "Play well."},
            {"role": "user", "content": [{"type": "text", "text": "Look."}, image]},
            {"role": "assistant", "content": "I will peek.", "tool_calls": [call("a", r#"{"n":1}"#), call("b", r#"{"n":2}"#)]},
            {"role": "tool", "tool_call_id": "a", "content": "red"},
            {"role": "tool", "tool_call_id": "b", "content": "blue"},
            {"role": "user", "content": "Your move."},
        ],
        "temperature": 0.5,
        "stop": ["END"],
        "reasoning_effort": "low",
        "response_format": {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema()}},
        "tools": [{"type": "function", "function": {"name": "peek", "parameters": schema(), "description": "d"}}],
        "tool_choice": {"type": "function", "function": {"name": "peek"}},
        "parallel_tool_calls": false,
    })
}

#[test]
fn a_conversation_with_tools_is_the_same_in_both_formats() {
    assert_eq!(
        request(Route::Messages, Api::OpenAi, in_messages()).unwrap(),
        in_chat()
    );
    assert_eq!(
        request(Route::Chat, Api::Anthropic, in_chat()).unwrap(),
        in_messages()
    );
}

#[test]
fn a_forced_call_of_a_tool_comes_back_on_every_route() {
    let call = json!({"id": "a", "type": "function", "function": {"name": "peek", "arguments": r#"{"n":1}"#}});
    let message = json!({"role": "assistant", "content": null, "tool_calls": [call]});
    let usage = json!({"prompt_tokens": 7, "completion_tokens": 2, "total_tokens": 9});
    let chat = json!({"id": "r", "choices": [{"message": message, "finish_reason": "stop"}], "usage": usage});

    let messages = reply(Route::Messages, Api::OpenAi, chat.clone(), "asked").unwrap();
    assert_eq!(
        messages["content"],
        json!([{"type": "tool_use", "id": "a", "name": "peek", "input": {"n": 1}}])
    );
    assert_eq!(
        [&messages["stop_reason"], &messages["model"]],
        ["tool_use", "asked"]
    );

    let back = reply(Route::Chat, Api::Anthropic, messages, "asked").unwrap();
    assert_eq!(
        back["choices"],
        json!([{"index": 0, "message": message, "finish_reason": "tool_calls"}])
    );
    assert_eq!(back["usage"], usage);

    let converse = reply(Route::Converse, Api::OpenAi, chat, "asked").unwrap();
    let tool_use = json!({"toolUse": {"toolUseId": "a", "name": "peek", "input": {"n": 1}}});
    assert_eq!(converse["output"]["message"]["content"], json!([tool_use]));
    assert_eq!(converse["usage"]["totalTokens"], 9);
}

#[test]
fn content_that_cannot_be_carried_is_refused_and_not_dropped() {
    let with =
        |block: Value| json!({"model": "m", "messages": [{"role": "user", "content": [block]}]});
    for (route, api, block) in [
        (Route::Messages, Api::OpenAi, json!({"type": "document"})),
        (Route::Chat, Api::Anthropic, json!({"type": "input_audio"})),
        (Route::Converse, Api::Anthropic, json!({"video": {}})),
    ] {
        let refusal = request(route, api, with(block)).unwrap_err();
        assert!(
            refusal.message.contains("content of the type"),
            "{}",
            refusal.message
        );
    }
}

#[test]
fn cached_tokens_count_as_input() {
    let usage = json!({"input_tokens": 1, "cache_read_input_tokens": 20, "cache_creation_input_tokens": null, "output_tokens": 3});
    assert_eq!(tokens(&json!({"usage": usage})), Some([21, 3]));
}

#[test]
fn anthropics_models_get_the_upstreams_names() {
    let bedrock = "us.anthropic.claude-haiku-4-5-20251001-v1:0";
    for (asked, api, name) in [
        (bedrock, Api::Anthropic, "claude-haiku-4-5-20251001"),
        (bedrock, Api::OpenAi, "anthropic/claude-haiku-4.5"),
        (
            "anthropic/claude-sonnet-4.6",
            Api::Anthropic,
            "claude-sonnet-4-6",
        ),
        (
            "anthropic/claude-sonnet-4.6",
            Api::OpenAi,
            "anthropic/claude-sonnet-4.6",
        ),
        ("llama3.2:1b", Api::OpenAi, "llama3.2:1b"),
    ] {
        assert_eq!(model_name(asked, api), name);
    }
}

/// Replaces the value that is `position` steps into a walk of `tree`.
fn replace(tree: &mut Value, position: &mut usize, with: &Value) {
    let children: Vec<_> = match tree {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(fields) => fields.values_mut().collect(),
        _ => Vec::new(),
    };
    for child in children {
        *position = position.wrapping_sub(1);
        match *position {
            0 => *child = with.clone(),
            _ => replace(child, position, with),
        }
    }
}

proptest! {
    #![proptest_config(sandlot_base::testing::seeded(512))]

    #[test]
    fn a_value_of_the_wrong_type_gives_a_request_or_a_refusal(position in 1..90_usize, kind in 0..5_usize) {
        let wrong = &[json!(null), json!(-1), json!("x"), json!([[]]), json!({})][kind];
        for mut body in [in_messages(), in_chat()] {
            replace(&mut body, &mut position.clone(), wrong);
            for route in [Route::Messages, Route::Chat, Route::Invoke, Route::Converse] {
                for api in [Api::OpenAi, Api::Anthropic] {
                    let translated = request(route, api, body.clone());
                    prop_assert!(translated.as_ref().map_or(true, Value::is_object));
                }
            }
        }
    }
}
