"""The arrays of training, from the frames of a live episode. This needs NumPy, and nothing else."""

import json
import random
import weakref
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from . import _native
from ._extras import require
from ._named_game import AnyGame, NamedGame
from ._player import Decide

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from ._rules_encoding import LiveEncoder


class Encoder:
    """Follows one slot through one episode, with the code that training uses.

    It remembers the events, so give it every observation frame, in order. `game` is a bundled game or
    rules in Python. For those, `variant` and `config` are the ones that it was trained with.
    """

    def __init__(
        self, game: AnyGame, *, variant: str | None = None, config: Mapping[str, Any] | None = None
    ) -> None:
        require("numpy")
        named = NamedGame(game)
        self._encoder: _native.Encoder | LiveEncoder
        if named.is_in_python:
            from ._rules_encoding import RulesEncoding

            self._encoder = RulesEncoding(named, variant, config).live()
        else:
            self._encoder = _native.Encoder(named.name)

    def observe(self, frame: Mapping[str, Any] | str) -> "tuple[NDArray[np.float32], NDArray[np.int8]]":
        """The observation and the action mask for a frame, which may still be JSON text."""
        return self._encoder.observe(frame if isinstance(frame, str) else json.dumps(frame))

    def action(self, action: Any) -> dict[str, Any]:
        """The answer to the latest frame, for an action of the training environments'.

        If the mask forbids it, the answer is one that the referee refuses, so the fallback is played.
        """
        answer: dict[str, Any] = json.loads(self._encoder.action(action))
        return answer


def array_policy(
    choose: "Callable[[NDArray[np.float32], NDArray[np.int8], random.Random], Any]",
    encoder: Encoder | None = None,
) -> Decide:
    """Makes a player of a function that was trained on arrays. It also works as a decorator.

    `choose(observation, mask, dice)` is given what `gym_env` gives, and returns what its `step`
    takes. The player can be given to `run`, `compare` and `play`, or be the `decide` of `py:FILE`.
    For rules in Python it needs their `encoder`, which remembers nothing and serves all episodes.
    """
    # Each slot of each episode has dice of its own, so they tell one episode's frames from another's.
    encoders: weakref.WeakKeyDictionary[random.Random, Encoder] = weakref.WeakKeyDictionary()

    def decide(ask: str, state: Any, dice: random.Random, frame: dict[str, Any]) -> dict[str, Any]:
        if dice not in encoders:
            encoders[dice] = encoder or Encoder(frame["game"])
        observation, mask = encoders[dice].observe(frame)
        return encoders[dice].action(choose(observation, mask, dice))

    decide.__name__ = getattr(choose, "__name__", type(choose).__name__)
    return decide
