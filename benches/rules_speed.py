"""Games on the SDK beside their peers, taking turns in one run. `benches/rules` runs this."""

import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import kaggle_environments
import pyspiel
from side_by_side import main, medians, target

import sandlot

EXAMPLES = Path(__file__).parents[1] / "examples"
CONNECT_FOUR = f"bin:{EXAMPLES}/connect-four/target/release/connect-four"
KUHN = f"py:{EXAMPLES}/kuhn-poker/kuhn.py"


def moves_of_connect_four() -> float:
    """Neither side counts its moves, so both are given the mean length of a random game."""
    dice, game, lengths = random.Random(1), pyspiel.load_game("connect_four"), []
    for _ in range(20_000):
        state = game.new_initial_state()
        while not state.is_terminal():
            state.apply_action(dice.choice(state.legal_actions()))
        lengths.append(len(state.history()))
    ours = sandlot.run(CONNECT_FOUR, "random", 2000, seed=1, progress=False)
    replays = Path(ours.output).glob("*/replay")
    our_mean = statistics.mean(len(json.loads(replay.read_text())["decisions"]) for replay in replays)
    mean = statistics.mean(lengths)
    assert abs(our_mean - mean) < 0.6, (our_mean, mean)
    return mean


def connect_four() -> None:
    moves = moves_of_connect_four()

    def embedded(episodes: int = 1_000_000) -> float:
        """The whole command, with its start and its line in the journal for each episode."""
        flags = f"random --runtime embedded -n {episodes} --seed 1 --keep none --jobs 1 --json"
        with tempfile.TemporaryDirectory() as output:
            command = [
                sys.executable,
                "-m",
                "sandlot",
                "run-episode",
                CONNECT_FOUR,
                *flags.split(),
                "-o",
                output,
            ]
            began = time.perf_counter()
            printed = subprocess.run(command, check=True, capture_output=True).stdout
            seconds = time.perf_counter() - began
        assert json.loads(printed)["completed"] == episodes
        return episodes * moves / seconds

    def rollouts(episodes: int = 200_000) -> float:
        """Python reaches the evaluator through a search. Its one simulation evaluates the empty board."""
        game = pyspiel.load_game("connect_four")
        search = pyspiel.MCTSBot(
            game, pyspiel.RandomRolloutEvaluator(episodes, 1), 2, 1, 100, False, 1, False
        )
        began = time.perf_counter()
        root = search.mcts_search(game.new_initial_state())
        seconds = time.perf_counter() - began
        # The first to move wins about 55.6% of random games, and the second 44.2%.
        assert root.explore_count == 1 and abs(root.total_reward - 0.114) < 0.02
        return episodes * moves / seconds

    ours, theirs = medians({"moves, embedded": embedded, "moves of OpenSpiel's rollouts in C++": rollouts})
    target("embedded against OpenSpiel", ours / theirs, ours / theirs >= 2, "2")


def kuhn() -> None:
    decisions = 0

    def decide(ask: str, state: Any, dice: random.Random, legal: list[dict[str, Any]]) -> dict[str, Any]:
        nonlocal decisions
        decisions += 1
        return dice.choice(legal)

    def in_process(episodes: int = 20_000) -> float:
        before, began = decisions, time.perf_counter()
        summary = sandlot.run(KUHN, decide, episodes, seed=1, keep="none", progress=False)
        seconds = time.perf_counter() - began
        assert (summary.completed, summary.runtime) == (episodes, "embedded")
        return (decisions - before) / seconds

    def connectx(episodes: int = 100) -> float:
        env = kaggle_environments.make("connectx")
        began = time.perf_counter()
        moves = sum(len(env.run(["random", "random"])) - 1 for _ in range(episodes))
        return moves / (time.perf_counter() - began)

    ours, theirs = medians(
        {"decisions of functions, in process": in_process, "decisions of ConnectX": connectx}
    )
    target("Kuhn poker against ConnectX", ours / theirs, ours / theirs >= 10, "10")


if __name__ == "__main__":
    main(connect_four, kuhn)
