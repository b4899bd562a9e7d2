"""The `game` that a caller names, and its rules if they are in Python."""

import functools

from . import _checks, _native, _rules
from ._game import Game

AnyGame = _checks.StrPath | type[Game]
"""Anything that the command takes as a MANIFEST, or a subclass of `Game`."""


class NamedGame:
    """Rules in a file are loaded only once they are needed here.

    Attributes:
        name: What the executable is told.
        is_a_class: Only this process has the rules, so the executable has to ask it.
    """

    def __init__(self, game: AnyGame) -> None:
        self.given = game
        self.is_a_class = _rules.is_game(game)
        if isinstance(game, type) and not self.is_a_class:
            raise TypeError(f"game must be a string, a path or a subclass of sandlot.Game, not {game!r}")
        self.name = game.__name__ if isinstance(game, type) else _checks.text("game", game)

    @property
    def is_in_python(self) -> bool:
        return self.is_a_class or self.name.startswith(("py:", "openspiel:"))

    @functools.cached_property
    def rules(self) -> type[Game]:
        return self.given if isinstance(self.given, type) else _rules.load(self.name)

    @functools.cached_property
    def native(self) -> _native.Rules:
        rules = self.rules
        return _native.Rules(lambda: _rules.Session(rules).answer)

    def __reduce__(self) -> tuple[type["NamedGame"], tuple[AnyGame]]:
        return type(self), (self.given,)
