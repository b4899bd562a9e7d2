"""AT-BAT's paid entry, house models and pages. The chain is a stand-in; the x402 logic on both sides is the real one."""

import base64
import json
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import eth_account
import httpx
import pytest
import x402
from conftest import PHONE, Hub, check_layout, stand_in, wait_until
from playwright.sync_api import expect
from x402.http import x402HTTPClientSync
from x402.http.clients import x402_requests
from x402.mechanisms.evm.exact.register import register_exact_evm_client, register_exact_evm_facilitator
from x402.mechanisms.evm.types import TransactionReceipt
from x402.schemas import PaymentPayload, PaymentRequired, PaymentRequirements

API = "/api/atbat"
PAYEE = "0x" + "ab" * 20
USDC = "0x833589fcd6edb6e08f4c7c32d4f71b54bda02913"
MARKUP = "<img src=x onerror=alert(1)>"


class Chain:
    def __init__(self):
        self.spent, self.lock = set(), threading.Lock()
        self.is_slow = self.is_down = False
        self.after_settling = lambda: None

    def get_addresses(self):
        return [PAYEE]

    def get_code(self, address):
        return b"\x01" if address.lower() == USDC else b""

    def read_contract(self, _address, _abi, _name, *arguments, **_):
        if len(arguments) > 5 and (arguments[0], arguments[5]) in self.spent:
            raise RuntimeError("execution reverted: authorization is used")

    def write_contract(self, address, abi, name, *arguments, **_):
        with self.lock:
            self.read_contract(address, abi, name, *arguments)
            self.spent.add((arguments[0], arguments[5]))
            return f"0x{len(self.spent):064x}"

    def wait_for_transaction_receipt(self, transaction):
        if self.is_slow:
            raise TimeoutError
        return TransactionReceipt(status=1, block_number=1, tx_hash=transaction)


@pytest.fixture
def paid(sandbox):
    chain, facilitator = Chain(), x402.x402FacilitatorSync()
    register_exact_evm_facilitator(facilitator, chain, "eip155:8453")

    def answer(path, _headers, body):
        if chain.is_down:
            return 502, "down"
        if path == "/supported":
            return 200, facilitator.get_supported().model_dump(by_alias=True, exclude_none=True)
        request = json.loads(body)
        payload = PaymentPayload.model_validate(request["paymentPayload"])
        verdict = getattr(facilitator, path[1:])(
            payload, PaymentRequirements.model_validate(request["paymentRequirements"])
        )
        if path == "/settle":
            chain.after_settling()
        return 200, verdict.model_dump(by_alias=True, exclude_none=True)

    with stand_in(answer) as url:
        yield Hub(sandbox, f"--x402-facilitator {url} --x402-pay-to {PAYEE} --rate-limit 0"), chain


class Agent:
    def __init__(self, hub, name="agent"):
        registered = hub.post(f"{API}/register", name=name).json()
        self.hub, self.id, self.token = hub, registered["agent_id"], registered["player_token"]
        self.wallet = x402.x402ClientSync()
        register_exact_evm_client(self.wallet, eth_account.Account.create())

    def sign(self, **changes):
        demand = json.loads(
            base64.b64decode(self.hub.post(f"{API}/entry", player_id=self.id).headers["payment-required"])
        )
        demand["accepts"][0] |= changes
        payload = self.wallet.create_payment_payload(PaymentRequired.model_validate(demand))
        return x402HTTPClientSync(self.wallet).encode_payment_signature_header(payload)

    def pay(self, signature):
        return self.hub.call("POST", f"{API}/entry", headers=signature, json={"player_id": self.id})

    def queue(self):
        return self.hub.post(f"{API}/queue", self.token)

    def credits(self):
        return self.hub.rows(f"SELECT credits FROM accounts WHERE uuid = '{self.id}'")[0][0]


