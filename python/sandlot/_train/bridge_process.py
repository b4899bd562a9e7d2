"""The process behind `bridge:COMMAND`: a line of JSON in, and a line out."""

import contextlib
import json
import os
import shlex
import signal
import subprocess
import tempfile
import weakref
from typing import IO, Any

from .._errors import BridgeError, InputError

_LONGEST_LINE = 64 << 20
_LOG_BYTES_SHOWN = 2000
_SECONDS_TO_EXIT = 2


class BridgeProcess:
    """It ends when this is closed or forgotten."""

    def __init__(self, command: str) -> None:
        self._command = command
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (it lasts as long as the process)
        pipe = subprocess.PIPE
        try:
            if not (words := shlex.split(command)):
                raise ValueError("the command is empty")
            self._child = subprocess.Popen(words, stdin=pipe, stdout=pipe, stderr=self._log, process_group=0)
        except (OSError, ValueError) as error:
            self._log.close()
            hint = 'write it like "bridge:python3 tools/train_bridge.py coworld_manifest.json"'
            raise InputError(f"cannot start the bridge `{command}`", [str(error)], hint) from error
        self.close = weakref.finalize(self, _stop, self._child, self._log, os.getpid())

    def ask(self, **request: Any) -> dict[str, Any]:
        """Sends a request, and gives the reply."""
        assert self._child.stdin is not None and self._child.stdout is not None
        kind = request["kind"]
        if not self.close.alive:
            raise BridgeError(f"the bridge `{self._command}` has ended", hint="call reset()")
        try:
            with contextlib.suppress(BrokenPipeError):
                self._child.stdin.write(json.dumps(request).encode() + b"\n")
                self._child.stdin.flush()
            line = self._child.stdout.readline(_LONGEST_LINE)
        except BaseException:
            # After a Ctrl-C the next reply would be taken for the answer to the wrong request.
            self.close()
            raise
        if not line:
            raise self.failure(f"ended on `{kind}`")
        try:
            reply = json.loads(line)
        except (ValueError, RecursionError):
            reply = None
        if not isinstance(reply, dict):
            raise self.failure(f"answered `{kind}` with {line[:200]!r}, which is no JSON object")
        if reply.get("kind") == "error":
            raise self.failure(f"refused `{kind}`: {reply.get('reason')!r}")
        return reply

    def failure(self, what: str, hint: str | None = None) -> BridgeError:
        """Ends the process, and gives an error with the last that it printed."""
        log = b""
        if self.close.alive:
            size = os.fstat(self._log.fileno()).st_size
            log = os.pread(self._log.fileno(), _LOG_BYTES_SHOWN, max(0, size - _LOG_BYTES_SHOWN))
        self.close()
        lines = log.decode(errors="replace").splitlines()[-8:]
        printable = ["".join(c if c.isprintable() else "\ufffd" for c in line) for line in lines]
        return BridgeError(f"the bridge `{self._command}` {what}", printable, hint)


def _stop(child: "subprocess.Popen[bytes]", log: IO[bytes], owner: int) -> None:
    if os.getpid() != owner:
        return  # A fork has a copy of this, and the process is still its parent's.
    for stream in (child.stdin, child.stdout, log):
        with contextlib.suppress(BrokenPipeError):
            assert stream is not None
            stream.close()
    with contextlib.suppress(subprocess.TimeoutExpired):
        child.wait(_SECONDS_TO_EXIT)
    # Even a bridge that has left may have started programs of its own.
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(child.pid, signal.SIGKILL)
    child.wait()
