"""A virtual machine's network. QEMU makes the guest's connections anew in the fence, where they meet the gateway as any others do."""

from __future__ import annotations

import os
import select
import socket
from collections.abc import Callable
from typing import TYPE_CHECKING

from ...._model.errors import SandboxError
from ...._model.linux import vm_layout
from ...._system.linux.vm_link import Note

if TYPE_CHECKING:
    from ..network.publisher import Routes

# UDP is left for the fence to drop. The C library ranks addresses by connecting a UDP socket, and would put IPv6 first if that failed.
SET_UP = f"""link set lo up
address add {vm_layout.GUEST}/24 dev eth0
link set eth0 up
route add default via {vm_layout.MONITOR}
"""


def start(orders: Note) -> Callable[[], None]:
    """Returns what waits until the network is ready."""
    reader, writer = os.pipe()
    if os.fork() == 0:
        try:
            routes = _listen(orders)
            os.write(writer, b"ready")
            _relay(routes)
        except OSError as error:
            os.write(writer, str(error).encode())
        finally:
            os._exit(1)
    os.close(writer)

    def wait() -> None:
        if (answer := os.read(reader, 4096)) != b"ready":
            raise SandboxError(f"the network cannot be set up: {answer.decode()}.")

    return wait


def _listen(orders: Note) -> Routes:
    with open("/dev/.network", "w", encoding="ascii") as steps:
        steps.write(SET_UP)
    if os.spawnvpe(os.P_WAIT, "ip", ["ip", "-batch", steps.name], {"PATH": "/usr/sbin:/usr/bin"}):
        raise OSError("ip failed")
    routes: Routes = {}
    # A run finds the service's published ports at localhost, as it does in other tiers.
    for port in orders["local_ports"] + ([] if orders["is_service"] else orders["published"]):
        for family, address in ((socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1")):
            routes[_listener(family, address, port)] = [vm_layout.MONITOR], port
    for index, port in enumerate(orders["published"] if orders["is_service"] else ()):
        routes[_listener(socket.AF_INET, vm_layout.GUEST, vm_layout.arrival_port(index))] = ["127.0.0.1", "::1"], port
    return routes


def _listener(family: int, address: str, port: int) -> socket.socket:
    return socket.create_server((address, port), family=family, backlog=socket.SOMAXCONN)


def _relay(routes: Routes) -> None:
    # Most commands never use these ports, and should not wait for the import.
    select.select(list(routes), [], [])
    from ..network.publisher import Publisher

    Publisher(routes).run()
