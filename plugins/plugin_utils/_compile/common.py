"""The parts of a plan that platforms have in common."""

from __future__ import annotations

from ...module_utils._model import layout
from ...module_utils._model.network.port_block import FIRST_PORT, LAST_PORT
from ...module_utils._model.resources import ResourceSpec
from .._policy.load import Policy
from .._policy.problems import Problems
from .network import Network


def stored_secrets(policy: Policy, network: Network) -> list[ResourceSpec]:
    stores = {"secrets": "secrets.private"} if policy.settings["secrets"] else {}
    if policy.keys:
        stores["keys"] = "credentials.brokered" if network.placeholders else "network.gateway"
    return [
        {"kind": "secrets", "agent": policy.name, "store": store, "control": control}
        for store, control in stores.items()
    ]


def agent_variables(
    policy: Policy, network: Network, defaults: dict[str, str], search_path: list[str]
) -> dict[str, str]:
    account = layout.account_name(policy.name)
    return {
        "USER": account,
        "LOGNAME": account,
        "SHELL": "/bin/sh",
        **defaults,
        **policy.settings["environment"],
        **network.environment,
        "HOME": layout.INSIDE_HOME,
        "PATH": ":".join(search_path),
        "SANDBOX_NAME": policy.name,
        "SANDBOX_CODE": layout.INSIDE_CODE,
        "SANDBOX_DATA": layout.INSIDE_DATA,
    }


def refuse_gateway_ports(policy: Policy, problems: Problems) -> None:
    """Where gateways listen on the host's own loopback."""
    for key in ("host_ports", "publish"):
        for port in policy.settings["network"][key]:
            if FIRST_PORT <= port <= LAST_PORT:
                problems.add_value(
                    f"{policy.where}.network.{key}",
                    port,
                    f"is among the gateways' ports, {FIRST_PORT} to {LAST_PORT}. Use another",
                )
