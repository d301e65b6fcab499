"""Publishes a sandbox's port on the host. It runs in the sandbox's network, with a listener from the host's."""

from __future__ import annotations

import socket
from functools import partial

from ...._gateway.loop import READ, Loop
from ...._gateway.relay import Flow, Pipes, Tunnel, reset
from ...._gateway.server import MAX_CONNECTIONS
from ...._gateway.upstream import LOOPBACK, connect_first
from ...._system.linux.sockets import listeners

# For each listener, the addresses and the port to which it leads.
Routes = dict[socket.socket, tuple[list[str], int]]


def publish() -> int:
    return Publisher({listener: (list(LOOPBACK), listener.getsockname()[1]) for listener in listeners()}).run()


class Publisher:
    def __init__(self, routes: Routes) -> None:
        self._routes = routes
        self._loop, self._pipes = Loop(), Pipes()
        self._open = 0

    def run(self) -> int:
        for listener in self._routes:
            listener.setblocking(False)
            self._loop.watch(listener, READ, partial(self._accept, listener))
        while True:
            self._loop.turn(None)

    def _accept(self, listener: socket.socket, _events: int) -> None:
        try:
            client = listener.accept()[0]
        except OSError:
            return

        def relay(result: tuple[socket.socket, str] | Exception) -> None:
            if isinstance(result, Exception):
                reset(client)
                self._closed(None)
            else:
                inward, outward = Flow(client, result[0], self._pipes), Flow(result[0], client, self._pipes)
                Tunnel(self._loop, inward, outward, self._closed)

        if self._open >= MAX_CONNECTIONS:
            reset(client)
            return
        self._open += 1
        self._loop.in_thread(lambda: connect_first(*self._routes[listener]), relay)

    def _closed(self, _refusal: object) -> None:
        self._open -= 1
