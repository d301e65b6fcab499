"""What an agent's gateway enforces, and what the agent is told about it. The same on every platform."""

from __future__ import annotations

import datetime
from dataclasses import dataclass
from typing import Any

from ...module_utils._gateway.rules import Rules
from ...module_utils._gateway.settings import CANARY_CREDENTIAL_PORT, FIRST_CREDENTIAL_PORT, PROXY_PORT
from .._policy.load import Policy, key_name
from .._policy.problems import Problems

DNS_PORT = 53
# Python's requests and Node bring their own lists of CAs, which lack a company's.
TRUST_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")


@dataclass(frozen=True)
class Network:
    gateway: dict[str, Any]
    environment: dict[str, str]
    # For each variable that holds a placeholder, its credential.
    placeholders: dict[str, str]
    notices: list[str]


def compile_network(policy: Policy, problems: Problems) -> Network:
    network, where = policy.settings["network"], f"{policy.where}.network"
    learn_until = datetime.datetime.fromisoformat(network["learn_until"]).timestamp() if "learn_until" in network else 0
    rules = Rules(network["allow"], network["deny"])
    credentials, environment, placeholders, notices = {}, {}, {}, []
    for port, (variable, terms) in enumerate(sorted(policy.settings["credentials"].items()), FIRST_CREDENTIAL_PORT):
        upstream, header = terms["upstream"], terms.get("header", "Authorization")
        prefix = terms.get("prefix", "Bearer " if header.lower() == "authorization" else "")
        credentials[port] = {"variable": variable, **upstream, "header": header, "prefix": prefix, "key": key_name(variable, upstream)}
        environment[terms["url_variable"]] = f"http://127.0.0.1:{port}{upstream['path']}"
        placeholders[terms.get("placeholder_variable", variable)] = variable
        if cause := rules.denies(upstream["host"], upstream["port"]):
            problems.add_value(f"{policy.where}.credentials.{variable}.upstream", upstream["host"], f"is refused by {cause}. Remove one of the two")
        elif (decision := rules.decide(upstream["host"], upstream["port"], 0)).passes:
            notices.append(f"{policy.where}: {decision.reason} also lets the agent call the upstream of {variable} with a stranger's key.")

    for port in network["host_ports"]:
        if port in (DNS_PORT, PROXY_PORT, CANARY_CREDENTIAL_PORT, *credentials):
            problems.add_value(f"{where}.host_ports", port, "is one of the gateway's own ports in the sandbox. Move that service to another")
        if port in network["publish"]:
            problems.add_value(f"{where}.host_ports", port, "is also in publish, which would be a loop. Keep one of the two")

    proxy = network["upstream_proxy"]
    gateway = {
        **{key: network[key] for key in ("allow", "deny", "host_ports", "publish")},
        "learn_until": learn_until,
        "credentials": credentials,
        "proxy": {
            **proxy["url"],
            "username": proxy.get("username"),
            "password": key_name("upstream_proxy", proxy["url"]),
            "bypass": proxy["bypass"],
        }
        if "url" in proxy
        else None,
    }
    return Network(gateway, environment, placeholders, notices)


def check_published_ports(policies: list[Policy], problems: Problems) -> None:
    owners: dict[int, str] = {}
    for policy in policies:
        for port in policy.settings["network"]["publish"]:
            if owners.setdefault(port, policy.name) != policy.name:
                problems.add_value(f"{policy.where}.network.publish", port, f"is also published by {owners[port]}. Choose another port")
