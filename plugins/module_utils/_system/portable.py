"""The calls that differ between POSIX and Windows. No other file of this package makes any."""

from __future__ import annotations

import contextlib
import mmap
import os
import signal
import sys
import time
from collections.abc import Iterator

# As the file systems of these two do by default.
IGNORES_CASE = sys.platform in ("win32", "darwin")

if sys.platform == "win32":
    import msvcrt

    READ_FLAGS = os.O_RDONLY | os.O_BINARY

    def try_lock(fd: int) -> bool:
        try:
            msvcrt.locking(fd, msvcrt.LK_NBLCK, 1)
        except OSError:
            return False
        return True

    def lock(fd: int) -> None:
        while True:
            with contextlib.suppress(PermissionError):
                return msvcrt.locking(fd, msvcrt.LK_NBLCK, 1)
            time.sleep(0.1)

    @contextlib.contextmanager
    def lock_folder(folder: str) -> Iterator[None]:
        """A folder cannot be locked here, which leaves git's own locks."""
        yield

    def mapped(fd: int) -> mmap.mmap | None:
        """Git could not replace a file that is mapped."""
        return None

else:
    import fcntl

    # Neither follows a link nor waits for a FIFO.
    READ_FLAGS = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK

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
        """Lets runs take turns. Git's own locks still hold, so one that hangs is not waited for for ever."""
        fd = os.open(folder, os.O_RDONLY)
        try:
            deadline = time.monotonic() + 30
            # NFS locks no folder.
            with contextlib.suppress(OSError):
                while not try_lock(fd) and time.monotonic() < deadline:
                    time.sleep(0.005)
            yield
        finally:
            os.close(fd)

    def mapped(fd: int) -> mmap.mmap | None:
        return mmap.mmap(fd, 0, access=mmap.ACCESS_READ)


@contextlib.contextmanager
def lease(fd: int) -> Iterator[bool]:
    """Makes whoever opens the file wait for the end of the block. Yields whether this system and file system can."""
    if sys.platform == "linux":
        try:
            # The kernel signals that somebody waits. SIGIO would end us, and this one is ignored.
            fcntl.fcntl(fd, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(fd, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        except OSError:
            yield False
            return
        try:
            yield True
        finally:
            fcntl.fcntl(fd, fcntl.F_SETLEASE, fcntl.F_UNLCK)
    else:
        yield False


def is_link(found: os.stat_result) -> bool:
    """Of an lstat. A junction looks like a folder but for its tag."""
    return found.st_mode & 0o170000 == 0o120000 or bool(getattr(found, "st_reparse_tag", 0) & 0x20000000)


def changed_at(found: os.stat_result) -> int:
    """Nobody can set a ctime back. On Windows it is the time of creation, and both times can be forged."""
    return max(found.st_ctime_ns, found.st_mtime_ns) if sys.platform == "win32" else found.st_ctime_ns
