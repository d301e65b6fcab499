"""Which addresses an agent may reach without its gateway: those that the gateway would let it reach."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ..._model.network.addresses import FORBIDDEN, TRANSLATED, Network
from ..._model.network.rules import DEFAULT_PORT, parse_rule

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
