"""The parts of mechanism.py that Linux and macOS have in common."""

from __future__ import annotations

import fcntl
import os


def is_root() -> bool:
    return os.geteuid() == 0


def lock(fd: int) -> None:
    fcntl.flock(fd, fcntl.LOCK_EX)
