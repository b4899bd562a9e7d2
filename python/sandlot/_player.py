"""Plays a function in one slot of a game.

This file needs nothing else of sandlot's: a starter policy has a copy, and `py:FILE` runs it.
"""

from __future__ import annotations

import importlib.util
import inspect
import json
import os
import random
import subprocess
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

Decide = Callable[..., dict[str, Any]]
"""A policy: `decide(ask, state, dice)` gives the action. It may also take `legal` and `frame`."""


def plain(value: Any) -> Any:
    """Lets JSON hold NumPy's numbers and arrays."""
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"JSON cannot hold a {type(value).__name__}")


# These run for every ask, where `dumps` and `loads` would spend a tenth of the time on their checks.
_to_json = json.JSONEncoder(default=plain, check_circular=False).encode
_from_json = json.JSONDecoder().raw_decode


def extras_of(decide: Decide) -> tuple[str, ...]:
    """Which of `legal` and `frame` a function takes. Raises TypeError if it is no policy."""
    if not callable(decide) or inspect.iscoroutinefunction(decide):
        raise TypeError(f"a policy must be a plain function decide(ask, state, dice), not {decide!r}")
    signature = inspect.signature(decide)
    further = list(signature.parameters)[3:]
    extras = tuple(name for name in ("legal", "frame") if name in further)
    try:
        signature.bind(None, None, None, **dict.fromkeys(extras))
    except TypeError as error:
        wanted = "(ask, state, dice), and may take `legal` and `frame` after those"
        raise TypeError(f"a policy must take {wanted}; this one takes {signature}") from error
    return extras


class Seat:
    """One function in one slot of one episode."""

    def __init__(self, decide: Decide, extras: tuple[str, ...]) -> None:
        self.decide = decide
        self.extras = extras
        self.dice: random.Random | None = None
        self.frame: dict[str, Any] = {}

    def reply(self, message: str) -> str | None:
        """The reply to a message, or None if that asks nothing."""
        frame = self.frame = _from_json(message.lstrip())[0]
        if frame["type"] != "observation":
            return None
        if self.dice is None:
            # Seeded from the game, so that the same seed plays the same episode.
            self.dice = random.Random(frame["policy_seed"])
        if self.extras:
            extras = {name: frame if name == "frame" else frame[name] for name in self.extras}
            action = self.decide(frame["ask"], frame["state"], self.dice, **extras)
        else:
            action = self.decide(frame["ask"], frame["state"], self.dice)
        return f'{{"type":"action","action":{_to_json(action)},"ask_id":{frame["ask_id"]}}}'

    def traceback_of(self, error: BaseException) -> str:
        """The traceback of an exception in the function, with the ask that it was answering."""
        # The first two frames are this class's and its caller's, and tell the author nothing.
        frames = error.__traceback__
        for _ in range(2):
            frames = frames and frames.tb_next
        lines = traceback.format_exception(type(error), error, frames)
        return (
            "".join(lines) + f"while answering `{self.frame.get('ask')}` (ask {self.frame.get('ask_id')})\n"
        )

    def reply_aloud(self, message: str) -> str | None:
        """`reply` for a process of its own, whose log should say what went wrong."""
        try:
            reply = self.reply(message)
        except Exception as error:  # noqa: BLE001 (it ends the process)
            sys.exit(self.traceback_of(error).rstrip())
        if "rejected" in self.frame:
            print("fell back:", self.frame["rejected"]["detail"], file=sys.stderr)
        return reply


def play(decide: Decide) -> None:
    """Joins the game that started this program, and answers its asks until it is over.

    This is the whole of a policy's `main()`, in a container or out. `decide(ask, state, dice)` is
    given the name of the ask, the slot's view and a `random.Random` that is seeded from the game,
    and returns the action. If it has a further parameter `legal` it is also given the choices, and
    with `frame` the whole message.
    """
    seat = Seat(decide, extras_of(decide))
    url = os.environ.get("COWORLD_PLAYER_WS_URL") or os.environ.get("COGAMES_ENGINE_WS_URL")
    if not url:
        sys.exit(f"A game starts this policy. Try: sandlot run-episode GAME py:{sys.argv[0]}")
    try:
        from websockets.exceptions import ConnectionClosed
        from websockets.sync.client import connect
    except ImportError:
        sys.exit(f"This policy needs websockets 12 or later: {sys.executable} -m pip install websockets")
    with connect(url, compression=None, max_size=None) as socket:
        try:
            for message in socket:
                reply = seat.reply_aloud(message if isinstance(message, str) else message.decode())
                if reply is not None:
                    socket.send(reply)
        except ConnectionClosed:
            pass  # The game is over, which is no failure of ours.


def import_file(file: str) -> ModuleType:
    """Runs a file as a module, which can import the modules beside it."""
    path = Path(file).absolute()
    if sys.path[:1] != [str(path.parent)]:
        sys.path.insert(0, str(path.parent))
    # A file called `random.py` must not take the place of a module that is loaded already.
    module_name = f"{path.stem}_file" if path.stem in sys.modules else path.stem
    spec = importlib.util.spec_from_file_location(module_name, path)
    if spec is None or spec.loader is None:
        sys.exit(f"{file} is not a Python file")
    module = sys.modules[module_name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def load(file: str, name: str) -> Decide:
    """The function of this name in a file."""
    module = import_file(file)
    if not hasattr(module, name):
        sys.exit(f"{file} has no `{name}`; define {name}(ask, state, dice), or write py:{file}:NAME")
    decide: Decide = getattr(module, name)
    return decide


def play_file(file: str, name: str) -> None:
    """Plays `py:FILE`. The sandlot executable holds the socket, so no package is needed."""
    sys.argv[:] = [file]
    try:
        decide = load(file, name)
    except ModuleNotFoundError:
        traceback.print_exc()
        sys.exit(f"This ran in {sys.executable}. Activate your environment, or set SANDLOT_PYTHON.")
    seat = Seat(decide, extras_of(decide))
    command, pipe = [os.environ["SANDLOT_EXECUTABLE"], "forward"], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, encoding="utf-8") as game:
        for message in game.stdout or ():
            print(seat.reply_aloud(message), file=game.stdin, flush=True)
    sys.exit(game.returncode)
