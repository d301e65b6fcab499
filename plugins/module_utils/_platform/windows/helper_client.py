"""Calls the helper, for a person's command, a service's task or a deploy."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from ..._model.errors import SandboxError
from ..._model.windows import layout
from ..._system.windows import messages, pipes
from ..._system.windows.host import is_root

if TYPE_CHECKING:
    from ..._model.windows.calls import Command, Preparation, RunCall, RunReply, Snapshot

Sink = Callable[[bytes], object]

START_SECONDS = 60


def _connect() -> pipes.Pipe:
    """Connect to the helper. If it is not running and the caller is an administrator, start it first."""
    with contextlib.suppress(FileNotFoundError):
        return pipes.connect()
    if is_root():
        from .privileged import powershell

        powershell.ask("Start-AgentTask", {"name": layout.HELPER_TASK})
        deadline = time.monotonic() + START_SECONDS
        while time.monotonic() < deadline:
            with contextlib.suppress(FileNotFoundError):
                return pipes.connect()
            time.sleep(0.1)
    remedy = f"An administrator can start the scheduled task {layout.HELPER_TASK}."
    raise SandboxError(f"the helper is not running. {remedy}", "helper-unreachable")


class Connection:
    def __init__(self, kind: bytes, call: RunCall | Command | list[str]) -> None:
        self._pipe, self._ready, self._sending = _connect(), threading.Semaphore(0), threading.Lock()
        # The helper may refuse without reading the call. Its reason is then waiting in the pipe.
        with contextlib.suppress(OSError):
            self._pipe.send_bytes(messages.encode(kind, call))

    def __enter__(self) -> Connection:
        return self

    def __exit__(self, *_details: object) -> None:
        self._pipe.close()

    def receive(self, output: Sink = len, errors: Sink = len) -> Any:
        """Return the next reply. What the agent writes until then goes to `output` and `errors`."""
        sinks: dict[bytes, Sink] = {
            messages.OUTPUT: output,
            messages.ERRORS: errors,
            messages.READY: lambda _nothing: self._ready.release(),
        }
        while True:
            try:
                message = self._pipe.recv_bytes()
            except (OSError, EOFError):
                cause = "the helper has ended, and with it all that it had started."
                raise SandboxError(cause, "helper-unreachable") from None
            if message[:1] != messages.REPLY:
                sinks[message[:1]](message[1:])
            elif "refused" in (reply := messages.decode(message)):
                raise SandboxError(reply["refused"], reply.get("code", "failed"))
            else:
                return reply

    def run_reply(self, output: Sink, errors: Sink) -> RunReply:
        reply: RunReply = self.receive(output, errors)
        return reply

    def feed(self, inputs: Iterable[bytes]) -> None:
        """Send these messages in the background, each once the helper has taken the one before."""

        def send_all() -> None:
            with contextlib.suppress(OSError):
                for message in inputs:
                    with self._sending:
                        self._pipe.send_bytes(message)
                        self._ready.acquire()

        threading.Thread(target=send_all, daemon=True).start()


def _ask(kind: bytes, call: RunCall | Command | list[str]) -> Any:
    with Connection(kind, call) as connection:
        return connection.receive()


def prepare(call: RunCall) -> Preparation:
    preparation: Preparation = _ask(messages.PREPARE, call)
    return preparation


def query(argv: list[str]) -> dict[str, Any]:
    return dict(_ask(messages.QUERY, argv))


def send_command(command: Command) -> Any:
    return _ask(messages.COMMAND, command)


def is_running() -> bool:
    try:
        pipes.connect().close()
    except FileNotFoundError:
        return False
    return True


def snapshot() -> Snapshot:
    """Return what the helper runs, without starting it. With no helper, nothing runs."""
    nothing: Snapshot = {"program": None, "runs": [], "gateways": {}}
    return send_command({"verb": "census"}) if is_running() else nothing
