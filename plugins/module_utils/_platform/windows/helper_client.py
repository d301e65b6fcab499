"""A call to the helper."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Callable, Iterable
from typing import Any

from ..._model.errors import SandboxError
from ..._model.windows import layout
from ..._system.windows import messages, pipes
from ..._system.windows.host import is_root

Answer = dict[str, Any]
Sink = Callable[[bytes], object]

START_SECONDS = 60


def _connect() -> Any:
    """An administrator starts a helper that is not running."""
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
    raise SandboxError(
        f"the helper is not running. An administrator can start the scheduled task {layout.HELPER_TASK}.",
        "helper-unreachable",
    )


class Call:
    def __init__(self, verb: str, **fields: object) -> None:
        self._pipe, self._ready, self._turn = _connect(), threading.Semaphore(0), threading.Lock()
        # The helper may refuse without reading the request, and its reason is then waiting.
        with contextlib.suppress(OSError):
            self._pipe.send_bytes(messages.encode(messages.ORDERS, {"verb": verb, **fields}))

    def __enter__(self) -> Call:
        return self

    def __exit__(self, *_details: object) -> None:
        self._pipe.close()

    def answer(self, output: Sink = len, errors: Sink = len) -> Answer:
        """The next one. What the agent writes until then goes to `output` and `errors`."""
        sinks: dict[bytes, Sink] = {
            messages.OUTPUT: output,
            messages.ERRORS: errors,
            messages.READY: lambda _nothing: self._ready.release(),
        }
        while True:
            try:
                message = self._pipe.recv_bytes()
            except (OSError, EOFError):
                raise SandboxError("the helper has ended, and with it all that it had started.") from None
            if message[:1] != messages.ANSWER:
                sinks[message[:1]](message[1:])
            elif "refused" in (answer := messages.decode(message)):
                raise SandboxError(answer["refused"], answer.get("code", "failed"))
            else:
                return dict(answer)

    def feed(self, orders: Iterable[bytes]) -> None:
        """In the background, each message once the last has been taken."""

        def work() -> None:
            with contextlib.suppress(OSError):
                for message in orders:
                    with self._turn:
                        self._pipe.send_bytes(message)
                        self._ready.acquire()

        threading.Thread(target=work, daemon=True).start()


def ask(verb: str, **fields: object) -> Answer:
    with Call(verb, **fields) as call:
        return call.answer()


def ask_if_running(verb: str, **fields: object) -> Answer:
    """With no helper, nothing runs."""
    try:
        pipes.connect().close()
    except FileNotFoundError:
        return {}
    return ask(verb, **fields)
