"""The process that is a gateway on a Mac. It runs in a sandbox of its own, as the gateways' account."""

from __future__ import annotations

import signal
import socket
from typing import Any

from ..._gateway.loop import READ
from ..._gateway.process import Daemon
from ..._gateway.upstream import is_own
from ..._model.macos import layout


def serve(root: socket.socket, orders: dict[str, Any]) -> int:
    daemon, (calls, *ports) = (
        Daemon(orders["gateway"], None, is_own),
        (socket.socket(fileno=fd) for fd in orders["sockets"]),
    )
    daemon.serve_calls(calls)
    for listener in ports:
        daemon.gateway.serve_port_block(listener, layout.ports_of(orders["number"]))
    # Root's end only ever asks it to stop, or dies.
    daemon.gateway.loop.watch(root, READ, lambda _events: signal.raise_signal(signal.SIGTERM))
    return daemon.run()
