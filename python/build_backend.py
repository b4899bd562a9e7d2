"""Builds the wheel: the `sandlot` executable with Cargo, and then the module with maturin.

maturin builds an executable or a module, and not both. A console script cannot stand in for the
executable, since sandlot copies itself into containers. The setting `executable=PATH` takes one
that is built already, and `maturin.build-args=...` goes to maturin.
"""

import contextlib
import json
import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import maturin
from maturin import get_requires_for_build_editable, get_requires_for_build_wheel

__all__ = [
    "build_editable",
    "build_sdist",
    "build_wheel",
    "get_requires_for_build_editable",
    "get_requires_for_build_wheel",
]

Settings = dict[str, Any] | None

_ROOT = Path(__file__).parents[1]
_DATA = _ROOT / "python/sandlot.data"

# maturin would warn that it is not the backend, though this one calls it.
os.environ["MATURIN_NO_MISSING_BUILD_BACKEND_WARNING"] = "1"


def _build_executable() -> str:
    if not shutil.which("cargo"):
        raise SystemExit("Building sandlot needs Rust. Install that, or a wheel from a release.")
    command = "cargo build --release --locked --bin sandlot --message-format json-render-diagnostics"
    built = subprocess.run(command.split(), cwd=_ROOT, stdout=subprocess.PIPE, check=True)
    messages = map(json.loads, built.stdout.splitlines())
    return str(next(message["executable"] for message in messages if message.get("executable")))


@contextlib.contextmanager
def _executable_in_place(settings: Settings) -> Iterator[None]:
    executable = (settings or {}).get("executable") or _build_executable()
    (_DATA / "scripts").mkdir(parents=True, exist_ok=True)
    try:
        shutil.copy(executable, _DATA / "scripts/sandlot")
        yield
    finally:
        shutil.rmtree(_DATA)


def build_wheel(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: Any = None
) -> str:
    with _executable_in_place(config_settings):
        return str(maturin.build_wheel(wheel_directory, config_settings, metadata_directory))


def build_editable(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: Any = None
) -> str:
    with _executable_in_place(config_settings):
        return str(maturin.build_editable(wheel_directory, config_settings, metadata_directory))


def build_sdist(sdist_directory: str, config_settings: Settings = None) -> str:
    """maturin's own would hold only the module's sources."""
    raise SystemExit("sandlot has no source distribution. Build the wheel alone: uv build --wheel")
