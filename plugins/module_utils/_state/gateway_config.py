"""What root tells a gateway to enforce."""

from __future__ import annotations

import base64
import hashlib
import json
from typing import Any

from .._model import layout
from .._model.network.port_block import proxy_login
from .._model.plan import Plan
from .secrets import placeholder, read_stored


def orders_for(name: str, plan: Plan | None, **more_settings: str) -> dict[str, Any]:
    """With no plan in force, nothing passes."""
    settings = {**(_settings(plan) if plan else {}), **more_settings}
    return {
        "agent": name,
        "settings": settings,
        "stamp": hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest(),
    }


def proxy_token(instance: str) -> str:
    return placeholder(layout.agent_of(instance), f"proxy of {instance}")


def loopback_orders(instance: str, plan: Plan | None) -> dict[str, Any]:
    """For a gateway on a loopback that other accounts share, which therefore asks for a login."""
    return orders_for(layout.agent_of(instance), plan, proxy_login=proxy_login(proxy_token(instance)))


def _settings(plan: Plan) -> dict[str, Any]:
    network, keys = plan["network"], read_stored(plan["name"], "keys")
    # A key is stored under its upstream's name too, so that no other plan's upstream can ever be sent it.
    credentials = {
        port: {**terms, "key": keys[terms["key"]], "placeholder": placeholder(plan["name"], terms["variable"])}
        for port, terms in network["credentials"].items()
        if terms["key"] in keys
    }
    proxy = network["proxy"]
    if proxy:
        login = f"{proxy['username']}:{keys.get(proxy['password'], '')}".encode()
        proxy = {**proxy, "authorization": f"Basic {base64.b64encode(login).decode()}" if proxy["username"] else None}
    return {**network, "credentials": credentials, "proxy": proxy}
