"""Someone else's game, through the JSONL bridge that its repository ships.

Many bridges end on an illegal move, so none is ever sent to one. The fallback is the first legal
choice of each head, and not the teacher's move, which would pay a learner for being wrong.
"""

import contextlib
import hashlib
import json
import math
import random
from collections.abc import Iterator
from typing import Any

import numpy as np

from .. import _checks
from .._errors import BridgeError
from .._player import Decide, extras_of, plain
from .bridge_process import BridgeProcess
from .table import Against, Game, Mask, Observation, Table, step_of

# A bridge must be told how many players it has, and cannot be asked.
_LIKELY_PLAYERS = [2, 1, *range(3, 17)]
_MOST_PLAYERS = 1024
_MOST_ACTIONS = 1 << 20
_ONLY_HEAD = "action"


@contextlib.contextmanager
def _protocol(process: BridgeProcess) -> Iterator[None]:
    """Turns a reply of the wrong shape into an error that names the bridge."""
    try:
        yield
    except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
        raise process.failure(f"does not keep to the protocol: {error!r}") from error


def _past_speeches(process: BridgeProcess, observation: dict[str, Any]) -> dict[str, Any]:
    """Arrays cannot speak, so the teacher does."""
    while observation["kind"] == "speech_turn":
        text = process.ask(kind="teacher")["response"]
        observation = process.ask(kind="say", decision_id=observation["decision_id"], text=text)[
            "observation"
        ]
    return observation


def _heads_of(encoded: dict[str, Any]) -> dict[str, list[Any]]:
    """For each head, its choices, with None for an illegal one."""
    if encoded.get("action_heads"):
        return {head["name"]: list(head["choices"]) for head in encoded["action_heads"]}
    return {_ONLY_HEAD: list(encoded["actions"])}


class BridgeGame(Game):
    """Learns the shapes of a bridge's arrays from its first decision."""

    bound = math.inf

    def __init__(self, command: str, config: dict[str, Any]) -> None:
        if unknown := sorted(config.keys() - {"players", "actions"}):
            raise ValueError(f"a bridge's config takes `players` and `actions`, not {unknown}")
        self.command = command
        players = _checks.whole_or_none("players", config.get("players"), 1, _MOST_PLAYERS)
        actions = _checks.whole_or_none("actions", config.get("actions"), 1, _MOST_ACTIONS)
        process, first = self._start([players] if players else _LIKELY_PLAYERS)
        with contextlib.closing(process), _protocol(process):
            self.name = str(_past_speeches(process, first).get("game", "bridge"))
            encoded = process.ask(kind="encode")
            self.features = [f"value_{index}" for index in range(len(encoded["values"]))]
            sizes = {name: len(choices) for name, choices in _heads_of(encoded).items()}
        if actions and _ONLY_HEAD in sizes:
            sizes[_ONLY_HEAD] = actions
        # What a choice means can depend on the seat and the turn, so it is known only by its number.
        self.heads = {name: [str(index) for index in range(size)] for name, size in sizes.items()}

    def _start(self, counts: list[int]) -> tuple[BridgeProcess, dict[str, Any]]:
        """Tries each number of players until the bridge takes one."""
        refusals = []
        for count in counts:
            self.slots = count
            process = BridgeProcess(self.command)
            try:
                return process, process.ask(kind="reset", seed="0", players=self.slots)
            except BridgeError as refusal:
                refusals.append(refusal)
        hint = "run the command by itself; or give its number of players, as in config={'players': 20}"
        raise BridgeError(refusals[0].message, refusals[0].causes, hint)

    def table(self, against: Against | None) -> Table:
        return BridgeTable(self, against)

    def close(self, table: Table) -> None:
        if isinstance(table, BridgeTable):
            table.process.close()


