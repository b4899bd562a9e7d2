"""Follows the README and each tutorial in an empty folder, block by block.

- A `python` block is a file. Its first line is `# NAME`, or `# NAME, continued` to add to that file.
- Each line of an `sh` block is a command, which must succeed unless its comment says that it fails.
  One whose comment names Ctrl-C must serve a page, and runs until the end.
- A `text` block is all that the `sh` block before it prints. In it, `…` stands for any text of one
  line, and a line with only `…` for any lines. Times, numbers of jobs and spacing may differ.
"""

import os
import re
import signal
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/tutorials/*.md"))]
# These build sandlot from source, so `.ci/install` runs them. The wheel under test is what the first gives.
SET_UP = ("pip install .", "cargo ")


class Terminal:
    """It keeps the folder and the variables from one command to the next."""

    def __init__(self):
        self.state = Path("state").absolute()
        Path("empty").mkdir()
        self.env = os.environ | {"PWD": str(Path("empty").absolute())}
        self.servers = []

    def run(self, line):
        script = f'{line}\ncode=$?; env -0 >"$0"; exit $code'
        done = subprocess.run(
            ["bash", "-c", script, self.state],
            cwd=self.env["PWD"],
            env=self.env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        print(f"$ {line}\n{done.stdout}", file=sys.stderr)
        assert done.returncode == (1 if "fails" in line.partition("#")[2] else 0)
        self.env = dict(it.split("=", 1) for it in self.state.read_text().split("\0") if it)
        return done.stdout

    def serve(self, line):
        log = Path(f"server-{len(self.servers)}.log")
        with log.open("w") as output:
            command = ["bash", "-c", f"exec {line}"]
            server = subprocess.Popen(
                command, cwd=self.env["PWD"], env=self.env, stdout=output, stderr=output
            )
        self.servers.append(server)
        while not (address := re.search(r"http://127\.0\.0\.1:[^\s\"]+", log.read_text())):
            assert server.poll() is None, log.read_text()
            time.sleep(0.1)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address[0]) as page:
            assert "<html" in page.read().decode()
        return ""

    def write(self, code):
        name, continued = re.match(r"\s*# (\S+\.py)(, continued)?\n", code).groups()
        with Path(self.env["PWD"], name).open("a" if continued else "w") as file:
            file.write(code)


@pytest.fixture
def terminal(empty_folder):
    terminal = Terminal()
    yield terminal
    for server in terminal.servers:
        server.send_signal(signal.SIGINT)
        server.wait()


def steady_lines(output):
    """The lines, without what differs from run to run."""
    output = re.sub(r"\b[\d.]+ ?(µs|ms|s|min)\b|\b\d+ jobs?\b", "N", output)
    lines = [" ".join(line.split()) for line in output.splitlines()]
    return [line for line in lines if line and not line.startswith("progress:")]


def shows(shown, printed):
    def pattern(line):
        return r"(?:.*\n)*?" if line == "…" else ".*".join(map(re.escape, line.split("…"))) + "\n"

    printed = "".join(f"{line}\n" for line in steady_lines(printed))
    return re.fullmatch("".join(map(pattern, steady_lines(shown))), printed) is not None


def test_only_times_and_what_is_marked_may_differ():
    assert shows("took 1.5 s in …\n…\nwon 3", "took 20 ms in /tmp\nmore\nwon  3\n")
    assert not shows("…\nwon 3", "won 4\n")
    assert not shows("won 3", "warning: late\nwon 3\n")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_every_block_runs_and_prints_what_is_shown(page, terminal):
    blocks = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    assert len(blocks) > 3
    printed = None
    for language, text in blocks:
        if language == "sh":
            lines = [line for line in re.split("\n| && ", text.strip()) if not line.startswith(SET_UP)]
            printed = "".join(terminal.serve(it) if "Ctrl-C" in it else terminal.run(it) for it in lines)
        elif language == "text":
            assert shows(text, printed), f"it printed:\n{printed}"
        else:
            assert language == "python"
            terminal.write(text)
