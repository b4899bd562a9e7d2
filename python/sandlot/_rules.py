"""Answers the rules protocol for a `Game`, in the referee's process or in one of its own."""

from __future__ import annotations

import bdb
import importlib.util
import inspect
import json
import numbers
import os
import re
import sys
import threading
import traceback
from collections.abc import Mapping
from types import FrameType
from typing import Any

from . import _game, _openspiel
from ._game import Dice, Game
from ._guards import Calls, ChanceOutsideDice, EndlessLoop, guarding
from ._player import import_file, plain

_OPTIONAL_REQUESTS = ("parse", "picture", "secrets")
# The executable's copy of these files is a package of another name, beside an installed one.
_OUR_MODULES = re.compile(r"_?sandlot\._(game|guards|player|rules)|importlib\._bootstrap.*|_frozen_import.*")

_to_json = json.JSONEncoder(default=plain, allow_nan=False, separators=(",", ":")).encode
_from_json = json.JSONDecoder().raw_decode


class Mistake(Exception):
    """A fault that sandlot finds, and Python does not. `method` is where in the rules it is."""

    def __init__(self, message: str, method: str | None = None) -> None:
        super().__init__(message)
        self.method = method


def is_game(value: object) -> bool:
    """Whether it is a subclass of `Game`, from any copy of sandlot."""
    return isinstance(value, type) and any(_is_the_base(base) for base in value.__mro__[1:])


def _is_the_base(base: type) -> bool:
    return base.__name__ == "Game" and base.__module__.endswith("sandlot._game")


def overrides(rules: type[Game], method: str) -> bool:
    """Whether a game has its own version of an optional method."""
    return not _is_the_base(next(base for base in rules.__mro__ if method in vars(base)))


def load(spec: str) -> type[Game]:
    """The game that `py:FILE`, `py:FILE:NAME` or `openspiel:NAME` stands for."""
    kind, _, file = spec.partition(":")
    if kind == "openspiel":
        return _openspiel.adapt(file)
    name = None
    if not file.endswith(".py"):
        file, _, name = file.rpartition(":")
    module = import_file(file)
    games: dict[str, type[Game]] = {key: value for key, value in vars(module).items() if is_game(value)}
    own = {game for game in games.values() if game.__module__ == module.__name__} or set(games.values())
    whole = {game for game in own if not inspect.isabstract(game)} or own
    if name is None and len(whole) == 1:
        return whole.pop()
    if name in games:
        return games[name]
    if not games:
        raise Mistake(f"{file} has no subclass of sandlot.Game")
    raise Mistake(f"name one game of {file}, as py:{file}:NAME; it has {', '.join(games)}")


def describe(rules: type[Game]) -> dict[str, Any]:
    if inspect.isabstract(rules):
        raise Mistake(f"{rules.__name__} must define {', '.join(sorted(rules.__abstractmethods__))}")
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", " ", rules.__name__).replace("_", " ").split()
    documented = next(base for base in rules.__mro__ if base.__doc__)
    slots, schema = rules.slots, rules.config_schema
    return {
        "protocol": 1,
        "name": rules.name or "-".join(words).lower(),
        "title": rules.title or rules.name or " ".join(words),
        "rules": "" if _is_the_base(documented) else inspect.cleandoc(documented.__doc__ or ""),
        "slots": [slots.start, slots.stop - 1] if isinstance(slots, range) else slots,
        "config_schema": schema() if callable(schema) else schema,
        "answers": [request for request in _OPTIONAL_REQUESTS if overrides(rules, request)],
        **{
            key: getattr(rules, key)
            for key in ("tags", "variants", "rules_version", "action_timeout_seconds", "most_moves")
        },
    }


