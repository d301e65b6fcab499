"""File locks on Linux and macOS, and the test for root."""

from __future__ import annotations

import contextlib
import fcntl
import os
from collections.abc import Iterator

from ..locks import lock


def is_root() -> bool:
    return os.geteuid() == 0


@contextlib.contextmanager
def locked(path: str) -> Iterator[None]:
    fd = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        lock(fd)
        yield
    finally:
        os.close(fd)


def is_locked(path: str) -> bool:
    """Return True if a live process holds the lock."""
    try:
        with open(path, "rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True
    return False
