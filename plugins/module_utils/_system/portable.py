"""File locking and other file operations that differ between POSIX and Windows."""

from __future__ import annotations

import contextlib
import mmap
import os
import signal
import sys
import time
from collections.abc import Iterator

# The default file systems of Windows and macOS ignore case.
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
        """Do nothing: Windows cannot lock a folder. Git's own lock files still apply."""
        yield

    def mapped(fd: int) -> mmap.mmap | None:
        """Return None: on Windows, git could not replace a file that is mapped."""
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

    def mapped(fd: int) -> mmap.mmap | None:
        return mmap.mmap(fd, 0, access=mmap.ACCESS_READ)


@contextlib.contextmanager
def lease(fd: int) -> Iterator[bool]:
    """Make anyone who opens the file wait until the block ends. Yield False where that is not supported."""
    if sys.platform == "linux":
        try:
            # The kernel sends a signal when somebody waits. SIGIO would kill us, whereas SIGURG is ignored.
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
    """Return True if an lstat result is of a symbolic link, or of a Windows junction."""
    return found.st_mode & 0o170000 == 0o120000 or bool(getattr(found, "st_reparse_tag", 0) & 0x20000000)


def changed_at(found: os.stat_result) -> int:
    """Return when a file last changed. A ctime cannot be set back, except on Windows, where it is the creation time."""
    return max(found.st_ctime_ns, found.st_mtime_ns) if sys.platform == "win32" else found.st_ctime_ns
