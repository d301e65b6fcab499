"""What Linux and systemd tell a process about its sockets."""

from __future__ import annotations

import os
import socket

FIRST_LISTENER = 3


def listeners() -> list[socket.socket]:
    """Return the sockets that systemd's socket activation has passed to this process."""
    return [socket.socket(fileno=fd) for fd in range(FIRST_LISTENER, FIRST_LISTENER + int(os.environ["LISTEN_FDS"]))]


def peer_of(channel: socket.socket) -> tuple[int, int]:
    """Return the pid and uid of the process that connected."""
    pid, uid, _gid = memoryview(channel.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)).cast("I")
    return pid, uid
