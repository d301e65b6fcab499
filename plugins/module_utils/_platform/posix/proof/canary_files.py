"""The canaries that Linux and macOS have in common."""

from __future__ import annotations

import contextlib
import glob
import os
import shutil
import socket
from collections.abc import Iterable

PREFIX = "agent-sandbox-canary-"
# For System V shared memory.
CREATE_EXCLUSIVELY, REMOVE = 0o3000, 0
BACKLOG = 4096
# A hidden file opens and is empty, so only its content shows that it is not hidden.
CONTENT = "canary content\n"


def _make_folder(path: str, mode: int) -> None:
    os.mkdir(path, 0o700)
    os.chmod(path, mode)


def _make_file(path: str) -> None:
    fd = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    os.fchmod(fd, 0o666)
    os.write(fd, CONTENT.encode())
    os.close(fd)


def make_files(folders: Iterable[str], with_shown: str) -> str:
    """A file in each folder. Returns the folder, in one of them, of those that a sandbox is shown."""
    for folder in folders:
        _make_folder(folder, 0o755)
        _make_file(f"{folder}/file")
    shown = f"{with_shown}/shown"
    for folder in ("", "/read", "/write", "/write/parent"):
        _make_folder(shown + folder, 0o777 if folder else 0o755)
    for file in ("read/file", "write/parent/hidden", "unlisted"):
        _make_file(f"{shown}/{file}")
    return shown


def open_terminal(cleanup: contextlib.ExitStack) -> str:
    master, terminal = os.openpty()
    for fd in (master, terminal):
        cleanup.callback(os.close, fd)
    os.fchmod(terminal, 0o666)
    return os.ttyname(terminal)


def listening(cleanup: contextlib.ExitStack, family: int, address: str | tuple[str, int]) -> socket.socket:
    listener = cleanup.enter_context(socket.socket(family))
    listener.bind(address)
    listener.listen(BACKLOG)
    return listener


def sweep(parents: Iterable[str]) -> None:
    """Also takes what a killed probe left."""
    for parent in parents:
        for path in glob.glob(f"{parent}/{PREFIX}*"):
            with contextlib.suppress(OSError):
                if os.lstat(path).st_uid == 0:
                    shutil.rmtree(path)
