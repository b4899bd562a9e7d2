"""`openspiel:NAME`, held against OpenSpiel itself."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import open_spiel.python.games  # noqa: F401 (this registers the games that are written in Python)
import pyspiel
from conftest import SANDLOT

REASONS = ("is a mean-field game", "does not list its actions", "takes no seed")


def loads(name):
    try:
        pyspiel.load_game(name)
    except Exception:  # noqa: BLE001 (it fails in several ways)
        return False
    return True


def states(results):
    """Plays an episode's moves in OpenSpiel, and yields the state before each and after the last."""
    state = pyspiel.load_game(results["openspiel"]["game"]).new_initial_state()
    for move in results["openspiel"]["moves"]:
        yield state, move
        state.apply_actions(move) if isinstance(move, list) else state.apply_action(move)
    yield state, None


def check(replay):
    """The replay's decisions are the moves that OpenSpiel is given, and give the same returns."""
    decided = []
    for state, move in states(replay["results"]):
        if state.is_simultaneous_node():
            decided += [(slot, one) for slot, one in enumerate(move) if state.legal_actions(slot)]
        elif state.current_player() >= 0:
            decided.append((state.current_player(), move))
    assert state.is_terminal() and list(state.returns()) == replay["results"]["scores"], replay["game"]
    assert decided == [(it["slot"], it["action"]["action"]) for it in replay["decisions"]], replay["game"]


def test_every_game_plays_as_in_openspiel_or_is_refused_with_the_reason(sandbox, capsys):
    def play(name):
        line = f"run-episode openspiel:{name} random --seed 7 --runtime embedded -o {name}"
        command = [SANDLOT, *line.split()]
        return subprocess.run(
            command, check=False, cwd=sandbox.folder, env=sandbox.env, capture_output=True, text=True
        )

    names = list(filter(loads, pyspiel.registered_names()))
    with ThreadPoolExecutor(2) as pool:
        ran = dict(zip(names, pool.map(play, names), strict=True))
    refused = {name: done.stderr for name, done in ran.items() if done.returncode}
    assert {name: why for name, why in refused.items() if not any(it in why for it in REASONS)} == {}
    for name in ran.keys() - refused.keys():
        check(json.loads((sandbox.folder / name / "replay").read_text()))
    with capsys.disabled():
        print(
            f"\nOpenSpiel: {len(ran) - len(refused)} games played, {len(refused)} refused: {', '.join(refused)}"
        )
    assert len(ran) - len(refused) >= 100


def test_a_slot_is_sent_its_own_information_state_and_a_spectator_nothing(sandbox):
    sandbox.run("run-episode 'openspiel:leduc_poker(players=3)' random --seed 2 --trace -o out")
    replay = json.loads((sandbox.folder / "out/replay").read_text())
    expected = {slot: [] for slot in range(3)}
    for state, _ in states(replay["results"]):
        if state.current_player() >= 0:
            expected[state.current_player()].append({"information_state": state.information_state_string()})
    for slot, views in expected.items():
        lines = (sandbox.folder / f"out/trace_{slot}.jsonl").read_text().splitlines()
        frames = [json.loads(line)["frame"] for line in lines]
        assert views and [frame["state"] for frame in frames if frame["type"] == "observation"] == views
    assert not any(step["state"] for step in replay["steps"][:-1])
