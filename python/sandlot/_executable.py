"""Finds the sandlot executable that came with this package."""

import functools
from importlib import metadata
from pathlib import Path

from ._errors import MachineError


@functools.cache
def executable() -> Path:
    """The path of the `sandlot` command of this installation."""
    for file in metadata.files("sandlot") or ():
        if file.name == "sandlot":
            # `pip install --target` moves the command, and does not correct its record.
            for path in (Path(str(file.locate())), Path(__file__).parents[1] / "bin/sandlot"):
                if path.is_file():
                    return path.resolve()
    raise MachineError("the sandlot executable is not installed", hint="install the wheel again")
