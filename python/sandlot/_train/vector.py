"""Many games with one learner each, for Gymnasium."""

import functools
from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from .. import _checks, _native
from .._player import Decide
from .games import BundledGame, native_opponent
from .single import GymEnv
from .table import Game, Observation, checked_seed

_MOST_GAMES = 65_536
_MOST_THREADS = 256


def make(
    game: Game, num_envs: int, opponent: str | Decide, slot: Any, threads: int, mode: AutoresetMode | str
) -> "VectorEnv | BridgedVectorEnv":
    num_envs = _checks.whole("num_envs", num_envs, 1, _MOST_GAMES)
    threads = _checks.whole("threads", threads, 1, _MOST_THREADS)
    name = mode.value if isinstance(mode, AutoresetMode) else mode
    mode = AutoresetMode(_checks.one_of("autoreset_mode", name, *(it.value for it in AutoresetMode)))
    given = [game.slot(it) for it in (slot if np.ndim(slot) == 1 and len(slot) else [slot])]
    slots = [given[row % len(given)] for row in range(num_envs)]
    if isinstance(game, BundledGame):
        return VectorEnv(game, opponent, slots, threads if isinstance(opponent, str) else 1, mode)
    return BridgedVectorEnv(game, opponent, slots, mode)


class BridgedVectorEnv(SyncVectorEnv):
    """What `sandlot.vector_env` gives for a bridge or for rules in Python. It has the attributes of `VectorEnv`."""

    def __init__(self, game: Game, opponent: str | Decide, slots: list[int], mode: AutoresetMode) -> None:
        super().__init__([functools.partial(GymEnv, game, opponent, it) for it in slots], autoreset_mode=mode)
        self.features = game.features
        self.choices = game.heads

    def action_masks(self) -> NDArray[np.bool_]:
        """For each game, which choices are legal now, with the heads one after another."""
        return np.stack(self.call("action_masks"))


class VectorEnv(gymnasium.vector.VectorEnv[Observation, Any, Any]):
    """What `sandlot.vector_env` gives for a bundled game. Every call returns new arrays.

    Attributes:
        features: The name of each number in an observation.
        choices: For each head of an action, the names of its choices.
    """

    def __init__(
        self, game: BundledGame, opponent: str | Decide, slots: list[int], threads: int, mode: AutoresetMode
    ) -> None:
        self._game = game
        self._arguments = (game, opponent, slots, threads, mode)
        self._vector = _native.Vector(game.native(), slots, native_opponent(opponent), mode.value, threads)
        self._keeps_endings = mode == AutoresetMode.SAME_STEP
        self._masks: NDArray[np.int8] | None = None
        self.features = game.features
        self.choices = game.heads
        self.num_envs = len(slots)
        self.metadata = {"autoreset_mode": mode, "render_modes": ["ansi"]}
        self.render_mode = game.render_mode
        self.single_observation_space = game.observation_space()
        self.single_action_space = game.action_space()
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._action_shape = (self.num_envs, *(self.single_action_space.shape or ()))

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Starts episodes: in all games, or in those of `options["reset_mask"]`.

        `seed` is the first game's, or a list with one for each. The infos have `seed` and `action_mask`.
        """
        chosen = self._chosen(options)
        observations, masks = self._vector.reset(self._seeds(seed), chosen.tolist())
        self._masks = masks.copy()
        infos = {"action_mask": masks, "seed": np.array(self._vector.seeds(), dtype=np.int64)}
        return observations, {**infos, "_action_mask": self._all(), "_seed": self._all()}

    def step(
        self, actions: Any
    ) -> tuple[Observation, NDArray[np.float32], NDArray[np.bool_], NDArray[np.bool_], dict[str, Any]]:
        """The infos have `action_mask`, `illegal_action`, and for the games that ended their `scores`."""
        actions = np.asarray(actions)
        if actions.dtype.kind not in "iu":
            raise TypeError(f"actions must be whole numbers, not {actions.dtype}")
        if actions.shape != self._action_shape:
            raise ValueError(f"actions must have the shape {self._action_shape}, not {actions.shape}")
        stepped = self._vector.step(np.require(actions, np.int64, ["C", "A"]).ravel())
        observations, masks, rewards, ended, illegal, scores, last_observations = stepped
        self._masks = masks.copy()
        infos: dict[str, Any] = {
            "action_mask": masks,
            "_action_mask": self._all(),
            "illegal_action": illegal,
            "_illegal_action": self._all(),
        }
        if ended.any():
            infos["scores"], infos["_scores"] = scores, ended.copy()
            if self._keeps_endings:
                infos["final_obs"], infos["_final_obs"] = last_observations, ended.copy()
                infos["final_info"] = {"scores": scores.copy(), "_scores": ended.copy()}
                infos["_final_info"] = ended.copy()
        return observations, rewards, ended, np.zeros(self.num_envs, bool), infos

    def action_masks(self) -> NDArray[np.bool_]:
        """For each game, which choices are legal now, with the heads one after another."""
        if self._masks is None:
            raise RuntimeError("call reset() first")
        return self._masks.astype(bool)

    def render(self) -> Any:
        """Each game's play-by-play so far, if `render_mode` is "ansi"."""
        return tuple(self._vector.narrate()) if self.render_mode else None

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy is a new environment with the same arguments, as with Gymnasium's `EzPickle`."""
        return type(self), self._arguments

    def _all(self) -> NDArray[np.bool_]:
        return np.ones(self.num_envs, bool)

    def _chosen(self, options: dict[str, Any] | None) -> NDArray[np.bool_]:
        if not options or "reset_mask" not in options:
            return self._all()
        chosen = np.asarray(options["reset_mask"])
        if chosen.dtype != bool or chosen.shape != (self.num_envs,):
            raise ValueError(f"reset_mask must be {self.num_envs} bools, not {chosen.shape} {chosen.dtype}")
        if self._masks is None and not chosen.all():
            raise RuntimeError("the first reset must be of all games")
        return chosen

    def _seeds(self, seed: Any) -> list[int | None]:
        if np.ndim(seed) != 1:
            first = checked_seed(seed)
            seed = [None if first is None else first + row for row in range(self.num_envs)]
        elif len(seed) != self.num_envs:
            raise ValueError(f"seed must be one number, or {self.num_envs} of them, not {len(seed)}")
        # Games that are given no seed at first must not all take the config's.
        unseeded = self._game.seed(None, is_first=self._masks is None)
        if unseeded is not None:
            seed = [unseeded + row if one is None else one for row, one in enumerate(seed)]
        return [checked_seed(one) for one in seed]
