from typing import Any

import sandlot


class Rules(sandlot.Game):
    """Two slots take turns to take 1, 2 or 3 stones from a pile. Whoever takes the last one wins.

    A die adds 1 to 6 stones to the pile before the first turn.
    """

    name = "my-game"
    slots = 2

    @classmethod
    def config_schema(cls) -> dict[str, Any]:
        return {"properties": {"stones": {"type": "integer", "minimum": 0, "maximum": 100, "default": 10}}}

    def __init__(self, config: dict[str, Any], dice: sandlot.Dice) -> None:
        self.stones: int = config["stones"] + dice.randint(1, 6)
        self.to_move = 0

    def asks(self) -> dict[int, str]:
        return {self.to_move: "take"} if self.stones else {}

    def view(self, slot: int | None) -> dict[str, Any]:
        return {"stones": self.stones}

    def legal(self, slot: int) -> list[dict[str, Any]]:
        return [{"take": count} for count in (1, 2, 3) if count <= self.stones]

    def play(self, actions: dict[int, dict[str, Any]]) -> None:
        self.stones -= actions[self.to_move]["take"]
        self.to_move = 1 - self.to_move

    def narrate(self, actions: dict[int, dict[str, Any]]) -> list[str]:
        return [f"slot {slot} takes {action['take']}" for slot, action in actions.items()]

    def scores(self) -> list[int]:
        return [0, 1] if self.to_move == 0 else [1, 0]
