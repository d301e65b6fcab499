"""Publishes a sandbox's port on the host. It runs in the sandbox's network, with a listener from the host's."""

from __future__ import annotations

import socket
from collections.abc import Callable
from functools import partial

from ...._gateway.loop import READ, Loop
from ...._gateway.relay import Flow, Pipes, Tunnel, reset
from ...._gateway.retirement import Retirement
from ...._gateway.server import MAX_CONNECTIONS, TICK_SECONDS
from ...._gateway.upstream import LOOPBACK, connect_first
from ...._system.linux.sockets import listeners

# For each listener, the addresses and the port to which it leads.
Routes = dict[socket.socket, tuple[list[str], int]]


def publish() -> int:
    routes = {listener: (list(LOOPBACK), listener.getsockname()[1]) for listener in listeners()}
    return Publisher(routes).run(may_linger=True)


class Publisher:
    def __init__(self, routes: Routes) -> None:
        self._routes = routes
        self.loop, self._pipes = Loop(), Pipes()
        self._open = 0

    def run(self, may_linger: bool = False) -> int:
        retirement = Retirement(self.loop, may_linger)
        for listener in self._routes:
            listener.setblocking(False)
            self.loop.watch(listener, READ, partial(self._accept, listener))
        while retirement.goes_on(self._open > 0):
            # A publisher keeps no records, so the next one can take the new connections at once.
            while retirement.has_begun and self._routes:
                listener = self._routes.popitem()[0]
                self.loop.forget(listener)
                listener.close()
            self.loop.turn(TICK_SECONDS if retirement.has_begun else None)
        return 0

    def _accept(self, listener: socket.socket, _events: int) -> None:
        try:
            client = listener.accept()[0]
        except OSError:
            return
        self.carry(client, *self._routes[listener])

    def carry(
        self, client: socket.socket, addresses: list[str], port: int, report: Callable[[bool], None] | None = None
    ) -> None:
        """Relay a connection to the first address that answers. `report` is told whether one did."""

        def relay(result: tuple[socket.socket, str] | Exception) -> None:
            if report:
                report(not isinstance(result, Exception))
            if isinstance(result, Exception):
                reset(client)
                self._closed(None)
            else:
                inward, outward = Flow(client, result[0], self._pipes), Flow(result[0], client, self._pipes)
                Tunnel(self.loop, inward, outward, self._closed)

        if self._open >= MAX_CONNECTIONS:
            reset(client)
            return
        self._open += 1
        self.loop.in_thread(lambda: connect_first(addresses, port), relay)

    def _closed(self, _refusal: object) -> None:
        self._open -= 1
