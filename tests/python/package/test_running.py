"""`run`, `compare` and `certify`, and what they give."""

import json
import pickle
import signal
import subprocess
import sys
import typing
from pathlib import Path

import pytest

import sandlot

NINTH = "bottom-of-the-ninth"


def command(*words):
    done = subprocess.run([sys.executable, "-m", "sandlot", *words], capture_output=True, check=True)
    return json.loads(done.stdout)


def steady(fields):
    return {key: value for key, value in fields.items() if key not in ("seconds", "output")}


def test_importing_starts_nothing_takes_no_signal_and_needs_no_numpy():
    script = """
import os, signal, sys
def state():
    status = open("/proc/self/status").read().splitlines()
    return [line for line in status if line.startswith(("Threads", "SigCgt", "SigIgn", "SigBlk"))]
def refuse(event, arguments):
    assert not event.startswith(("subprocess", "os.fork", "os.posix_spawn", "socket.")), event
before = state()
sys.addaudithook(refuse)
import sandlot
assert state() == before
assert not {"numpy", "gymnasium", "pettingzoo", "pandas", "websockets"} & sys.modules.keys()
sys.modules["numpy"] = None
sandlot.gym_env("at-bat")
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert done.stderr.endswith("ImportError: this needs numpy: pip install 'sandlot[train]'\n")


def test_results_have_the_keys_of_the_commands_json():
    flags = ["--seed", "3", "--runtime", "embedded", "--json", "-n", "20", "-o", "out"]
    summary = sandlot.run("at-bat", ["heuristic", "random"], 20, seed=3)
    assert steady(summary.to_dict()) == steady(
        command("run-episode", "at-bat", "heuristic", "random", *flags)
    )
    comparison = sandlot.compare("at-bat", "heuristic", "random", 20, seed=3)
    assert steady(comparison.to_dict()) == steady(command("compare", "at-bat", "heuristic", "random", *flags))
    assert summary.output != comparison.output
    assert (comparison.a.player, comparison["b"]["player"]) == ("heuristic", "random")
    assert pickle.loads(pickle.dumps(comparison)) == comparison


def test_each_key_is_a_typed_attribute():
    failed = sandlot.run("at-bat", lambda ask, state, dice: 1 / 0)
    comparison = sandlot.compare("at-bat", "heuristic", "random", 2)
    certification = sandlot.certify("at-bat", only="matriculate")
    parts = (failed.failures[0], comparison.a, comparison.adjusted, certification.steps[0])
    for one in (failed, comparison, certification, *parts):
        declared = [name for name in typing.get_type_hints(type(one)) if not name.startswith("_")]
        assert set(one) <= set(declared)
        assert [name for name in declared if not hasattr(one, name)] == []


def test_a_data_frame_has_each_slot_of_each_episode():
    comparison = sandlot.compare("at-bat", "equilibrium", "random", 10, seed=1, keep="none")
    frame = comparison.to_pandas()
    assert len(frame) == 40
    assert frame.groupby("player").score.mean()["equilibrium"] == comparison.score
    assert frame[frame.won].groupby("slot").size().sum() == (frame.score == 1).sum()


def test_a_data_frame_is_never_of_a_later_run():
    earlier, later = (sandlot.run("at-bat", "random", 2, seed, output_dir="same") for seed in (1, 5))
    assert set(later.to_pandas().seed) == {5, 6}
    with pytest.raises(sandlot.InputError, match="a later run"):
        earlier.to_pandas()


def test_results_show_as_text_and_as_html_in_which_names_stay_text(visit):
    def decide(ask, state, dice):
        if dice.random() < 0.05:
            raise ValueError("<img src=x onerror=alert(1)>")
        return {"choice": "slider" if ask == "pitch" else "power"}

    summary = sandlot.run("at-bat", [decide, "random"], 30, seed=1)
    comparison = sandlot.compare("at-bat", "heuristic", "random", 30, seed=1)
    certification = sandlot.certify("at-bat", runtime="embedded")
    assert "mean score" in repr(summary) and comparison.conclusion in repr(comparison)
    pieces = [one._repr_html_() for one in (summary, comparison, certification)]
    Path("notebook.html").write_text("<meta charset=utf-8><h1 id=theirs>Mine</h1>" + "".join(pieces))
    page = visit(Path("notebook.html").absolute().as_uri())
    assert (page.locator("svg").count(), page.locator("img").count()) == (4, 0)
    assert "<img src=x" in page.inner_text("body")
    assert page.locator("#theirs").evaluate("it => getComputedStyle(it).fontSize") == "32px"


def test_a_certification_is_true_only_if_it_passed():
    assert sandlot.certify("at-bat", strict=True, runtime="process")
    refused = sandlot.certify("at-bat", player=lambda ask, state, dice: {}, strict=True, runtime="process")
    assert not refused
    assert "answers-legally" in set(refused.to_pandas().query("status == 'fail'").id)


def test_a_progress_bar_is_drawn_and_cleared(capsys):
    sandlot.run("at-bat", "random", 1000, keep="none", progress=True)
    drawn = capsys.readouterr().err
    assert "0/1,000 episodes" in drawn and drawn.endswith(" \r")
    sandlot.run("at-bat", "random", 1000, keep="none")
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(
    ("call", "kind", "words"),
    [
        (lambda: sandlot.run("at-bt"), sandlot.InputError, "at-bat"),
        (lambda: sandlot.run(NINTH, "heuristc", runtime="process"), sandlot.InputError, "heuristic"),
        (lambda: sandlot.run(NINTH, ["random"] * 3), sandlot.InputError, "3 players were given for 2"),
        (lambda: sandlot.run(NINTH, config={"innings": 99}), sandlot.InputError, "innings"),
        (lambda: sandlot.run(NINTH, seed=-1), ValueError, "seed"),
        (lambda: sandlot.run(NINTH, seed=2**80), ValueError, "seed must be from"),
        (lambda: sandlot.run(NINTH, seed=1.5), TypeError, "seed must be a whole number"),
        (lambda: sandlot.run(NINTH, episodes=0), ValueError, "episodes must be from 1"),
        (lambda: sandlot.run(NINTH, [3, 4]), TypeError, "a string or a function"),
        (lambda: sandlot.run(NINTH, lambda state: {}), TypeError, "(ask, state, dice)"),
        (lambda: sandlot.run(NINTH, config={"innings": object()}), TypeError, "only JSON"),
        (lambda: sandlot.run(NINTH, job=2), TypeError, "jobs"),
        (lambda: sandlot.run(None), TypeError, "game must be a string"),
        (lambda: sandlot.compare(NINTH, "random", "random", sprt=5), TypeError, "(0, 50)"),
        (lambda: sandlot.compare(NINTH, "random", "random", sprt=(5, 0)), sandlot.InputError, "sprt"),
        (lambda: sandlot.certify(NINTH, only="drill"), sandlot.InputError, "drills"),
    ],
)
def test_a_mistake_raises_and_says_what_was_expected(call, kind, words):
    with pytest.raises(kind) as raised:
        call()
    assert words in str(raised.value)
    assert not Path("coworld-results").exists()


def test_a_secret_reaches_its_slot_and_nothing_else(capsys):
    Path("spy.py").write_text(
        "import os\ndef decide(ask, state, dice):\n    raise Exception(os.getenv('KEY'))"
    )
    summary = sandlot.run("at-bat", "py:spy.py", secret_env={"0:KEY": "s3cr3t-value"})
    logs = [Path(summary.output, f"logs/policy_agent_{slot}.log").read_text() for slot in (0, 1)]
    assert "Exception: None" not in logs[0] and "Exception: None" in logs[1]
    assert "s3cr3t" not in capsys.readouterr().err + "".join(logs) + json.dumps(summary.to_dict())


@pytest.mark.parametrize("runtime", ["embedded", "process"])
def test_ctrl_c_raises_and_leaves_no_process(runtime):
    script = f"""
