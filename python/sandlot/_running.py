"""`run`, `compare` and `certify`."""

import math
import numbers
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict, Unpack

from . import _checks
from ._checks import StrPath
from ._functions import Functions, Player
from ._named_game import AnyGame
from ._results import Certification, Comparison, Summary
from ._session import perform

_MOST_EPISODES = 2**32


class Options(TypedDict, total=False):
    """The further keywords of `run`, `compare` and `certify`.

    Attributes:
        runtime: Where episodes run. Without it, a bundled game or rules in Python, with functions
            and pure policies, are played in this process.
        output_dir: Where the files go. Without it, each call gets a new folder.
        keep: Which episodes keep their files: "all", "failed" or "none".
        jobs: How many episodes to play at once. With a function it is always one.
        sharing: With False, each episode gets fresh processes, even if its players can play many in one.
        timeout_seconds: The limit for a game's start, and for a game. In this process there is none.
        env: Variables for the players that are programs, and not for functions. A key such as
            "0:NAME" is for one slot.
        secret_env: The same for secrets, which are masked in all output.
        progress: Whether to show a progress bar. Without it, terminals and notebooks get one.
        llm_upstream: With this or `llm_replay`, the game and the players that are programs get a relay
            to language models. This keyword, `use_llm` and the others that start with `llm_` are the
            command's flags of the same names. A list repeats a flag.
    """

    runtime: Literal["embedded", "process", "docker"] | None
    output_dir: StrPath | None
    keep: Literal["all", "failed", "none"]
    jobs: int | None
    sharing: bool
    timeout_seconds: float | None
    env: Mapping[str, str] | None
    secret_env: Mapping[str, str] | None
    progress: bool | None
    use_llm: bool
    llm_upstream: str | None
    llm_api: Literal["openai", "anthropic"] | None
    llm_api_key_env: str | None
    llm_model: str | list[str] | None
    llm_price: str | list[str] | None
    llm_budget: float | None
    llm_episode_budget: float | None
    llm_slot_budget: float | None
    llm_rate: int | None
    llm_record: StrPath | None
    llm_replay: StrPath | None
    llm_prompt: StrPath | list[StrPath] | None


def run(
    game: AnyGame,
    players: Player | Sequence[Player] = (),
    episodes: int = 1,
    seed: int | None = None,
    variant: str | None = None,
    config: Mapping[str, Any] | None = None,
    **options: Unpack[Options],
) -> Summary:
    """Plays episodes, as `sandlot run-episode` does.

    A function at a bundled game, or at rules in Python, is called in this process and on this thread,
    with no deadline, so a breakpoint in it works. An exception in it fails its slot for that episode:
    it is shown, and listed in the result's `failures`.

    Args:
        game: The name of a bundled game, a manifest, a built project's folder, a subclass of `Game`,
            or rules such as "py:nim.py" and "openspiel:chess".
        players: One for each slot, or one for all. Each is a function `decide(ask, state, dice)`, or
            a string such as "heuristic", "py:bot.py", "cmd:./bot" or "bot:dev". With none, the
            manifest's own play.
        episodes: How many to play.
        seed: The first episode's seed. Each later one adds 1.
        variant: The variant whose config is played. Without it, the certification fixture's is.
        config: Values that replace the config's.
        options: See `Options`.

    Raises:
        InputError: The game, a player or the config is wrong.
        MachineError: This machine cannot play it.
    """
    functions = Functions(game)
    listed = players if isinstance(players, Sequence) and not isinstance(players, str) else [players]
    task = {
        "players": [functions.describe(player) for player in listed],
        "episodes": _checks.whole("episodes", episodes, 1, _MOST_EPISODES),
    }
    return Summary(_perform({"run": task}, seed, variant, config, options, functions))


def compare(
    game: AnyGame,
    a: Player,
    b: Player,
    pairs: int = 200,
    seed: int | None = None,
    sprt: tuple[float, float] | None = None,
    variant: str | None = None,
    config: Mapping[str, Any] | None = None,
    *,
    opponent: Player | None = None,
    team: Sequence[int] = (),
    plain: bool = False,
    metric: str | None = None,
    minimize: bool = False,
    estimate: float | None = None,
    **options: Unpack[Options],
) -> Comparison:
    """Finds out whether `a` is better than `b`, as `sandlot compare` does.

    Args:
        game: As for `run`.
        a: The candidate, which is any player that `run` takes.
        b: The baseline.
        pairs: How many pairs of episodes to play at most; for a game without two sides, blocks.
        seed: The first pair's seed.
        sprt: Two gaps in normalized Elo, such as (0, 50). It stops once the data choose between them.
        variant: The variant whose config is played. Without it, `default` is.
        config: Values that replace the config's.
        opponent: For blocks, the player in the other slots.
        team: The slots of one side, in a game of two teams.
        plain: Judge by the results as they are, and do not take the luck out.
        metric: A number of the results, such as "scores", which is compared in place of the points.
        minimize: Less of the metric is better.
        estimate: A gap, in points out of 100 or in the margin. The result's `forecast` then says how
            many pairs it takes to find that, and how long.
        options: See `Options`.

    Raises:
        InputError: The game, a player or the config is wrong.
        MachineError: This machine cannot play it.
    """
    functions = Functions(game)
    task = {
        "a": functions.describe(a),
        "b": functions.describe(b),
        "pairs": _checks.whole("pairs", pairs, 1, _MOST_EPISODES),
        "sprt": None if sprt is None else _two_gaps(sprt),
        "opponent": None if opponent is None else functions.describe(opponent),
        "team": [_checks.whole("a slot of team", slot, 0, _MOST_EPISODES) for slot in team],
        "plain": bool(plain),
        "metric": metric,
        "minimize": bool(minimize),
        "estimate": None if estimate is None else _gap(estimate),
    }
    if not isinstance(metric, str | None):
        raise TypeError(f'metric must name a field of the results, such as "scores", not {metric!r}')
    if minimize and metric is None:
        raise ValueError("minimize needs a metric")
    return Comparison(_perform({"compare": task}, seed, variant, config, options, functions))


