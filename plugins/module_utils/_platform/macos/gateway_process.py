"""The process that is a gateway on a Mac. It runs in a sandbox of its own, as the gateways' account."""

from __future__ import annotations

import signal
import socket

from ..._gateway.loop import READ
from ..._gateway.process import Daemon
from ..._gateway.recent import RecentRefusals
from ..._gateway.upstream import is_own
from ..._model.macos import layout
from ..._model.macos.stub_config import MacGatewayConfig


def serve(root: socket.socket, config: MacGatewayConfig) -> int:
    daemon = Daemon(config["gateway"], config["records"], None, is_own, RecentRefusals(config["refusals"]))
    control, *ports = (socket.socket(fileno=fd) for fd in config["sockets"])
    daemon.serve_calls(control)
    for listener in ports:
        daemon.gateway.serve_port_block(listener, layout.ports_of(config["number"]))
    # Root's end only ever asks it to stop, or dies.
    daemon.gateway.loop.watch(root, READ, lambda _events: signal.raise_signal(signal.SIGTERM))
    return daemon.run()
