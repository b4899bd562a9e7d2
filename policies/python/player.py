"""A Bottom of the Ninth policy to start from."""

import random
from typing import Any


def decide(ask: str, state: dict[str, Any], dice: random.Random) -> dict[str, Any]:
    """Return the action for one ask."""
    if ask == "pa_setup_fielding":
        return {"shift": "standard"}
    if ask == "pa_setup_batting":
        return {"approach": "balanced", "steal": False}
    if ask == "pitch":
        if state["balls"] == 3:
            return {"pitch_type": "fastball", "zone": 5}
        return {"pitch_type": dice.choice(["slider", "changeup"]), "zone": dice.randint(1, 9)}
    return {"swing": dice.random() < (0.8 if state["strikes"] == 2 else 0.5)}


def main() -> None:
    from sandlot_player import play

    play(decide)


if __name__ == "__main__":
    main()
