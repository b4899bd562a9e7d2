"""Stand-ins for the Jev and chat APIs on loopback, held to the vendors' own types.

The first part of a path says how to behave: /ok/v1/systemone, /429/v1/messages, and so on.
Each request is logged to requests.jsonl.
"""

import json
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from anthropic.types import Message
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


def last_choices(schema: Json, mode: str) -> str:
    assert schema["additionalProperties"] is False and schema["required"] == list(schema["properties"])
    action = {name: field.get("enum", [True])[-1] for name, field in schema["properties"].items()}
    return json.dumps(dict.fromkeys(action, "bunt") if mode == "illegal" else action)


def chat(request: Json, mode: str) -> Json:
    text = last_choices(request["response_format"]["json_schema"]["schema"], mode)
    choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": text}}
    reply = {"id": "c", "object": "chat.completion", "created": 1, "model": "m", "choices": [choice]}
    ChatCompletion.model_validate(reply)
    return reply


def messages(request: Json, mode: str) -> Json:
    assert "temperature" not in request and request["max_tokens"] > 0
    text = last_choices(request["output_config"]["format"]["schema"], mode)
    reply = {
        "id": "m",
        "type": "message",
        "role": "assistant",
        "model": "m",
        "stop_reason": "end_turn",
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
        status, body = 200, json.dumps(ROUTES[route](request, mode))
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
