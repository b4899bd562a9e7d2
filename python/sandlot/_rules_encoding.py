"""How the views and the actions of rules in Python become arrays. This needs NumPy."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _checks, _native
from ._errors import InputError
from ._game import Action
from ._named_game import NamedGame
from ._running import describe

# What a game does not declare is gathered from so many random episodes, or asks if that is fewer.
_SAMPLED_EPISODES = 1000
_SAMPLED_ASKS = 20_000
_MOST_FEATURES = 10_000

_name_of = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


class RulesEncoding:
    """A slot's frame is all that it reads, so an array holds no secret, and live play gives the same.

    Attributes:
        features: The name of each number in an observation.
        choices: The name of each action.
    """

    def __init__(self, game: NamedGame, variant: str | None, config: Mapping[str, Any] | None) -> None:
        if game.name.startswith("openspiel:"):
            config = {"tensor": True, **_checks.config(config)}
        described = describe(game.given, variant, config)
        self.game = game
        self.name: str = described["game"]
        self.config: dict[str, Any] = described["config"]
        self.config_text = json.dumps(self.config)
        first = next(self._sample(), None)
        if first is None:
            raise InputError(f"{self.name} asks nobody anything")
        self._choose_actions()
        numbers = game.rules.observe(first["state"])
        self._places = None if numbers is not None else self._gather_features()
        self.features = list(self._places or map(str, range(np.asarray(numbers).size)))

    def _sample(self) -> Iterator[dict[str, Any]]:
        """The frames of random episodes, which are the same each time."""
        asks = 0
        for seed in range(_SAMPLED_EPISODES):
            episode = _native.Episode(self.game.native, self.config_text, seed)
            while frames := episode.frames():
                for slot, frame in frames:
                    yield json.loads(frame)
                    episode.reply(slot, episode.random_reply(slot))
                asks += len(frames)
                if asks >= _SAMPLED_ASKS:
                    return

    def _choose_actions(self) -> None:
        actions = self.game.rules.all_actions(json.loads(self.game.native.settings(self.config_text)))
        if actions is None:
            seen = {_name_of(action): action for frame in self._sample() for action in frame["legal"]}
            actions = sorted(seen.values(), key=_in_natural_order)
        self.choices = [_name_of(action) for action in actions]
        self._numbers = {name: number for number, name in enumerate(self.choices)}
        self._keys = {key for action in actions for key in action}

    def _gather_features(self) -> dict[str, int]:
        names: set[str] = set()
        for frame in self._sample():
            names.update(name for name, _ in _flatten_all(frame["slot"], frame["ask"], frame["state"]))
            if len(names) > _MOST_FEATURES:
                problem = f"the views of {self.name} would make more than {_MOST_FEATURES} numbers"
                raise InputError(problem, hint="give the game an `observe`, which turns a view into numbers")
        return {name: place for place, name in enumerate(sorted(names))}

    def observe(self, slot: int, ask: str | None, view: Any) -> NDArray[np.float32]:
        if self._places is None:
            numbers = np.asarray(self.game.rules.observe(view), np.float32).ravel()
            if numbers.size != len(self.features):
                raise InputError(f"observe() gave {numbers.size} numbers, and at first {len(self.features)}")
            return numbers
        numbers = np.zeros(len(self.features), np.float32)
        for name, number in _flatten_all(slot, ask, view):
            if name in self._places:
                numbers[self._places[name]] = number
        return numbers

    def numbered(self, legal: list[Action]) -> dict[int, Action]:
        """The legal actions that have a number. A key that no listed action has is passed over."""
        names = (_name_of({key: action[key] for key in action if key in self._keys}) for action in legal)
        pairs = zip(map(self._numbers.get, names), legal, strict=True)
        return {number: action for number, action in pairs if number is not None}

    def mask(self, numbered: Mapping[int, Action]) -> NDArray[np.int8]:
        """A slot with nothing to choose from may take choice 0."""
        mask = np.zeros(len(self.choices), np.int8)
        mask[list(numbered) or [0]] = 1
        return mask

    def check(self, action: Any) -> int:
        return _checks.whole("an action", action, 0, len(self.choices) - 1)

    def live(self) -> "LiveEncoder":
        return LiveEncoder(self)


class LiveEncoder:
    """The same arrays from frames, as the extension module's encoder has for a bundled game."""

    def __init__(self, encoding: RulesEncoding) -> None:
        self._encoding = encoding
        self._legal: dict[int, Action] = {}

    def observe(self, text: str) -> tuple[NDArray[np.float32], NDArray[np.int8]]:
        frame, encoding = json.loads(text), self._encoding
        self._legal = encoding.numbered(frame["legal"])
        return encoding.observe(frame["slot"], frame["ask"], frame["state"]), encoding.mask(self._legal)

    def action(self, action: Any) -> str:
        number = self._encoding.check(action)
        return json.dumps(self._legal.get(number, {"forbidden_by_the_mask": [number]}))


def _in_natural_order(action: Action) -> list[tuple[str, float, str]]:
    fields = sorted(action.items())
    return [
        (key, value, "") if isinstance(value, int | float) else (key, 0, _name_of(value))
        for key, value in fields
    ]


def _flatten_all(slot: int, ask: str | None, view: Any) -> Iterator[tuple[str, float]]:
    yield f"slot={slot}", 1
    yield f"ask={ask}", 1
    yield from _flatten("state", view)


def _flatten(path: str, value: Any) -> Iterator[tuple[str, float]]:
    """A number stands for itself, and any other value is a flag of its own."""
    if isinstance(value, dict):
        for key, field in value.items():
            yield from _flatten(f"{path}.{key}", field)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _flatten(f"{path}[{index}]", item)
    elif isinstance(value, int | float):
        yield path, value
    else:
        yield f"{path}={'null' if value is None else value}", 1
