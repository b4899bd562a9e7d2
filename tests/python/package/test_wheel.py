"""The wheel in an environment that has no Rust, and no other package but websockets."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import sandlot

WHEEL = os.environ["SANDLOT_WHEEL"]


def uvx(*words):
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    folders = [it for it in os.get_exec_path() if not shutil.which("cargo", path=it)]
    command = [shutil.which("uv"), "tool", "run", "--no-cache", "--python", sys.executable, "--from", WHEEL]
    env = inherited | {"PATH": os.pathsep.join(folders)}
    return subprocess.run([*command, *words], env=env, stdout=subprocess.PIPE, text=True, check=True).stdout


def test_uvx_plays_as_processes_and_in_containers():
    for runtime in ("process", "docker"):
        played = uvx(
            "sandlot", "run-episode", "bottom-of-the-ninth", "--runtime", runtime, "--json", "-o", runtime
        )
        assert json.loads(played)["completed"] == 1
    assert Path("process/replay").read_bytes() == Path("docker/replay").read_bytes()
    assert uvx("python", "-c", "import sandlot; print(sandlot.run('at-bat').completed)") == "1\n"


def test_a_function_plays_a_game_that_is_in_a_container():
    def decide(ask, state, dice):
        return {"choice": dice.choice(["slider", "changeup"])}

    both = [
        sandlot.run("at-bat", [decide, "heuristic"], runtime=runtime) for runtime in ("docker", "embedded")
    ]
    assert len({Path(one.output, "replay").read_bytes() for one in both}) == 1


def test_a_type_checker_sees_the_api():
    Path("use.py").write_text(
        "import sandlot\nwins: str = sandlot.run('at-bat').wins\nsandlot.run('x', kep=1)\n"
    )
    checked = subprocess.run(
        [sys.executable, "-m", "mypy", "use.py"], capture_output=True, text=True, check=False
    )
    assert 'expression has type "list[int]"' in checked.stdout and '"kep"' in checked.stdout
    assert "Found 2 errors in 1 file" in checked.stdout


def test_everything_public_has_a_docstring():
    public = [
        getattr(sandlot, name) for name in sandlot.__all__ if name not in ("Decide", "DecideBatch", "Player")
    ]
    assert all(it.__doc__ for it in public)
