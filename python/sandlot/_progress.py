"""A progress bar on one line of standard error, which terminals and notebooks both can rewrite."""

import shutil
import sys

_WIDTH = 20


class Bar:
    """Shows how far a run is, below whatever else the run says."""

    def __init__(self, shown: bool | None) -> None:
        is_a_notebook = type(sys.stderr).__module__.startswith(("ipykernel", "google.colab"))
        watched = is_a_notebook or (sys.stderr is not None and sys.stderr.isatty())
        self._shown = watched if shown is None else shown
        self._line = ""

    def show(self, done: int, total: int, words: str) -> None:
        if self._shown:
            filled = _WIDTH * done // max(total, 1)
            line = f"{'█' * filled}{'░' * (_WIDTH - filled)} {done:,}/{total:,} {words}"
            self._draw(line[: shutil.get_terminal_size().columns - 1])

    def say(self, text: str) -> None:
        line = self._line
        self.clear()
        print(text, end="", file=sys.stderr, flush=True)
        if line:
            self._draw(line)

    def clear(self) -> None:
        if self._line:
            print(f"\r{' ' * len(self._line)}\r", end="", file=sys.stderr, flush=True)
            self._line = ""

    def _draw(self, line: str) -> None:
        self._line = line.ljust(len(self._line))
        print(f"\r{self._line}", end="", file=sys.stderr, flush=True)
