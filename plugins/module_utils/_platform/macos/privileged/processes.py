"""Finds and ends a sandbox's processes.

macOS has no cgroups, and setsid() leaves a process group. So each sandbox has a mark: a real group id that no group
has, which every descendant inherits and none can change.
"""

from __future__ import annotations

import contextlib
import os
import signal
import time
from collections.abc import Collection
from typing import NamedTuple

from ...._model.macos.layout import IDS
from ...._system.commands import output
from .accounts import run_as

MARKS = range(2_000_000_000, 2_100_000_000)
DYING_SECONDS, PATIENT_SECONDS = 5, 2


class Process(NamedTuple):
    pid: int
    uid: int
    mark: int


def marked(marks: Collection[int]) -> list[Process]:
    if not marks:
        return []
    rows = map(str.split, output("ps", "-ax", "-o", "pid=", "-o", "ruid=", "-o", "rgid=", "-o", "state=").splitlines())
    found = (Process(*map(int, row[:3])) for row in rows if not row[3].startswith("Z"))
    return [process for process in found if process.mark in marks and process.uid in IDS]


def kill(marks: Collection[int]) -> bool:
    """Return True if no process is left."""
    started = time.monotonic()
    while left := marked(marks):
        if time.monotonic() - started > DYING_SECONDS:
            return False
        for process in left:
            with contextlib.suppress(ProcessLookupError):
                os.kill(process.pid, signal.SIGKILL)
        if time.monotonic() - started > PATIENT_SECONDS:
            # Something forks faster than it is listed. Only the kernel can end that, with all else of its account.
            for uid in {process.uid for process in left}:
                run_as(uid, [uid], "/bin/sh", "-c", "kill -9 -1")
        time.sleep(0.005)
    return True
