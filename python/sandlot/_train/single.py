"""One learner against fixed opponents, for Gymnasium."""

from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from .._player import Decide
from .table import Game, Observation


class GymEnv(gymnasium.Env[Observation, Any]):
    """What `sandlot.gym_env` gives.

    Attributes:
        features: The name of each number in an observation.
        choices: For each head of an action, the names of its choices.
    """

    def __init__(self, game: Game, opponent: str | Decide, slot: int) -> None:
        self._game = game
        self._opponent = opponent
        self._slot = game.slot(slot)
        self._table = game.table((self._slot, opponent))
        self._is_new = True
        self.features = game.features
        self.choices = game.heads
        self.metadata = {"render_modes": ["ansi"], "render_fps": 1}
        self.render_mode = game.render_mode
        self.observation_space = game.observation_space()
        self.action_space = game.action_space()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Starts an episode. The info has its `seed` and the `action_mask`."""
        chosen = self._game.seed(seed, self._is_new)
        super().reset(seed=None if seed is None else chosen)
        self._is_new = False
        played = self._table.reset(chosen)
        observation, mask = self._table.observe(self._slot)
        return observation, {"action_mask": mask, "seed": played}

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        """The info has `action_mask`, `illegal_action`, and at the end every slot's `scores`."""
        return self._table.step(self._slot, action)

    def action_masks(self) -> NDArray[np.bool_]:
        """Which choices are legal now, with the heads one after another, as MaskablePPO wants it."""
        return self._table.observe(self._slot)[1].astype(bool)

    def render(self) -> Any:
        """The play-by-play so far, if `render_mode` is "ansi"."""
        return self._table.narrate() if self.render_mode else None

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy is a new environment with the same arguments, as with Gymnasium's `EzPickle`."""
        return type(self), (self._game, self._opponent, self._slot)

    def close(self) -> None:
        """Ends the process of a bridge."""
        self._game.close(self._table)
