from typing import Any

import sandlot

CARDS = ["jack", "queen", "king"]


class KuhnPoker(sandlot.Game):
    """Each slot pays 1 chip, and is dealt one of three cards: jack, queen or king.

    Slot 0 begins. To `bet` is to pay 1 more chip, or to call. To `pass` is to check, or to fold after
    a bet. If nobody folds, the higher card takes the pot. The score is the chips won or lost.
    """

    slots = 2
    tags = ("cards", "two-player", "hidden-information")

    def __init__(self, config: dict[str, Any], dice: sandlot.Dice) -> None:
        first = dice.draw("card 0", CARDS)
        self.cards = [first, dice.draw("card 1", [card for card in CARDS if card != first])]
        self.moves: list[str] = []

    def is_showdown(self) -> bool:
        return self.moves[-2:] in (["pass", "pass"], ["bet", "bet"])

    def asks(self) -> dict[int, str]:
        is_over = self.is_showdown() or self.moves[-2:] == ["bet", "pass"]
        return {} if is_over else {len(self.moves) % 2: "move"}

    def view(self, slot: int | None) -> dict[str, Any]:
        cards = [card if seat == slot or self.is_showdown() else None for seat, card in enumerate(self.cards)]
        return {"cards": cards, "moves": self.moves}

    def secrets(self, slot: int | None) -> list[str]:
        return [] if self.is_showdown() else [f"card {seat}" for seat in (0, 1) if seat != slot]

    def legal(self, slot: int) -> list[dict[str, Any]]:
        return [{"move": "pass"}, {"move": "bet"}]

    def play(self, actions: dict[int, dict[str, Any]]) -> None:
        self.moves += [action["move"] for action in actions.values()]

    def narrate(self, actions: dict[int, dict[str, Any]]) -> list[str]:
        lines = [f"slot {slot}: {action['move']}" for slot, action in actions.items()]
        return [*lines, " against ".join(self.cards)] if self.is_showdown() else lines

    def scores(self) -> list[int]:
        if self.is_showdown():
            first_wins = CARDS.index(self.cards[0]) > CARDS.index(self.cards[1])
        else:
            first_wins = len(self.moves) == 2
        chips = 2 if self.moves[-1] == "bet" else 1
        return [chips, -chips] if first_wins else [-chips, chips]
