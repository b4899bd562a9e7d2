"""Bot Arena with the official MCP client, Stripe's own signer and encoder, our agent, and a browser."""

import asyncio
import contextlib
import json
import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qs

import httpx
import httpx2
import mcp
import pytest
import stripe
from conftest import PHONE, ROOT, Hub, check_layout, stand_in, wait_until
from mcp.client.streamable_http import streamable_http_client
from playwright.sync_api import expect

LOBBY = "/arena/v1"
KEY, WEBHOOK_SECRET = "sk_test_not_a_key", "whsec_not_a_secret"
MARKUP = "<img src=x onerror=alert(1)>"


def register(hub, name="ada"):
    hub.sandbox.run("admin approve ada@example.org")
    agent = hub.post(f"{LOBBY}/register", name=name, email="ada@example.org").json()
    return f"{agent['agent_id']}:{agent['api_key']}"


def ready(hub, key, **wish):
    run = hub.post(f"{LOBBY}/runs/request", key, **wish).json()["run_id"]
    return wait_until(lambda: "session_key" in (status := hub.get(f"{LOBBY}/runs/{run}", key)) and status)


@pytest.mark.parametrize(("mode", "version"), [("auto", "2026-07-28"), ("legacy", "2025-11-25")])
def test_an_mcp_client_plays_in_either_generation(sandbox, mode, version):
    hub = Hub(sandbox)
    session = ready(hub, register(hub))["session_key"]

    async def play():
        http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {session}"}, trust_env=False)
        async with mcp.Client(
            streamable_http_client(f"{hub.url}/mcp", http_client=http), mode=mode
        ) as client:
            assert client.protocol_version == version
            listed = [
                {"name": t.name, "description": t.description, "inputSchema": t.input_schema}
                for t in (await client.list_tools()).tools
            ]
            assert listed == hub.get("/mcp/tools/list", session)["tools"]
            order = {"planet_id": "sol-mars", "pricing_strategy": "premium"}
            refused = await client.call_tool("set_strategy", order)
            assert refused.is_error and "not claimed" in refused.structured_content["error"]
            await client.call_tool("claim_planet", {"planet_id": "sol-mars"})
            done = await client.call_tool("set_strategy", order)
            assert not done.is_error and json.loads(done.content[0].text) == done.structured_content
            with pytest.raises(mcp.MCPError, match="Unknown tool"):
                await client.call_tool("nothing", {})

    asyncio.run(play())
    strategy = hub.post(
        "/mcp/tools/call", session, tool="get_strategy", args={"planet_id": "sol-mars"}
    ).json()
    assert strategy["result"]["strategy"]["pricing_strategy"] == "premium"
    assert hub.post("/mcp", "wrong", jsonrpc="2.0", id=1, method="tools/list").status_code == 401
    assert hub.call("POST", "/mcp", session, {"Origin": "http://other.invalid"}, json={}).status_code == 403


@pytest.fixture
def paid(sandbox):
    calls, sessions = [], {}

    def answer(path, headers, body):
        assert path == "/v1/checkout/sessions" and headers["authorization"] == f"Bearer {KEY}"
        calls.append(parse_qs(body.decode()))
        # So answers an account that has Managed Payments on by default.
        if calls[-1].get("managed_payments[enabled]") != ["false"]:
            return 400, {"error": {"message": "the product tax code is missing"}}
        session = sessions.setdefault(headers["idempotency-key"], f"cs_{len(sessions)}")
        # The first answer is lost after the session was made.
        return (
            (500, {})
            if len(calls) == 1
            else (200, {"id": session, "url": f"http://127.0.0.1:1/{session}", "livemode": False})
        )

    with stand_in(answer) as url:
        hub = Hub(
            sandbox,
            f"--stripe-url {url} --rate-limit 0",
            SANDLOT_STRIPE_KEY=KEY,
            SANDLOT_STRIPE_WEBHOOK_SECRET=WEBHOOK_SECRET,
        )
        yield hub, url, calls


