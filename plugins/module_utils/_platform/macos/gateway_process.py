"""The process that is a gateway on a Mac. It runs in a sandbox of its own, as the gateways' account."""

from __future__ import annotations

import importlib
import os
import pkgutil
import signal
import socket
import sys

from ... import _gateway
from ..._gateway.loop import READ
from ..._gateway.process import Daemon
from ..._gateway.recent import RecentRefusals
from ..._gateway.upstream import is_own
from ..._model.macos import layout
from ..._model.macos.stub_config import MacGatewayConfig


def _program_version() -> int | None:
    try:
        return os.stat(sys.argv[0]).st_ctime_ns
    except OSError:
        return None


def serve(root: socket.socket, config: MacGatewayConfig) -> int:
    daemon = Daemon(config["gateway"], config["records"], None, is_own, RecentRefusals(config["refusals"]))
    control, *ports = (socket.socket(fileno=fd) for fd in config["sockets"])
    version = _program_version()
    # Python opens the program's file again for each import, and an upgrade replaces that file.
    for module in pkgutil.walk_packages(_gateway.__path__, f"{_gateway.__name__}."):
        importlib.import_module(module.name)
    daemon.serve_calls(control, lambda: _program_version() != version)
    for listener in ports:
        daemon.gateway.serve_port_block(listener, layout.ports_of(config["number"]))
    # Root's end only ever asks it to stop, or dies.
    daemon.gateway.loop.watch(root, READ, lambda _events: signal.raise_signal(signal.SIGTERM))
    return daemon.run()
