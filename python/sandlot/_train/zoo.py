"""A learner in every slot, for PettingZoo."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pettingzoo
from gymnasium import spaces

from .table import Game


class _Agents:
    """What the two environments share.

    Attributes:
        features: The name of each number in an observation.
        choices: For each head of an action, the names of its choices.
    """

    def __init__(self, game: Game) -> None:
        self._game = game
        self._table = game.table(None)
        self._is_new = True
        self._head_starts = np.cumsum(game.sizes())[:-1]
        self.features = game.features
        self.choices = game.heads
        self.metadata = {"name": game.name, "render_modes": ["ansi"], "is_parallelizable": False}
        self.render_mode = game.render_mode
        self.possible_agents = [f"player_{slot}" for slot in range(game.slots)]
        self.agents: list[str] = []
        self._slots = {agent: slot for slot, agent in enumerate(self.possible_agents)}
        self.observation_spaces = {agent: self._observation_space() for agent in self.possible_agents}
        self.action_spaces = {agent: game.action_space() for agent in self.possible_agents}

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        """A dict of "observation" and "action_mask". With several heads, the mask is a tuple."""
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        """Discrete; or MultiDiscrete, for a game with several heads."""
        return self.action_spaces[agent]

    def observe(self, agent: str) -> dict[str, Any]:
        """What this agent knows now."""
        if agent not in self._slots:
            raise ValueError(f"agent must be one of {self.possible_agents}, not {agent!r}")
        observation, mask = self._table.observe(self._slots[agent])
        by_head = tuple(np.split(mask, self._head_starts)) if len(self._head_starts) else mask
        return {"observation": observation, "action_mask": by_head}

    def render(self) -> str | None:
        """The play-by-play so far, if `render_mode` is "ansi"."""
        return self._table.narrate() if self.render_mode else None

    def close(self) -> None:
        """Ends the process of a bridge."""
        self._game.close(self._table)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy is a new environment with the same arguments, as with Gymnasium's `EzPickle`."""
        return type(self), (self._game,)

    def _observation_space(self) -> spaces.Dict:
        masks = [spaces.Box(0, 1, (size,), np.int8) for size in self._game.sizes()]
        mask = masks[0] if len(masks) == 1 else spaces.Tuple(masks)
        return spaces.Dict({"observation": self._game.observation_space(), "action_mask": mask})

    def _start(self, seed: int | None) -> dict[str, dict[str, Any]]:
        """Starts an episode, and gives the agents' infos."""
        self._table.reset(self._game.seed(seed, self._is_new))
        self._is_new = False
        self.agents = self.possible_agents[:]
        return {agent: {} for agent in self.agents}

    def _check_running(self) -> None:
        if not self.agents:
            raise RuntimeError("no episode is running; call reset()")

    def _rewards(self) -> dict[str, float]:
        return {agent: self._table.take_reward(self._slots[agent]) for agent in self.agents}

    def _note_the_end(self, infos: dict[str, dict[str, Any]]) -> bool:
        """Says whether the episode is over, and if so adds every slot's score to each info."""
        scores = self._table.scores()
        if scores is not None:
            for agent, info in infos.items():
                infos[agent] = {**info, "scores": scores[:]}
        return scores is not None


class TurnEnv(_Agents, pettingzoo.AECEnv):  # type: ignore[misc]
    """What `sandlot.env` gives."""

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        """Starts an episode."""
        self.infos = self._start(seed)
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self._select()

    def step(self, action: Any) -> None:
        """Acts for `agent_selection`. Once the episode is over, each agent's action must be None."""
        self._check_running()
        agent = self.agent_selection
        if self.terminations[agent]:
            self._was_dead_step(action)
            return
        is_legal = self._table.decide(self._slots[agent], action)
        self.infos[agent] = {"illegal_action": not is_legal}
        self._cumulative_rewards[agent] = 0.0
        self.rewards = self._rewards()
        self._accumulate_rewards()
        if self._note_the_end(self.infos):
            self.terminations = dict.fromkeys(self.agents, True)
        self._select()

    def _select(self) -> None:
        self.agent_selection = self.possible_agents[min(self._table.asked(), default=0)]


class ParallelEnv(_Agents, pettingzoo.ParallelEnv):  # type: ignore[misc]
    """What `sandlot.parallel_env` gives."""

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, dict[str, Any]], dict[str, dict[str, Any]]]:
        """Starts an episode, and gives each agent's observation and info."""
        infos = self._start(seed)
        return {agent: self.observe(agent) for agent in self.agents}, infos

    def step(
        self, actions: Mapping[str, Any]
    ) -> tuple[
        dict[str, dict[str, Any]],
        dict[str, float],
        dict[str, bool],
        dict[str, bool],
        dict[str, dict[str, Any]],
    ]:
        """Plays one turn. An agent that only has to wait may be left out of `actions`."""
        self._check_running()
        asked = [self.possible_agents[slot] for slot in self._table.asked()]
        if not isinstance(actions, Mapping):
            raise TypeError(f"actions must be a dict with an action for each agent, not {actions!r}")
        if not set(asked) <= actions.keys() <= self._slots.keys():
            raise ValueError(f"actions must have the agents {asked}, and no unknown ones, not {[*actions]}")
        # All are checked first, so that a wrong one leaves the turn unplayed.
        is_legal = {agent: not any(self._table.check(action)) for agent, action in actions.items()}
        for agent in asked:
            is_legal[agent] = self._table.decide(self._slots[agent], actions[agent])
        agents, rewards = self.agents, self._rewards()
        infos = {agent: {"illegal_action": not is_legal.get(agent, True)} for agent in agents}
        is_over = self._note_the_end(infos)
        if is_over:
            self.agents = []
        observations = {agent: self.observe(agent) for agent in agents}
        return observations, rewards, dict.fromkeys(agents, is_over), dict.fromkeys(agents, False), infos
