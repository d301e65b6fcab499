"""The process that is a gateway on a Mac. It runs in a sandbox of its own, as the gateways' account."""

from __future__ import annotations

import errno
import signal
import socket
from typing import Any

from ..._gateway.addresses import Address
from ..._gateway.loop import READ
from ..network.serving import Daemon
from . import names


def is_own(address: Address) -> bool:
    """Only an address of this host can be bound. Any doubt counts as yes."""
    try:
        with socket.socket(socket.AF_INET if address.version == 4 else socket.AF_INET6, socket.SOCK_DGRAM) as probe:
            probe.bind((str(address), 0))
    except OSError as error:
        return error.errno != errno.EADDRNOTAVAIL
    return True


def serve(root: socket.socket, orders: dict[str, Any]) -> int:
    daemon, (calls, *ports) = Daemon(orders["gateway"], None, is_own), (socket.socket(fileno=fd) for fd in orders["sockets"])
    daemon.serve_calls(calls)
    for listener in ports:
        daemon.gateway.serve_connections(listener, names.ports_of(orders["number"]).destination)
    # Root's end only ever asks it to stop, or dies.
    daemon.gateway.loop.watch(root, READ, lambda _events: signal.raise_signal(signal.SIGTERM))
    return daemon.run()
