"""The Python package beside its peers, taking turns in one run. `benches/python` runs this."""

import functools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import player
from pettingzoo.classic import connect_four_v3
from side_by_side import CORES, main, medians, target

import sandlot

NINTH = "bottom-of-the-ninth"
GAMES = 1024


def episodes(candidate: sandlot.Player, pairs: int, **options: Any) -> float:
    began = time.perf_counter()
    result = sandlot.compare(NINTH, candidate, "heuristic", pairs, seed=1, progress=False, **options)
    seconds = time.perf_counter() - began
    assert (result.pairs, result.a.fallbacks) == (pairs, 0)
    return 2 * pairs / seconds


def compare() -> None:
    in_process, over_a_socket, _ = medians(
        {
            "episodes in process": lambda: episodes(player.decide, 200),
            "episodes over a socket": lambda: episodes(f"cmd:{sys.executable} released_starter.py", 15),
            "episodes of py:FILE": lambda: episodes(f"py:{player.__file__}", 200),
        }
    )
    ratio = in_process / over_a_socket
    target("in process against a socket", ratio, ratio >= 30, "30")


def luck() -> None:
    """The variances come from one long run, and the times from rounds in which both ways take turns."""
    long = sandlot.compare(NINTH, player.decide, "heuristic", 5000, seed=1, keep="none", progress=False)
    assert long.adjusted and long.adjusted.interval and long.adjusted.variance_ratio
    low, high = long.adjusted.interval
    needed = 2 * long.pairs * ((high - low) / 2 / 0.01) ** 2
    ratio = long.adjusted.variance_ratio
    print(f"  episodes for ±1 point: {needed:,.0f}, and with the luck left in {needed * ratio:,.0f}")
    target("times fewer episodes", ratio, ratio >= 20, "20")
    pairs, file = round(needed / 2), f"py:{player.__file__}"
    for name, candidate in (("in process", player.decide), ("of py:FILE", file)):
        adjusted, plain = medians(
            {
                f"episodes {name}, adjusted": functools.partial(episodes, candidate, pairs),
                f"episodes {name}, plain": functools.partial(episodes, candidate, pairs, plain=True),
            }
        )
        target(f"time of an episode {name}", plain / adjusted, plain / adjusted <= 1.1, "1.1 at most")
    embedded: dict[str, Any] = {"pairs": 10_000, "keep": "none"}
    medians(
        {
            "embedded episodes, adjusted": functools.partial(episodes, "random", **embedded),
            "embedded episodes, plain": functools.partial(episodes, "random", plain=True, **embedded),
        }
    )


def solve() -> None:
    def solves(home: str) -> float:
        began = time.perf_counter()
        command = [sys.executable, "-m", "sandlot", "solve", NINTH]
        subprocess.run(command, check=True, capture_output=True, env=os.environ | {"SANDLOT_HOME": home})
        return 1 / (time.perf_counter() - began)

    afresh, _ = medians(
        {
            "solutions afresh": lambda: solves(tempfile.mkdtemp(dir=".")),
            "solutions from the cache": lambda: solves("home"),
        }
    )
    target("seconds for nine innings", 1 / afresh, 1 / afresh < 2, "2 at most")


def legal_at_random(masks: Any, sizes: list[int], dice: np.random.Generator) -> Any:
    draws = np.split(masks * dice.random(masks.shape, np.float32), np.cumsum(sizes)[:-1], axis=-1)
    return np.stack([head.argmax(axis=-1) for head in draws], axis=-1).squeeze()


def vector_steps(game: str, steps: int, threads: int = 1) -> float:
    """Legal actions are drawn outside the time, for the peer too."""
    games: Any = sandlot.vector_env(game, GAMES, threads=threads)
    sizes, dice, seconds = [len(it) for it in games.choices.values()], np.random.default_rng(0), 0.0
    _, infos = games.reset(seed=0)
    for _ in range(steps):
        actions = legal_at_random(infos["action_mask"], sizes, dice)
        began = time.perf_counter()
        *_, infos = games.step(actions)
        seconds += time.perf_counter() - began
    return steps * GAMES / seconds


