"""These test the installed wheel. `.ci/wheel` builds it, sets SANDLOT_WHEEL, and runs them."""

import runpy
from pathlib import Path

import pytest

POLICIES = Path(__file__).parents[3] / "policies"


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SANDLOT_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("SANDLOT_SERVER", raising=False)


@pytest.fixture(params=["bottom-of-the-ninth", "at-bat", "bot-arena"])
def game(request):
    return request.param


@pytest.fixture
def short(game):
    """A config that keeps the game short, with two slots."""
    arena = {"ticks": 100, "players": [{"name": "A"}, {"name": "B"}]}
    return {"bottom-of-the-ninth": {"innings": 2}, "at-bat": {}, "bot-arena": arena}[game]


@pytest.fixture
def starter_file(game):
    return POLICIES / ("python" if game == "bottom-of-the-ninth" else f"{game}-python") / "player.py"


@pytest.fixture
def starter(starter_file):
    return runpy.run_path(str(starter_file))["decide"]
