"""What an agent's gateway enforces, and what the agent is told about it. The same on every platform."""

from __future__ import annotations

import datetime
import re
from dataclasses import dataclass, field
from typing import Any

from ...module_utils._model.launch import PLACEHOLDER_MARK
from ...module_utils._model.network.rules import Rules, join_port
from ...module_utils._model.network.settings import CANARY_CREDENTIAL_PORT, FIRST_CREDENTIAL_PORT, PROXY_PORT
from .._policy.credentials import key_name
from .._policy.load import Policy
from .._policy.problems import Problems
from . import brokered_git

DNS_PORT = 53
URL_MARK = re.compile(r"@url:(\w+)@")
# Python's requests and Node bring their own lists of CAs, which lack a company's.
TRUST_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")


@dataclass(frozen=True)
class Network:
    gateway: dict[str, Any]
    environment: dict[str, str]
    # For each variable that holds a placeholder, its credential.
    placeholders: dict[str, str]
    notices: list[str]
    # By credential, the URL that the agent uses for it.
    local_urls: dict[str, str] = field(default_factory=dict)


def with_local_urls(text: str, local_urls: dict[str, str], where: str, problems: Problems) -> str:
    for mark in (*URL_MARK.finditer(text), *PLACEHOLDER_MARK.finditer(text)):
        if mark[1] not in local_urls:
            problems.add(
                where,
                f"{mark[0]} names no credential that has a key. Correct it, or move it under that credential's with_key",
            )
    return URL_MARK.sub(lambda mark: local_urls.get(mark[1], ""), text)


def compile_network(policy: Policy, problems: Problems) -> Network:
    network, where = policy.settings["network"], f"{policy.where}.network"
    learn_until = datetime.datetime.fromisoformat(network["learn_until"]).timestamp() if "learn_until" in network else 0
    rules = Rules(network["allow"], network["deny"])
    credentials, local_urls, placeholders, notices = {}, {}, {}, []
    for port, (variable, terms) in enumerate(sorted(policy.settings["credentials"].items()), FIRST_CREDENTIAL_PORT):
        upstream, header = terms["upstream"], terms.get("header", "Authorization")
        prefix = terms.get(
            "prefix", "Basic " if "username" in terms else "Bearer " if header.lower() == "authorization" else ""
        )
        credentials[port] = {
            "variable": variable,
            **upstream,
            "header": header,
            "prefix": prefix,
            "key": key_name(variable, upstream["host"]),
        }
        local_urls[variable] = f"http://127.0.0.1:{port}{upstream['path']}"
        placeholders[terms.get("placeholder_variable", variable)] = variable
        if cause := rules.denies(upstream["host"], upstream["port"]):
            problems.add_value(
                f"{policy.where}.credentials.{variable}.upstream",
                upstream["host"],
                f"is refused by {cause}. Remove one of the two",
            )
        elif (decision := rules.decide(upstream["host"], upstream["port"], 0)).exact:
            reason = f"does not open the upstream of {variable}, which is reached only through its local URL"
            notices.append(f"{policy.where}: {decision.reason} {reason}.")

    for port in network["host_ports"]:
        if port in (DNS_PORT, PROXY_PORT, CANARY_CREDENTIAL_PORT, *credentials):
            problems.add_value(
                f"{where}.host_ports",
                port,
                "is one of the gateway's own ports in the sandbox. Move that service to another",
            )
        if port in network["publish"]:
            problems.add_value(
                f"{where}.host_ports", port, "is also in publish, which would be a loop. Keep one of the two"
            )

    proxy = network["upstream_proxy"]
    gateway = {
        **{key: network[key] for key in ("allow", "deny", "host_ports", "publish")},
        "learn_until": learn_until,
        "credentials": credentials,
        # Listed apart, so that they stay closed while a credential's key is missing from the host.
        "upstreams": {join_port(terms["host"], terms["port"]): terms["variable"] for terms in credentials.values()},
        "proxy": {
            **proxy["url"],
            "username": proxy.get("username"),
            "password": key_name("upstream_proxy", proxy["url"]["host"]),
            "bypass": proxy["bypass"],
        }
        if "url" in proxy
        else None,
    }
    return Network(gateway, _environment(policy, local_urls, problems), placeholders, notices, local_urls)


def _environment(policy: Policy, local_urls: dict[str, str], problems: Problems) -> dict[str, str]:
    """What goes over the policy's own variables."""
    own, environment = policy.settings["environment"], {}
    for name, value in own.items():
        if (filled := with_local_urls(value, local_urls, f"{policy.where}.environment.{name}", problems)) != value:
            environment[name] = filled
    parameters: list[str] = []
    for variable, url in local_urls.items():
        terms = policy.settings["credentials"][variable]
        if "url_variable" in terms:
            environment[terms["url_variable"]] = url
        if terms.get("git"):
            parameters += brokered_git.git_parameters(variable, terms["upstream"], url)
    if parameters:
        environment[brokered_git.VARIABLE] = " ".join(
            [*parameters, {**own, **environment}.get(brokered_git.VARIABLE, "")]
        ).strip()
    return environment


def check_published_ports(policies: list[Policy], problems: Problems) -> None:
    owners: dict[int, str] = {}
    for policy in policies:
        for port in policy.settings["network"]["publish"]:
            if owners.setdefault(port, policy.name) != policy.name:
                problems.add_value(
                    f"{policy.where}.network.publish", port, f"is also published by {owners[port]}. Choose another port"
                )
