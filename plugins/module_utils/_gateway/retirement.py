"""Decides when a gateway or a publisher ends, so that an upgrade or a restart of its unit cuts no connection.

A process that retires goes on until it has no connection. INT ends it at once.

Under systemd, TERM makes it retire. Its unit has KillMode=process, so systemd waits only for the process that it
started. That one forks and exits, and the child lingers in the unit.
"""

from __future__ import annotations

import os
import signal
import time

from .loop import Loop

# An agent must not be able to keep outdated code in service by holding a connection open.
LONGEST_SECONDS = 24 * 3600
# Threads do not survive a fork, so it waits this long for their jobs. The unit's TimeoutStopSec is longer.
JOBS_SECONDS = 2


class Retirement:
    def __init__(self, loop: Loop, may_linger: bool) -> None:
        """`may_linger` is for systemd. Without it, TERM ends the process at once."""
        self._loop, self._may_linger = loop, may_linger
        self._began_at: float | None = None
        self._must_end = False
        signal.set_wakeup_fd(loop.wake_fd, warn_on_full_buffer=False)
        signal.signal(signal.SIGTERM, self._on_signal)
        signal.signal(signal.SIGINT, self._on_signal)

    @property
    def has_begun(self) -> bool:
        return self._began_at is not None

    def begin(self) -> None:
        if self._began_at is None:
            self._began_at = time.monotonic()

    def _on_signal(self, number: int, _frame: object) -> None:
        if number == signal.SIGTERM and self._may_linger:
            self.begin()
        else:
            self._must_end = True

    def goes_on(self, is_in_use: bool) -> bool:
        """Return False if the process must end now. Call this between the loop's turns: it may return in a child."""
        if self._began_at is None or self._must_end:
            return not self._must_end
        waited = time.monotonic() - self._began_at
        if not is_in_use or waited > LONGEST_SECONDS:
            return False
        if self._may_linger and (not self._loop.has_jobs or waited > JOBS_SECONDS):
            self._may_linger = False
            if os.fork():
                os._exit(0)
            self._loop.fail_jobs(OSError("the gateway was restarted meanwhile"))
        return True
