"""Stand-ins for the Jev and chat APIs on loopback, held to the vendors' own types.

The first part of a path says how to behave: /ok/v1/systemone, /429/v1/messages, and so on.
Each request is logged to requests.jsonl.
"""

import json
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, get_args

from anthropic.types import Message, OutputConfigParam
from anthropic.types.message_create_params import MessageCreateParamsBase
from openai.types import ReasoningEffort
from openai.types.chat import ChatCompletion
from typesafe_sdk._schemas.models import SystemOneRequest, SystemOneResponse

Json = dict[str, Any]


def jev(request: Json, mode: str) -> Json:
    """Splits each choice between its first and last option, and says yes to everything."""
    SystemOneRequest.model_validate(request)
    answers: Json = {}
    for name, question in request["questions"].items():
        if question["type"] == "noul":
            answers[name] = {"type": "noul", "noul": 7.0 if mode == "illegal" else 1.0}
        else:
            first, *_, last = ["bunt", "balk"] if mode == "illegal" else question["criteria"]
            chances = {first: 0.5, last: 0.49}
            answers[name] = {"type": "choice", "choice": first, "confidence": 0.1, "probabilities": chances}
    reply = {"model": "jev-1.13.0", "usage": {"input_tokens": 1, "output_tokens": 1}, "answers": answers}
    if mode != "illegal":
        SystemOneResponse.model_validate(reply)
    return reply


class Objection(Exception):
    """A request that the service answers with a 400."""


# What Anthropic's structured outputs take, less what sandlot has no reason to send.
KEYWORDS = {"type", "description", "enum", "anyOf", "items", "properties", "required", "additionalProperties"}
THINKING_TOKENS = 3000


def last_choices(schema: Json, strict: bool) -> Any:
    if refused := set(schema) - KEYWORDS:
        raise Objection(f"schema: {sorted(refused)} is not supported")
    if "anyOf" in schema:
        checked = [last_choices(one, strict) for one in schema["anyOf"]]
        return checked[0]
    if schema["type"] == "array":
        return [last_choices(schema["items"], strict)]
    if schema["type"] != "object":
        return schema.get("enum", [{"boolean": True, "string": "sol-mars"}.get(schema["type"], 1)])[-1]
    if schema.get("additionalProperties") is not False:
        raise Objection("schema: additionalProperties must be false")
    if strict and set(schema["required"]) != set(schema["properties"]):
        raise Objection("schema: every property must be required")
    return {name: last_choices(field, strict) for name, field in schema["properties"].items()}


def answer(request: Json, schema: Json | None, strict: bool, mode: str) -> str:
    if schema is None:
        legal = json.loads(request["messages"][-1]["content"])["legal"]
        return json.dumps({name: choices[-1] for name, choices in legal.items()})
    action = last_choices(schema, strict)
    return json.dumps(dict.fromkeys(action, "bunt") if mode == "illegal" else action)


def chat(request: Json, mode: str) -> Json:
    """In the mode `picky` it refuses each thing that some model does."""
    cap = request.get("max_completion_tokens") or request["max_tokens"]
    output = request.get("response_format", {}).get("json_schema", {})
    for is_refused, why in [
        ("max_tokens" in request, "'max_tokens' is not supported. Use 'max_completion_tokens' instead."),
        ("temperature" in request, "'temperature' does not support 0.5 with this model."),
        (cap > 4096, "max_tokens is too large: this model supports at most 4096 completion tokens."),
        (output, "'response_format' of type 'json_schema' is not supported with this model."),
    ]:
        if mode == "picky" and is_refused:
            raise Objection(why)
    assert request.get("reasoning_effort") in [None, *get_args(get_args(ReasoningEffort)[0])]
    text = answer(request, output.get("schema"), output.get("strict"), mode)
    reason, text = ("length", "") if cap < THINKING_TOKENS else ("stop", text)
    choice = {"index": 0, "finish_reason": reason, "message": {"role": "assistant", "content": text}}
    reply = {"id": "c", "object": "chat.completion", "created": 1, "model": "m", "choices": [choice]}
    ChatCompletion.model_validate(reply)
    return reply


def messages(request: Json, mode: str) -> Json:
    assert set(request) <= set(MessageCreateParamsBase.__annotations__), "the SDK has no such parameter"
    output = request.get("output_config", {})
    assert set(output) <= set(OutputConfigParam.__annotations__)
    schema = output.get("format", {}).get("schema")
    text, reason = answer(request, schema, False, mode), "end_turn"
    if request["max_tokens"] < THINKING_TOKENS:
        text, reason = "", "max_tokens"
    elif '"reasoning"' in json.dumps(schema):
        text, reason = "", "refusal"
    reply = {
        "id": "m",
        "type": "message",
        "role": "assistant",
        "model": "m",
        "stop_reason": reason,
        "content": [{"type": "thinking", "thinking": "{}", "signature": "s"}, {"type": "text", "text": text}],
        "usage": {"input_tokens": 1, "output_tokens": 1},
    }
    Message.model_validate(reply)
    return reply


ROUTES = {"v1/systemone": jev, "v1/chat/completions": chat, "v1/messages": messages}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    calls = 0

    def do_POST(self) -> None:
        _, mode, route = self.path.split("/", 2)
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        with open("requests.jsonl", "a") as log:
            log.write(
                json.dumps({"port": self.client_address[1], "headers": headers, "body": request}) + "\n"
            )
        self.calls += 1
        try:
            status, body = 200, json.dumps(ROUTES[route](request, mode))
        except Objection as objection:
            status, body = 400, json.dumps({"error": {"message": str(objection)}})
        if mode.isdigit():
            status, body = int(mode), json.dumps({"detail": f"no, {headers.get('authorization')}"})
        elif mode == "flaky" and self.calls == 1:
            status = 503
        elif mode == "malformed":
            body = body[:-9]
        elif mode == "huge":
            body = body.ljust(2**20 + 1)
        elif mode == "slow":
            time.sleep(30)
        self.send_response(status)
        self.send_header("content-length", str(len(body)))
        if status == 429:
            self.send_header("retry-after", "60")
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_: Any) -> None:
        pass


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
