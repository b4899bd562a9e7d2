"""What the environments need of a game, whether it is bundled, in Python or behind a bridge."""

import abc
import secrets
from typing import Any, Protocol

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from .. import _checks
from .._player import Decide

Observation = NDArray[np.float32]
Mask = NDArray[np.int8]
Against = tuple[int, str | Decide]


class Table(Protocol):
    """One game, episode after episode. Opponents move by themselves, so only learners are asked."""

    def reset(self, seed: int | None) -> int:
        """Starts an episode, and gives its seed. With None, that follows from the previous one."""

    def asked(self) -> list[int]:
        """The slots that have yet to decide in this turn. With none, the episode is over."""

    def observe(self, slot: int) -> tuple[Observation, Mask]: ...

    def check(self, action: Any) -> list[int]:
        """The action as one number for each head. Raises unless it lies in the action space."""

    def decide(self, slot: int, action: Any) -> bool:
        """Says whether the action was legal. If it was not, the fallback is played."""

    def take_reward(self, slot: int) -> float:
        """What the slot has earned since this was last called."""

    def scores(self) -> list[float] | None: ...

    def narrate(self) -> str: ...

    def step(self, slot: int, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        """Gymnasium's `step`, for the only learner."""


def step_of(
    table: Table, slot: int, action: Any, is_first: bool
) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
    """`Table.step`, made of the table's other methods."""
    # An episode can end before the learner is ever asked, and its first step then only says so.
    is_legal = table.decide(slot, action) if table.asked() or not is_first else True
    observation, mask = table.observe(slot)
    info: dict[str, Any] = {"action_mask": mask, "illegal_action": not is_legal}
    scores = table.scores()
    if scores is not None:
        info["scores"] = scores
    return observation, table.take_reward(slot), scores is not None, False, info


class Game(abc.ABC):
    """A game with its config."""

    name: str
    slots: int
    features: list[str]
    """The name of each number in an observation."""
    heads: dict[str, list[str]]
    """For each part of an action, the names of its choices."""
    bound: float
    """No number in an observation is further from 0."""
    render_mode: str | None
    config_seed: int | None = None

    @abc.abstractmethod
    def table(self, against: Against | None) -> Table:
        """With `against`, a learner has that slot, and that opponent all others."""

    @abc.abstractmethod
    def close(self, table: Table) -> None: ...

    def observation_space(self) -> spaces.Space[Any]:
        return spaces.Box(-self.bound, self.bound, (len(self.features),), np.float32)

    def sizes(self) -> list[int]:
        return [len(choices) for choices in self.heads.values()]

    def action_space(self) -> spaces.Space[Any]:
        sizes = self.sizes()
        return spaces.Discrete(sizes[0]) if len(sizes) == 1 else spaces.MultiDiscrete(sizes)

    def slot(self, slot: Any) -> int:
        return _checks.whole("slot", slot, 0, self.slots - 1)

    def seed(self, seed: Any, is_first: bool) -> int | None:
        """The seed for a reset. One that nobody gives is the config's at first, or else is drawn."""
        if seed is not None or not is_first:
            return checked_seed(seed)
        return secrets.randbits(53) if self.config_seed is None else self.config_seed


def checked_seed(seed: Any) -> int | None:
    return _checks.whole_or_none("seed", seed, 0, _checks.LARGEST_SEED)
