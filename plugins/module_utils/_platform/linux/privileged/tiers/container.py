"""The socket by which a container's first process reports to the host."""

from __future__ import annotations

import os
import socket

from ....._model import layout
from ....._system.linux.sockets import peer_of

FOLDER = f"{layout.RUNTIME}/doors"


class ControlSocket:
    """In a folder of root's, so only the container that is shown it can reach it."""

    def __init__(self, owner: int) -> None:
        self.serial = os.urandom(6).hex()
        self.path = f"{FOLDER}/{self.serial}"
        os.makedirs(FOLDER, 0o700, exist_ok=True)
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.bind(self.path)
        os.chown(self.path, owner, owner)
        self.listener.listen(1)

    def __enter__(self) -> ControlSocket:
        return self

    def __exit__(self, *_details: object) -> None:
        self.listener.close()
        os.unlink(self.path)

    def answer(self) -> tuple[socket.socket, int]:
        """The connection, and the host's pid for the process behind it."""
        visitor = self.listener.accept()[0]
        return visitor, peer_of(visitor)[0]
