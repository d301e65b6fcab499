"""A virtual machine's network. QEMU repeats the guest's connections in the outer sandbox, which has the gateway."""

from __future__ import annotations

import os
import select
import socket
from collections.abc import Callable
from typing import TYPE_CHECKING

from ...._model.errors import SandboxError
from ...._model.linux import vm_layout

if TYPE_CHECKING:
    from ..network.publisher import Routes

# UDP is left for the outer sandbox to drop. The C library ranks addresses by connecting a UDP socket, and would put
# IPv6 first if that failed.
SET_UP = f"""link set lo up
address add {vm_layout.GUEST}/24 dev eth0
link set eth0 up
route add default via {vm_layout.MONITOR}
"""


def start(config: vm_layout.GuestConfig) -> Callable[[], None]:
    """Set the network up in a child, and return a function that waits until it is ready."""
    reader, writer = os.pipe()
    if os.fork() == 0:
        try:
            routes = _listen(config)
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


def _listen(config: vm_layout.GuestConfig) -> Routes:
    with open("/dev/.network", "w", encoding="ascii") as batch:
        batch.write(SET_UP)
    if os.spawnvpe(os.P_WAIT, "ip", ["ip", "-batch", batch.name], {"PATH": "/usr/sbin:/usr/bin"}):
        raise OSError("ip failed")
    routes: Routes = {}
    outbound, published = config["machine"]["local_ports"], config["machine"]["published"]
    if config["is_service"]:
        for inbound, port in enumerate(published, vm_layout.FIRST_INBOUND_PORT):
            routes[_listener(socket.AF_INET, vm_layout.GUEST, inbound)] = ["127.0.0.1", "::1"], port
    else:
        # A run finds the service's published ports at localhost, as it does in other tiers.
        outbound = outbound + published
    for port in outbound:
        for family, address in ((socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1")):
            routes[_listener(family, address, port)] = [vm_layout.MONITOR], port
    return routes


def _listener(family: int, address: str, port: int) -> socket.socket:
    return socket.create_server((address, port), family=family, backlog=socket.SOMAXCONN)


def _relay(routes: Routes) -> None:
    # Most commands never use these ports, and should not wait for the import.
    select.select(list(routes), [], [])
    from ..network.publisher import Publisher

    Publisher(routes).run()
