"""How a confined process of ours reports to root's launcher, and gets its orders. It imports little, for a quick start."""

from __future__ import annotations

import ctypes
import errno
import os
import time

from ..exits import OWN_FAILURE, print_error
from ..posix.raw_modules import socket
from ..posix.wire import receive

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

IO_URING_SETUP = 425


def await_admission() -> tuple[socket.socket, dict[str, Any], list[int]]:
    """systemd has connected both standard input and output to the launcher. Does not return if that refuses."""
    try:
        channel = socket.socket(fileno=os.dup(0))
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        channel.sendall(b"ready filtered\n" if _is_filtered() else b"ready unfiltered\n")
        orders, descriptors = receive(channel)
    except (OSError, EOFError):
        print_error("refusing to start: the launcher did not admit this sandbox.")
        os._exit(OWN_FAILURE)
    if "dismissed" in orders:
        os._exit(0)
    if "refused" in orders:
        print_error(orders["refused"])
        # The journal can tell a line's unit only while its process lives. This also slows a loop of restarts.
        time.sleep(1)
        os._exit(OWN_FAILURE)
    return channel, orders, descriptors


def _is_filtered() -> bool:
    """One call for each of the fence's filters. Unfiltered, none of them fails for want of permission."""
    libc, file = ctypes.CDLL(None, use_errno=True), os.memfd_create("")
    calls = ((libc.chroot, b""), (libc.setns, -1, 0), (libc.syscall, IO_URING_SETUP, 0, 0), (libc.fchmod, file, 0o4700))
    filtered = all(
        function(*arguments) == -1 and ctypes.get_errno() in (errno.EPERM, errno.ENOSYS)
        for function, *arguments in calls
    )
    os.close(file)
    return filtered


# Its name once it is admitted, which also keeps an agent's `pkill python` off it.
PROCESS_NAME = "agent-sandbox"
