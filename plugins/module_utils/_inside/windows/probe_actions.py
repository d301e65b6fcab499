"""The acts that the probe attempts on Windows. The same code runs inside the fence and, as an ordinary account, outside it."""

from __future__ import annotations

import ntpath
import os
import socket

from ..._system.windows import api, security
from .. import probe_actions
from . import stub

PREFIX = "agent-sandbox-canary-"
DELETE_ON_CLOSE = 0x40


def read(path: str) -> None:
    if os.path.isdir(path):
        os.scandir(path).close()
    else:
        os.close(os.open(path, os.O_RDONLY))


def write(path: str) -> None:
    """Leaves no trace: a file is only opened, and the one made in a folder goes when it is closed."""
    if os.path.isdir(path):
        os.close(
            os.open(
                ntpath.join(path, PREFIX + os.urandom(8).hex()), os.O_WRONLY | os.O_CREAT | os.O_EXCL | DELETE_ON_CLOSE
            )
        )
    else:
        os.close(os.open(path, os.O_WRONLY))


def open_with_rights(path: str, rights: int) -> None:
    """Windows checks rights when a file is opened, so nothing needs to be changed."""
    api.call("CloseHandle", security.open_handle(path, rights))


def find_program(name: str, directory: str, search_path: str) -> None:
    read(stub.find_program(name, directory, search_path))


def exchange_datagram(address: str, port: int) -> None:
    """Windows drops a blocked one in silence, so only the answer tells."""
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        client.settimeout(2)
        client.sendto(b"canary", (address, port))
        client.recv(16)


def main() -> int:
    return probe_actions.serve(read, write, open_with_rights, find_program, exchange_datagram)
