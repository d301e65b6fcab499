"""Reads, writes and clears folders that an agent may have made."""

from __future__ import annotations

import contextlib
import os
import stat
import time
from collections.abc import Iterable, Iterator

from .._model.errors import SandboxError
from .._system import portable

LARGEST_FILE = 1 << 29
ASIDE = ".from-agent"
# Seconds. An editor's `git status` holds the index's lock for a moment.
LOCK_PATIENCE = 5
# What an agent's leavings can raise. Before Python 3.13, realpath() recurses along a chain of links.
FAULTS = (SandboxError, OSError, RecursionError)

Stamps = dict[str, tuple[int, ...]]


def is_within(path: str, *folders: str) -> bool:
    return any(path == folder or path.startswith(folder.rstrip(os.sep) + os.sep) for folder in folders)


def outermost(paths: Iterable[str]) -> list[str]:
    kept: list[str] = []
    for path in sorted(paths, key=lambda path: path.split(os.sep)):
        if not is_within(path, *kept[-1:]):
            kept.append(path)
    return kept


def relative(path: str, folder: str) -> str:
    """As git spells it."""
    return path[len(folder) :].lstrip(os.sep).replace(os.sep, "/")


def is_direct(path: str) -> bool:
    """Whether no link lies on the way."""
    return os.path.realpath(path) == os.path.normpath(path)


def is_folder(path: str) -> bool:
    try:
        found = os.lstat(path)
    except OSError:
        return False
    return stat.S_ISDIR(found.st_mode) and not portable.is_link(found)


def read(path: str, limit: int = LARGEST_FILE) -> bytes:
    """Empty for whatever is no plain file."""
    try:
        found = os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return b""
    if not stat.S_ISREG(found.st_mode):
        return b""
    if found.st_size > limit:
        raise SandboxError(f"{path} is larger than any file of its kind.")
    with open(os.open(path, portable.READ_FLAGS), "rb", buffering=0) as file:
        return file.readall()


def read_text(path: str) -> str:
    return os.fsdecode(read(path, 1 << 20))


def read_line(path: str) -> str:
    return read_text(path).partition("\n")[0].rstrip("\r")


def write(path: str, content: bytes | str) -> None:
    """Replaces a link rather than follow it."""
    try:
        os.unlink(path)
    except FileNotFoundError:
        if not os.path.isdir(os.path.dirname(path)):
            os.makedirs(os.path.dirname(path))
    with open(path, "xb") as file:
        file.write(os.fsencode(content))


@contextlib.contextmanager
def replacing(path: str) -> Iterator[str]:
    """Holds git's lock on a file. What is written to the lock, if anything, becomes the file."""
    lock, deadline = path + ".lock", time.monotonic() + LOCK_PATIENCE
    while True:
        try:
            open(lock, "xb").close()
            break
        except FileExistsError:
            if time.monotonic() > deadline:
                raise SandboxError(f"{lock} exists, so another git is at work.") from None
            time.sleep(0.02)
    try:
        yield lock
        if os.path.getsize(lock):
            os.replace(lock, path)
            return
    except BaseException:
        os.unlink(lock)
        raise
    os.unlink(lock)


def make_writable(folder: str) -> None:
    if not os.access(folder, os.W_OK):
        os.chmod(folder, os.stat(folder).st_mode | 0o700)


def set_aside(path: str) -> str:
    """Renames what an agent made, so that no tool finds it."""
    make_writable(os.path.dirname(path))
    kept = path + ASIDE
    while os.path.lexists(kept):
        kept = f"{path}{ASIDE}-{os.urandom(2).hex()}"
    os.rename(path, kept)
    return kept


def names_in(folder: str) -> list[str]:
    return sorted(os.listdir(folder)) if is_folder(folder) else []


def walk(top: str) -> Iterator[tuple[str, os.stat_result]]:
    """All beneath `top`, a folder before its content. Follows no link, and needs no recursion."""
    pending = [top] if is_folder(top) else []
    while pending:
        folder = pending.pop()
        for name in os.listdir(folder):
            path = os.path.join(folder, name)
            try:
                found = os.lstat(path)
            except FileNotFoundError:
                continue
            yield path, found
            if stat.S_ISDIR(found.st_mode) and not portable.is_link(found):
                pending.append(path)


def files_in(top: str) -> list[str]:
    return [path for path, found in walk(top) if stat.S_ISREG(found.st_mode)]


def scrub(top: str) -> Stamps:
    """Leaves only plain files and folders that we can use. Returns a stamp of each file, which any write changes."""
    stamps: Stamps = {}
    if is_folder(top):
        os.chmod(top, os.lstat(top).st_mode | 0o700)
    for path, found in walk(top):
        is_file = stat.S_ISREG(found.st_mode)
        if portable.is_link(found) or not (is_file or stat.S_ISDIR(found.st_mode)):
            os.unlink(path)
            continue
        needed = 0o400 if is_file else 0o700
        if found.st_mode & needed != needed:
            os.chmod(path, found.st_mode | needed)
        if is_file:
            stamps[path] = (found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns)
    return stamps


def remove(top: str) -> None:
    if not is_folder(top):
        with contextlib.suppress(FileNotFoundError):
            os.unlink(top)
        return
    folders = [top]
    for path, found in walk(top):
        if stat.S_ISDIR(found.st_mode) and not portable.is_link(found):
            folders.append(path)
            continue
        try:
            os.unlink(path)
        except PermissionError:
            # Windows keeps read-only files, as git's objects are.
            os.chmod(path, 0o600)
            os.unlink(path)
    for folder in reversed(folders):
        os.rmdir(folder)