def certify(
    manifest: AnyGame,
    *,
    player: Player | None = None,
    strict: bool = False,
    only: str | Sequence[str] = (),
    **options: Unpack[Options],
) -> Certification:
    """Says whether a game is fit to host, or a player fit to play it, as `sandlot certify` does.

    Args:
        manifest: As `game` is for `run`.
        player: A player to certify, in place of the game.
        strict: Fail on warnings too, and on steps that could not be run to their end.
        only: Run only these steps, and what they need.
        options: See `Options`.

    Raises:
        InputError: The manifest cannot be found, or an argument is wrong.
        MachineError: This machine cannot play it.
    """
    functions = Functions(manifest)
    task = {
        "player": None if player is None else functions.describe(player),
        "strict": bool(strict),
        "only": [_checks.text("a step", step) for step in ([only] if isinstance(only, str) else only)],
    }
    return Certification(_perform({"certify": task}, None, None, None, options, functions))


def describe(game: AnyGame, variant: str | None, config: Mapping[str, Any] | None) -> dict[str, Any]:
    """The name of the game that `game` stands for, and its whole config."""
    return _perform("describe", None, variant, config, {"progress": False}, Functions(game))


def _perform(
    task: object,
    seed: int | None,
    variant: str | None,
    config: Mapping[str, Any] | None,
    options: Options,
    functions: Functions,
) -> dict[str, Any]:
    _checks.keywords(options, Options)
    timeout = options.get("timeout_seconds")
    if timeout is not None and not (_is_a_number(timeout) and timeout >= 1):
        raise ValueError(f"timeout_seconds must be a number from 1, not {timeout!r}")
    sharing = options.get("sharing", True)
    if not isinstance(sharing, bool):
        raise TypeError(f"sharing must be True or False, not {sharing!r}")
    request = {
        "task": task,
        "game": functions.game.name,
        "holds_the_game": functions.game.is_a_class,
        "seed": _checks.whole_or_none("seed", seed, -(2**63), 2**64 - 1),
        "variant": _checks.text_or_none("variant", variant),
        "config": _checks.config(config),
        "runtime": _checks.one_of("runtime", options.get("runtime"), None, "embedded", "process", "docker"),
        "output_dir": _checks.text_or_none("output_dir", options.get("output_dir")),
        "keep": _checks.one_of("keep", options.get("keep", "all"), "all", "failed", "none").title(),
        "jobs": _checks.whole_or_none("jobs", options.get("jobs"), 1, 1024),
        "sharing": sharing,
        "timeout_seconds": timeout and float(timeout),
        "env": _checks.variables("env", options.get("env")),
        "secret_env": _checks.variables("secret_env", options.get("secret_env")),
        "llm": _relay_flags(options),
    }
    return perform(request, functions, options.get("progress"))


def _relay_flags(options: Options) -> list[str]:
    flags = ["--use-llm"] if options.get("use_llm") else []
    for keyword, given in options.items():
        if keyword.startswith("llm_") and given is not None:
            for value in given if isinstance(given, list) else [given]:
                word = str(value) if _is_a_number(value) else _checks.text(keyword, value)
                flags.append(f"--{keyword.replace('_', '-')}={word}")
    return flags


def _is_a_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and math.isfinite(value)


def _two_gaps(sprt: Any) -> list[float]:
    if not isinstance(sprt, Sequence) or len(sprt) != 2 or not all(map(_is_a_number, sprt)):
        raise TypeError(f"sprt must be two numbers such as (0, 50), not {sprt!r}")
    return [float(gap) for gap in sprt]


def _gap(estimate: Any) -> float:
    if not _is_a_number(estimate) or estimate <= 0:
        raise ValueError(f"estimate must be a number above 0, not {estimate!r}")
    return float(estimate)
