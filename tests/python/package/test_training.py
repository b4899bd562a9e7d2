"""The training environments, held to the libraries' own tests. `sandlot-train` tests the arrays."""

import json
import os
import pickle
import shutil
import sys
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test, seed_test

import sandlot

NINTH = "bottom-of-the-ninth"


def last_legal(env, mask):
    """The last legal choice of each head, which is never a wait where there is anything else."""
    heads = np.split(mask, np.cumsum([len(it) for it in env.choices.values()])[:-1], axis=-1)
    return np.stack([head.shape[-1] - 1 - head[..., ::-1].argmax(-1) for head in heads], -1).squeeze()


def test_pettingzoos_tests_pass(game, short):
    api_test(sandlot.env(game, config=short), num_cycles=1000)
    parallel_api_test(sandlot.parallel_env(game, config=short), num_cycles=1000)
    seed_test(lambda: sandlot.env(game, config=short))
    parallel_seed_test(lambda: sandlot.parallel_env(game, config=short))


@pytest.mark.parametrize("slot", [0, 1])
def test_gymnasiums_check_passes(game, short, starter, slot):
    for opponent in ("heuristic", "random", starter):
        check_env(sandlot.gym_env(game, opponent, slot, config=short, render_mode="ansi"))


def test_an_environment_plays_the_episode_that_run_does_with_the_same_arrays(game, short, starter):
    env, trained_on, played_on = sandlot.gym_env(game, starter, 1, config=short), [], []
    observation, info = env.reset(seed=5)
    while "scores" not in info:
        trained_on.append((observation, info["action_mask"]))
        observation, _, _, _, info = env.step(last_legal(env, info["action_mask"]))

    @sandlot.array_policy
    def network(observation, mask, dice):
        played_on.append((observation, mask))
        return last_legal(env, mask)

    summary = sandlot.run(
        game, [starter, network], seed=5, variant="default", config=short, runtime="process"
    )
    assert summary.mean_scores == info["scores"] and summary.fallbacks == [0, 0]
    assert data_equivalence(trained_on, played_on, exact=True)


def test_the_example_plays_the_same_with_one_forward_pass_for_many_games(tmp_path):
    shutil.copy(Path(__file__).parents[3] / "examples/train/player.py", tmp_path)
    env, dice = sandlot.gym_env(NINTH), np.random.default_rng(1)
    # Double precision keeps the order in which a product is added up from changing a draw.
    weights = dice.integers(-1, 2, (env.action_space.n, *env.observation_space.shape))
    np.savez(tmp_path / "weights.npz", weights.astype(np.float64), np.zeros(env.action_space.n))
    players = [f"py:{tmp_path / 'player.py'}", "heuristic"]
    shared = sandlot.run(NINTH, players, episodes=12, seed=1, jobs=1)
    alone = sandlot.run(NINTH, players, episodes=12, seed=1, sharing=False)
    assert (shared.shared_episodes, alone.shared_episodes) == (11, 0) and shared.fallbacks == [0, 0]
    assert shared.mean_scores == alone.mean_scores


def test_the_batter_cannot_see_the_pitch():
    seen = []
    for pitch in range(10, 37):
        env = sandlot.env(NINTH)
        env.reset(seed=1)
        for action in (1, 4, pitch):
            env.step(action)
        assert env.agent_selection == "player_1" and not env.infos["player_0"]["illegal_action"]
        seen.append(env.last())
    assert all(data_equivalence(one, seen[0], exact=True) for one in seen)


def test_an_illegal_action_plays_the_fallback_and_says_so():
    env = sandlot.gym_env(NINTH, render_mode="ansi")
    env.reset(seed=1)
    pull = env.choices["action"].index("shift=pull")
    assert env.step(pull + 30)[4]["illegal_action"] is True
    assert env.step(14)[4]["illegal_action"] is False
    assert "standard" in env.render()

    live = sandlot.run(NINTH, [sandlot.array_policy(lambda observation, mask, dice: 0), "random"])
    assert live.failed == 0 and live.fallbacks_by_reason[0].illegal_action == live.fallbacks[0] > 0

    both = sandlot.parallel_env(NINTH)
    both.reset(seed=1)
    assert both.step({"player_0": pull, "player_1": 0})[4]["player_1"] == {"illegal_action": False}
    assert both.step({"player_0": pull, "player_1": 4})[4]["player_0"] == {"illegal_action": True}


