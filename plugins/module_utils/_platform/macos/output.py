"""Copies the output of a service's or a gateway's sandbox to its log."""

from __future__ import annotations

import os
import select
import signal
import time

from ..._state.log_files import LogWriter
from ..._system.posix import wire
from .privileged.sandbox import Sandbox

STOP_SECONDS = 10


def keep_log(sandbox: Sandbox, output: int, log: LogWriter) -> int | None:
    """Log the output until the sandbox ends, or until some time after launchd's TERM. Return the wait status."""
    deadline = float("inf")

    def stop(number: int, _frame: object) -> None:
        nonlocal deadline
        deadline = min(deadline, time.monotonic() + STOP_SECONDS)
        sandbox.pass_on(bytes([number]))

    signal.signal(signal.SIGTERM, stop)
    while time.monotonic() < deadline:
        readable = select.select([output, sandbox.channel.fileno()], [], [], STOP_SECONDS / 2)[0]
        if output in readable:
            log.feed(os.read(output, 1 << 16))
        if sandbox.channel.fileno() in readable:
            status = wire.next_status(sandbox.channel)
            if status is None or not os.WIFSTOPPED(status):
                return status
    return None


def drain(output: int, log: LogWriter) -> None:
    """Log the rest of the output. Call this once every writer but this process is dead."""
    while select.select([output], [], [], 0)[0] and (data := os.read(output, 1 << 16)):
        log.feed(data)
    log.feed(b"")
