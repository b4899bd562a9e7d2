"""An AT-BAT policy to start from. Change `decide`; the rest is plumbing."""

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
    if ask == "pitch":
        hard = state["balls"] == 3 or dice.random() < 0.7
        return {"choice": "fastball" if hard else "changeup", "taunt": "Guess again."}
    return {"choice": dice.choice(["contact", "contact", "power"])}


def main() -> None:
    url = os.environ.get("COWORLD_PLAYER_WS_URL")
    if not url:
        sys.exit(f'Run this with: sandlot run-episode at-bat "cmd:python3 {sys.argv[0]}"')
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