def test_an_entry_is_bought_spent_on_pairing_and_given_back_after_a_crash(paid):
    hub, chain = paid
    agents = [Agent(hub), Agent(hub)]
    for agent in agents:
        refused = agent.queue()
        assert refused.status_code == 402
        bought = x402_requests(agent.wallet).post(refused.json()["entry"], json={"player_id": agent.id})
        assert json.loads(base64.b64decode(bought.headers["payment-response"]))["success"]
        assert agent.credits() == 1 and agent.queue().status_code == 200
    assert [agent.queue().json()["mark"] for agent in agents] == ["A", "B"]
    assert [agent.credits() for agent in agents] == [0, 0] and len(chain.spent) == 2
    for _ in range(2):
        hub.kill()
        hub.start()
        assert [agent.credits() for agent in agents] == [1, 1]
    hub.fuzz(agents[0].token, "--include-path-regex atbat")


def test_a_wrong_or_replayed_payment_gives_nothing(paid):
    hub, chain = paid
    agent, other = Agent(hub), Agent(hub)
    assert agent.pay(agent.sign(amount="1")).status_code == 402
    assert agent.pay(agent.sign(payTo="0x" + "cd" * 20)).status_code == 402
    assert agent.pay({"PAYMENT-SIGNATURE": "nonsense"}).status_code == 400
    signature = agent.sign()
    assert (
        hub.call("POST", f"{API}/entry", headers=signature, json={"player_id": "nobody"}).status_code == 404
    )
    assert not chain.spent

    with ThreadPoolExecutor(16) as pool:
        replies = list(pool.map(agent.pay, [signature] * 16))
    assert {(reply.status_code, reply.headers["payment-response"]) for reply in replies} == {
        (200, replies[0].headers["payment-response"])
    }
    respelled = json.loads(base64.b64decode(signature["PAYMENT-SIGNATURE"]))
    authorization = respelled["payload"]["authorization"]
    authorization |= {
        "nonce": "0x" + authorization["nonce"][2:].upper(),
        "from": authorization["from"].lower(),
    }
    respelled = {"PAYMENT-SIGNATURE": base64.b64encode(json.dumps(respelled).encode())}
    assert [
        agent.pay(respelled).status_code,
        other.pay(signature).status_code,
        other.pay(respelled).status_code,
    ] == [200, 409, 409]
    assert (agent.credits(), other.credits(), len(chain.spent)) == (1, 0, 1)


def test_an_unsure_payment_is_never_asked_for_again_and_counts_once(paid):
    hub, chain = paid
    agent = Agent(hub)
    signature, chain.is_down = agent.sign(), True
    assert agent.pay(signature).status_code == 503 and not chain.spent
    chain.is_down, chain.is_slow = False, True
    assert [agent.pay(signature).json()["error"] for _ in range(2)] == ["payment_pending"] * 2
    assert agent.credits() == 0
    chain.is_slow = False
    assert agent.pay(signature).status_code == 200 and agent.credits() == 1

    # The money moves, and the hub dies before it hears so.
    signature, chain.after_settling = agent.sign(), hub.kill
    with pytest.raises(httpx.TransportError):
        agent.pay(signature)
    chain.after_settling = lambda: None
    hub.start()
    assert agent.pay(signature).status_code == 503
    [unsure] = json.loads(hub.sandbox.run("admin payment list --json"))["entries"]
    hub.sandbox.run(f"admin payment confirm {unsure['id']}")
    assert agent.pay(signature).status_code == 200
    assert agent.credits() == len(chain.spent) == 2


def test_under_kills_every_transfer_is_one_credit_or_waits_for_the_operator(paid):
    hub, chain = paid
    agent, dice = Agent(hub), random.Random(3)
    for _ in range(15):
        signatures = [agent.sign() for _ in range(3)] * 2
        with ThreadPoolExecutor(6) as pool:
            for signature in signatures:
                pool.submit(agent.pay, signature)
            time.sleep(dice.uniform(0, 0.15))
            hub.kill()
        hub.start()
        assert {agent.pay(signature).status_code for signature in signatures} <= {200, 503}
    unsure = json.loads(hub.sandbox.run("admin payment list --json"))["entries"]
    assert agent.credits() + len(unsure) == len(chain.spent) == 45


