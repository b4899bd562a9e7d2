"""`bridge:COMMAND`, on `sandlot bridge` and on a bridge like other people's."""

import os
import select
import sys
from pathlib import Path

import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test, seed_test

import sandlot

PEBBLES = f"bridge:{sys.executable} {Path(__file__).with_name('pebbles_bridge.py')}"


def test_the_libraries_tests_pass():
    api_test(sandlot.env(PEBBLES))
    parallel_api_test(sandlot.parallel_env(PEBBLES))
    seed_test(lambda: sandlot.env(PEBBLES))
    parallel_seed_test(lambda: sandlot.parallel_env(PEBBLES))
    for opponent in ("heuristic", "random", lambda ask, state, dice, legal: legal[-1]):
        check_env(sandlot.gym_env(PEBBLES, opponent, slot=1))


def test_an_illegal_action_is_never_sent_and_the_end_pays_the_score():
    env = sandlot.gym_env(PEBBLES, slot=2)
    observation, info = env.reset(seed=1)
    assert (observation.tolist(), info["action_mask"].tolist()) == ([2, 2, 0], [0, 1, 1, 1])
    assert env.step(3)[1:3] == (0, False)
    _, reward, is_over, _, info = env.step(3)
    assert (reward, is_over, info["illegal_action"], info["scores"]) == (4, True, True, [4, 4, 4])


def test_our_own_bridge_gives_what_the_direct_environment_does(game):
    bridged = sandlot.env(f"bridge:{sys.executable} -m sandlot bridge {game} seeded-demo")
    direct = sandlot.env(game, variant="seeded-demo")
    for env in (bridged, direct):
        env.reset(seed=8)
    for agent in direct.agent_iter():
        observation, reward, is_over, _, info = direct.last()
        assert (bridged.agent_selection, bridged.last()[1]) == (agent, pytest.approx(reward))
        assert data_equivalence(bridged.last()[4], info)
        assert is_over or data_equivalence(bridged.last()[0], observation, exact=True)
        action = None if is_over else direct.action_space(agent).sample(observation["action_mask"])
        for env in (bridged, direct):
            env.step(action)


def test_closing_a_vector_ends_its_processes():
    def children():
        return set(Path(f"/proc/self/task/{os.getpid()}/children").read_text().split())

    before = children()
    games = sandlot.vector_env(PEBBLES, 2, config={"players": 3})
    games.reset(seed=0)
    assert games.action_masks().tolist() == [[False, True, True, True]] * 2
    games.step([1, 2])
    assert games.step([1, 2])[1].tolist() == [2, 4]
    assert len(children() - before) == 2
    games.close()
    assert not children() - before


def test_closing_ends_what_a_bridge_started():
    os.mkfifo("pipe")
    pipe = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    command = f"sleep 600 >pipe & exec {PEBBLES.removeprefix('bridge:')}"
    env = sandlot.env(f"bridge:sh -c '{command}'", config={"players": 3})
    env.reset()
    env.close()
    # The pipe ends once no helper holds it.
    assert select.select([pipe], [], [], 150)[0] and os.read(pipe, 1) == b""


@pytest.mark.parametrize(
    ("game", "words"),
    [
        (f"{PEBBLES} dying", "AssertionError: out of pebbles"),
        (f"{PEBBLES} chatty", "Loading"),
        (f"{PEBBLES} empty", "does not keep to the protocol"),
        (f"{PEBBLES} growing", "config={'actions': 100}"),
        ("bridge:no-such-program", "cannot start"),
        ("bridge:", "cannot start"),
    ],
)
def test_a_broken_bridge_raises_with_what_it_said(game, words):
    with pytest.raises(sandlot.SandlotError) as raised:
        env = sandlot.env(game, config={"players": 3})
        env.reset()
        env.step(0)
    assert words in str(raised.value)
