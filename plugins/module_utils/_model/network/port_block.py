"""A gateway on the host's own loopback, for platforms without network namespaces.

A plan names the ports that a Linux sandbox has to itself. Here each instance has a block of the host's ports instead, and
its agent finds the gateway through proxy variables, with a login that nobody else has.
"""

from __future__ import annotations

import binascii
import re
import socket
from ipaddress import IPv4Address

from .addresses import Address
from .settings import CANARY_CREDENTIAL_PORT, FIRST_CREDENTIAL_PORT, MOST_CREDENTIALS, PROXY_PORT

LOCAL = "127.0.0.1"
PLANNED_PORTS = (
    PROXY_PORT,
    CANARY_CREDENTIAL_PORT,
    *range(FIRST_CREDENTIAL_PORT, FIRST_CREDENTIAL_PORT + MOST_CREDENTIALS),
)
# Clear of the ports that developers' servers like, and below those that systems give to clients.
FIRST_PORT, LAST_PORT = 28000, 49151
BLOCKS = (LAST_PORT + 1 - FIRST_PORT) // len(PLANNED_PORTS)


class PortBlock:
    def __init__(self, index: int) -> None:
        if not 0 <= index < BLOCKS:
            raise ValueError(f"there is no block of ports {index}")
        first = FIRST_PORT + index * len(PLANNED_PORTS)
        self.ports = range(first, first + len(PLANNED_PORTS))

    def actual(self, planned: int) -> int:
        return self.ports[PLANNED_PORTS.index(planned)]

    def destination(self, client: socket.socket) -> tuple[Address, int]:
        return IPv4Address(LOCAL), PLANNED_PORTS[self.ports.index(client.getsockname()[1])]

    def with_actual_urls(self, text: str, credential_ports: list[int]) -> str:
        """For the plan's variables and settings files."""

        def actual(url: re.Match[str]) -> str:
            return f"http://{LOCAL}:{self.actual(int(url[1]))}" if int(url[1]) in credential_ports else url[0]

        return re.sub(r"http://127\.0\.0\.1:([0-9]{3})(?![0-9])", actual, text)

    def proxy_variables(self, token: str) -> dict[str, str]:
        url = f"http://agent:{token}@{LOCAL}:{self.actual(PROXY_PORT)}"
        variables = {"HTTP_PROXY": url, "HTTPS_PROXY": url, "NO_PROXY": f"localhost,{LOCAL},::1"}
        # curl reads http_proxy in lower case only, and Node reads none of them unless told to.
        return {**variables, **{name.lower(): value for name, value in variables.items()}, "NODE_USE_ENV_PROXY": "1"}


def proxy_login(token: str) -> str:
    """What a client makes of the proxy variables."""
    return "Basic " + binascii.b2a_base64(f"agent:{token}".encode(), newline=False).decode()
