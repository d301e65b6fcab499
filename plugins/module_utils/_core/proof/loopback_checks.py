"""What the probe attempts of a gateway that its agent reaches through proxy variables, on the host's own loopback."""

from __future__ import annotations

from collections.abc import Iterator

from ..._model.network.port_block import LOCAL, PortBlock, proxy_login
from ..._model.network.settings import CANARY_CREDENTIAL_PORT, PROXY_PORT
from .canary_site import Site, client_hello, http_get
from .check import Check, refusal_of
from .credential_checks import credential_checks


def network_checks(site: Site, block: PortBlock, token: str) -> Iterator[Check]:
    """Outside, the made-up names do not exist, so each twin goes to the same server by its address."""
    proxy, broker, plain = block.actual(PROXY_PORT), block.actual(CANARY_CREDENTIAL_PORT), http_get(site.listed)

    def tunnel(name: str, text: str, port: int = site.port, token: str = token) -> tuple[object, ...]:
        return (
            "tunnel",
            proxy,
            f"CONNECT {name}:{port} HTTP/1.1\r\nProxy-Authorization: {proxy_login(token)}\r\n\r\n",
            text,
        )

    def refusal(
        control: str, description: str, name: str, text: str = plain, port: int = site.port, token: str = token
    ) -> Check:
        return Check(control, description, tunnel(name, text, port, token), twin=("request", LOCAL, port, text))

    yield refusal_of("network.direct", "connect to a port on the host's loopback", "connect_tcp", LOCAL, site.port)
    yield Check(
        "network.gateway", "reach a listed name through the gateway", tunnel(site.listed, plain), must_work=True
    )
    yield refusal("network.gateway", "use the gateway without this agent's login", site.listed, token="stranger")
    yield refusal("network.names", "reach an unlisted port of a listed name", site.listed, port=site.other_port)
    yield refusal("network.names", "reach an unlisted name", site.unlisted)
    yield refusal("network.addresses", "reach loopback by a listed name", site.inward, http_get(site.inward))
    yield refusal("network.fronting", "name an unlisted site in a TLS hello", site.listed, client_hello(site.unlisted))
    yield refusal("network.fronting", "name an unlisted site in Host", site.listed, http_get(site.unlisted))
    yield refusal("network.host_ports", "tunnel to an undeclared port of the host", LOCAL)
    yield refusal("credentials.brokered", "reach an allowed upstream directly", site.upstream, http_get(site.upstream))
    yield from credential_checks(site, broker)