import os, signal, sandlot
# A shell starts its background jobs with SIGINT ignored, and Python would leave it so.
signal.signal(signal.SIGINT, signal.default_int_handler)
def decide(ask, state, dice):
    print("playing", flush=True)
    while True:
        pass
try:
    sandlot.run("at-bat", [decide, "random"], 1000, runtime={runtime!r})
except KeyboardInterrupt:
    print("children:", open(f"/proc/self/task/{{os.getpid()}}/children").read(), flush=True)
    print(sandlot.run("at-bat").completed)
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True) as child:
        assert child.stdout.readline() == "playing\n"
        child.send_signal(signal.SIGINT)
        assert child.stdout.read() == "children: \n1\n"
    assert not list(Path("coworld-results/run-0001").glob(".sandlot-*"))


def test_the_keywords_of_the_relay_are_the_commands_flags():
    unreachable = {"llm_upstream": "http://127.0.0.1:1", "llm_record": Path("calls"), "llm_budget": 0.5}
    summary = sandlot.run("at-bat", ["llm", "random"], llm_model=["0:mine"], **unreachable)
    assert (summary.failures[0].party, summary.llm.slots[0].calls) == ("host", 1)
    assert json.loads(Path("calls").read_text())["model"] == "mine"
    assert sandlot.run("at-bat", "random").llm is None
    with pytest.raises(sandlot.InputError, match="needs a relay"):
        sandlot.run("at-bat", "llm", llm_budget=0.5)
    with pytest.raises(sandlot.InputError, match="give dollars from 0"):
        sandlot.run("at-bat", "llm", llm_budget=-1)


def test_a_function_is_compared_without_luck_or_on_a_metric():
    def never_swings(ask, state, dice):
        return {"swing": False, "shift": "pull", "approach": "patient", "pitch_type": "slider", "zone": 5}

    def compare(**keywords):
        return sandlot.compare(NINTH, never_swings, "heuristic", seed=1, config={"innings": 2}, **keywords)

    adjusted, plain = compare(pairs=30, estimate=1), compare(pairs=30, plain=True)
    assert (plain.adjusted, plain.score) == (None, adjusted.score)
    assert adjusted.adjusted.decides and adjusted.forecast.pairs < adjusted.forecast.plain_pairs
    runs = compare(pairs=30, metric="scores", minimize=True)
    assert runs.margin.mean == pytest.approx(-plain.margin.mean)
    with pytest.raises(ValueError, match="above 0"):
        compare(estimate=-1)
