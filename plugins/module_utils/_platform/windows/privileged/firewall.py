"""One account's firewall rules and filters."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ...._model.network.addresses import FORBIDDEN, TRANSLATED, Network
from ...._model.network.rules import DEFAULT_PORT, parse_rule
from ...._model.windows import layout
from ...._state.manifest import Manifest
from . import powershell


def firewall_error() -> str | None:
    """Why local rules have no effect on this host."""
    fault: str | None = powershell.ask("Get-AgentFirewallError")
    return fault


def _span(ports: range) -> dict[str, int]:
    return {"first": ports[0], "last": ports[-1]}


class Firewall(powershell.EngineResource):
    """It follows the plan in force, so that a new plan opens nothing before its proof."""

    def __init__(self, agent: str, account: str, number: int, publishes: bool) -> None:
        super().__init__(f"firewall of {account}", "AgentFirewall", {"account": account})
        self._agent, self._number, self._publishes = agent, number, publishes

    def spec(self) -> dict[str, Any]:
        plan = Manifest(self._agent).current
        network = (
            plan["network"]
            if plan and plan["launch"]["account"]
            else {"allow": [], "deny": [], "proxy": None, "host_ports": [], "publish": []}
        )
        gateway, own = _span(layout.gateway_ports(self._number).ports), _span(layout.own_ports(self._number))
        host_ports, published = (
            [_span(range(port, port + 1)) for port in network[key]] for key in ("host_ports", "publish")
        )
        return {
            **self._spec,
            "allow": direct_routes(network),
            "connect_ports": [gateway, own, *host_ports, *published * self._publishes],
            "listen_ports": [own, *published * self._publishes],
            "private_ports": [gateway, own],
            "own_ports": [own],
        }


# These stand for IPv4 addresses, which only the gateway works out.
DISGUISED = [*TRANSLATED, *filter(None, (parse_rule(text).network for text in ("2002::/16", "::fffe:0:0/95")))]


def _without(network: Any, holes: list[Network]) -> Iterator[Network]:
    holes = [hole for hole in holes if hole.version == network.version and network.overlaps(hole)]
    if not holes:
        yield network
    elif not any(network.subnet_of(hole) for hole in holes):
        for half in network.subnets():
            yield from _without(half, holes)


def direct_routes(network: dict[str, Any]) -> list[dict[str, Any]]:
    """Behind a company's proxy there are none."""
    denied, routes = [parse_rule(text) for text in network["deny"]], []
    for rule in map(parse_rule, [] if network["proxy"] else network["allow"]):
        if rule.network:
            port = rule.port or DEFAULT_PORT
            holes = (
                [hole.network for hole in denied if hole.network and hole.port in (None, port)]
                + [hole for hole, _kind in FORBIDDEN]
                + DISGUISED
            )
            routes += [(str(part), port) for part in _without(rule.network, holes)]
    return [{"network": part, "port": port} for part, port in sorted(set(routes))]
