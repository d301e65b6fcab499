"""One account's firewall rules and filters."""

from __future__ import annotations

from typing import Any

from ..._model.windows import layout
from ..._state.manifest import Manifest
from . import powershell
from .direct_addresses import direct_routes


def firewall_fault() -> str | None:
    """Why local rules have no effect on this host."""
    fault: str | None = powershell.ask("Get-AgentFirewallFault")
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
