"""The functions and the rules that take part in one run, and how their episodes are played."""

import bdb
import contextlib
import json
import os
import traceback
from collections.abc import Callable
from typing import Any

from . import _checks, _native
from ._guards import guarding
from ._named_game import AnyGame, NamedGame
from ._player import Decide, Seat, extras_of
from ._rules import Session

Player = _checks.StrPath | Decide
"""Anything that the command takes as a PLAYER, or a function `decide(ask, state, dice)`."""

Reply = Callable[[str], str | dict[str, Any] | None]


class Functions:
    """Gives each function a name, by which the executable asks for it."""

    def __init__(self, game: AnyGame) -> None:
        self.game = NamedGame(game)
        self._named: dict[str, tuple[Decide, tuple[str, ...]]] = {}
        self._guards: contextlib.ExitStack | None = None

    def __bool__(self) -> bool:
        """Whether the executable has anything to ask this process."""
        return bool(self._named) or self.game.is_a_class

    def close(self) -> None:
        if self._guards is not None:
            self._guards.close()

    def _guard_the_rules(self) -> None:
        if self._guards is None:
            self._guards = contextlib.ExitStack()
            self._guards.enter_context(guarding())

    def link(self) -> Reply:
        """What answers the requests of a referee that runs elsewhere."""
        self._guard_the_rules()
        return Session(self.game.rules).answer

    def describe(self, player: Player) -> dict[str, str]:
        """A player as the executable is told it."""
        if not callable(player):
            if not isinstance(player, str | os.PathLike):
                raise TypeError(f"a player must be a string or a function, not {player!r}")
            return {"written": os.fsdecode(player)}
        for name, (known, _) in self._named.items():
            if known is player:
                return {"function": name}
        own_name = str(getattr(player, "__name__", type(player).__name__))
        name = own_name if own_name.isidentifier() else "function"
        while name in self._named:
            name = f"{name}_{len(self._named) + 1}"
        self._named[name] = (player, extras_of(player))
        return {"function": name}

    def seat(self, name: str) -> Reply:
        """What answers frames for one slot of one episode. It gives a dict for an exception."""
        seat = Seat(*self._named[name])

        def reply(message: str) -> str | dict[str, Any] | None:
            try:
                return seat.reply(message)
            except bdb.BdbQuit:
                raise  # Leaving the debugger ends the run, as it does any program.
            except (Exception, SystemExit) as error:  # noqa: BLE001 (it is the slot's failure)
                return _describe(error, seat)

        return reply

    def play(self, call: dict[str, Any]) -> str:
        """Plays a whole episode in this process."""
        rules = self.game.native if self.game.is_in_python else None
        if rules is not None:
            self._guard_the_rules()
        names = [player.get("function") for player in call["players"]]
        seats = [(self.seat(name), self._reads_whole_frames(name)) if name else None for name in names]
        return _native.play_episode(json.dumps(call), seats, rules)

    def _reads_whole_frames(self, name: str) -> bool:
        return any(extra != "memory" for extra in self._named[name][1])


def _describe(error: BaseException, seat: Seat) -> dict[str, Any]:
    texts = {
        "summary": "".join(traceback.format_exception_only(error)).strip(),
        "traceback": seat.traceback_of(error),
    }
    return {key: text.encode(errors="backslashreplace").decode() for key, text in texts.items()}