def connect_four_steps() -> float:
    env, dice, seconds, steps = connect_four_v3.env(), np.random.default_rng(0), 0.0, 5000
    env.reset(seed=0)
    observation, *_ = env.last()
    for _ in range(steps):
        action = dice.choice(np.flatnonzero(observation["action_mask"]))
        began = time.perf_counter()
        env.step(action)
        observation, _, is_over, _, _ = env.last()
        if is_over:
            env.reset()
            observation, *_ = env.last()
        seconds += time.perf_counter() - began
    return steps / seconds


def on_all_cores(game: str, steps: int) -> float:
    os.sched_setaffinity(0, CORES)
    try:
        return vector_steps(game, steps, len(CORES))
    finally:
        os.sched_setaffinity(0, {min(CORES)})


def vector() -> None:
    ours, peer, *_ = medians(
        {
            f"steps of {NINTH}": lambda: vector_steps(NINTH, 2000),
            "steps of connect_four_v3": connect_four_steps,
            f"steps of {NINTH} on {len(CORES)} threads": lambda: on_all_cores(NINTH, 2000),
            "steps of at-bat": lambda: vector_steps("at-bat", 500),
            "steps of bot-arena": lambda: vector_steps("bot-arena", 5),
            f"steps of bot-arena on {len(CORES)} threads": lambda: on_all_cores("bot-arena", 5),
        }
    )
    target("million steps a second", ours / 1e6, ours >= 3e6, "3")
    target("against connect_four_v3", ours / peer, ours / peer >= 300, "300")


def single_steps(env: Any, actions: list[int]) -> float:
    began = time.perf_counter()
    env.reset(seed=0)
    for action in actions:
        _, _, terminated, truncated, _ = env.step(action)
        if terminated or truncated:
            env.reset()
    return len(actions) / (time.perf_counter() - began)


def gym() -> None:
    env, dice, legal = sandlot.gym_env(NINTH), np.random.default_rng(0), []
    # The same seed and actions play the same games, so legal ones can be drawn beforehand.
    env.reset(seed=0)
    for _ in range(200_000):
        legal.append(int(dice.choice(np.flatnonzero(env.action_masks()))))
        if env.step(legal[-1])[2]:
            env.reset()
    pole, pushes = gymnasium.make("CartPole-v1"), dice.integers(2, size=50_000).tolist()
    ours, peer, bare = medians(
        {
            "steps of gym_env": lambda: single_steps(env, legal),
            "steps of CartPole-v1": lambda: single_steps(pole, pushes),
            "steps of CartPole-v1 with no wrappers": lambda: single_steps(pole.unwrapped, pushes),
        }
    )
    target("against CartPole", ours / max(peer, bare), ours / max(peer, bare) >= 3, "3")


def resident_mebibytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


def memory() -> None:
    games: Any = sandlot.vector_env(NINTH, GAMES)
    env = sandlot.gym_env(NINTH)
    masks = games.reset(seed=0)[1]["action_mask"]
    # Made once, since the allocator may keep a list's 8 MB after it is freed.
    actions = [1, 14, 6, 38] * 250_000

    def a_million_in_a_vector() -> None:
        nonlocal masks
        for _ in range(1000):
            masks = games.step(masks.argmax(axis=1))[4]["action_mask"]

    def a_million_alone() -> None:
        single_steps(env, actions)

    for name, a_million in (("vector_env", a_million_in_a_vector), ("gym_env", a_million_alone)):
        a_million()
        before = resident_mebibytes()
        for _ in range(10):
            a_million()
        after = resident_mebibytes()
        print(f"  {name}: {before:.1f} MiB, and after 10 million more steps {after:.1f} MiB")
        target(f"{name}'s growth", after / before, after / before <= 1.02, "1.02 at most")


if __name__ == "__main__":
    main(compare, luck, solve, vector, gym, memory)
