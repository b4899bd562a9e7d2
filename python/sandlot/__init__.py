"""Runs games between programs, compares policies, and trains them.

A policy is a function:

    import sandlot

    def decide(ask, state, dice):
        return {"choice": "fastball" if ask == "pitch" else "contact"}

    print(sandlot.compare("at-bat", decide, "heuristic"))

A game is a subclass of `Game`. Importing this starts nothing and takes over no signal. Training needs `sandlot[train]`.
"""

from ._encoder import Encoder, array_batch_policy, array_policy
from ._errors import BridgeError, InputError, MachineError, RulesError, SandlotError
from ._functions import Player
from ._game import Dice, Game
from ._native import VERSION as _VERSION
from ._player import Decide, DecideBatch, play
from ._results import Adjusted, Certification, Comparison, Failure, Fields, Side, Step, Summary
from ._running import Options, certify, compare, run
from ._training import EnvOptions, env, gym_env, parallel_env, vector_env

__version__: str = _VERSION

__all__ = [
    "Adjusted",
    "BridgeError",
    "Certification",
    "Comparison",
    "Decide",
    "DecideBatch",
    "Dice",
    "Encoder",
    "EnvOptions",
    "Failure",
    "Fields",
    "Game",
    "InputError",
    "MachineError",
    "Options",
    "Player",
    "RulesError",
    "SandlotError",
    "Side",
    "Step",
    "Summary",
    "array_batch_policy",
    "array_policy",
    "certify",
    "compare",
    "env",
    "gym_env",
    "parallel_env",
    "play",
    "run",
    "vector_env",
]
