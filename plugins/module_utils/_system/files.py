"""Reads and writes files in folders that only root can change."""

from __future__ import annotations

import contextlib
import errno
import os
import time

READ_WRITE = os.O_RDWR | os.O_CREAT | getattr(os, "O_BINARY", 0)


def temporary_path(path: str) -> str:
    # systemd and AppArmor both ignore names that start with a dot.
    folder, name = os.path.split(path)
    return os.path.join(folder, f".{name}.new")


def write_atomically(path: str, data: bytes, mode: int) -> None:
    temporary = temporary_path(path)
    unlink(temporary)
    try:
        with open(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as stream:
            stream.write(data)
            stream.flush()
            # On Windows a file has its folder's rights.
            if hasattr(os, "fchown"):
                os.fchmod(stream.fileno(), mode)
                os.fchown(stream.fileno(), 0, 0)
            os.fsync(stream.fileno())
        _replace(temporary, path)
    finally:
        unlink(temporary)


def sync_folder(path: str) -> None:
    """Make the folder's entries survive a power cut. NTFS does that by itself."""
    if os.name == "nt":
        return
    fd = os.open(path, os.O_RDONLY)
    try:
        os.fsync(fd)
    finally:
        os.close(fd)


def _replace(source: str, path: str) -> None:
    # Windows refuses for as long as somebody reads the old file.
    for _attempt in range(100 if os.name == "nt" else 0):
        with contextlib.suppress(PermissionError):
            return os.replace(source, path)
        time.sleep(0.02)
    return os.replace(source, path)


def unlink(path: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.unlink(path)


def make_folders(path: str) -> None:
    """Make a folder and its parents, with mode 0755 whatever the umask."""
    if not os.path.isdir(path):
        make_folders(os.path.dirname(path))
        os.mkdir(path)
        os.chmod(path, 0o755)


def read_text(path: str) -> str:
    with open(path, encoding="utf-8", errors="replace", newline="") as stream:
        return stream.read()


def remove_if_empty(path: str) -> None:
    try:
        os.rmdir(path)
    except OSError as error:
        if error.errno not in (errno.ENOTEMPTY, errno.ENOENT):
            raise