class Session:
    """One link of the referee's to a game. It plays one episode at a time."""

    _game: Game
    _dice: Dice

    def __init__(self, rules: type[Game]) -> None:
        self._rules = rules

    def answer(self, line: str) -> str:
        """The reply to a request. Only Ctrl-C and leaving a debugger are raised."""
        request = _from_json(line)[0]
        try:
            Calls.count += 1
            Calls.thread = threading.get_ident()
            try:
                return self._encode(getattr(self, "_" + request.pop("request"))(**request))
            finally:
                Calls.thread = None
        except bdb.BdbQuit:
            raise
        except (Exception, SystemExit, EndlessLoop, ChanceOutsideDice) as error:  # noqa: BLE001 (it is reported)
            return fault(self._hidden_method(error) or error, self._rules)

    def _hidden_method(self, error: BaseException) -> Mistake | None:
        """Python's own words for `self.scores = []` name neither the attribute nor the method."""
        attributes = getattr(getattr(self, "_game", None), "__dict__", {})
        hidden = [name for name in attributes if callable(vars(Game).get(name))]
        if hidden and isinstance(error, TypeError) and "is not callable" in str(error):
            return Mistake(
                f"the attribute self.{hidden[0]} hides the method {hidden[0]}(); give it another name"
            )
        return None

    def _describe(self) -> dict[str, Any]:
        return describe(self._rules)

    def _start(self, config: Any, slots: int, seed: int, force: Any = None) -> dict[str, Any]:
        self._dice = Dice(seed, forced=force)
        self._game = self._rules.__new__(self._rules)
        self._game.slots = slots
        self._rules.__init__(self._game, config, self._dice)
        return self._turn()

    def _play(self, actions: dict[str, Any]) -> dict[str, Any]:
        by_slot = {int(slot): action for slot, action in actions.items()}
        self._game.play(dict(by_slot))
        narration = self._game.narrate(by_slot)
        turn = self._turn()
        if narration:
            turn["narration"] = narration.splitlines() if isinstance(narration, str) else list(narration)
        return turn

    def _turn(self) -> dict[str, Any]:
        game = self._game
        asks = game.asks()
        if not isinstance(asks, dict | Mapping):
            raise Mistake(
                f"asks() must give a dict such as {{0: 'move'}}, or {{}} at the end, not {asks!r}", "asks"
            )
        turn: dict[str, Any] = {"asks": [self._ask(slot, name) for slot, name in asks.items()]}
        if not asks:
            turn["scores"], turn["results"] = game.scores(), game.results()
            if isinstance(turn["scores"], Mapping | numbers.Number | None):
                raise Mistake(f"scores() must list a number for each slot, not {turn['scores']!r}", "scores")
        if self._dice._unreported:
            turn["draws"], self._dice._unreported = self._dice._unreported, []
        if self._dice._unreported_luck is not None:
            turn["luck"], self._dice._unreported_luck = self._dice._unreported_luck, None
        return turn

    def _ask(self, slot: int, name: str) -> dict[str, Any]:
        game = self._game
        legal = list(game.legal(slot))
        if legal and not isinstance(legal[0], dict):
            raise Mistake(f"legal() must list dicts such as {{'move': 1}}, not {legal[0]!r}", "legal")
        return {
            "slot": slot,
            "ask": name,
            "view": game.view(slot),
            "legal": legal,
            "fallback": game.fallback(slot),
        }

    def _view(self, slot: int | None) -> dict[str, Any]:
        return {"view": self._game.view(slot)}

    def _picture(self, slot: int | None) -> dict[str, Any]:
        return {"picture": self._game.picture(slot)}

    def _secrets(self, slot: int | None) -> dict[str, Any]:
        names = self._game.secrets(slot)
        return {"secrets": [names] if isinstance(names, str) else list(names)}

    def _parse(self, slot: int, action: Any) -> dict[str, Any]:
        # A player may send anything, and must not be able to end the episode by that.
        try:
            parsed = self._game.parse(slot, action)
            _to_json(parsed)
        except bdb.BdbQuit:
            raise
        except Exception as error:  # noqa: BLE001 (the player is told)
            return {
                "illegal": str(error) if type(error) is ValueError else f"{type(error).__name__}: {error}"
            }
        if not isinstance(parsed, dict):
            raise Mistake(f"parse() must give the action or raise ValueError, and gave {parsed!r}", "parse")
        return {"action": parsed}

    def _encode(self, reply: dict[str, Any]) -> str:
        try:
            return _to_json(reply)
        except (TypeError, ValueError, RecursionError):
            # Each part of a reply has the name of the method that made it.
            for part in (*reply.get("asks", ()), reply):
                for method, made in part.items():
                    try:
                        _to_json(made)
                    except (TypeError, ValueError, RecursionError) as error:
                        raise Mistake(f"what {method}() gave is not JSON: {error}", method) from None
            raise


def fault(error: BaseException, rules: type[Game] | None = None) -> str:
    """An exception as a reply. Its traceback has only the author's own code."""

    def is_theirs(frame: FrameType) -> bool:
        return not _OUR_MODULES.fullmatch(str(frame.f_globals.get("__name__")))

    frames = [(frame, line) for frame, line in traceback.walk_tb(error.__traceback__) if is_theirs(frame)]
    lines = traceback.StackSummary.extract(iter(frames)).format()
    summary = f"{type(error).__name__}: {error}".removesuffix(": ")
    if isinstance(error, SyntaxError):
        lines += traceback.format_exception_only(error)[:-1]
    if isinstance(error, Mistake | _openspiel.Refusal):
        summary, lines = str(error), []
        code = getattr(getattr(rules, getattr(error, "method", None) or "", None), "__code__", None)
        if code:
            lines = traceback.format_list([(code.co_filename, code.co_firstlineno, code.co_name, None)])
    if isinstance(error, ModuleNotFoundError):
        summary += f" in {sys.executable}; activate your environment, or set SANDLOT_PYTHON"
    texts = {
        "fault": summary,
        "traceback": "".join(["Traceback (most recent call last):\n", *lines] if lines else []),
    }
    return json.dumps({key: text.encode(errors="backslashreplace").decode() for key, text in texts.items()})


def main(spec: str) -> None:
    """Answers requests on the standard streams. What the rules print goes to standard error."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    # A file that is changed twice in one second would otherwise be run as it was.
    sys.dont_write_bytecode = True
    sys.argv[:] = [spec]
    _stand_in_for_the_package()
    try:
        answer = Session(load(spec)).answer
    except (Exception, SystemExit) as error:  # noqa: BLE001 (it is reported)
        requests.readline()
        replies.write(fault(error).encode() + b"\n")
        replies.flush()
        return
    with guarding():
        for request in requests:
            replies.write(answer(request.decode()).encode() + b"\n")
            replies.flush()


def _stand_in_for_the_package() -> None:
    """Lets `import sandlot` give `Game` and `Dice` where the package is not installed."""
    installed = importlib.util.find_spec("sandlot")
    if installed is None or installed.origin is None:
        sys.modules["sandlot"] = _game