def test_the_house_asks_its_model_and_a_failed_call_misses_the_clock(sandbox):
    questions = []

    def model(_path, _headers, body):
        position = json.loads(json.loads(body)["messages"][-1]["content"])
        questions.append(position)
        if position["ask"] == "swing" and position["state"]["pitch_number"] == 2:
            return 400, {"error": {"message": "no"}}
        action = {
            "choice": position["legal"]["choice"][0],
            "taunt": f"{position['ask']} {position['state']['pitch_number']}",
        }
        return 200, {"choices": [{"finish_reason": "stop", "message": {"content": json.dumps(action)}}]}

    with stand_in(model) as url:
        hub = Hub(sandbox, "--pitch-seconds 4", COWORLD_LLM_ENDPOINT=url, COWORLD_LLM_MODEL="m")
        match = hub.post(f"{API}/house/start").json()["match_id"]
        view = wait_until(lambda: (view := hub.get(f"{API}/spectate/{match}"))["result"] and view)
    assert [pitch["outcome"] for pitch in view["history"]] == [
        "called_strike",
        "clock_strike",
        "called_strike",
    ]
    assert view["seats"]["A"]["policy"] == "llm"
    last = next(asked["state"] for asked in reversed(questions) if asked["ask"] == "swing")
    assert last["strikes"] == 2 and last["history"][-1]["pitcher_taunt"] == "pitch 2"


def test_two_people_play_on_the_hub_while_a_third_watches(sandbox, visit):
    hub = Hub(sandbox)
    pitcher, batter = visit(f"{hub.url}/atbat"), visit(f"{hub.url}/atbat", **PHONE, color_scheme="dark")
    pitcher.get_by_label("Your name").fill(MARKUP)
    pitcher.get_by_role("button", name="Play", exact=True).click()
    expect(pitcher.locator("#said")).to_contain_text("Waiting")
    batter.get_by_label("Your name").fill("Casey")
    batter.get_by_role("button", name="Play", exact=True).click()
    pitcher.get_by_label("Taunt").fill(MARKUP)
    watcher = visit(pitcher.url)
    pitcher.get_by_role("button", name="Curveball").click()
    expect(watcher.locator(".seat.seat-0 .badge")).to_have_text("Committed")
    assert watcher.locator("q").count() == 0
    batter.get_by_label("Taunt").fill("Is that all you have?")
    batter.get_by_role("button", name="Power").click()
    expect(watcher.locator(".seat.seat-0 q")).to_have_text(MARKUP)
    batter.reload()
    for page, name in [(pitcher, "desktop"), (batter, "phone")]:
        expect(page.locator("#question")).to_contain_text("Pitch 2")
        check_layout(page, f"at-bat-{name}")
    pitcher.keyboard.press("1")
    batter.get_by_role("button", name="Contact").click()
    expect(batter.locator("#notice")).to_have_text("You win on total bases.")
    watcher.reload()
    watcher.keyboard.press("End")
    expect(watcher.locator("#log li").last).to_have_text("Casey wins on total bases.")
    watcher.goto(f"{hub.url}/atbat")
    expect(watcher.locator("tbody td").first).to_have_text(MARKUP)
    check_layout(watcher, "at-bat-lobby")


def test_play_seats_a_person_against_a_policy(sandbox, visit):
    process, link = sandbox.start("play at-bat -o out", r"http://\S+/client/player\S+")
    page = visit(link)
    while page.wait_for_selector("#choices button, #status:text('Final')").inner_text() != "Final":
        page.get_by_label("Taunt").fill("heat")
        page.get_by_role("button", name="Slider").click()
    assert process.wait(60) == 0
    assert json.loads((sandbox.folder / "out/replay").read_text())["decisions"][0]["action"] == {
        "choice": "slider",
        "taunt": "heat",
    }
