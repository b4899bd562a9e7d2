"""An AT-BAT policy to start from."""

import random
from typing import Any


def decide(ask: str, state: dict[str, Any], dice: random.Random) -> dict[str, Any]:
    """Return the action for one ask."""
    if ask == "pitch":
        hard = state["balls"] == 3 or dice.random() < 0.7
        return {"choice": "fastball" if hard else "changeup", "taunt": "Guess again."}
    return {"choice": dice.choice(["contact", "contact", "power"])}


def main() -> None:
    from sandlot_player import play

    play(decide)


if __name__ == "__main__":
    main()
