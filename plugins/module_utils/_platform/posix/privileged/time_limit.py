"""Ends an unattended run at its policy's timeout. Root keeps the time, so the agent cannot put it off."""

from __future__ import annotations

import math
import signal
import time
from collections.abc import Callable

# The time between TERM and KILL.
GRACE_SECONDS = 10
# For a job whose policy has no timeout. One that hung would otherwise keep all later ones from starting.
DEFAULT_JOB_TIMEOUT = 24 * 3600


class TimeLimit:
    def __init__(self, seconds: int) -> None:
        """With 0 there is no limit. The time for which the host sleeps does not count."""
        self._due = time.monotonic() + (seconds or math.inf)
        self.has_passed = False

    def shorten(self, wait: float | None) -> float | None:
        """Return a timeout for select() that ends no later than `wait`, and in time for the next step."""
        left = min(self._due - time.monotonic(), math.inf if wait is None else wait)
        return None if left == math.inf else max(0, left)

    def enforce(self, send_signals: Callable[[bytes], None], kill: Callable[[], object]) -> None:
        if time.monotonic() < self._due:
            return
        if self.has_passed:
            self._due = math.inf
            kill()
        else:
            self._due, self.has_passed = time.monotonic() + GRACE_SECONDS, True
            # A stopped command acts on TERM only once it continues.
            send_signals(bytes([signal.SIGTERM, signal.SIGCONT]))
