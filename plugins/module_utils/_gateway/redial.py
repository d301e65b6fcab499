"""Connects again to an address that has just worked, in the loop's own thread.

Programs open their connections in bursts, and a lookup and a worker thread for each would take longer than the
connection itself. The caller checks the address each time.
"""

from __future__ import annotations

import contextlib
import socket
import time
from collections.abc import Callable
from typing import Optional

from .._model.network.addresses import Address
from .._model.network.settings import Settings
from .loop import WRITE, Loop
from .upstream import ATTEMPT_SECONDS

# All addresses are forgotten this often, so that a name which has moved is soon followed.
REMEMBER_SECONDS = 1

Then = Callable[[Optional[socket.socket]], None]


class Redialler:
    def __init__(self, loop: Loop) -> None:
        self._loop = loop
        self._addresses: dict[tuple[Settings, str, int], Address] = {}
        self._since = 0.0
        self._attempts: dict[socket.socket, tuple[float, Then]] = {}

    def remember(self, settings: Settings, host: str, port: int, address: Address) -> None:
        self._recent()[settings, host, port] = address

    def address_of(self, settings: Settings, host: str, port: int) -> Address | None:
        """Other settings may send the host through a proxy, so what worked under them does not count."""
        return self._recent().get((settings, host, port))

    def _recent(self) -> dict[tuple[Settings, str, int], Address]:
        if (now := time.monotonic()) - self._since > REMEMBER_SECONDS:
            self._addresses, self._since = {}, now
        return self._addresses

    def connect(self, address: Address, port: int, then: Then) -> None:
        """Call `then` with the connection, or with None if it fails or is slow."""
        server = socket.socket(socket.AF_INET if address.version == 4 else socket.AF_INET6)
        self._attempts[server] = time.monotonic() + ATTEMPT_SECONDS, then
        try:
            server.setblocking(False)
            with contextlib.suppress(BlockingIOError):
                server.connect((str(address), port))
        except OSError:
            self._end(server, has_failed=True)
        else:
            self._loop.watch(server, WRITE, lambda _events: self._end(server, _has_error(server)))

    def end_slow_attempts(self, now: float) -> None:
        for server in [server for server, (deadline, _then) in self._attempts.items() if deadline < now]:
            self._end(server, has_failed=True)

    def _end(self, server: socket.socket, has_failed: bool) -> None:
        then = self._attempts.pop(server)[1]
        self._loop.forget(server)
        if has_failed:
            server.close()
        then(None if has_failed else server)


def _has_error(server: socket.socket) -> bool:
    return bool(server.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR))
