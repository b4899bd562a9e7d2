"""What an author of a game writes against.

The executable carries this file, `_rules.py` and what that imports, so `py:FILE` needs no package.
"""

from __future__ import annotations

import abc
import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar, TypeVar

Action = dict[str, Any]
"""An action is a JSON object."""

T = TypeVar("T")


def _label(option: object) -> str:
    """An option need not be JSON, so a certification knows it by how it prints."""
    return option if isinstance(option, str) else repr(option)


def _points(value: float) -> float:
    if not 0 <= value <= 1:
        raise ValueError(f"the value of a draw's option must be from 0 to 1, not {value!r}")
    return float(value)


class Dice(random.Random):
    """All of a game's chance. It is a `random.Random` that is seeded from the episode's seed."""

    def __init__(self, seed: int = 0, forced: Sequence[Any] | None = None) -> None:
        super().__init__(seed)
        # Only a certification gives values to force, and only it is told the draws.
        self._forced = forced
        self._drawn = 0
        self._unreported: list[dict[str, Any]] = []
        self._unreported_luck: float | None = None

    def draw(
        self,
        name: str,
        options: Iterable[T],
        weights: Sequence[float] | None = None,
        *,
        value: Callable[[T], float] | None = None,
    ) -> T:
        """One of `options`, each as likely as its weight. `Game.secrets` can name this draw.

        `value` is the game's value function: given an option, it estimates the points, from 0 to 1,
        that slot 0 can expect if that one is drawn. A comparison then takes this draw's luck out.
        """
        listed = list(options)
        # The values are worked out first, so that they cannot depend on what is drawn.
        values = None if value is None else [_points(value(it)) for it in listed]
        places = range(len(listed))
        place = self.choice(places) if weights is None else self.choices(places, weights)[0]
        if values is not None:
            shares = [1.0] * len(listed) if weights is None else weights
            mean = sum(it * share for it, share in zip(values, shares, strict=True)) / sum(shares)
            luck = values[place] - mean
            self._unreported_luck = (self._unreported_luck or 0.0) + luck
        if self._forced is None:
            return listed[place]
        drawn = listed[place]
        possible = {
            _label(it): it for index, it in enumerate(listed) if weights is None or weights[index] > 0
        }
        if self._drawn < len(self._forced):
            drawn = possible.get(self._forced[self._drawn], drawn)
        self._drawn += 1
        self._unreported.append({"name": name, "options": list(possible), "value": _label(drawn)})
        return drawn


class Game(abc.ABC):
    """The rules of a game. sandlot is the referee, and an instance is the state of one episode.

    The class's docstring is what players and language models are told of the rules. A game moves in
    turns: `asks` says who decides, and `play` gets their actions together.
    """

    slots: Any = 2
    """How many play, or a `range` of that. In an instance it is the number that do."""
    name: ClassVar[str | None] = None
    """The name in manifests and replays. Without it, `KuhnPoker` is `kuhn-poker`."""
    title: ClassVar[str | None] = None
    """The name on pages."""
    tags: ClassVar[Sequence[str]] = ()
    rules_version: ClassVar[int] = 1
    """Raise it when the same seed and moves would play out differently."""
    action_timeout_seconds: ClassVar[float] = 10
    most_moves: ClassVar[int] = 10_000
    """An episode with more decisions than this is taken to have no end, which is a fault."""
    variants: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    """Configs by name. `slots` in one says how many play it."""

    @abc.abstractmethod
    def __init__(self, config: dict[str, Any], dice: Dice) -> None:
        """Sets an episode up. Keep `dice` if chance comes again later."""

    @abc.abstractmethod
    def asks(self) -> Mapping[int, str]:
        """For each slot that decides in this turn, the name of its ask. With none, the game is over."""

    @abc.abstractmethod
    def view(self, slot: int | None) -> Any:
        """What a slot may know, as JSON. With None, what a spectator may."""

    @abc.abstractmethod
    def legal(self, slot: int) -> Sequence[Action]:
        """What a slot that is asked may do. With `parse`, it is enough to list some."""

    @abc.abstractmethod
    def play(self, actions: dict[int, Action]) -> None:
        """Plays a turn: a legal action for each slot that was asked."""

    @abc.abstractmethod
    def scores(self) -> Sequence[float]:
        """A number for each slot, once the game is over. The highest wins."""

    @classmethod
    def config_schema(cls) -> Mapping[str, Any] | None:
        """The JSON Schema of the game's own config fields. Its defaults are filled in."""
        return None

    def fallback(self, slot: int) -> Action | None:
        """What is played for a slot with no valid answer. With None, its first legal action is."""
        return None

    def parse(self, slot: int, action: Action) -> Action:
        """Checks an answer that `legal` does not list. It gives the action, or raises ValueError.

        It must give that action back unchanged too, since that is what a replay holds.
        """
        raise NotImplementedError

    def narrate(self, actions: dict[int, Action]) -> str | Sequence[str] | None:
        """What everyone is told of the turn that has just been played. "slot 0" becomes a name."""
        return None

    def picture(self, slot: int | None) -> str | None:
        """An SVG image of what a slot may know. With None, of what a spectator may."""
        return None

    def secrets(self, slot: int | None) -> Iterable[str]:
        """The names of the draws that a slot must not know now. With None, a spectator."""
        return ()

    def results(self) -> Mapping[str, Any]:
        """Further fields of the results, beside the scores."""
        return {}

    @classmethod
    def all_actions(cls, config: dict[str, Any]) -> Sequence[Action] | None:
        """For training: every action, in the order of their numbers."""
        return None

    @classmethod
    def observe(cls, view: Any) -> Sequence[float] | None:
        """For training: a slot's view as numbers, always equally many."""
        return None