class BridgeTable:
    """A bridge asks one seat at a time. Each of the others keeps the last observation that it had."""

    def __init__(self, game: BridgeGame, against: Against | None) -> None:
        self._game = game
        self._learner: int | None = against[0] if against else None
        self._opponent: str | Decide = against[1] if against else "teacher"
        if callable(self._opponent):
            self._extras = extras_of(self._opponent)
        else:
            _checks.one_of("a bridge's opponent", self._opponent, "heuristic", "teacher", "random")
        self.process = BridgeProcess(game.command)
        self._seed = 0
        self._observation: dict[str, Any] | None = None

    def reset(self, seed: int | None) -> int:
        if seed is None:
            seed = int.from_bytes(hashlib.sha256(str(self._seed).encode()).digest()[:6])
        if not self.process.close.alive:
            self.process = BridgeProcess(self._game.command)
        slots = range(self._game.slots)
        self._seed = seed
        self._dice = [random.Random(f"{seed} {slot}") for slot in slots]
        self._memories: list[dict[Any, Any]] = [{} for _ in slots]
        self._values = [np.zeros(len(self._game.features), np.float32) for _ in slots]
        self._unpaid = [0.0 for _ in slots]
        self._scores: list[float] | None = None
        self._has_stepped = False
        self._observation = None
        self._go_on(self.process.ask(kind="reset", seed=str(seed), players=self._game.slots))
        return seed

    def asked(self) -> list[int]:
        if self._observation is None:
            raise RuntimeError("call reset() first")
        return [] if self._scores is not None else [self._observation["seat"]]

    def observe(self, slot: int) -> tuple[Observation, Mask]:
        is_asked = slot in self.asked()
        masks = [np.zeros(size, np.int8) for size in self._game.sizes()]
        for head, mask in enumerate(masks):
            mask[self._legal[head] if is_asked else 0] = 1
        return self._values[slot].copy(), np.concatenate(masks)

    def check(self, action: Any) -> list[int]:
        sizes = self._game.sizes()
        if len(sizes) == 1:
            return [_checks.whole("an action", action, 0, sizes[0] - 1)]
        if np.ndim(action) != 1:
            raise TypeError(f"an action must be a sequence of {len(sizes)} whole numbers, not {action!r}")
        if len(action) != len(sizes):
            raise ValueError(f"an action must have {len(sizes)} numbers, not {len(action)}")
        heads = zip(self._game.heads, action, sizes, strict=True)
        return [_checks.whole(name, choice, 0, size - 1) for name, choice, size in heads]

    def decide(self, slot: int, action: Any) -> bool:
        if not self.asked():
            raise RuntimeError("the episode is over; call reset()")
        choices = self.check(action)
        is_legal = all(choice in legal for choice, legal in zip(choices, self._legal, strict=True))
        observation, self._observation = self._observation, None
        assert observation is not None
        response = self._response(choices if is_legal else [legal[0] for legal in self._legal])
        self._go_on(self._send(observation, response))
        return is_legal

    def take_reward(self, slot: int) -> float:
        reward, self._unpaid[slot] = self._unpaid[slot], 0.0
        return reward

    def scores(self) -> list[float] | None:
        return self._scores and self._scores[:]

    def narrate(self) -> str:
        self.asked()
        assert self._observation is not None
        return json.dumps(self._observation.get("semantic_view", self._observation), indent=1)

    def step(self, slot: int, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        is_first, self._has_stepped = not self._has_stepped, True
        return step_of(self, slot, action, is_first)

    def _go_on(self, observation: dict[str, Any]) -> None:
        """Plays the opponents' moves, until a learner is asked or the game is over."""
        while True:
            with _protocol(self.process):
                observation = _past_speeches(self.process, observation)
                if observation["kind"] == "terminal":
                    self._end(observation)
                    break
                seat = _checks.whole("seat", observation["seat"], 0, self._game.slots - 1)
                if self._learner in (None, seat):
                    self._encode(seat)
                    break
            observation = self._send(observation, self._opponents_response(observation))
        self._observation = observation

    def _end(self, terminal: dict[str, Any]) -> None:
        seats = [str(slot) for slot in range(self._game.slots)]
        self._scores = [float(terminal["scores"][seat]) for seat in seats]
        self._unpaid = [float((terminal.get("utilities") or terminal["scores"])[seat]) for seat in seats]

    def _encode(self, seat: int) -> None:
        encoded = self.process.ask(kind="encode")
        self._values[seat] = np.array(encoded["values"], np.float32).reshape(len(self._game.features))
        self._offered = _heads_of(encoded)
        self._has_heads = bool(encoded.get("action_heads"))
        self._legal = []
        for (name, choices), size in zip(self._offered.items(), self._game.sizes(), strict=True):
            if len(choices) > size:
                hint = "give the longest list that it can offer, as in config={'actions': 100}"
                raise self.process.failure(f"offers {len(choices)} choices of {name}, not {size}", hint)
            self._legal.append([index for index, choice in enumerate(choices) if choice is not None])
        if not all(self._legal):
            raise self.process.failure("offers no legal action")

    def _response(self, choices: list[int]) -> str:
        chosen = {
            name: offered[at] for (name, offered), at in zip(self._offered.items(), choices, strict=True)
        }
        return json.dumps(chosen if self._has_heads else chosen[_ONLY_HEAD])

    def _opponents_response(self, observation: dict[str, Any]) -> str:
        seat = observation["seat"]
        if self._opponent in ("heuristic", "teacher"):
            with _protocol(self.process):
                return str(self.process.ask(kind="teacher")["response"])
        with _protocol(self.process):
            self._encode(seat)
        if not callable(self._opponent):
            return self._response([self._dice[seat].choice(legal) for legal in self._legal])
        legal = {name: [it for it in choices if it is not None] for name, choices in self._offered.items()}
        given = {
            "legal": legal if self._has_heads else legal[_ONLY_HEAD],
            "frame": observation,
            "memory": self._memories[seat],
        }
        extras = {name: given[name] for name in self._extras}
        action = self._opponent("decision", observation.get("semantic_view"), self._dice[seat], **extras)
        return json.dumps(action, default=plain)

    def _send(self, observation: dict[str, Any], response: str) -> dict[str, Any]:
        with _protocol(self.process):
            reply = self.process.ask(kind="step", decision_id=observation["decision_id"], response=response)
            if reply["kind"] == "rejected":
                raise self.process.failure(f"rejected {response}: {reply.get('reason')!r}")
            return dict(reply["observation"])
