"""Starts one of our own commands as an account of ours, on pipes, in a job that ends with it."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Callable, Sequence

from ...._model.windows.quoting import command_line
from ...._system.windows import messages, processes
from ...._system.windows.host import FOLDERS, SHELL, own_command
from ...._system.windows.tokens import Token

Sink = Callable[[bytes], object]


class Child:
    def __init__(
        self,
        token: Token,
        words: list[str],
        output: Sink,
        errors: Sink,
        within: Sequence[processes.Job] = (),
        limits: dict[str, int] | None = None,
    ) -> None:
        program, *arguments = own_command(*words)
        (their_input, self._input), (own_output, their_output), (own_errors, their_errors) = (
            os.pipe(),
            os.pipe(),
            os.pipe(),
        )
        theirs = (their_input, their_output, their_errors)
        self._turn, self._is_gone = threading.Lock(), False
        self._readers = [
            threading.Thread(target=_drain, args=pair, daemon=True)
            for pair in ((own_output, output), (own_errors, errors))
        ]
        with contextlib.ExitStack() as always, contextlib.ExitStack() as on_failure:
            for fd in theirs:
                always.callback(os.close, fd)
            for reader in self._readers:
                reader.start()
            on_failure.callback(os.close, self._input)
            self._job = processes.Job()
            on_failure.callback(self._job.close)
            self._job.set_limits(limits or {})
            line = command_line(program, arguments, SHELL)
            self._process = processes.start(
                *line, token.environment(), FOLDERS.system, theirs, token, [*within, self._job]
            )
            on_failure.pop_all()
        self._writing = threading.Lock()

    def tell(self, message: bytes) -> None:
        """Waits until it has taken the message, or has ended."""
        with self._writing, contextlib.suppress(OSError):
            if not self._is_gone:
                messages.write(self._input, message)

    def kill(self) -> None:
        with self._turn:
            if not self._is_gone:
                self._job.kill()

    def wait(self) -> int:
        """Once. Whatever it leaves behind is ended too."""
        status = self._process.wait() or 0
        with self._turn:
            self._job.kill()
            self._is_gone = True
            self._job.close()
            self._process.close()
        with self._writing:
            os.close(self._input)
        return status

    def await_output(self) -> None:
        for reader in self._readers:
            reader.join()


def _drain(fd: int, sink: Sink) -> None:
    with contextlib.suppress(OSError):
        while data := os.read(fd, messages.CHUNK):
            sink(data)
    os.close(fd)
