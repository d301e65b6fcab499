"""How a confined process of ours reports to root's launcher, and gets its orders. It imports little, for a quick start."""

from __future__ import annotations

import ctypes
import errno
import marshal
import os
import socket
import time
from collections.abc import Sequence
from typing import Any

OWN_FAILURE = 125
LENGTH_BYTES = 8
IO_URING_SETUP = 425


def complain(message: str) -> None:
    try:  # noqa: SIM105
        os.write(2, f"agent-sandbox: {message}\n".encode(errors="backslashreplace"))
    except OSError:
        pass  # The exit status still tells.


def send(channel: socket.socket, message: dict[str, Any], descriptors: Sequence[int] = ()) -> None:
    # Version 2 is read alike by every Python, and needs no import. Only root ever sends.
    data = marshal.dumps(message, 2)
    socket.send_fds(channel, [len(data).to_bytes(LENGTH_BYTES, "big")], descriptors)
    channel.sendall(data)


def receive(channel: socket.socket) -> tuple[dict[str, Any], list[int]]:
    """Raises EOFError if the other side has gone."""
    length, descriptors, _flags, _address = socket.recv_fds(channel, LENGTH_BYTES, 3)
    return marshal.loads(channel.recv(int.from_bytes(length, "big"), socket.MSG_WAITALL) if length else b""), descriptors


def await_admission() -> tuple[socket.socket, dict[str, Any], list[int]]:
    """systemd has connected both standard input and output to the launcher. Does not return if that refuses."""
    try:
        channel = socket.socket(fileno=os.dup(0))
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        channel.sendall(b"ready filtered\n" if _is_filtered() else b"ready unfiltered\n")
        orders, descriptors = receive(channel)
    except (OSError, EOFError):
        complain("refusing to start: the launcher did not admit this sandbox.")
        os._exit(OWN_FAILURE)
    if "refused" in orders:
        complain(orders["refused"])
        # The journal can tell a line's unit only while its process lives. This also slows a loop of restarts.
        time.sleep(1)
        os._exit(OWN_FAILURE)
    return channel, orders, descriptors


def _is_filtered() -> bool:
    """One call for each of the fence's filters. Unfiltered, none of them fails for want of permission."""
    libc, file = ctypes.CDLL(None, use_errno=True), os.memfd_create("")
    calls = ((libc.chroot, b""), (libc.setns, -1, 0), (libc.syscall, IO_URING_SETUP, 0, 0), (libc.fchmod, file, 0o4700))
    filtered = all(function(*arguments) == -1 and ctypes.get_errno() in (errno.EPERM, errno.ENOSYS) for function, *arguments in calls)
    os.close(file)
    return filtered
