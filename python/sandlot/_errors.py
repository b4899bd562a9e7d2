"""The exceptions that carry sandlot's own messages."""

from collections.abc import Sequence


class SandlotError(Exception):
    """Something kept sandlot from doing its job. An episode that fails is a result, and not this.

    Attributes:
        message: What failed.
        causes: Why it failed.
        hint: What to do about it, if sandlot knows.
    """

    def __init__(self, message: str, causes: Sequence[str] = (), hint: str | None = None) -> None:
        super().__init__(message, causes, hint)
        self.message = message
        self.causes = list(causes)
        self.hint = hint

    def __str__(self) -> str:
        causes = [f"  cause: {cause}" for cause in self.causes]
        return "\n".join([self.message, *causes, *([f"hint: {self.hint}"] if self.hint else [])])


class InputError(SandlotError, ValueError):
    """A game, a player, a config or another argument is wrong."""


class MachineError(SandlotError, RuntimeError):
    """The machine cannot do it: there is no container engine, say, or the disk is full."""


class BridgeError(SandlotError, RuntimeError):
    """The program behind `bridge:COMMAND` ended, or did not keep to the protocol."""


class RulesError(SandlotError, RuntimeError):
    """A game's rules failed during training. It has the seed, the moves and the traceback."""
