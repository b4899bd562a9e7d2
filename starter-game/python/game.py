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
        """All chance must come from `dice`. Keep it if you need it in later turns."""
        self.stones: int = config["stones"] + dice.randint(1, 6)
        self.to_move = 0

    def asks(self) -> dict[int, str]:
        """Who decides now. Several slots decide at once, in secret. With none, the game is over."""
        return {self.to_move: "take"} if self.stones else {}

    def view(self, slot: int | None) -> dict[str, Any]:
        """All that this slot may know. For a spectator, `slot` is None."""
        return {"stones": self.stones}

    def legal(self, slot: int) -> list[dict[str, Any]]:
        """What a slot may do. The first action is played if it answers late or wrongly."""
        return [{"take": count} for count in (1, 2, 3) if count <= self.stones]

    def play(self, actions: dict[int, dict[str, Any]]) -> None:
        """Plays a turn, with a legal action from each slot that was asked."""
        self.stones -= actions[self.to_move]["take"]
        self.to_move = 1 - self.to_move

    def narrate(self, actions: dict[int, dict[str, Any]]) -> list[str]:
        """What everyone is told of that turn."""
        return [f"slot {slot} takes {action['take']}" for slot, action in actions.items()]

    def scores(self) -> list[int]:
        """Any number for each slot. The highest wins."""
        return [0, 1] if self.to_move == 0 else [1, 0]
