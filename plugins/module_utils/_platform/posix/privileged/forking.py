"""What the helper's processes share: starting one another, passing sockets, and refusing a caller."""

from __future__ import annotations

import contextlib
import os
import socket
import sys
import traceback
from collections.abc import Callable, Iterable

from ...._model.errors import code_of
from ...._system.posix import wire


def fork(work: Callable[[], None], close: Iterable[socket.socket]) -> int:
    """Run `work` in a child that has closed its copies of the sockets in `close`. Return the child's pid."""
    if pid := os.fork():
        return pid
    try:
        for each in close:
            each.close()
        work()
    except Exception:
        traceback.print_exc()
        sys.stderr.flush()
    finally:
        os._exit(0)


def reap() -> list[int]:
    """Collect the children that have exited, and return their pids."""
    exited = []
    with contextlib.suppress(ChildProcessError):
        while pid := os.waitpid(-1, os.WNOHANG)[0]:
            exited.append(pid)
    return exited


def send_sockets(channel: socket.socket, *sockets: socket.socket) -> None:
    """Send one byte with them, so several processes can share `channel` without mixing their messages."""
    wire.send_descriptors(channel, b"\0", [each.fileno() for each in sockets])


def receive_sockets(channel: socket.socket, count: int) -> list[socket.socket]:
    """Return an empty list once the other side has gone."""
    try:
        descriptors = socket.recv_fds(channel, 1, count)[1]
    except ConnectionError:
        return []
    for fd in descriptors:
        os.set_inheritable(fd, False)
    return [socket.socket(fileno=fd) for fd in descriptors]


def refuse(caller: socket.socket, error: Exception) -> None:
    """Tell the caller why, and close the socket. It never waits for a caller that does not read."""
    with caller, contextlib.suppress(OSError):
        caller.setblocking(False)
        wire.send(caller, {"refused": str(error), "code": code_of(error)})
