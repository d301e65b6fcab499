"""What the platforms' backends return, and the parts of a plan that they have in common."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass
from typing import Generic, TypeVar

from ...module_utils._model import layout
from ...module_utils._model.facts import Facts
from ...module_utils._model.forbidden import danger
from ...module_utils._model.install import install_key
from ...module_utils._model.launch import Launch
from ...module_utils._model.network.port_block import FIRST_PORT, LAST_PORT
from ...module_utils._model.paths import is_in_home
from ...module_utils._model.plan import Service, UserPolicy
from ...module_utils._model.policy import DEFAULT_UNDO, FileRules
from ...module_utils._model.resources import ResourceSpec
from .._policy.load import Policy
from .._policy.path_values import is_pattern
from .._policy.problems import Problems
from .network import Network

L_co = TypeVar("L_co", bound=Launch, covariant=True)


@dataclass(frozen=True)
class Compiled(Generic[L_co]):
    """The sections of a plan that depend on the platform."""

    prepare: list[ResourceSpec]
    activate: list[ResourceSpec]
    launch: L_co
    service: Service | None
    files: FileRules
    people: UserPolicy | None
    # Each control that applies, with the cause if this host cannot enforce it.
    controls: dict[str, str | None]
    notices: list[str]
    profile_rules: list[str] | None = None


def short_digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def compile_people(policy: Policy, system_path: list[str], problems: Problems) -> UserPolicy | None:
    settings, files = policy.settings, policy.settings["files"]
    for workspace in files["workspaces"]:
        if not is_in_home(workspace) and (error := danger(workspace, "write")):
            problems.add_value(f"{policy.where}.files.workspaces", workspace, error)
    if not settings["users"]:
        return None
    return {
        "users": settings["users"],
        "workspaces": files["workspaces"],
        "personal": files["personal"],
        "instructions": files["instructions"],
        "writable": files["write"],
        "hide": [path for path in files["hide"] if not is_pattern(path)],
        "patterns": list(filter(is_pattern, files["hide"])),
        "hold": files["hold"],
        "report": files["report"],
        "path": settings["path"] + system_path,
        "git": settings["git"],
        "sign_commits": settings["sign_commits"],
        "undo": {**DEFAULT_UNDO, **settings["undo"]},
    }


def stored_secrets(policy: Policy, network: Network) -> list[ResourceSpec]:
    stores = {"secrets": "secrets.private"} if policy.settings["secrets"] else {}
    if policy.keys:
        stores["keys"] = "credentials.brokered" if network.placeholders else "network.gateway"
    return [{"kind": "secrets", "agent": policy.name, "store": store, "control": stores[store]} for store in stores]


def account_id(policy: Policy, facts: Facts, problems: Problems) -> int:
    """Return the id of the agent's account, and report it if a foreign account has its name."""
    account = facts["agents"][policy.name]
    if account["collision"]:
        problems.add(policy.where, f"{account['collision']}. No account is ever adopted: choose another name")
    return account["id"]


def gateway_account(facts: Facts, home: str) -> ResourceSpec:
    name, number = layout.GATEWAY_ACCOUNT, facts["gateway"]["id"]
    return {"kind": "account", "name": name, "number": number, "home": home, "control": "network.gateway"}


def shortcut(agent: str, program: str) -> ResourceSpec:
    return {"kind": "link", "path": layout.shortcut(agent), "target": program, "control": "process.launch"}


def posix_service(agent: str, prepare: list[ResourceSpec], definition: str) -> Service:
    """`definition` is the path of the service's unit or launchd job."""
    read_at_start = [spec["path"] for spec in prepare if spec["kind"] in ("tree", "file", "random_file")]
    read_at_start += [install_key(spec["path"]) for spec in prepare if spec["kind"] == "install"]
    return {"depends_on": [*read_at_start, layout.store_file(agent, "secrets"), definition]}


def in_agents_home(path: str) -> str:
    """Expand ~ as it is inside a sandbox on Linux or macOS."""
    return layout.INSIDE_HOME + path[1:] if is_in_home(path) else path


def posix_environment(
    policy: Policy, network: Network, defaults: dict[str, str], system_path: list[str]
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
        "PATH": ":".join([*map(in_agents_home, policy.settings["path"]), *system_path]),
        "SANDBOX_NAME": policy.name,
        "SANDBOX_CODE": layout.INSIDE_CODE,
        "SANDBOX_DATA": layout.INSIDE_DATA,
    }


def refuse_gateway_ports(policy: Policy, problems: Problems) -> None:
    """Keep the policy's ports clear of the gateways, which on macOS and Windows listen on the host's own loopback."""
    network = policy.settings["network"]
    for key, ports in (("host_ports", network["host_ports"]), ("publish", network["publish"])):
        for port in ports:
            if FIRST_PORT <= port <= LAST_PORT:
                error = f"is among the gateways' ports, {FIRST_PORT} to {LAST_PORT}. Use another"
                problems.add_value(f"{policy.where}.network.{key}", port, error)
