"""What a gateway is told to enforce. It never changes; a new one replaces it."""

from __future__ import annotations

from typing import Any, NamedTuple

from .rules import ALLOWED, LOCAL_NAMES, REFUSED, Decision, Rules, RuleSet

# On the sandbox's loopback. An agent cannot bind ports this low, so none is ever its own.
PROXY_PORT, CANARY_CREDENTIAL_PORT, FIRST_CREDENTIAL_PORT = 981, 980, 900
MOST_CREDENTIALS = 32
UNDECLARED = "not in network.host_ports"


class Proxy(NamedTuple):
    host: str
    port: int
    authorization: str | None
    bypass: RuleSet


class Settings:
    def __init__(self, data: dict[str, Any]) -> None:
        allow, deny = data.get("allow", ()), data.get("deny", ())
        self.rules = Rules(allow, deny, data.get("learn_until", 0), data.get("upstreams"))
        self.host_ports = frozenset(data.get("host_ports", ()))
        # By their port on the sandbox's loopback.
        self.credentials = {int(port): Credential(**fields) for port, fields in data.get("credentials", {}).items()}
        # Where other accounts can reach the gateway's port: the Proxy-Authorization that its own agent sends.
        self.proxy_login: str | None = data.get("proxy_login")
        proxy = data.get("proxy")
        self.proxy = (
            Proxy(proxy["host"], proxy["port"], proxy["authorization"], RuleSet(proxy["bypass"])) if proxy else None
        )

    def decide(self, host: str, port: int | None, now: float) -> Decision:
        if host in LOCAL_NAMES:
            return (
                Decision(ALLOWED, f"network.host_ports: {port}")
                if port in self.host_ports
                else Decision(REFUSED, UNDECLARED)
            )
        return self.rules.decide(host, port, now)


class Credential(NamedTuple):
    variable: str
    host: str
    port: int
    path: str
    header: str
    prefix: str
    placeholder: str
    key: str

    def __repr__(self) -> str:
        return f"Credential({self.variable})"
