"""Port numbers for a gateway on the host's own loopback, on platforms without network namespaces.

A plan names the fixed ports that a Linux sandbox has to itself. On these platforms each instance gets a block of the
host's ports instead, and its agent finds the gateway through proxy variables that hold a secret login.
"""

from __future__ import annotations

import binascii
import re

from .settings import CANARY_CREDENTIAL_PORT, FIRST_CREDENTIAL_PORT, MAX_CREDENTIALS, PROXY_PORT

LOCAL = "127.0.0.1"
PLANNED_PORTS = (
    PROXY_PORT,
    CANARY_CREDENTIAL_PORT,
    *range(FIRST_CREDENTIAL_PORT, FIRST_CREDENTIAL_PORT + MAX_CREDENTIALS),
)
# Above the ports that development servers commonly use, and below the systems' ephemeral ports.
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

    def planned(self, actual: int) -> int:
        return PLANNED_PORTS[self.ports.index(actual)]

    def with_actual_urls(self, text: str, credential_ports: list[int]) -> str:
        """Replace the planned ports in the credentials' URLs, in a variable or a config file."""

        def actual(url: re.Match[str]) -> str:
            return f"http://{LOCAL}:{self.actual(int(url[1]))}" if int(url[1]) in credential_ports else url[0]

        return re.sub(r"http://127\.0\.0\.1:([0-9]{3})(?![0-9])", actual, text)

    def proxy_variables(self, token: str) -> dict[str, str]:
        url = f"http://agent:{token}@{LOCAL}:{self.actual(PROXY_PORT)}"
        variables = {"HTTP_PROXY": url, "HTTPS_PROXY": url, "NO_PROXY": f"localhost,{LOCAL},::1"}
        # curl reads http_proxy in lower case only, and Node reads none of them unless told to.
        return {**variables, **{name.lower(): value for name, value in variables.items()}, "NODE_USE_ENV_PROXY": "1"}


def proxy_login(token: str) -> str:
    """Return the Proxy-Authorization header that a client derives from the proxy variables."""
    return "Basic " + binascii.b2a_base64(f"agent:{token}".encode(), newline=False).decode()
