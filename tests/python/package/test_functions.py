"""Functions as players."""

import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import sandlot

NINTH = "bottom-of-the-ninth"


def files(summary):
    return [Path(summary.output, name).read_bytes() for name in ("results.json", "replay")]


def test_a_function_gives_the_same_bytes_in_process_and_over_a_socket(game, short, starter, starter_file):
    def play(player, **options):
        return sandlot.run(game, ["heuristic", player], seed=11, config=short, **options)

    in_process, forwarded = play(starter), play(starter, runtime="process")
    assert (in_process.runtime, forwarded.runtime, in_process.fallbacks) == ("embedded", "process", [0, 0])
    assert files(in_process) == files(forwarded)
    assert files(in_process) == files(play(f"py:{starter_file}"))
    assert files(in_process) == files(play(f"cmd:{sys.executable} {starter_file}"))


def wayward(ask, state, dice, legal):
    """It is wrong in each way that a function can be."""
    action = {key: dice.choice(choices) for key, choices in legal.items()}
    mistakes = [None, [1], {}, {**action, "choice": float("nan")}, {"zone": np.int64(3), "choice": "\ud800"}]
    if dice.random() < 0.01:
        raise KeyError("wind")
    return dice.choice([action, action, *mistakes])


@pytest.mark.parametrize("game", [NINTH, "at-bat"])
def test_wrong_answers_and_exceptions_give_the_same_bytes_too(game):
    for seed in range(3):
        both = [sandlot.run(game, wayward, seed=seed, runtime=runtime) for runtime in ("embedded", "process")]
        assert files(both[0]) == files(both[1])
        assert both[0].failed == both[1].failed


def test_an_answer_that_is_too_long_for_a_socket_ends_the_slot_in_process_too():
    def decide(ask, state, dice):
        return {"choice": "slider", "taunt": "x" * 70_000}

    both = [sandlot.run("at-bat", [decide, "random"], runtime=runtime) for runtime in ("embedded", "process")]
    assert files(both[0]) == files(both[1])
    assert both[0].fallbacks_by_reason[0].disconnected > 0


@pytest.mark.parametrize("runtime", ["embedded", "process"])
def test_an_exception_is_the_slots_failure_and_the_batch_goes_on(capsys, runtime):
    calls = []

    def decide(ask, state, dice):
        calls.append(ask)
        return {"choice": "contact"} if len(calls) != 2 else state["wind"]

    summary = sandlot.run("at-bat", ["random", decide], 3, seed=41, keep="failed", runtime=runtime)
    (failure,) = summary.failures
    assert (summary.completed, failure.episode, failure.party, failure.slot) == (2, 1, "player", 1)
    shown = capsys.readouterr().err
    for words in ('state["wind"]', "KeyError: 'wind'", "`swing` (ask 2)", "seed=41"):
        assert words in shown
    assert "_player.py" not in shown
    assert "in decide" in Path(summary.output, "episode-0001", failure.log).read_text()
    assert not Path(summary.output, "episode-0002").exists()
    calls.clear()
    repeated = eval(failure.repeat, {"sandlot": sandlot, "decide": decide})
    assert (repeated.failed, repeated.first_seed, repeated.runtime) == (1, 41, runtime)


def test_the_call_that_repeats_a_failure_has_its_config_and_names_its_secrets():
    def decide(ask, state, dice):
        raise SystemExit("token-12345")

    options = {"env": {"1:MOOD": 'so "so"'}, "secret_env": {"1:KEY": "token-12345"}}
    (failure,) = sandlot.run(NINTH, [decide, "random"], config={"innings": 2}, **options).failures
    assert failure.repeat == (
        'sandlot.run("bottom-of-the-ninth", [decide, "random"], seed=1, config={"innings": 2}, '
        'env={"1:MOOD": "so \\"so\\""}, secret_env={"1:KEY": os.environ["KEY"]})'
    )
    assert "SystemExit" in failure.message and "token-12345" not in repr(failure)


def test_a_function_is_called_on_the_callers_thread_and_two_of_one_name_stay_apart():
    threads = set()

    def throwing(pitch):
        def decide(ask, state, dice, frame):
            threads.add(threading.get_ident())
            return {"choice": pitch if frame["slot"] == 0 else "contact"}

        return decide

    comparison = sandlot.compare("at-bat", throwing("curveball"), throwing("sinker"), 5)
    assert (comparison.a.player, comparison.b.player, comparison.score) == ("decide()", "decide_2()", 1.0)
    assert threads == {threading.get_ident()}


def test_a_breakpoint_stops_in_the_function_and_quitting_ends_the_run():
    script = """
import sandlot
def decide(ask, state, dice):
    breakpoint()
    return {"choice": "slider"}
sandlot.run("at-bat", [decide, "random"], 100)
"""
    typed = "p ask.upper()\nc\np state['pitch_number'] * 111\nq\n"
    done = subprocess.run(
        [sys.executable, "-c", script], input=typed, capture_output=True, text=True, check=False
    )
    assert "'PITCH'" in done.stdout and "222" in done.stdout
    assert done.stderr.endswith("BdbQuit\n")


def test_fallbacks_misspellings_and_slowness_are_each_said_once(capsys):
    def decide(ask, state, dice):
        time.sleep(0.002)
        return {"approach": "patient", "steel": True}

    summary = sandlot.run(NINTH, [decide, "random"], 2, config={"action_timeout_seconds": 0.001})
    said = capsys.readouterr().err
    for words in ("first fallback", "did you mean `steal`?", "took longer than"):
        assert said.count(words) == 1
    assert summary.fallbacks_by_reason[0].timeout == 0


def test_a_sequential_test_stops_calling_once_it_has_decided():
    def decide(ask, state, dice):
        return {"choice": "sinker" if ask == "pitch" else "take"}

    comparison = sandlot.compare("at-bat", decide, "equilibrium", 900, seed=1, sprt=(0, 100))
    assert comparison.finding in ("worse", "not_better")
    assert len(comparison.to_pandas()) < 400
