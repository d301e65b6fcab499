"""Turns a host's variables into one whole, valid policy for each agent."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from . import values
from .bounds import MOST_AGENTS, MOST_PATHS, MOST_RULES
from .credentials import check_credentials, take_keys, with_branches
from .hide_values import is_pattern
from .image_values import check_image, check_image_folders
from .key_addresses import check_key_addresses
from .keys import UNSET, attempt, shape_of
from .people_values import is_in_home
from .presets import Fragment, Presets
from .problems import Problems
from .proxy import check_proxy, check_proxy_address, take_password
from .schema import AGENT

NOT_IN_DEFAULTS = ("inherit",)
NOT_IN_PRESETS = ("state", "purge", "users", "waive", "inherit")


@dataclass(frozen=True)
class Policy:
    name: str
    # The variable and key that define it, for messages.
    where: str
    # Every key of the schema that has a value. Of the secrets, only the names; and no key or password.
    settings: Fragment
    secrets: dict[str, str]
    # What only the gateway gets, by key_name().
    keys: dict[str, str]

    @property
    def host_paths(self) -> dict[str, list[str]]:
        """By mode, the paths that are the same whoever runs the agent."""
        files = self.settings["files"]
        return {
            mode: [path for path in files[mode] if not is_in_home(path) and not is_pattern(path)]
            for mode in ("read", "write", "hide")
        }


def is_agents_variable(name: str) -> bool:
    return name == "sandbox_agents" or name.startswith("sandbox_agents_")


def load_policies(
    variables: Mapping[str, Any], problems: Problems, presets_folder: str | None = None
) -> dict[str, Policy]:
    """What is reported to `problems` is left out, so that later checks can still run on the rest."""
    defaults = _fragment(variables.get("sandbox_defaults"), "sandbox_defaults", problems, NOT_IN_DEFAULTS)
    inline = _named(variables.get("sandbox_presets"), "sandbox_presets", problems)
    presets = Presets(
        inline, presets_folder, lambda value, where: _fragment(value, where, problems, NOT_IN_PRESETS), problems
    )
    policies: dict[str, Policy] = {}
    groups = {
        variable: _named(variables[variable], variable, problems)
        for variable in sorted(filter(is_agents_variable, variables))
    }
    if (count := sum(map(len, groups.values()))) > MOST_AGENTS:
        problems.add(
            ", ".join(groups),
            f"{count} agents are more than the {MOST_AGENTS} that a host may have. Spread them over more hosts",
        )
        return policies
    for variable, agents in groups.items():
        for name, value in agents.items():
            where = f"{variable}.{name}"
            known = len(problems.messages)
            own = _fragment(value, where, problems)
            if name in policies:
                problems.add(where, f"this agent is also defined as {policies[name].where}. Define it once")
            elif attempt(values.agent_name, name, variable, problems) is not UNSET:
                layers = _layers(defaults if own.get("inherit", True) else {}, presets, own, where)
                settings = _merge(layers)
                # A value that was refused is missing, which these would report a second time.
                if settings["state"] == "present" and len(problems.messages) == known:
                    _check_whole(settings, own, where, problems)
                    _check_network(settings, where, problems)
                    check_image(settings, own, where, problems)
                    check_credentials(settings, own, where, problems)
                    check_key_addresses(layers, settings["credentials"], where, problems)
                    check_proxy_address(settings["network"]["upstream_proxy"], layers, where, problems)
                keys, secrets = {**take_keys(settings), **take_password(settings)}, settings["secrets"]
                policies[name] = Policy(name, where, {**settings, "secrets": sorted(secrets)}, secrets, keys)
    check_image_folders({policy.where: policy.settings for policy in policies.values()}, problems)
    return policies


def _named(value: object, where: str, problems: Problems) -> dict[str, Any]:
    if not AGENT.is_blank(value) and not isinstance(value, dict):
        problems.add(where, f"{shape_of(value)} is not a mapping. Write each name as a key, with its policy beneath")
    return value if isinstance(value, dict) else {}


def _fragment(value: object, where: str, problems: Problems, forbidden: tuple[str, ...] = ()) -> Fragment:
    if isinstance(value, dict):
        for key in forbidden:
            if key in value:
                problems.add(f"{where}.{key}", "this key cannot be set here. Move it to the agent")
        value = {key: item for key, item in value.items() if key not in forbidden}
    fragment = UNSET if AGENT.is_blank(value) else AGENT.read(value, where, problems)
    return {} if fragment is UNSET else fragment


def _layers(defaults: Fragment, presets: Presets, own: Fragment, where: str) -> list[Fragment]:
    return [defaults, *presets.layers([*defaults.get("presets", []), *own.get("presets", [])], where), own]


def _merge(layers: list[Fragment]) -> Fragment:
    credentials = functools.reduce(AGENT.merge, layers, AGENT.empty())["credentials"]
    merged: Fragment = functools.reduce(AGENT.merge, with_branches(layers, credentials), AGENT.empty())
    merged["files"]["config"] = {
        path: content for path, content in merged["files"]["config"].items() if content is not False
    }
    return merged


def _check_whole(settings: Fragment, own: Fragment, where: str, problems: Problems) -> None:
    if settings["service"] and "command" not in settings:
        problems.add(f"{where}.service", "true needs a command to run. Add one")
    if (count := sum(map(len, settings["files"].values()))) > MOST_PATHS:
        problems.add(
            f"{where}.files", f"{count} paths are more than the {MOST_PATHS} allowed. List the folders above them"
        )
    for pattern in filter(is_pattern, own.get("files", {}).get("hide", [])):
        if not settings["files"]["workspaces"]:
            problems.add_value(
                f"{where}.files.hide", pattern, "is not an absolute path. Start it with /, or add files.workspaces"
            )
    for name in sorted(settings["secrets"].keys() & settings["environment"].keys()):
        problems.add(f"{where}.secrets.{name}", "this variable is also in environment. Keep one of the two")


def _check_network(settings: Fragment, where: str, problems: Problems) -> None:
    network = settings["network"]
    if (count := len(network["allow"]) + len(network["deny"])) > MOST_RULES:
        problems.add(
            f"{where}.network", f"{count} rules are more than the {MOST_RULES} allowed. Use wildcards or networks"
        )
    check_proxy(network["upstream_proxy"], f"{where}.network.upstream_proxy", problems)
