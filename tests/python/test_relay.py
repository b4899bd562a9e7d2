"""The relay, with the providers' own clients in front of it, and its calls in a browser."""

import json
from pathlib import Path

import anthropic
import openai
import pytest
from conftest import PHONE, SANDLOT, check_layout, stand_in
from playwright.sync_api import expect

KEY = "the-upstreams-own-key"
MARKUP = "</script><img src=x onerror=alert(1)>"
PLAYER = f"'cmd:python3 {Path(__file__).with_name('relay_player.py')} {SANDLOT}'"
TOO_LARGE_AND_STREAM = ["APIStatusError invalid_request", "BadRequestError invalid_request"]


def chat_reply(message):
    reply = {
        "id": "r",
        "object": "chat.completion",
        "created": 1,
        "model": "m",
        "choices": [{"index": 0, "finish_reason": "stop", "message": {"role": "assistant"} | message}],
        "usage": {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110},
    }
    return 200, openai.types.chat.ChatCompletion.model_validate(reply).to_dict()


def chat_upstream(path, headers, body):
    """Calls a tool when it is forced to, and else says what the last message was."""
    if path != "/v1/chat/completions" or headers["authorization"] != f"Bearer {KEY}":
        return 404, {}
    request = json.loads(body)
    if name := request.get("tool_choice", {}).get("function", {}).get("name"):
        call = {"id": "c1", "type": "function", "function": {"name": name, "arguments": '{"n": 3}'}}
        return chat_reply({"content": None, "tool_calls": [call]})
    last = request["messages"][-1]
    return chat_reply({"content": f"{last.get('tool_call_id')}: {last['content']}"})


def messages_upstream(path, headers, body):
    """The same in Anthropic's format."""
    if path != "/v1/messages" or headers["x-api-key"] != KEY or not headers["anthropic-version"]:
        return 404, {}
    request = json.loads(body)
    last = request["messages"][-1]["content"]
    last = {"content": last} if isinstance(last, str) else last[0]
    said = last["content"] if isinstance(last.get("content"), str) else last.get("content", [last])[0]["text"]
    block, stop_reason = {"type": "text", "text": f"{last.get('tool_use_id')}: {said}"}, "end_turn"
    if name := request.get("tool_choice", {}).get("name"):
        block, stop_reason = {"type": "tool_use", "id": "c1", "name": name, "input": {"n": 3}}, "tool_use"
    reply = {"id": "r", "type": "message", "role": "assistant", "model": "m", "content": [block]}
    reply |= {"stop_reason": stop_reason, "usage": {"input_tokens": 100, "output_tokens": 10}}
    return 200, anthropic.types.Message.model_validate(reply).to_dict()


def play(sandbox, flags):
    """What each client got, and the usage of the player's slot."""
    line = f"run-episode at-bat {PLAYER} random --use-llm --set player_connect_timeout_seconds=300 {flags}"
    summary = json.loads(sandbox.run(f"{line} -o out --json", SANDLOT_LLM_KEY=KEY))
    return json.loads((sandbox.folder / "outcomes.json").read_text()), summary["llm"]["slots"][0]


@pytest.mark.parametrize(("api", "upstream"), [("openai", chat_upstream), ("anthropic", messages_upstream)])
def test_each_client_uses_a_tool_with_either_upstream_and_again_from_the_recording(sandbox, api, upstream):
    with stand_in(upstream) as url:
        outcomes, usage = play(
            sandbox, f"--llm-upstream {url} --llm-api {api} --llm-price 1,5 --llm-record calls"
        )
    assert outcomes == [*[[{"n": 3}, "c1: done", 100]] * 3, "None: Pick.", *TOO_LARGE_AND_STREAM]
    assert usage["cost_usd"] == 0.00105
    assert play(sandbox, "--llm-replay calls")[0] == outcomes


def test_each_client_knows_a_spent_limit_and_does_not_try_again(sandbox):
    with stand_in(chat_upstream) as url:
        outcomes, usage = play(sandbox, f"--llm-upstream {url} --llm-price 1,5 --llm-slot-budget 0")
    assert outcomes[:4] == [*["RateLimitError spend_limit"] * 2, *["ThrottlingException"] * 2]
    assert usage["refused_calls"] == 5


def test_a_client_that_tries_again_after_an_overload_saves_the_episode(sandbox):
    failures = [(529, {"error": {"message": "overloaded"}}), (429, {"error": {"message": "slow down"}})]
    with stand_in(lambda *call: failures.pop() if failures else chat_upstream(*call)) as url:
        outcomes, usage = play(sandbox, f"--llm-upstream {url}")
    assert outcomes[0] == [{"n": 3}, "c1: done", 100]
    assert (usage["calls"], usage["refused_calls"]) == (10, 3)


@pytest.mark.parametrize("device", ["desktop", "phone"])
def test_a_replay_shows_each_call_beside_its_decision(sandbox, visit, device):
    said = []

    def model(_path, _headers, body):
        position = json.loads(json.loads(body)["messages"][-1]["content"])
        said.append(
            json.dumps(
                {field: choices[len(said) % len(choices)] for field, choices in position["legal"].items()}
            )
        )
        return chat_reply({"content": f"{MARKUP} Call {len(said)}: {said[-1]}"})

    with stand_in(model) as url:
        flags = f"--llm-upstream {url} --llm-model m --llm-price 1,5 --set innings=2 --set action_timeout_seconds=60"
        sandbox.run(f"run-episode bottom-of-the-ninth llm heuristic {flags} -o out")
    sandbox.run("replay out --html page.html")
    page = visit((sandbox.folder / "page.html").as_uri(), **(PHONE if device == "phone" else {}))
    page.keyboard.press("Home")
    expect(page.locator("#calls")).to_be_hidden()
    shown = {}
    for _ in range(int(page.get_attribute("#seek", "max"))):
        page.keyboard.press("ArrowRight")
        shown |= zip(
            page.locator("#calls > pre").all_inner_texts(),
            page.locator("#calls h3").all_inner_texts(),
            strict=True,
        )
    assert list(shown) == [f"{MARKUP} Call {number}: {text}" for number, text in enumerate(said, 1)]
    for text, heading in zip(said, shown.values(), strict=True):
        assert json.loads(heading[heading.index("{") :]) == json.loads(text)
    page.click("#calls summary")
    expect(page.locator("#calls")).to_contain_text("100 tokens in, 10 out · $0.00015")
    expect(page.locator("#calls details").first).to_contain_text("You are playing a game")
    check_layout(page, f"calls-{device}")
