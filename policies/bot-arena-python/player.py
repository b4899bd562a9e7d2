"""A Bot Arena governor to start from. Change `decide`; the rest is plumbing."""

import json
import os
import random
import sys
from typing import Any

try:
    from websockets.exceptions import ConnectionClosed
    from websockets.sync.client import connect
except ImportError:
    sys.exit(f"This policy needs websockets 12 or later: {sys.executable} -m pip install websockets")


def decide(ask: str, state: dict[str, Any], dice: random.Random) -> dict[str, Any]:
    """Return the action for one ask."""
    for warning in state.get("warnings", []):
        print(warning, file=sys.stderr)
    strategies = []
    for planet_id in state["sector"]:
        planet = state["planets"][planet_id]
        # Traders buy where it is cheap and sell where it is dear.
        prices = {
            "food": 1.0 if "food" in planet["production"] else 4.5,
            "fuel_raw": 1.2 if "fuel_raw" in planet["production"] else 6.0,
            "fuel_refined": 3.0 if planet["has_refinery"] else 15.0,
        }
        strategies.append({"planet_id": planet_id, "pricing_strategy": "fixed", "target_prices": prices})
    return {"strategies": strategies}


def main() -> None:
    url = os.environ.get("COWORLD_PLAYER_WS_URL")
    if not url:
        sys.exit(f'Run this with: sandlot run-episode bot-arena "cmd:python3 {sys.argv[0]}"')
    dice = None
    try:
        with connect(url, compression=None) as socket:
            for message in socket:
                frame = json.loads(message)
                if frame["type"] != "observation":
                    continue
                if "rejected" in frame:
                    print("fell back:", frame["rejected"]["detail"], file=sys.stderr)
                # Seeded from the game, so that the same seed plays the same episode.
                dice = dice or random.Random(frame["policy_seed"])
                action = decide(frame["ask"], frame["state"], dice)
                socket.send(json.dumps({"type": "action", "action": action, "ask_id": frame["ask_id"]}))
    except ConnectionClosed:
        pass  # The game is over, which is no failure of ours.


if __name__ == "__main__":
    main()
