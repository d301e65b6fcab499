"""Exclusive locks on files and folders, on POSIX and Windows."""

from __future__ import annotations

import contextlib
import os
import sys
import time
from collections.abc import Iterator

if sys.platform == "win32":
    import msvcrt

    def try_lock(fd: int) -> bool:
        try:
            msvcrt.locking(fd, msvcrt.LK_NBLCK, 1)
        except PermissionError:
            return False
        return True

    def lock(fd: int) -> None:
        while not try_lock(fd):
            time.sleep(0.1)

    @contextlib.contextmanager
    def lock_folder(folder: str) -> Iterator[None]:
        """Do nothing: Windows cannot lock a folder. Git's own lock files still apply."""
        yield

else:
    import fcntl

    def try_lock(fd: int) -> bool:
        try:
            fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def lock(fd: int) -> None:
        """Wait for an exclusive lock, which lasts until the file is closed."""
        fcntl.flock(fd, fcntl.LOCK_EX)

    @contextlib.contextmanager
    def lock_folder(folder: str) -> Iterator[None]:
        """Lock a folder against other runs. After 30 seconds, go on without the lock: git's own locks still apply."""
        fd = os.open(folder, os.O_RDONLY)
        try:
            deadline = time.monotonic() + 30
            # NFS cannot lock a folder.
            with contextlib.suppress(OSError):
                while not try_lock(fd) and time.monotonic() < deadline:
                    time.sleep(0.005)
            yield
        finally:
            os.close(fd)
