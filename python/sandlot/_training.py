"""The four kinds of training environment. They import NumPy and the rest only when they are called."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack

from ._extras import require
from ._named_game import AnyGame
from ._player import Decide

if TYPE_CHECKING:
    from gymnasium.vector import AutoresetMode

    from ._train.single import GymEnv
    from ._train.vector import BridgedVectorEnv, VectorEnv
    from ._train.zoo import ParallelEnv, TurnEnv


class EnvOptions(TypedDict, total=False):
    """The keywords that all training environments take.

    Attributes:
        variant: The variant whose config is played. Without it, `default` is.
        config: Values that replace the config's. A bridge takes `players`, and `actions` for the
            length of its longest list.
        reward: With "outcome" only the result pays. "shaped" adds each change in the standing.
        render_mode: With "ansi", `render()` gives the play-by-play.
    """

    variant: str | None
    config: Mapping[str, Any] | None
    reward: Literal["outcome", "shaped"]
    render_mode: Literal["ansi"] | None


def env(game: AnyGame, **options: Unpack[EnvOptions]) -> "TurnEnv":
    """A PettingZoo environment in which the agents act turn by turn.

    An observation has the keys "observation" and "action_mask". An action that the mask forbids
    plays the game's fallback, and sets "illegal_action" in the agent's info. Where a game asks
    several slots at once, none of them sees another's action until all have acted.

    Args:
        game: A bundled game; a subclass of `Game`, "py:FILE" or "openspiel:NAME"; or "bridge:COMMAND"
            for a game that speaks the JSONL bridge.
        options: See `EnvOptions`.
    """
    require("numpy", "gymnasium", "pettingzoo")
    from ._train.games import open_game
    from ._train.zoo import TurnEnv

    return TurnEnv(open_game(game, options))


def parallel_env(game: AnyGame, **options: Unpack[EnvOptions]) -> "ParallelEnv":
    """A PettingZoo environment in which all agents act at once. It takes what `env` takes.

    An agent that the game does not ask in this step may only wait, which is action 0.
    """
    require("numpy", "gymnasium", "pettingzoo")
    from ._train.games import open_game
    from ._train.zoo import ParallelEnv

    return ParallelEnv(open_game(game, options))


def gym_env(
    game: AnyGame, opponent: str | Decide = "heuristic", slot: int = 0, **options: Unpack[EnvOptions]
) -> "GymEnv":
    """A Gymnasium environment for one slot. A step lasts until that slot is asked again.

    The mask is in `info["action_mask"]` and in `action_masks()`. An action that it forbids plays
    the game's fallback, and sets `info["illegal_action"]`. `reset(seed=N)` starts the episode that
    `sandlot run-episode --seed N` plays.

    Args:
        game: As for `env`.
        opponent: Who plays the other slots: a pure bundled policy, or a function
            `decide(ask, state, dice)`. For a bridge, "heuristic" is its teacher, and for rules in
            Python it is "random".
        slot: The learner's.
        options: See `EnvOptions`.
    """
    require("numpy", "gymnasium")
    from ._train.games import open_game
    from ._train.single import GymEnv

    return GymEnv(open_game(game, options), opponent, slot)


def vector_env(
    game: AnyGame,
    num_envs: int,
    opponent: str | Decide = "heuristic",
    slot: int | Sequence[int] = 0,
    *,
    threads: int = 1,
    autoreset_mode: "AutoresetMode | str" = "NextStep",
    **options: Unpack[EnvOptions],
) -> "VectorEnv | BridgedVectorEnv":
    """Many games of `gym_env` as one Gymnasium `VectorEnv`, stepped in Rust without the GIL.

    `reset(seed=N)` gives the games the seeds N, N + 1 and so on. The results do not depend on
    `threads`. The games of a bridge, and of rules in Python, are stepped one after another.

    Args:
        game: As for `env`.
        num_envs: How many games, up to 65,536.
        opponent: As for `gym_env`. A function is called with the GIL, on the caller's thread.
        slot: The learner's; or several, which the games take in turn.
        threads: How many threads step the games.
        autoreset_mode: When a game that has ended starts again, as Gymnasium defines it.
        options: See `EnvOptions`.
    """
    require("numpy", "gymnasium")
    from ._train.games import open_game
    from ._train.vector import make

    return make(open_game(game, options), num_envs, opponent, slot, threads, autoreset_mode)
