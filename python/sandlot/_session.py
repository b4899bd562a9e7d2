"""One task of the executable's, which does all the running.

It is sent a request, and answers in lines of JSON. `src/cli/python/messages.rs` is the other end.
Functions are called here, on the caller's own thread, so that debuggers and Ctrl-C work in them.
"""

import contextlib
import json
import os
import selectors
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable
from typing import IO, Any

from ._errors import InputError, MachineError
from ._executable import executable
from ._functions import Functions, Reply
from ._progress import Bar

_CHUNK = 1 << 16
# The first line of a connection that is for the game, and for none of the functions.
_FOR_THE_RULES = ":rules"


def perform(request: dict[str, Any], functions: Functions, progress: bool | None) -> dict[str, Any]:
    """Has the executable carry out a request, and gives what that came to."""
    with contextlib.ExitStack() as stack:
        return _Session(stack, functions, Bar(progress)).perform(request)


class _Session:
    def __init__(self, stack: contextlib.ExitStack, functions: Functions, bar: Bar) -> None:
        self._stack = stack
        self._functions = functions
        self._bar = bar
        self._selector = stack.enter_context(selectors.DefaultSelector())
        self._ending: dict[str, Any] = {}
        self._open_pipes = 0
        self._connections: set[socket.socket] = set()
        stack.callback(bar.clear)
        stack.callback(functions.close)

    def perform(self, request: dict[str, Any]) -> dict[str, Any]:
        socket_path = self._listen() if self._functions else None
        self._child = self._start()
        self._send(json.dumps({**request, "socket": socket_path}))
        while self._open_pipes:
            for key, _ in self._selector.select():
                key.data()
        status = self._child.wait()
        if error := self._ending.get("error"):
            kind = MachineError if error["is_the_machines"] else InputError
            raise kind(error["message"], error["causes"], error["hint"])
        if "done" not in self._ending:
            raise MachineError(f"the sandlot executable ended early, with status {status}")
        done: dict[str, Any] = self._ending["done"]
        return done

    def _start(self) -> "subprocess.Popen[bytes]":
        pipe = subprocess.PIPE
        child = subprocess.Popen(
            [executable(), "python"],
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            env={"SANDLOT_PYTHON": sys.executable, **os.environ},
            # A Ctrl-C at a debugger's prompt is not meant for it.
            start_new_session=True,
        )
        self._stack.callback(self._stop, child)
        for stream, on_line in ((child.stdout, self._hear), (child.stderr, self._bar.say)):
            assert stream is not None
            self._open_pipes += 1
            self._read_lines(stream, on_line, self._pipe_closed)
        return child

    def _stop(self, child: "subprocess.Popen[bytes]") -> None:
        """Waits until it has removed its containers. It goes on with that if we are interrupted."""
        child.terminate()
        with contextlib.suppress(BrokenPipeError):
            assert child.stdin is not None
            child.stdin.close()
        for stream in (child.stdout, child.stderr):
            assert stream is not None
            stream.close()
        child.wait()

    def _pipe_closed(self) -> None:
        self._open_pipes -= 1

    def _send(self, line: str) -> None:
        assert self._child.stdin is not None
        # If it has ended, its output says why.
        with contextlib.suppress(BrokenPipeError):
            self._child.stdin.write(line.encode() + b"\n")
            self._child.stdin.flush()

    def _hear(self, line: str) -> None:
        message = json.loads(line)
        if "play" in message:
            self._send(self._functions.play(message["play"]))
        elif "progress" in message:
            self._bar.show(**message["progress"])
        else:
            self._ending = message

    def _read_lines(
        self, source: IO[bytes] | socket.socket, on_line: Callable[[str], None], on_end: Callable[[], None]
    ) -> None:
        """From now on gives each line of `source` to `on_line`, and never waits for half a one."""
        unfinished = bytearray()

        def read() -> None:
            try:
                chunk = os.read(source.fileno(), _CHUNK)
            except ConnectionResetError:
                chunk = b""
            if not chunk:
                self._selector.unregister(source)
                on_end()
            *ends, rest = chunk.split(b"\n")
            for end in ends:
                line = (unfinished + end).decode(errors="replace")
                unfinished.clear()
                on_line(line + "\n")
            unfinished.extend(rest)

        self._selector.register(source, selectors.EVENT_READ, read)

    def _listen(self) -> str:
        """Opens the socket on which a game that runs elsewhere reaches the functions and the rules."""
        # A socket's path may have only about a hundred bytes, and TMPDIR can be longer than that.
        folder = self._stack.enter_context(tempfile.TemporaryDirectory(prefix="sandlot-", dir="/tmp"))
        listener = self._stack.enter_context(socket.socket(socket.AF_UNIX))
        path = os.path.join(folder, "s")
        listener.bind(path)
        listener.listen()
        self._stack.callback(self._close_connections)
        self._selector.register(listener, selectors.EVENT_READ, lambda: self._accept(listener))
        return path

    def _close_connections(self) -> None:
        for connection in self._connections:
            connection.close()

    def _accept(self, listener: socket.socket) -> None:
        connection, _ = listener.accept()
        self._connections.add(connection)
        seat: Reply | None = None

        def hear(line: str) -> None:
            nonlocal seat
            if seat is None:
                name = line.strip()
                seat = self._functions.link() if name == _FOR_THE_RULES else self._functions.seat(name)
                return
            reply = seat(line)
            text = reply if isinstance(reply, str) else json.dumps({"raised": reply})
            # The episode may have ended while the function thought.
            with contextlib.suppress(ConnectionError):
                connection.sendall(text.encode() + b"\n")

        def close() -> None:
            self._connections.remove(connection)
            connection.close()

        self._read_lines(connection, hear, close)
