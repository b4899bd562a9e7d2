"""Turns two faults in a game's rules into exceptions, so that they come with a traceback."""

from __future__ import annotations

import contextlib
import ctypes
import itertools
import random
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from typing import Any

# Looks are counted, and not time, so that a machine that was asleep finds no fault.
_LOOKS = 40
_SECONDS_BETWEEN_LOOKS = 0.25
_NUMPYS_OWN = ("choice", "normal", "permutation", "rand", "randint", "randn", "random", "shuffle", "uniform")


class EndlessLoop(BaseException):
    """It is no Exception, so that the loop cannot catch it by accident."""

    def __str__(self) -> str:
        return f"one call has taken {_LOOKS * _SECONDS_BETWEEN_LOOKS:.0f} s"


class ChanceOutsideDice(BaseException):
    def __str__(self) -> str:
        return "take all chance from `dice`, so that a seed repeats its episode"


class Calls:
    """Which call of the rules is running. The guards act only during one."""

    thread: int | None = None
    count = 0


@contextlib.contextmanager
def guarding() -> Iterator[None]:
    """Guards the rules until the block ends, and leaves the interpreter as it was."""
    done = threading.Event()
    threading.Thread(target=_watch, args=(done,), daemon=True).start()
    with contextlib.ExitStack() as stack:
        stack.callback(done.set)
        _forbid_other_chance(stack)
        yield


def _watch(done: threading.Event) -> None:
    count, looks = 0, 0
    while not done.wait(_SECONDS_BETWEEN_LOOKS):
        thread = Calls.thread
        looks = looks + 1 if thread is not None and count == Calls.count else 0
        count = Calls.count
        if looks == _LOOKS and thread is not None and not _is_in_a_debugger(thread):
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(EndlessLoop))


def _is_in_a_debugger(thread: int) -> bool:
    return any(name == "bdb" or "pydev" in name for name in _modules_at_work(thread))


def _is_importing() -> bool:
    """A module that the rules import may set up a generator of its own, and never use it."""
    modules = _modules_at_work(threading.get_ident())
    of_the_rules = itertools.takewhile(lambda name: not name.endswith("sandlot._rules"), modules)
    return any("importlib" in name for name in of_the_rules)


def _modules_at_work(thread: int) -> Iterator[str]:
    frames = traceback.walk_stack(sys._current_frames()[thread])
    return (str(frame.f_globals.get("__name__")) for frame, _ in frames)


def _forbid_other_chance(stack: contextlib.ExitStack) -> None:
    def forbid(owner: Any, name: str, applies: Callable[..., bool] = lambda *_, **__: True) -> None:
        original = getattr(owner, name)

        def guarded(*arguments: Any, **keywords: Any) -> Any:
            if (
                Calls.thread == threading.get_ident()
                and applies(*arguments, **keywords)
                and not _is_importing()
            ):
                raise ChanceOutsideDice
            return original(*arguments, **keywords)

        if name in vars(owner):
            stack.callback(setattr, owner, name, original)
        else:
            stack.callback(delattr, owner, name)
        setattr(owner, name, guarded)

    # All functions of `random` come down to these two, also one that was imported by its name.
    for owner in (random, vars(random)["_inst"]):
        forbid(owner, "random")
        forbid(owner, "getrandbits")
    # Its `getrandbits` stays, since NumPy calls that even for a generator that it then seeds.
    forbid(random.SystemRandom, "random")
    forbid(random.SystemRandom, "_randbelow")
    forbid(random.Random, "seed", lambda _, a=None, version=2: a is None)
    if "numpy" in sys.modules:
        numpy_random = sys.modules["numpy"].random
        seeded_in_call = None

        def seeds_at_random(seed: Any = None) -> bool:
            nonlocal seeded_in_call
            seeded_in_call = Calls.count
            return seed is None

        # NumPy's shared generator repeats if the call that uses it has seeded it, as some libraries do.
        forbid(numpy_random, "seed", seeds_at_random)
        for name in _NUMPYS_OWN:
            forbid(numpy_random, name, lambda *_, **__: seeded_in_call != Calls.count)
        forbid(numpy_random, "default_rng", lambda seed=None: seed is None)
