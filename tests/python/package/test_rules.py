"""A `Game` as the game of `run`, `compare`, `certify` and the environments."""

import json
import pickle
import random
import runpy
from pathlib import Path

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import api_test, parallel_api_test

import sandlot

KUHN_FILE = Path(__file__).parents[3] / "examples/kuhn-poker/kuhn.py"
KUHN = f"py:{KUHN_FILE}"
KuhnPoker = runpy.run_path(str(KUHN_FILE))["KuhnPoker"]


def bets_on_a_king(ask, state, dice, legal):
    return legal["king" in state["cards"]]


def replay_of(summary):
    return (Path(summary.output) / "replay").read_text()


def test_a_class_a_file_and_every_runtime_give_the_same_bytes():
    replays = {
        replay_of(sandlot.run(game, [bets_on_a_king, "random"], seed=5, runtime=runtime))
        for game in (KuhnPoker, KUHN)
        for runtime in (None, "process")
    }
    assert len(replays) == 1 and json.loads(replays.pop())["game"] == "kuhn-poker"


def test_kuhn_poker_has_the_known_value_of_random_play():
    summary = sandlot.run(KuhnPoker, "random", 4000, seed=1, keep="none")
    assert summary.mean_scores[0] == pytest.approx(0.125, abs=0.08)


def test_a_class_is_compared_and_certified():
    assert sandlot.compare(KuhnPoker, bets_on_a_king, "random", 20, seed=1).pairs == 20
    assert sandlot.certify(KuhnPoker, only="rules")


def test_a_fault_in_process_is_the_games_and_leaves_random_as_it_was():
    class Careless(KuhnPoker):
        def play(self, actions):
            random.random()

    before = random.random
    summary = sandlot.run(Careless, bets_on_a_king, seed=2)
    failure = summary.failures[0]
    assert (failure.party, failure.causes[0]) == ("game", "with the seed 2, after 1 move:")
    assert "ChanceOutsideDice" in failure.message and "random.random()" in failure.log_tail[-1]
    assert failure.repeat.startswith("sandlot.run(Careless, [bets_on_a_king]")
    assert random.random is before


def test_ctrl_c_in_the_rules_is_raised():
    class Interrupted(KuhnPoker):
        def play(self, actions):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sandlot.run(Interrupted, "random")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("game", [KUHN, "openspiel:tic_tac_toe", "openspiel:goofspiel(num_cards=4)"])
def test_the_environments_pass_their_libraries_checks(game):
    api_test(sandlot.env(game), num_cycles=20)
    parallel_api_test(sandlot.parallel_env(game), num_cycles=20)
    check_env(pickle.loads(pickle.dumps(sandlot.gym_env(game))), skip_render_check=True)
    games = sandlot.vector_env(game, 3, slot=[0, 1])
    masks = games.reset(seed=1)[1]["action_mask"]
    for _ in range(20):
        infos = games.step(masks.argmax(axis=1))[4]
        masks = infos["action_mask"]
        assert not infos.get("illegal_action", np.zeros(1)).any()


def test_training_and_live_play_give_the_same_arrays_and_the_same_episode():
    def choose(observation, mask, dice):
        seen.append(observation.tolist())
        return int(observation[env.features.index("state.cards[1]=king")] == 0)

    env = sandlot.gym_env(KuhnPoker, "random", slot=1)
    assert env.choices == {"action": ['{"move":"bet"}', '{"move":"pass"}']}
    player = sandlot.array_policy(choose, sandlot.Encoder(KuhnPoker))
    for seed in range(4):
        seen = []
        _, reward, is_over, _, _ = env.step(choose(env.reset(seed=seed)[0], None, None))
        summary = sandlot.run(KuhnPoker, ["random", player], seed=seed)
        assert is_over and summary.mean_scores[1] == reward and seen[0] == seen[1]


def test_a_game_gives_its_own_arrays_and_its_faults_are_raised():
    class Encoded(KuhnPoker):
        @classmethod
        def observe(cls, view):
            return [len(view["moves"]), 0.5]

        @classmethod
        def all_actions(cls, config):
            return [{"move": "pass"}, {"move": "fold"}, {"move": "bet"}]

        def scores(self):
            return 1 / 0

    env = sandlot.gym_env(Encoded, slot=1)
    observation, info = env.reset(seed=3)
    assert (observation.tolist(), info["action_mask"].tolist()) == ([1, 0.5], [1, 0, 1])
    with pytest.raises(sandlot.RulesError, match=r"(?s)ZeroDivisionError.*seed 3.*in scores"):
        env.step(0)
