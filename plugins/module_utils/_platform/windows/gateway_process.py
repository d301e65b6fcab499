"""A gateway's own process. The helper sends it commands on standard input, and it ends when that closes."""

from __future__ import annotations

import json
import socket
import tempfile

from ..._gateway.log import DecisionLog
from ..._gateway.server import Gateway
from ..._gateway.upstream import is_own
from ..._model.network.port_block import LOCAL
from ..._model.network.settings import Settings
from ..._model.windows import layout
from ..._model.windows.calls import GatewayCommand
from ..._system.record_file import RecordFile
from ..._system.windows import api, messages
from ..._system.windows.host import FOLDERS
from .dialler import RootFetchingDialler

# Without it, another account could bind the same port and take the connections.
SO_EXCLUSIVEADDRUSE = -5


def main(agent: str, number: int) -> int:
    # A certificate's key passes through a file there, and this account has no profile with a folder of its own.
    tempfile.tempdir = FOLDERS.gateway_temp
    first: GatewayCommand = messages.decode(messages.read(0))
    records = {name: RecordFile(api.descriptor_of(handle)) for name, handle in first["records"].items()}
    log = DecisionLog(agent, lambda line: messages.write_all(2, line.encode()))
    gateway = Gateway(Settings({}), None, log, is_own, records=records, dialler=RootFetchingDialler(is_own))
    block, is_needed = layout.gateway_ports(number), True
    for port in block.ports:
        listener = socket.socket()
        listener.setsockopt(socket.SOL_SOCKET, SO_EXCLUSIVEADDRUSE, 1)
        try:
            listener.bind((LOCAL, port))
        except OSError as error:
            messages.write_all(1, f"it cannot listen on port {port}: {error.strerror}\n".encode())
            return 1
        listener.listen(socket.SOMAXCONN)
        gateway.serve_port_block(listener, block)

    def await_command() -> None:
        gateway.loop.in_thread(lambda: messages.read(0), obey)

    def obey(message: bytes | Exception) -> None:
        nonlocal is_needed
        command: GatewayCommand = messages.decode(message) if isinstance(message, bytes) and message else {"end": True}
        gateway.update(command.get("settings"), command.get("personal"))
        if "canary" in command:
            gateway.show_canary(command["canary"])
        if "end" in command:
            is_needed = False
        else:
            await_command()
            refusals = gateway.recent.newest_first() if "refusals" in command else []
            messages.write_all(1, "\t".join(["done", *map(json.dumps, refusals)]).encode() + b"\n")

    await_command()
    while is_needed:
        gateway.turn()
    gateway.flush()
    messages.write_all(1, b"done\n")
    return 0
