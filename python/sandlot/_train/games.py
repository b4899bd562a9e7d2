"""From the `game` that a caller names to what the environments play."""

import json
import warnings
from collections.abc import Callable

from .. import _checks, _native
from .._named_game import AnyGame, NamedGame
from .._player import Decide, Seat, extras_of
from .._rules_encoding import RulesEncoding
from .._running import describe
from .._training import EnvOptions
from .bridge import BridgeGame
from .rules import RulesGame
from .table import Against, Game, Table

_BRIDGE = "bridge:"


def open_game(given: AnyGame, options: EnvOptions) -> Game:
    _checks.keywords(options, EnvOptions)
    named = NamedGame(given)
    game = named.name
    is_shaped = _checks.one_of("reward", options.get("reward", "outcome"), "outcome", "shaped") == "shaped"
    render_mode = _checks.one_of("render_mode", options.get("render_mode"), None, "ansi")
    opened: Game
    if named.is_in_python:
        if is_shaped:
            raise ValueError("rules in Python pay only for the outcome")
        opened = RulesGame(RulesEncoding(named, options.get("variant"), options.get("config")))
    elif game.startswith(("cmd:", "cargo:", "bin:")):
        raise ValueError(f"training takes a bundled game, rules in Python or a bridge, and not {game}")
    elif not game.startswith(_BRIDGE):
        opened = BundledGame(game, options, is_shaped)
    elif is_shaped or options.get("variant") is not None:
        raise ValueError("a bridge pays only for the outcome, and takes its variant in its command")
    else:
        opened = BridgeGame(game.removeprefix(_BRIDGE), _checks.config(options.get("config")))
    opened.render_mode = render_mode
    return opened


class BundledGame(Game):
    """A game whose rules are in the extension module."""

    bound = 1.0

    def __init__(self, game: str, options: EnvOptions, is_shaped: bool) -> None:
        described = describe(game, options.get("variant"), options.get("config"))
        self.name = described["game"]
        self.slots = len(described["config"]["players"])
        self.config_seed = described["config"].get("seed")
        narrates = options.get("render_mode") is not None
        self._arguments = (self.name, json.dumps(described["config"]), is_shaped, narrates)
        layout = _native.Layout(self.name)
        self.features = layout.features
        self.heads = dict(layout.heads)

    def native(self) -> _native.Game:
        """It is made when it is needed, so that this class can be pickled."""
        return _native.Game(*self._arguments)

    def table(self, against: Against | None) -> Table:
        return _native.Table(self.native(), against and (against[0], native_opponent(against[1])))

    def close(self, table: Table) -> None:
        """It holds nothing but memory."""


def native_opponent(opponent: str | Decide) -> str | Callable[[], Callable[[str], str | None]]:
    """The name of a policy, or what makes a seat for a function in each episode."""
    if isinstance(opponent, str):
        return opponent
    extras = extras_of(opponent)

    def new_seat() -> Callable[[str], str | None]:
        seat = Seat(opponent, extras)

        def reply(message: str) -> str | None:
            answer = seat.reply(message)
            if "rejected" in seat.frame:
                warnings.warn(f"the opponent fell back: {seat.frame['rejected']['detail']}", stacklevel=1)
            return answer

        return reply

    return new_seat
