"""Builds the config that root sends a gateway: the plan's network rules, with the real keys filled in."""

from __future__ import annotations

import base64
import hashlib
import json

from .._model import layout
from .._model.network.port_block import proxy_login
from .._model.network.settings import (
    CertificateSettings,
    CredentialSettings,
    GatewayConfig,
    GatewaySettings,
    ProxySettings,
)
from .._model.plan import GatewayProxy, Plan
from .secrets import placeholder, read_stored
from .state_file import read_or_empty


def gateway_config_for(name: str, plan: Plan | None, login: str | None = None) -> GatewayConfig:
    """Return the config for an agent's gateway. Without a plan, it refuses everything."""
    settings: GatewaySettings = {"proxy_login": login} if login else {}
    if plan:
        settings = _with_plan(settings, plan)
    config_hash = hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()
    return {"agent": name, "settings": settings, "stamp": config_hash}


def proxy_token(instance: str) -> str:
    return placeholder(layout.agent_of(instance), f"proxy of {instance}")


def loopback_gateway_config(instance: str, plan: Plan | None) -> GatewayConfig:
    """Return the config for a gateway on the host's loopback. Other accounts can reach it, so it needs a login."""
    return gateway_config_for(layout.agent_of(instance), plan, proxy_login(proxy_token(instance)))


def stored_certificates(plan: Plan, role: str) -> dict[str, CertificateSettings]:
    """Leave out a store that is missing or damaged, so that only its host fails."""
    stores = {each["host"]: each["store"] for each in plan.get("certificates", []) if each["role"] == role}
    records = {host: read_or_empty(layout.store_file(plan["name"], store)) for host, store in stores.items()}
    return {host: record["secrets"] for host, record in records.items() if record}


def _with_plan(settings: GatewaySettings, plan: Plan) -> GatewaySettings:
    network, keys = plan["network"], read_stored(plan["name"], "keys")
    # A key's stored name includes its upstream, so a plan with another upstream can never be given that key.
    credentials: dict[str, CredentialSettings] = {
        port: {**each, "key": keys.get(each["key"], ""), "placeholder": placeholder(plan["name"], each["variable"])}
        for port, each in network["credentials"].items()
        if each["key"] in keys or each["variable"] in network.get("personal_keys", {})
    }
    if certificates := stored_certificates(plan, "served"):
        settings = {**settings, "certificates": certificates}
    return {**settings, **network, "credentials": credentials, "proxy": proxy_settings(network["proxy"], keys)}


def proxy_settings(planned: GatewayProxy | None, keys: dict[str, str]) -> ProxySettings | None:
    if not planned:
        return None
    login = base64.b64encode(f"{planned['username']}:{keys.get(planned['password'], '')}".encode()).decode()
    return {**planned, "authorization": f"Basic {login}" if planned["username"] else None}
