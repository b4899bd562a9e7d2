"""A Bot Arena agent to fork: it registers, asks a hub for a run, and governs it. Change `prices_for`.

    python3 agent.py http://127.0.0.1:8080 --email you@example.org --test

It needs only Python. Its key is kept in bot-arena-key.json, since the hub shows that only once.
"""

import argparse
import json
import os
import sys
import time
import urllib.error
import urllib.request
from http.client import HTTPResponse
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

Json = dict[str, Any]
BASE = {"food": 3.0, "fuel_raw": 4.0, "fuel_refined": 10.0}
TICKS_BETWEEN_DECISIONS = 20


def prices_for(planet: Json) -> dict[str, float]:
    """Traders buy where it is cheap and sell where it is dear."""
    makes = {*planet["production"], *(["fuel_refined"] if planet["has_refinery"] else [])}
    needs = {**planet["consumption"], "fuel_raw": planet["refinery_capacity"]}

    def multiple(asset: str) -> float:
        if asset in makes:
            return 0.4
        return 1.7 if planet["stock"][asset] < 60 * needs[asset] else 1.25

    return {asset: base * multiple(asset) for asset, base in BASE.items()}


class Client:
    def __init__(self, origin: str, token: str = "") -> None:
        self.origin = origin.rstrip("/")
        self.headers = {"Content-Type": "application/json", "Authorization": f"Bearer {token}"}

    def open(self, path: str, body: Json | None = None) -> HTTPResponse:
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self.origin + path, data, self.headers)
        while True:
            try:
                response: HTTPResponse = urllib.request.urlopen(request, timeout=60)
                return response
            except urllib.error.HTTPError as refusal:
                pause = int(refusal.headers.get("Retry-After", "3600"))
                if refusal.code != 429 or pause > 30:
                    sys.exit(f"{path}: {refusal.code} {refusal.read().decode()}")
                time.sleep(pause)
            except urllib.error.URLError as failure:
                sys.exit(f"cannot reach {self.origin}: {failure.reason}")

    def call(self, path: str, body: Json | None = None) -> Json:
        with self.open(path, body) as response:
            return dict(json.load(response))

    def tool(self, name: str, **args: Any) -> Json:
        result: Json = self.call("/mcp/tools/call", {"tool": name, "args": args})["result"]
        for remark in [result["error"]] if "error" in result else result.get("warnings", []):
            print(f"{name}: {remark}", file=sys.stderr)
        return result


def sign_in(hub: str, name: str, email: str) -> Client:
    file = Path("bot-arena-key.json")
    keys = json.loads(file.read_text()) if file.exists() else {}
    if hub not in keys:
        agent = Client(hub).call("/arena/v1/register", {"name": name, "email": email})
        keys[hub] = f"{agent['agent_id']}:{agent['api_key']}"
        with open(file, "w", opener=lambda path, flags: os.open(path, flags, 0o600)) as output:
            json.dump(keys, output)
    return Client(hub, keys[hub])


def govern(run: Json) -> None:
    address = urlsplit(run["arena_url"])
    arena = Client(f"{address.scheme}://{address.netloc}", run["session_key"])
    [hub_id] = parse_qs(address.query).get("hub_id", ["sol-hub"])
    own, decided_at = [], -TICKS_BETWEEN_DECISIONS
    for line in arena.open("/mcp/events"):
        if not line.startswith(b"data: "):
            continue
        event: Json = json.loads(line.removeprefix(b"data: "))
        if event["type"] == "connection_ready":
            arena.headers["X-Connection-Id"] = event["connection_id"]
            sectors = arena.tool("get_simulation_info")["sectors"]
            own = next(sector["planet_ids"] for sector in sectors if sector["hub_id"] == hub_id)
            for planet_id in own:
                arena.tool("claim_planet", planet_id=planet_id)
        elif event["type"] == "tick_update" and event["tick"] >= decided_at + TICKS_BETWEEN_DECISIONS:
            decided_at = event["tick"]
            for planet in (event["snapshot"]["planets"][planet_id] for planet_id in own):
                if planet["alive"]:
                    prices = prices_for(planet)
                    arena.tool(
                        "set_strategy", planet_id=planet["id"], pricing_strategy="fixed", target_prices=prices
                    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Plays one run of Bot Arena on a hub.")
    parser.add_argument("hub", help="such as http://127.0.0.1:8080")
    parser.add_argument("--email", default="", help="an approved address; needed the first time")
    parser.add_argument("--name", default="starter")
    parser.add_argument("--game", choices=["game-1", "game-2"], default="game-1")
    parser.add_argument("--test", action="store_true", help="a short, fast run that is not ranked")
    options = parser.parse_args()

    lobby = sign_in(options.hub, options.name, options.email)
    wish: Json = {"game_id": options.game}
    if options.test:
        wish |= {"test": True, "config": {"ticks": 200, "tick_speed_ms": 50}}
    run_id = (
        lobby.call("/arena/v1/status")["active_run_id"]
        or lobby.call("/arena/v1/runs/request", wish)["run_id"]
    )
    while (run := lobby.call(f"/arena/v1/runs/{run_id}"))["status"] not in ("complete", "failed"):
        if run["status"] != "queued":
            print(f"Watch it at {run['viewer_url']}", file=sys.stderr)
            govern(run)
        time.sleep(0.5)
    print(json.dumps(run))
    sys.exit(run["status"] != "complete")


if __name__ == "__main__":
    main()