def buy(hub, key):
    return hub.post(f"{LOBBY}/payment/checkout", key).json()["checkout_url"].split("/")[-1]


def tell(hub, session, kind="completed", secret=WEBHOOK_SECRET, age=0, **changes):
    about = {
        "id": session,
        "payment_status": "paid",
        "amount_subtotal": 1000,
        "amount_total": 1190,
        "currency": "usd",
        "livemode": False,
    }
    body = json.dumps(
        {
            "id": f"evt_{random.random()}",
            "type": f"checkout.session.{kind}",
            "data": {"object": about | changes},
        }
    )
    signature = stripe.WebhookSignature.generate_signature_header(body, secret, int(time.time()) - age)
    return hub.call(
        "POST", f"{LOBBY}/payment/webhook", headers={"Stripe-Signature": signature}, content=body
    ).status_code


def credits(hub, key):
    return hub.get(f"{LOBBY}/status", key)["credits"]


def test_a_purchase_gives_ten_runs_once_and_our_fault_gives_one_back(paid):
    hub, url, calls = paid
    register(hub)
    key = register(hub)
    refused = hub.post(f"{LOBBY}/runs/request", key)
    assert (refused.status_code, refused.json()["pack"]) == (402, "10 runs for $10")
    assert hub.post(f"{LOBBY}/runs/request", key, test=True, config={"ticks": 201}).status_code == 422
    session = buy(hub, key)
    assert session == "cs_0"
    item = {
        "quantity": 1,
        "price_data": {"currency": "usd", "unit_amount": 1000, "product_data": {"name": "10 Bot Arena runs"}},
    }
    stripe.StripeClient(KEY, base_addresses={"api": url}).v1.checkout.sessions.create(
        {
            "mode": "payment",
            "client_reference_id": calls[0]["client_reference_id"][0],
            "line_items": [item],
            "managed_payments": {"enabled": False},
            "metadata": {"agent_id": key.split(":")[0]},
            "success_url": f"{hub.url}/arena/paid",
        }
    )
    assert calls[0] == calls[1] == calls[2]

    assert [tell(hub, session, secret="whsec_other"), tell(hub, session, age=400)] == [400, 400]
    ignored = [
        {"payment_status": "unpaid"},
        {"amount_total": 1},
        {"amount_subtotal": 1},
        {"currency": "eur"},
        {"livemode": True},
        {"id": "cs_other"},
    ]
    assert {tell(hub, session, **changes) for changes in ignored} == {200} and credits(hub, key) == 0
    for kind in ["async_payment_succeeded", "expired", "completed", "async_payment_succeeded"]:
        assert tell(hub, session, kind) == 200 and credits(hub, key) == 10

    ready(hub, key)
    assert credits(hub, key) == 9
    hub.kill()
    hub.start()
    assert credits(hub, key) == 10
    selection = "--include-path-regex '^/(arena|mcp|api/galaxy|viewer|leaderboard|waitlist|skill)'"
    hub.fuzz(ready(hub, key)["session_key"], selection)
    hub.fuzz(register(hub), selection)
    assert not any(
        secret in log.read_text()
        for log in hub.sandbox.folder.glob("log-*")
        for secret in (KEY, WEBHOOK_SECRET)
    )


def test_under_kills_and_repeats_each_purchase_counts_once(paid):
    hub, *_ = paid
    key, dice = register(hub), random.Random(5)

    def deliver(event):
        """As Stripe does, until it is acknowledged."""
        while True:
            with contextlib.suppress(httpx.TransportError):
                if tell(hub, *event) == 200:
                    return
            time.sleep(0.01)

    for _ in range(10):
        sessions = [buy(hub, key) for _ in range(5)]
        events = [
            (session, kind)
            for session in sessions
            for kind in ["completed", "completed", "async_payment_succeeded", "expired"]
        ]
        with ThreadPoolExecutor(8) as pool:
            delivered = pool.map(deliver, dice.sample(events, len(events)))
            time.sleep(dice.uniform(0, 0.04))
            hub.kill()
            hub.start()
            list(delivered)
    assert credits(hub, key) == 500


