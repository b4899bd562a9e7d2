"""Plays a function in one slot of a game.

This file needs nothing else of sandlot's: a starter policy has a copy, and `py:FILE` runs it.
"""

from __future__ import annotations

import contextlib
import importlib.util
import inspect
import json
import os
import random
import subprocess
import sys
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path
from types import ModuleType
from typing import Any

Decide = Callable[..., dict[str, Any]]
"""A policy: `decide(ask, state, dice)` gives the action. It may also take `legal`, `frame` and
`memory`."""

DecideBatch = Callable[..., Iterable[dict[str, Any]]]
"""A policy for many asks at once. Each parameter is a list of `decide`'s, and it gives their actions."""

_EXTRAS = ("legal", "frame", "memory")


def plain(value: Any) -> Any:
    """Lets JSON hold NumPy's numbers and arrays."""
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"JSON cannot hold a {type(value).__name__}")


# These run for every ask, where `dumps` and `loads` would spend a tenth of the time on their checks.
_to_json = json.JSONEncoder(default=plain, check_circular=False).encode
_from_json = json.JSONDecoder().raw_decode


def extras_of(decide: Decide | DecideBatch) -> tuple[str, ...]:
    """Which of `legal`, `frame` and `memory` a function takes. Raises TypeError if it is no policy."""
    if not callable(decide) or inspect.iscoroutinefunction(decide):
        raise TypeError(f"a policy must be a plain function decide(ask, state, dice), not {decide!r}")
    signature = inspect.signature(decide)
    further = list(signature.parameters)[3:]
    # A default such as `memory=[]` is the function's own way to keep something.
    unset = (None, inspect.Parameter.empty)
    if "memory" in further and not any(signature.parameters["memory"].default is it for it in unset):
        further.remove("memory")
    extras = tuple(name for name in _EXTRAS if name in further)
    try:
        signature.bind(None, None, None, **dict.fromkeys(extras))
    except TypeError as error:
        wanted = "(ask, state, dice), and may take `legal`, `frame` and `memory` after those"
        raise TypeError(f"a policy must take {wanted}; this one takes {signature}") from error
    return extras


class Seat:
    """One function in one slot of one episode."""

    def __init__(self, decide: Decide, extras: tuple[str, ...]) -> None:
        self.decide = decide
        self.extras = extras
        self.dice: random.Random | None = None
        self.memory: dict[Any, Any] = {}
        self.frame: dict[str, Any] = {}

    def reply(self, message: str) -> str | None:
        """The reply to a message, or None if that asks nothing."""
        frame = _from_json(message.lstrip())[0]
        if frame["type"] != "observation":
            return None
        self.see(frame)
        return self.reply_with(self.act())

    def reply_with(self, action: dict[str, Any]) -> str:
        return f'{{"type":"action","action":{_to_json(action)},"ask_id":{self.frame["ask_id"]}}}'

    def see(self, frame: dict[str, Any]) -> None:
        self.frame = frame
        if self.dice is None:
            # Seeded from the game, so that the same seed plays the same episode.
            self.dice = random.Random(frame["policy_seed"])

    def extra(self, name: str) -> Any:
        return self.memory if name == "memory" else self.frame if name == "frame" else self.frame[name]

    def act(self) -> dict[str, Any]:
        """The action for the frame that it saw last."""
        frame = self.frame
        if self.extras:
            extras = {name: self.extra(name) for name in self.extras}
            return self.decide(frame["ask"], frame["state"], self.dice, **extras)
        return self.decide(frame["ask"], frame["state"], self.dice)

    def traceback_of(self, error: BaseException) -> str:
        """The traceback of an exception in the function, with the ask that it was answering."""
        return (
            _traceback(error)
            + f"while answering `{self.frame.get('ask')}` (ask {self.frame.get('ask_id')})\n"
        )


def _traceback(error: BaseException) -> str:
    # The frames that catch it and call the policy tell its author nothing.
    frames = error.__traceback__
    frames = frames and frames.tb_next
    while frames and frames.tb_frame.f_globals is globals():
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames))


class _Capture:
    """Stands in for the standard streams, so that each episode's log gets what was printed for it."""

    def __init__(self, stream: Any, pieces: list[str]) -> None:
        self._stream = stream
        self._pieces = pieces

    def write(self, text: str) -> int:
        # A logger may have kept this stream, and use it after the frame. Bytes are the stream's to refuse.
        if self not in (sys.stdout, sys.stderr) or not isinstance(text, str):
            return int(self._stream.write(text))
        self._pieces.append(text)
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


