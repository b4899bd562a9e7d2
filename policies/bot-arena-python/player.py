"""A Bot Arena governor to start from."""

import random
import sys
from typing import Any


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
    from sandlot_player import play

    play(decide)


if __name__ == "__main__":
    main()
