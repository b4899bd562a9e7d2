"""Calls a model with each provider's own client, as a player does, and saves what came back."""

import json
import os
import sys
from pathlib import Path

import anthropic
import boto3
import botocore.config
import botocore.exceptions
import openai

SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
BEDROCK_MODEL = "us.anthropic.claude-haiku-4-5-20251001-v1:0"
QUESTION = {"role": "user", "content": "Pick."}

# Each takes its address and its key from the environment alone.
chat = openai.OpenAI().chat.completions
messages = anthropic.Anthropic().messages
bedrock = boto3.client("bedrock-runtime", config=botocore.config.Config(retries={"total_max_attempts": 1}))


def with_openai():
    tools = [{"type": "function", "function": {"name": "pick", "parameters": SCHEMA}}]
    forced = {"type": "function", "function": {"name": "pick"}}
    first = chat.create(model="vendor/m", messages=[QUESTION], tools=tools, tool_choice=forced)
    openai.types.chat.ChatCompletion.model_validate(first.to_dict())
    [call] = first.choices[0].message.tool_calls
    result = {"role": "tool", "tool_call_id": call.id, "content": "done"}
    second = chat.create(model="vendor/m", messages=[QUESTION, first.choices[0].message, result], tools=tools)
    return [
        json.loads(call.function.arguments),
        second.choices[0].message.content,
        second.usage.prompt_tokens,
    ]


def with_anthropic():
    common = {"model": "vendor/m", "max_tokens": 50, "tools": [{"name": "pick", "input_schema": SCHEMA}]}
    first = messages.create(messages=[QUESTION], tool_choice={"type": "tool", "name": "pick"}, **common)
    anthropic.types.Message.model_validate(first.to_dict())
    [call] = first.content
    result = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call.id, "content": "done"}]}
    second = messages.create(messages=[QUESTION, {"role": "assistant", "content": [call]}, result], **common)
    return [call.input, second.content[0].text, second.usage.input_tokens]


def with_boto3():
    question = {"role": "user", "content": [{"text": "Pick."}]}
    tools = {"tools": [{"toolSpec": {"name": "pick", "inputSchema": {"json": SCHEMA}}}]}
    forced = tools | {"toolChoice": {"tool": {"name": "pick"}}}
    first = bedrock.converse(modelId=BEDROCK_MODEL, messages=[question], toolConfig=forced)["output"][
        "message"
    ]
    call = first["content"][0]["toolUse"]
    result = {
        "role": "user",
        "content": [{"toolResult": {"toolUseId": call["toolUseId"], "content": [{"text": "done"}]}}],
    }
    second = bedrock.converse(modelId=BEDROCK_MODEL, messages=[question, first, result], toolConfig=tools)
    return [call["input"], second["output"]["message"]["content"][0]["text"], second["usage"]["inputTokens"]]


def invoke():
    body = {"anthropic_version": "bedrock-2023-05-31", "max_tokens": 50, "messages": [QUESTION]}
    reply = bedrock.invoke_model(modelId=BEDROCK_MODEL, body=json.dumps(body))
    return json.load(reply["body"])["content"][0]["text"]


def outcome(call):
    try:
        return call()
    except (openai.APIStatusError, anthropic.APIStatusError) as error:
        return f"{type(error).__name__} {error.response.headers['x-softmax-llm-error-category']}"
    except botocore.exceptions.ClientError as error:
        return error.response["Error"]["Code"]


def too_large():
    return chat.create(model="vendor/m", messages=[{"role": "user", "content": "x" * 20_000_000}])


def stream():
    return messages.create(model="vendor/m", max_tokens=5, messages=[QUESTION], stream=True)


calls = [with_openai, with_anthropic, with_boto3, invoke, too_large, stream]
Path("outcomes.json").write_text(json.dumps([outcome(call) for call in calls]))
os.execv(sys.argv[1], [sys.argv[1], "player", "random"])