@pytest.mark.parametrize("mode", list(AutoresetMode))
def test_a_vector_does_what_gymnasiums_own_does_with_single_environments(mode):
    options = {"reward": "shaped"}
    ours = sandlot.vector_env("at-bat", 6, slot=[0, 1], threads=2, autoreset_mode=mode, **options)
    singles = [lambda slot=row % 2: sandlot.gym_env("at-bat", slot=slot, **options) for row in range(6)]
    theirs = SyncVectorEnv(singles, autoreset_mode=mode)
    assert (ours.observation_space, ours.action_space) == (theirs.observation_space, theirs.action_space)
    assert data_equivalence(ours.reset(seed=9), theirs.reset(seed=9))
    ours.action_space.seed(1)
    endings = 0
    for _ in range(60):
        actions = ours.action_space.sample()
        (*got, infos), (*wanted, their_infos) = ours.step(actions), theirs.step(actions)
        for one, other in zip(got, wanted, strict=True):
            np.testing.assert_array_equal(one, other)
        np.testing.assert_array_equal(infos["action_mask"], their_infos["action_mask"])
        ended = got[2]
        endings += ended.sum()
        assert ("scores" in infos) == ended.any()
        if ended.any() and mode == AutoresetMode.SAME_STEP:
            np.testing.assert_array_equal(
                infos["final_obs"][ended], np.stack(their_infos["final_obs"][ended])
            )
        if ended.any() and mode == AutoresetMode.DISABLED:
            got, wanted = (env.reset(options={"reset_mask": ended.copy()})[0] for env in (ours, theirs))
            np.testing.assert_array_equal(got, wanted)
    assert endings > 20


def test_a_vector_works_under_gymnasiums_wrappers(game, short):
    games = sandlot.vector_env(game, 3, config=short)
    wrappers = gymnasium.wrappers.vector
    wrapped = wrappers.DictInfoToList(wrappers.RecordEpisodeStatistics(wrappers.NormalizeObservation(games)))
    wrapped.reset(seed=0)
    infos = [{}]
    while "episode" not in infos[0]:
        *_, infos = wrapped.step(last_legal(games, games.action_masks()))
        assert not infos[0]["illegal_action"]
    assert len(infos[0]["scores"]) == 2


def test_games_that_are_given_no_seed_get_different_ones():
    games = sandlot.vector_env("bot-arena", 3)
    assert games.reset(seed=[None, 70, None])[1]["seed"].tolist() == [2, 70, 4]


@pytest.mark.parametrize("make", [sandlot.env, sandlot.parallel_env, sandlot.gym_env, sandlot.vector_env])
def test_a_pickled_environment_has_the_same_arguments(make):
    env = make("at-bat", *([2] if make is sandlot.vector_env else []), render_mode="ansi")
    copy = pickle.loads(pickle.dumps(env))
    assert data_equivalence([env.reset(seed=4), env.render()], [copy.reset(seed=4), copy.render()])
    assert (type(copy), copy.render_mode) == (type(env), "ansi")


def test_another_thread_runs_while_a_vector_steps_and_is_refused_the_vector():
    games = sandlot.vector_env("bot-arena", 16, config={"ticks_per_ask": 1000})
    games.reset(seed=0)
    actions, interval = np.zeros((16, 60), int), sys.getswitchinterval()
    # Now this thread gets its turn back only if the other lets go of the GIL by itself.
    sys.setswitchinterval(1000)
    try:
        with ThreadPoolExecutor(1) as other:
            stepped = other.submit(games.step, actions)
            with pytest.raises(RuntimeError, match="borrowed"):
                while not stepped.done():
                    time.sleep(0.001)
                    games.reset(options={"reset_mask": np.zeros(16, bool)})
    finally:
        sys.setswitchinterval(interval)
    assert stepped.result()[2].all()


def test_a_threaded_vector_still_steps_after_a_fork():
    games = sandlot.vector_env("at-bat", 8, threads=2)
    games.reset(seed=0)
    with warnings.catch_warnings(action="ignore"):
        child = os.fork()
    if child == 0:
        os._exit(len(games.step(np.ones(8, int))[1]))
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 8


def test_an_opponents_exception_is_raised_and_its_wrong_answer_warned_of():
    answers = iter([{"choice": "bunt"}, {"choice": "take"}])
    games = sandlot.vector_env("at-bat", 1, lambda ask, state, dice: next(answers), threads=2)
    games.reset(seed=0)
    with pytest.warns(UserWarning, match="the opponent fell back: choice must be"):
        games.step([1])
    with pytest.raises(StopIteration):
        games.step([1])
    with pytest.raises(RuntimeError, match="reset"):
        games.step([1])


def started(make, *arguments):
    env = make(*arguments)
    env.reset(seed=0)
    return env