class Process:
    """A policy in a process of its own, which the game may give one episode or many."""

    def __init__(self, decide: Decide, decide_batch: DecideBatch | None = None) -> None:
        self.decide = decide
        self.extras = extras_of(decide)
        self.decide_batch = decide_batch
        self.batch_extras = extras_of(decide_batch) if decide_batch else ()
        self.seats: dict[int, Seat] = {}
        self.printed: list[str] = []
        self.captures: list[Any] = [_Capture(stream, self.printed) for stream in (sys.stdout, sys.stderr)]

    def reply(self, message: str) -> str | None:
        """The reply to a message, or None if that asks nothing. An exception ends the process."""
        frame = _from_json(message.lstrip())[0]
        if frame["type"] == "batch":
            return self._reply_to_batch(frame)
        if frame["type"] != "observation":
            return None
        seat = self._seat(0, frame)
        if "rejected" in frame:
            print(_fell_back(frame), end="", file=sys.stderr)
        return self._reply_of(seat)

    def _reply_of(self, seat: Seat) -> str:
        try:
            return seat.reply_with(seat.act())
        except Exception as error:  # noqa: BLE001 (it ends the process)
            sys.exit("".join(self.printed) + seat.traceback_of(error).rstrip())

    def _seat(self, episode: int, frame: dict[str, Any]) -> Seat:
        seat = self.seats.get(episode)
        if seat is None:
            seat = self.seats[episode] = Seat(self.decide, self.extras)
        seat.see(frame)
        return seat

    def _reply_to_batch(self, batch: dict[str, Any]) -> str:
        asked: dict[int, Seat] = {}
        logs: dict[int, str] = {}
        for episode, frame in zip(batch["episodes"], batch["messages"]):  # noqa: B905 (Python 3.9 may run it)
            if frame["type"] == "observation":
                asked[episode] = self._seat(episode, frame)
                if "rejected" in frame:
                    logs[episode] = _fell_back(frame)
            else:
                self.seats.pop(episode, None)
        if self.decide_batch and asked:
            try:
                replies = self._decide_together(self.decide_batch, asked)
            except Exception as error:  # noqa: BLE001 (it ends the process)
                sys.exit(_traceback(error).rstrip())
        else:
            replies = self._decide_in_turn(asked, logs)
        listed = ",".join([replies.get(episode, "null") for episode in batch["episodes"]])
        return f'{{"replies":[{listed}],"logs":{_to_json(logs)}}}'

    def _decide_in_turn(self, asked: dict[int, Seat], logs: dict[int, str]) -> dict[int, str]:
        replies = {}
        with contextlib.redirect_stdout(self.captures[0]), contextlib.redirect_stderr(self.captures[1]):
            for episode, seat in asked.items():
                # The action is written at once, since a policy may fill one dict again and again.
                replies[episode] = self._reply_of(seat)
                if self.printed:
                    printed = "".join(self.printed).encode(errors="backslashreplace").decode()
                    logs[episode] = logs.get(episode, "") + printed
                    self.printed.clear()
        return replies

    def _decide_together(self, decide_batch: DecideBatch, asked: dict[int, Seat]) -> dict[int, str]:
        seats = asked.values()
        asks, states = ([seat.frame[key] for seat in seats] for key in ("ask", "state"))
        extras = {name: [seat.extra(name) for seat in seats] for name in self.batch_extras}
        actions = list(decide_batch(asks, states, [seat.dice for seat in seats], **extras))
        if len(actions) != len(seats):
            raise ValueError(f"decide_batch gave {len(actions)} actions for {len(seats)} asks")
        return {episode: asked[episode].reply_with(actions[index]) for index, episode in enumerate(asked)}


def _fell_back(frame: dict[str, Any]) -> str:
    return f"fell back: {frame['rejected']['detail']}\n"


def _batch_version(module: ModuleType | None, name: str) -> DecideBatch | None:
    """The module's `NAME_batch`, unless that is some other function of the author's."""
    found: DecideBatch | None = getattr(module, f"{name}_batch", None)
    try:
        if found is not None:
            extras_of(found)
    except (TypeError, ValueError) as error:
        print(f"{name}_batch is not used: {error}", file=sys.stderr)
        return None
    return found


def play(decide: Decide, decide_batch: DecideBatch | None = None) -> None:
    """Joins the game that started this program, and answers its asks until it is over.

    This is the whole of a policy's `main()`, in a container or out. `decide(ask, state, dice)` is
    given the name of the ask, the slot's view and a `random.Random` that is seeded from the game,
    and returns the action. If it has a further parameter `legal` it is also given the choices, with
    `frame` the whole message, and with `memory` a dict that is its own for one episode.

    In a batch, one process plays many episodes at once. `decide_batch` is then given their asks
    together, as lists. By default it is the function of that name beside `decide`, if there is one.
    """
    module, name = sys.modules.get(getattr(decide, "__module__", "")), getattr(decide, "__name__", "")
    if decide_batch is None and getattr(module, name, None) is decide:
        decide_batch = _batch_version(module, name)
    process = Process(decide, decide_batch)
    url = os.environ.get("COWORLD_PLAYER_WS_URL") or os.environ.get("COGAMES_ENGINE_WS_URL")
    if not url:
        sys.exit(f"A game starts this policy. Try: sandlot run-episode GAME py:{sys.argv[0]}")
    if "SANDLOT_SHARING" in os.environ:
        url += "&shares=1"
    try:
        from websockets.exceptions import ConnectionClosed
        from websockets.sync.client import connect
    except ImportError:
        sys.exit(f"This policy needs websockets 12 or later: {sys.executable} -m pip install websockets")
    with connect(url, compression=None, max_size=None) as socket:
        try:
            for message in socket:
                reply = process.reply(message if isinstance(message, str) else message.decode())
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


def load(file: str, name: str) -> Process:
    """The policy of this name in a file."""
    module = import_file(file)
    if not hasattr(module, name):
        sys.exit(f"{file} has no `{name}`; define {name}(ask, state, dice), or write py:{file}:NAME")
    return Process(getattr(module, name), _batch_version(module, name))


def play_file(file: str, name: str) -> None:
    """Plays `py:FILE`. The sandlot executable holds the socket, so no package is needed."""
    sys.argv[:] = [file]
    try:
        process = load(file, name)
    except ModuleNotFoundError:
        traceback.print_exc()
        sys.exit(f"This ran in {sys.executable}. Activate your environment, or set SANDLOT_PYTHON.")
    command, pipe = [os.environ["SANDLOT_EXECUTABLE"], "forward"], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, encoding="utf-8") as game:
        for message in game.stdout or ():
            print(process.reply(message), file=game.stdin, flush=True)
    sys.exit(game.returncode)
