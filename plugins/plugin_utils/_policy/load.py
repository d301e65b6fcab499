"""Turns a host's variables into one whole, valid policy for each agent."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from . import values
from .problems import Problems, suggest
from .schema import AGENT, UNSET, attempt, shape_of

Fragment = dict[str, Any]

NOT_IN_DEFAULTS = ("inherit",)
NOT_IN_PRESETS = ("state", "purge", "users", "waive", "inherit", "presets")


@dataclass(frozen=True)
class Policy:
    name: str
    # The variable and key that define it, for messages.
    where: str
    # Every key of the schema that has a value. Of the secrets, only the names.
    settings: Fragment
    secrets: dict[str, str]


def is_agents_variable(name: str) -> bool:
    return name == "sandbox_agents" or name.startswith("sandbox_agents_")


def load_policies(variables: Mapping[str, Any], problems: Problems) -> dict[str, Policy]:
    """What is reported to `problems` is left out, so that later checks can still run on the rest."""
    defaults = _fragment(variables.get("sandbox_defaults"), "sandbox_defaults", problems, NOT_IN_DEFAULTS)
    presets = {
        name: _fragment(value, f"sandbox_presets.{name}", problems, NOT_IN_PRESETS)
        for name, value in _named(variables.get("sandbox_presets"), "sandbox_presets", problems).items()
    }
    policies: dict[str, Policy] = {}
    for variable in sorted(filter(is_agents_variable, variables)):
        for name, value in _named(variables[variable], variable, problems).items():
            where = f"{variable}.{name}"
            known = len(problems.messages)
            own = _fragment(value, where, problems)
            if name in policies:
                problems.add(where, f"this agent is also defined as {policies[name].where}. Define it once")
            elif attempt(values.agent_name, name, variable, problems) is not UNSET:
                settings = _merge(defaults if own.get("inherit", True) else {}, presets, own, where, problems)
                if settings["state"] == "present" and len(problems.messages) == known:
                    _check_whole(settings, where, problems)
                secrets = settings["secrets"]
                policies[name] = Policy(name, where, {**settings, "secrets": sorted(secrets)}, secrets)
    return policies


def _named(value: object, where: str, problems: Problems) -> dict[str, Any]:
    if value is not None and not isinstance(value, dict):
        problems.add(where, f"{shape_of(value)} is not a mapping. Write each name as a key, with its policy beneath")
    return value if isinstance(value, dict) else {}


def _fragment(value: object, where: str, problems: Problems, forbidden: tuple[str, ...] = ()) -> Fragment:
    if isinstance(value, dict):
        for key in forbidden:
            if key in value:
                problems.add(f"{where}.{key}", "this key cannot be set here. Move it to the agent")
        value = {key: item for key, item in value.items() if key not in forbidden}
    fragment = UNSET if value is None else AGENT.read(value, where, problems)
    return {} if fragment is UNSET else fragment


def _merge(defaults: Fragment, presets: dict[str, Fragment], own: Fragment, where: str, problems: Problems) -> Fragment:
    layers = [defaults]
    for name in dict.fromkeys([*defaults.get("presets", []), *own.get("presets", [])]):
        if name in presets:
            layers.append(presets[name])
        else:
            problems.add_value(f"{where}.presets", name, f"is not in sandbox_presets, and this release ships none. {suggest(name, presets)}")
    merged: Fragment = AGENT.empty()
    for layer in (*layers, own):
        merged = AGENT.merge(merged, layer)
    return merged


def _check_whole(settings: Fragment, where: str, problems: Problems) -> None:
    if settings["service"] and "command" not in settings:
        problems.add(f"{where}.service", "true needs a command to run. Add one")
    for name in sorted(settings["secrets"].keys() & settings["environment"].keys()):
        problems.add(f"{where}.secrets.{name}", "this variable is also in environment. Keep one of the two")
