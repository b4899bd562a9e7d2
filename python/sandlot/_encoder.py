"""The arrays of training, from the frames of a live episode. This needs NumPy, and nothing else."""

import json
import random
import weakref
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from . import _native
from ._extras import require
from ._named_game import AnyGame, NamedGame
from ._player import Decide, DecideBatch

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from ._rules_encoding import LiveEncoder

_Policy = TypeVar("_Policy", bound=Callable[..., Any])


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

    encoders = _Encoders(encoder)

    def decide(ask: str, state: Any, dice: random.Random, frame: dict[str, Any]) -> dict[str, Any]:
        own = encoders.of(dice, frame)
        observation, mask = own.observe(frame)
        return own.action(choose(observation, mask, dice))

    return _named_as(choose, decide)


def array_batch_policy(
    choose: "Callable[[NDArray[np.float32], NDArray[np.int8], list[random.Random]], Iterable[Any]]",
    encoder: Encoder | None = None,
) -> DecideBatch:
    """As `array_policy`, for a `decide_batch`.

    `choose(observations, masks, dice)` is given a row and dice for each ask, and returns their actions.
    """

    known = _Encoders(encoder)

    def decide_batch(
        asks: list[str], states: list[Any], dice: list[random.Random], frame: list[dict[str, Any]]
    ) -> list[dict[str, Any]]:
        import numpy as np

        encoders = [known.of(own, one) for own, one in zip(dice, frame, strict=True)]
        arrays = [own.observe(one) for own, one in zip(encoders, frame, strict=True)]
        observations, masks = (np.stack(rows) for rows in zip(*arrays, strict=True))
        actions = []
        for own, one, action in zip(encoders, frame, choose(observations, masks, dice), strict=True):
            if own is encoder:
                # One encoder serves all episodes, and it answers the frame that it saw last.
                own.observe(one)
            actions.append(own.action(action))
        return actions

    return _named_as(choose, decide_batch)


class _Encoders:
    """Each slot of each episode has dice of its own, so they tell one episode's frames from another's."""

    def __init__(self, given: Encoder | None) -> None:
        self._given = given
        self._by_dice: weakref.WeakKeyDictionary[random.Random, Encoder] = weakref.WeakKeyDictionary()

    def of(self, dice: random.Random, frame: dict[str, Any]) -> Encoder:
        if dice not in self._by_dice:
            self._by_dice[dice] = self._given or Encoder(frame["game"])
        return self._by_dice[dice]


def _named_as(choose: object, policy: _Policy) -> _Policy:
    policy.__name__ = getattr(choose, "__name__", type(choose).__name__)
    policy.__module__ = getattr(choose, "__module__", __name__)
    return policy
