"""Training on a game whose rules are in Python. The referee steps it, as it does anywhere else."""

import json
import math
import warnings
from typing import Any

from .. import _native
from .._game import Action
from .._player import Seat, extras_of
from .._rules_encoding import RulesEncoding
from .table import Against, Game, Mask, Observation, Table, step_of

# The environments' default is `heuristic`, and the only policy that such a game has is `random`.
_POLICIES = ("random", "heuristic")


class RulesGame(Game):
    bound = math.inf

    def __init__(self, encoding: RulesEncoding) -> None:
        self.encoding = encoding
        self.name = encoding.name
        self.slots = len(encoding.config["players"])
        self.config_seed = encoding.config.get("seed")
        self.features = encoding.features
        self.heads = {"action": encoding.choices}

    def table(self, against: Against | None) -> Table:
        if against and isinstance(against[1], str) and against[1] not in _POLICIES:
            raise ValueError(f"{self.name} has no policy `{against[1]}`; give `random` or a function")
        return RulesTable(self, against)

    def close(self, table: Table) -> None:
        """It holds nothing but memory."""


class RulesTable:
    """A learner is paid its score, at the end."""

    def __init__(self, game: RulesGame, against: Against | None) -> None:
        self._encoding = game.encoding
        self._learner = against[0] if against else None
        self._opponent = against[1] if against else "random"
        self._extras = () if isinstance(self._opponent, str) else extras_of(self._opponent)
        self._seed = 0
        self._started: _native.Episode | None = None
        self._seats: dict[int, Seat] = {}
        self._open: dict[int, tuple[dict[str, Any], dict[int, Action]]] = {}
        self._paid: set[int] = set()
        self._has_stepped = False

    @property
    def _episode(self) -> _native.Episode:
        if self._started is None:
            raise RuntimeError("call reset() first")
        return self._started

    def reset(self, seed: int | None) -> int:
        self._seed = _native.Episode.seed_after(self._seed) if seed is None else seed
        self._started, self._seats, self._open, self._paid = None, {}, {}, set()
        self._has_stepped = False
        self._go_on(_native.Episode(self._encoding.game.native, self._encoding.config_text, self._seed))
        return self._seed

    def _go_on(self, episode: _native.Episode, reply: tuple[int, str] | None = None) -> bool:
        """Plays until only learners are asked, and says whether `reply` was legal."""
        # After an exception the episode is not whole, and needs a reset.
        self._started = None
        is_legal = reply is None or episode.reply(*reply) is None
        while frames := episode.frames():
            for slot, text in frames:
                if self._learner in (None, slot):
                    frame = json.loads(text)
                    self._open[slot] = (frame, self._encoding.numbered(frame["legal"]))
                elif why := episode.reply(slot, self._opponents_reply(episode, slot, text)):
                    warnings.warn(f"the opponent fell back: {why}", stacklevel=1)
        self._started = episode
        return is_legal

    def _opponents_reply(self, episode: _native.Episode, slot: int, frame: str) -> str:
        if isinstance(self._opponent, str):
            return episode.random_reply(slot)
        return self._seats.setdefault(slot, Seat(self._opponent, self._extras)).reply(frame) or ""

    def asked(self) -> list[int]:
        return [] if self._episode.scores() else sorted(self._open)

    def observe(self, slot: int) -> tuple[Observation, Mask]:
        episode, encoding = self._episode, self._encoding
        if slot not in self._open:
            return encoding.observe(slot, None, json.loads(episode.view(slot))), encoding.mask({})
        frame, legal = self._open[slot]
        return encoding.observe(slot, frame["ask"], frame["state"]), encoding.mask(legal)

    def check(self, action: Any) -> list[int]:
        return [self._encoding.check(action)]

    def decide(self, slot: int, action: Any) -> bool:
        episode, number = self._episode, self._encoding.check(action)
        if episode.scores():
            raise RuntimeError("the episode is over; call reset()")
        if slot not in self._open:
            return number == 0
        _, legal = self._open.pop(slot)
        return self._go_on(episode, (slot, json.dumps({"type": "action", "action": legal.get(number)})))

    def take_reward(self, slot: int) -> float:
        scores = self._episode.scores()
        if scores is None or slot in self._paid:
            return 0.0
        self._paid.add(slot)
        return scores[slot]

    def scores(self) -> list[float] | None:
        return None if self._started is None else self._started.scores()

    def narrate(self) -> str:
        return self._episode.narrate()

    def step(self, slot: int, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        is_first, self._has_stepped = not self._has_stepped, True
        return step_of(self, slot, action, is_first)
