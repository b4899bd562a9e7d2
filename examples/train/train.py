"""Trains a policy for Bottom of the Ninth with MaskablePPO, and saves it for `player.py`."""

import argparse
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import VecEnv

import sandlot

GAMES = 1024
STEPS_IN_A_ROLLOUT = 64
FIRST_LEARNING_RATE = 2e-3
SECONDS_BETWEEN_REPORTS = 30


class Games(VecEnv):  # type: ignore[misc, unused-ignore]
    """Stable-Baselines3 has a vector API of its own, and this puts sandlot's behind it."""

    def __init__(self, seed: int) -> None:
        # Runs are paid as they score, since one result is too little to learn 300 decisions from.
        self.games: Any = sandlot.vector_env(
            "bottom-of-the-ninth", GAMES, "heuristic", [0, 1], reward="shaped", autoreset_mode="SameStep"
        )
        self.first_seed = seed
        self.wins: list[bool] = []
        super().__init__(GAMES, self.games.single_observation_space, self.games.single_action_space)

    def reset(self) -> Any:
        return self.games.reset(seed=self.first_seed)[0]

    def step_async(self, actions: Any) -> None:
        self.actions = actions

    def step_wait(self) -> Any:
        observations, rewards, ended, _, infos = self.games.step(self.actions)
        # The last reward has the result in it, and no runs that go against that.
        self.wins.extend(rewards[ended] > 0)
        listed: list[dict[str, Any]] = [{}] * GAMES
        for game in np.flatnonzero(ended):
            listed[game] = {"terminal_observation": infos["final_obs"][game]}
        return observations, rewards, ended, listed

    def env_method(self, method_name: str, *args: Any, indices: Any = None, **kwargs: Any) -> Any:
        return getattr(self.games, method_name)(*args, **kwargs)

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self.games, attr_name)] * GAMES

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        setattr(self.games, attr_name, value)

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [False] * GAMES

    def close(self) -> None:
        self.games.close()


def train(seconds: float, seed: int) -> MaskablePPO:
    torch.distributions.Distribution.set_default_validate_args(False)
    games, began = Games(seed), time.monotonic()

    def share_left() -> float:
        return max(0.0, 1 - (time.monotonic() - began) / seconds)

    model = MaskablePPO(
        "MlpPolicy",
        games,
        learning_rate=lambda _: FIRST_LEARNING_RATE * share_left(),
        n_steps=STEPS_IN_A_ROLLOUT,
        batch_size=8192,
        n_epochs=1,
        gamma=0.99,
        gae_lambda=0.8,
        ent_coef=0.01,
        policy_kwargs={"net_arch": [64, 64], "activation_fn": torch.nn.ReLU},
        seed=seed,
        device="cpu",
    )
    next_report = began + SECONDS_BETWEEN_REPORTS
    while share_left() > 0:
        model.learn(GAMES * STEPS_IN_A_ROLLOUT, reset_num_timesteps=False)
        if time.monotonic() > next_report and games.wins:
            won = f"won {np.mean(games.wins):.1%} of {len(games.wins):,} games"
            print(f"{time.monotonic() - began:.0f} s, {model.num_timesteps:,} steps: {won}", flush=True)
            games.wins.clear()
            next_report += SECONDS_BETWEEN_REPORTS
    return model


def save(model: MaskablePPO, path: Path) -> None:
    """Saves each layer's weights and biases, so that playing needs NumPy and not torch."""
    layers = [*model.policy.mlp_extractor.policy_net.parameters(), *model.policy.action_net.parameters()]
    np.savez(path, *(layer.detach().numpy() for layer in layers))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=3, help="how long to train")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    save(train(arguments.minutes * 60, arguments.seed), Path(__file__).with_name("weights.npz"))
