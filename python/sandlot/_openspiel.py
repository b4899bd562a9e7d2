"""`openspiel:NAME`: a game of OpenSpiel's as a `Game`."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any, ClassVar

from ._game import Action, Dice, Game

# A game that draws its chance by itself takes its seed in a parameter with one of these names.
_SEED_PARAMETERS = ("rng_seed", "seed")


class Refusal(Exception):
    """Why a game cannot be adapted."""


def adapt(game_string: str) -> type[Game]:
    """The class for one of OpenSpiel's game strings, such as `go(board_size=9)`."""
    try:
        import pyspiel
    except ImportError:
        raise Refusal(f"OpenSpiel is not installed: {sys.executable} -m pip install open_spiel") from None
    game = _load(pyspiel, game_string)
    kind, kinds = game.get_type(), pyspiel.GameType
    if kind.dynamics == kinds.Dynamics.MEAN_FIELD:
        raise Refusal(f"{game_string} is a mean-field game, which has a crowd in place of slots")
    if getattr(kind, "action_structs_only", False):
        raise Refusal(f"{game_string} does not list its actions")
    seed_parameter = None
    if kind.chance_mode == kinds.ChanceMode.SAMPLED_STOCHASTIC:
        seed_parameter = next((it for it in _SEED_PARAMETERS if it in kind.parameter_specification), None)
        if seed_parameter is None:
            raise Refusal(f"{game_string} draws its own chance and takes no seed, so no episode would repeat")
    is_open = kind.information == kinds.Information.PERFECT_INFORMATION

    class Adapted(_OpenSpielGame):
        __doc__ = (
            f"{kind.long_name}, by the rules of OpenSpiel's `{game_string}`.\n\n"
            "An action is the number that OpenSpiel has for it; its name may be left out. The scores are the returns."
        )
        slots = game.num_players()
        name = f"openspiel-{kind.short_name}".lower().replace("_", "-")
        title = kind.long_name
        tags = (
            "openspiel",
            kind.dynamics.name.lower(),
            "perfect-information" if is_open else "hidden-information",
        )
        most_moves = max(Game.most_moves, 2 * game.max_game_length() * game.num_players())
        _game = game
        _seed_parameter = seed_parameter
        _is_open = is_open

    return Adapted


def _load(pyspiel: Any, game_string: str) -> Any:
    name = game_string.partition("(")[0]
    if name not in pyspiel.registered_names():
        import open_spiel.python.games  # noqa: F401 (this registers the games that are written in Python)
    if name not in pyspiel.registered_names():
        import difflib

        close = difflib.get_close_matches(name, pyspiel.registered_names(), 1)
        hint = f"did you mean `{close[0]}`?" if close else "pyspiel.registered_names() lists them"
        raise Refusal(f"OpenSpiel has no game `{name}`; {hint}")
    try:
        return pyspiel.load_game(game_string)
    except (pyspiel.SpielError, LookupError) as error:
        raise Refusal(f"OpenSpiel cannot load {game_string}: {error}") from None


class _OpenSpielGame(Game):
    _game: ClassVar[Any]
    _seed_parameter: ClassVar[str | None]
    _is_open: ClassVar[bool]

    @classmethod
    def config_schema(cls) -> dict[str, Any]:
        tensor = {"type": "boolean", "default": False, "description": "Views also hold OpenSpiel's tensor."}
        return {"properties": {"tensor": tensor}}

    def __init__(self, config: dict[str, Any], dice: Dice) -> None:
        game = self._game
        self._kind = game.get_type()
        if self._seed_parameter:
            import pyspiel

            seed = {self._seed_parameter: dice.randrange(1, 2**31)}
            game = pyspiel.load_game(self._kind.short_name, game.get_parameters() | seed)
        self._game_string = str(game)
        self._state = game.new_initial_state()
        self._dice = dice
        self._has_tensor = config["tensor"]
        self._moves: list[int | list[int]] = []
        self._advance()

    def _advance(self) -> None:
        """Plays on until a slot has something to decide."""
        state = self._state
        while not state.is_terminal() and not self.asks():
            if state.is_chance_node():
                outcomes, weights = zip(*state.chance_outcomes(), strict=True)
                self._apply(self._dice.choices(outcomes, weights)[0])
            else:
                self._apply([0] * self.slots)

    def _apply(self, move: int | list[int]) -> None:
        self._moves.append(move)
        if isinstance(move, list):
            self._state.apply_actions(move)
        else:
            self._state.apply_action(move)

    def asks(self) -> dict[int, str]:
        state = self._state
        if state.is_simultaneous_node():
            return {slot: "move" for slot in range(self.slots) if state.legal_actions(slot)}
        return {state.current_player(): "move"} if state.current_player() >= 0 else {}

    def view(self, slot: int | None) -> dict[str, Any]:
        state, kind = self._state, self._kind
        if slot is None:
            return {"state": str(state)} if self._is_open or state.is_terminal() else {}
        view: dict[str, Any] = {}
        if kind.provides_information_state_string:
            view["information_state"] = state.information_state_string(slot)
        # Where nothing is hidden, the information state is a list of moves, and this is the board.
        if kind.provides_observation_string and (self._is_open or not view):
            view["observation"] = state.observation_string(slot)
        if self._has_tensor or not view:
            if kind.provides_information_state_tensor:
                view["tensor"] = state.information_state_tensor(slot)
            elif kind.provides_observation_tensor:
                view["tensor"] = state.observation_tensor(slot)
        return view

    def legal(self, slot: int) -> list[Action]:
        return [self._action(slot, number) for number in self._state.legal_actions(slot)]

    def _action(self, slot: int, number: int) -> Action:
        return {"action": number, "name": self._state.action_to_string(slot, number)}

    def parse(self, slot: int, action: Action) -> Action:
        number = action.get("action")
        if isinstance(number, bool) or number not in self._state.legal_actions(slot):
            raise ValueError(f"action must be one of {self._state.legal_actions(slot)}, got {number!r}")
        return self._action(slot, int(action["action"]))

    def play(self, actions: dict[int, Action]) -> None:
        numbers = {slot: action["action"] for slot, action in actions.items()}
        if self._state.is_simultaneous_node():
            # OpenSpiel takes 0 for a player that has no action.
            self._apply([numbers.get(slot, 0) for slot in range(self.slots)])
        else:
            self._apply(numbers[self._state.current_player()])
        self._advance()

    def narrate(self, actions: dict[int, Action]) -> list[str]:
        """Where something is hidden, a move may be too, until the game is over."""
        is_over = self._state.is_terminal()
        if not (self._is_open or is_over):
            return []
        lines = [f"slot {slot}: {action['name']}" for slot, action in actions.items()]
        return lines if self._is_open else [*lines, "In the end:", *str(self._state).splitlines()]

    def scores(self) -> list[float]:
        return list(self._state.returns())

    def results(self) -> dict[str, Any]:
        return {"openspiel": {"game": self._game_string, "moves": self._moves}}

    @classmethod
    def all_actions(cls, config: dict[str, Any]) -> list[Action]:
        return [{"action": number} for number in range(cls._game.num_distinct_actions())]

    @classmethod
    def observe(cls, view: Any) -> Sequence[float] | None:
        tensor: list[float] | None = view.get("tensor")
        return tensor