@pytest.mark.parametrize(
    ("call", "kind", "words"),
    [
        (lambda: sandlot.env("at-bt"), sandlot.InputError, "at-bat"),
        (lambda: sandlot.env(NINTH, config={"inings": 2}), sandlot.InputError, "inings"),
        (lambda: sandlot.env(NINTH, reward="runs"), ValueError, "'outcome', 'shaped'"),
        (lambda: sandlot.env(NINTH).step(1), RuntimeError, "call reset()"),
        (lambda: sandlot.gym_env(NINTH, "llm"), ValueError, "heuristic"),
        (lambda: sandlot.gym_env(NINTH, 3), TypeError, "decide(ask, state, dice)"),
        (lambda: sandlot.gym_env(NINTH, slot=2), ValueError, "slot must be from 0 to 1"),
        (lambda: sandlot.gym_env(NINTH).step(1), RuntimeError, "call reset()"),
        (lambda: sandlot.gym_env(NINTH).reset(seed=-1), ValueError, "seed must be from 0"),
        (lambda: sandlot.gym_env(NINTH).reset(seed="7"), TypeError, "seed must be a whole number"),
        (lambda: started(sandlot.gym_env, NINTH).step(39), ValueError, "from 0 to 38, not 39"),
        (lambda: started(sandlot.gym_env, NINTH).step(-1), ValueError, "from 0 to 38"),
        (lambda: started(sandlot.gym_env, NINTH).step(1.0), TypeError, "a whole number, not 1.0"),
        (lambda: started(sandlot.gym_env, NINTH).step(np.ones(3, int)), TypeError, "a whole number"),
        (lambda: started(sandlot.gym_env, "bot-arena").step(1), TypeError, "60 whole numbers"),
        (lambda: started(sandlot.gym_env, "bot-arena").step([1]), ValueError, "60 numbers, not 1"),
        (lambda: started(sandlot.env, NINTH).step(None), TypeError, "not None"),
        (lambda: started(sandlot.parallel_env, "at-bat").step({"player_0": 1}), ValueError, "player_1"),
        (lambda: started(sandlot.parallel_env, "at-bat").step([1, 7]), TypeError, "a dict"),
        (lambda: sandlot.vector_env(NINTH, 0), ValueError, "num_envs must be from 1"),
        (lambda: sandlot.vector_env(NINTH, 10**12), ValueError, "to 65536"),
        (lambda: sandlot.vector_env(NINTH, 2, threads=0), ValueError, "threads"),
        (lambda: sandlot.vector_env(NINTH, 2).step([1, 1]), RuntimeError, "call reset()"),
        (lambda: sandlot.vector_env(NINTH, 2).reset(seed=[1]), ValueError, "2 of them"),
        (lambda: sandlot.vector_env(NINTH, 2).reset(seed=2**63 - 1), ValueError, "seed must be from"),
        (lambda: started(sandlot.vector_env, NINTH, 2).step([1]), ValueError, "shape (2,), not (1,)"),
        (lambda: started(sandlot.vector_env, NINTH, 2).step([1.0, 1.0]), TypeError, "not float64"),
        (lambda: started(sandlot.vector_env, NINTH, 2).step([1, 99]), ValueError, "not 99"),
        (lambda: sandlot.Encoder("chess"), ValueError, "at-bat"),
        (lambda: sandlot.Encoder(NINTH).observe({"slot": 0}), ValueError, "missing field"),
        (lambda: sandlot.Encoder(NINTH).action(1), ValueError, "no frame"),
    ],
)
def test_a_mistake_raises_and_says_what_was_expected(call, kind, words):
    with pytest.raises(kind) as raised:
        call()
    assert words in str(raised.value)


def test_no_frame_makes_the_encoder_panic(game, short, starter):
    frames = []

    def decide(ask, state, dice, frame):
        frames.append(frame)
        return starter(ask, state, dice)

    sandlot.run(game, decide, config=short)
    frame, dice, refused = frames[-1], np.random.default_rng(0), 0
    for _ in range(200):
        numbers = iter(dice.choice([0, 1, 3, 6, 255], 20_000, p=[0.3, 0.3, 0.2, 0.1, 0.1]).tolist())
        changed = json.loads(json.dumps(frame), parse_int=lambda _, numbers=numbers: next(numbers))
        try:
            observation, _ = sandlot.Encoder(game).observe(changed)
            assert np.abs(observation).max() <= 1
        except ValueError:
            refused += 1
    assert 0 < refused < 200


def test_the_docs_name_every_feature(game):
    docs = (Path(__file__).parents[3] / "docs/reference/training.md").read_text()
    for name in sandlot.gym_env(game).features:
        assert f"`{name.split('=')[0].split('.')[-1]}`" in docs
