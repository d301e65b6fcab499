"""A gateway's own process. Its orders come from the helper on standard input, and it ends with that."""

from __future__ import annotations

import socket
from typing import Any

from ..._gateway.log import DecisionLog
from ..._gateway.server import Gateway
from ..._gateway.upstream import is_own
from ..._model.network.port_block import LOCAL
from ..._model.network.settings import Settings
from ..._model.windows import layout
from ..._system.windows import messages

# Without it, another account could bind the same port and take the connections.
SO_EXCLUSIVEADDRUSE = -5


def main(agent: str, number: int) -> int:
    gateway = Gateway(Settings({}), None, DecisionLog(agent, lambda line: messages.write_all(2, line.encode())), is_own)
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

    def await_orders() -> None:
        gateway.loop.in_thread(lambda: messages.read(0), obey)

    def obey(message: Any) -> None:
        nonlocal is_needed
        orders: dict[str, Any] = messages.decode(message) if isinstance(message, bytes) and message else {"end": True}
        if "settings" in orders:
            gateway.apply(Settings(orders["settings"]))
        if "canary" in orders:
            gateway.show_canary(orders["canary"])
        if "end" in orders:
            is_needed = False
            gateway.log.flush()
        else:
            await_orders()
        messages.write_all(1, b"done\n")

    await_orders()
    while is_needed:
        gateway.turn()
    return 0
