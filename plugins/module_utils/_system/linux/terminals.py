"""Opens pseudo-terminals in a sandbox's own /dev/pts."""

from __future__ import annotations

import fcntl
import os
import struct

UNLOCK_TERMINAL, TERMINAL_NUMBER = 0x40045431, 0x80045430


def open_terminal(pid: int, owner: int) -> tuple[int, int]:
    """Return the master and the slave of a new terminal in the sandbox of the process `pid`."""
    folder = f"/proc/{pid}/root/dev/pts"
    master = os.open(f"{folder}/ptmx", os.O_RDWR | os.O_NOCTTY)
    fcntl.ioctl(master, UNLOCK_TERMINAL, bytes(4))
    number = struct.unpack("I", fcntl.ioctl(master, TERMINAL_NUMBER, bytes(4)))[0]
    inner = os.open(f"{folder}/{number}", os.O_RDWR | os.O_NOCTTY)
    os.fchown(inner, owner, owner)
    return master, inner
