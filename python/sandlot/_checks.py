"""Checks of arguments, which say what was expected."""

import json
import operator
import os
from collections.abc import Mapping
from typing import Any

from ._player import plain

StrPath = str | os.PathLike[str]
LARGEST_SEED = 2**63 - 1


def whole(name: str, value: Any, lowest: int, highest: int) -> int:
    """`value` as an int. NumPy's integers will do, and floats and bools will not."""
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    number = operator.index(value)
    if not lowest <= number <= highest:
        raise ValueError(f"{name} must be from {lowest} to {highest}, not {number}")
    return number


def whole_or_none(name: str, value: Any, lowest: int, highest: int) -> int | None:
    return None if value is None else whole(name, value, lowest, highest)


def one_of(name: str, value: Any, *options: Any) -> Any:
    if not isinstance(value, str | None) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}")
    return value


def keywords(given: Mapping[str, Any], declared: type) -> None:
    """Refuses a keyword that the TypedDict `declared` does not have."""
    known = declared.__annotations__
    for name in given:
        if name not in known:
            raise TypeError(f"there is no keyword {name!r}; the further ones are {', '.join(known)}")


def text(name: str, value: Any) -> str:
    """`value`, which is a string or a path, as a string."""
    if not isinstance(value, str | os.PathLike):
        raise TypeError(f"{name} must be a string or a path, not {value!r}")
    return os.fsdecode(value)


def text_or_none(name: str, value: Any) -> str | None:
    return None if value is None else text(name, value)


def config(value: Any) -> dict[str, Any]:
    """A game's config fields as plain JSON."""
    if value is None:
        return {}
    if not isinstance(value, Mapping):
        raise TypeError(f"config must be a dict such as {{'innings': 3}}, not {value!r}")
    try:
        fields: dict[str, Any] = json.loads(json.dumps(dict(value), allow_nan=False, default=plain))
    except (TypeError, ValueError) as error:
        raise TypeError(f"config must hold only JSON: {error}") from error
    return fields


def variables(name: str, value: Any) -> list[str]:
    """A dict of variables as `KEY=VALUE` strings. A value may be a secret, so none is quoted."""
    if value is None:
        return []
    if not isinstance(value, Mapping) or not all(isinstance(it, str) for it in (*value, *value.values())):
        raise TypeError(f"{name} must be a dict of strings")
    return [f"{key}={text}" for key, text in value.items()]