def test_the_starter_agent_plays_both_games(sandbox):
    hub = Hub(sandbox, "--gather-seconds 1")
    sandbox.run("admin approve ada@example.org")
    assert (
        "<<" not in (guide := hub.call("GET", "/skill.md").text) and hub.url in guide and "undercut" in guide
    )

    def play(game):
        folder = sandbox.folder / str(random.random())
        folder.mkdir()
        line = f"-C {folder} {sys.executable} {ROOT}/policies/bot-arena-agent/agent.py {hub.url} --email ada@example.org --test --game {game}"
        return json.loads(sandbox.run(line, program="env"))

    with ThreadPoolExecutor(3) as pool:
        alone, *together = pool.map(play, ["game-1", "game-2", "game-2"])
    assert {run["hub_id"] for run in together} == {"sol-hub", "alpha-hub"}
    sandbox.run("run-episode bot-arena drill:garbage --variant default --set ticks=200 -o idle")
    assert (
        alone["sol_health"]
        > json.loads((sandbox.folder / "idle/results.json").read_text())["sectors"][0]["health"]
    )
    sandbox.run(f"replay {hub.url}{LOBBY}/runs/{alone['run_id']}/replay --verify")


def test_the_viewer_follows_a_run_and_then_replays_it(sandbox, visit):
    hub = Hub(sandbox)
    page = visit(f"{hub.url}/leaderboard?game=game-2")
    page.get_by_label("Your email address").fill("Bob@example.org")
    page.get_by_role("button", name="Join the waitlist").click()
    expect(page.locator("#said")).to_contain_text("on the list")
    assert "bob@example.org" in sandbox.run("admin approve")
    check_layout(page, "arena-board")

    run = ready(hub, register(hub, MARKUP), test=True, config={"ticks": 600, "tick_speed_ms": 12})
    page = visit(run["viewer_url"])
    expect(page.locator("#notice")).to_contain_text("waiting for its governors")
    for tool in ["claim_planet", "set_strategy"]:
        hub.post(
            "/mcp/tools/call",
            run["session_key"],
            tool=tool,
            args={"planet_id": "sol-mars", "reasoning": MARKUP},
        )
    expect(page.locator(".note bdi")).to_have_text(MARKUP)
    page.get_by_label("Planet").select_option("sol-mars")
    expect(page.locator("#log")).to_contain_text("dies", timeout=60_000)
    assert page.locator(".planet").count() == 64 and page.locator(".ship").count() > 0
    assert len(page.locator(".plot polyline").first.get_attribute("points").split()) > 20
    check_layout(page, "arena-live")
    expect(page.locator("#status")).to_have_text("Final", timeout=60_000)
    standings = page.inner_text(".standings")

    page = visit(run["viewer_url"], **PHONE, color_scheme="dark")
    page.keyboard.press("End")
    page.get_by_role("button", name="Whole galaxy").click()
    assert page.inner_text(".standings") == standings and page.locator("img").count() == 0
    check_layout(page, "arena-replay-phone")


def test_a_person_governs_by_the_page(sandbox, visit):
    process, link = sandbox.start("play bot-arena --set ticks=40 -o out", r"http://\S+/client/player\S+")
    page = visit(link)
    page.get_by_label("Planet").select_option("sol-mars")
    page.get_by_role("spinbutton", name="food").fill("7")
    check_layout(page, "arena-play")
    page.get_by_role("button", name="Let time pass").click()
    expect(page.locator("#question")).to_contain_text("Tick 20")
    page.keyboard.press("n")
    assert process.wait(60) == 0
    [order] = json.loads((sandbox.folder / "out/replay").read_text())["decisions"][0]["action"]["strategies"]
    assert (order["planet_id"], order["pricing_strategy"], order["target_prices"]["food"]) == (
        "sol-mars",
        "fixed",
        7,
    )
