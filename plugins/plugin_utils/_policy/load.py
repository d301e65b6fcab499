"""Turns a host's variables into one whole, valid policy for each agent."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, cast

from ...module_utils._model.paths import is_in_home
from ...module_utils._model.policy import FILE_MODES, FileRules, PolicySettings, SharedBudget
from ...module_utils._model.policy_keys import POLICY_KEYS, is_set
from . import values
from .bounds import MAX_AGENTS, MAX_PATHS, MAX_RULES
from .budgets import check_budgets, check_idle_budgets, credential_budgets, login_budgets, pass_budgets_to_logins
from .credentials import check_credentials, take_keys, with_branches, with_source_upstreams
from .image_values import check_image, check_image_folders
from .install import check_install, take_install
from .intercept import check_intercept, check_intercepted_names
from .key_addresses import check_key_addresses
from .keys import UNSET, check_mapping, try_parse
from .logins import check_logins, take_logins
from .path_values import is_pattern
from .presets import Fragment, Presets
from .problems import Problems
from .proxy import check_proxy, take_password
from .schedule import check_schedule
from .schema import AGENT
from .variables import is_agents_variable

NOT_IN_DEFAULTS = tuple(name for name, key in POLICY_KEYS.items() if not key.in_defaults)
NOT_IN_PRESETS = tuple(name for name, key in POLICY_KEYS.items() if not key.in_presets)
NOT_IN_PLANS = tuple(name for name, key in POLICY_KEYS.items() if not key.in_plans)


@dataclass(frozen=True)
class Policy:
    name: str
    # The variable and key that define it, for messages.
    where: str
    settings: PolicySettings
    secrets: dict[str, str]
    # The keys and the password that only the gateway gets, by key_name().
    keys: dict[str, str]
    budgets: list[SharedBudget]
    # The dotted keys that the agent or sandbox_defaults sets, rather than a preset alone.
    own_keys: frozenset[str]
    # By package manager, the login in its mirror's URL. No host stores these.
    mirror_logins: dict[str, str]

    @property
    def host_paths(self) -> FileRules:
        """The paths that are the same whoever runs the agent."""
        files = self.settings["files"]
        return {
            mode: [path for path in files[mode] if not (is_in_home(path) or is_pattern(path))] for mode in FILE_MODES
        }

    @property
    def recorded_settings(self) -> PolicySettings:
        """What the agent gets, without the keys that say where its policy came from or what to do with it."""
        return cast(PolicySettings, {key: value for key, value in self.settings.items() if key not in NOT_IN_PLANS})


def load_policies(
    variables: Mapping[str, Any], problems: Problems, presets_folder: str | None = None
) -> dict[str, Policy]:
    """What is reported to `problems` is left out, so that later checks can still run on the rest."""
    defaults = _read_layer(variables.get("sandbox_defaults"), "sandbox_defaults", problems, NOT_IN_DEFAULTS)
    inline = _by_name(variables, "sandbox_presets", problems)
    read_preset = functools.partial(_read_layer, problems=problems, forbidden=NOT_IN_PRESETS)
    presets = Presets(inline, presets_folder, read_preset, problems)
    groups = {name: _by_name(variables, name, problems) for name in sorted(filter(is_agents_variable, variables))}
    if (count := sum(map(len, groups.values()))) > MAX_AGENTS:
        cause = f"{count} agents are more than the {MAX_AGENTS} that a host may have"
        problems.add(", ".join(groups), f"{cause}. Spread them over more hosts")
        return {}
    policies: dict[str, Policy] = {}
    for variable, agents in groups.items():
        for name, value in agents.items():
            where, earlier_problems = f"{variable}.{name}", len(problems.messages)
            own = _read_layer(value, where, problems)
            if name in policies:
                problems.add(where, f"this agent is also defined as {policies[name].where}. Define it once")
            elif try_parse(values.agent_name, name, variable, problems) is not UNSET:
                base = defaults if own.get("inherit", True) else {}
                layers = [base, *presets.layers([*base.get("presets", []), *own.get("presets", [])], where), own]
                merged = _merge(with_source_upstreams(layers))
                # A value that was refused is missing, which these checks would report a second time.
                if is_checked := merged["state"] == "present" and len(problems.messages) == earlier_problems:
                    _check_merged(merged, layers, where, problems)
                mirror_logins = take_install(merged)
                written = dict(merged)
                keys, secrets = {**take_keys(merged), **take_password(merged)}, merged["secrets"]
                if is_checked:
                    check_logins(merged, layers, where, problems)
                take_logins(merged, layers)
                pass_budgets_to_logins(merged, written)
                budgets = credential_budgets(merged, written) + login_budgets(merged)
                if len(problems.messages) == earlier_problems and is_checked:
                    check_idle_budgets(merged, written, own, where, problems)
                # The readers have given it this shape, and a test holds the two to the same keys.
                settings = cast(PolicySettings, {**merged, "secrets": sorted(secrets)})
                own_keys = frozenset(key for key in POLICY_KEYS if is_set(own, key) or is_set(base, key))
                policies[name] = Policy(name, where, settings, secrets, keys, budgets, own_keys, mirror_logins)
    settings_by_place = {policy.where: policy.settings for policy in policies.values()}
    check_image_folders(settings_by_place, problems)
    check_intercepted_names(settings_by_place, problems)
    return policies


def _by_name(variables: Mapping[str, Any], variable: str, problems: Problems) -> dict[str, object]:
    value = variables.get(variable, {})
    fix = "Write each name as a key, with its policy beneath"
    return value if not AGENT.is_blank(value) and check_mapping(value, variable, problems, fix) else {}


def _read_layer(value: object, where: str, problems: Problems, forbidden: tuple[str, ...] = ()) -> Fragment:
    if isinstance(value, dict):
        for key in forbidden:
            if key in value:
                problems.add(f"{where}.{key}", "this key cannot be set here. Move it to the agent")
        value = {key: item for key, item in value.items() if key not in forbidden}
    layer = UNSET if AGENT.is_blank(value) else AGENT.read(value, where, problems)
    return {} if layer is UNSET else layer


def _merge(layers: list[Fragment]) -> Fragment:
    credentials = functools.reduce(AGENT.merge, layers, AGENT.empty())["credentials"]
    merged: Fragment = functools.reduce(AGENT.merge, with_branches(layers, credentials), AGENT.empty())
    config, briefing = merged["files"]["config"], merged["briefing"]
    merged["files"]["config"] = {path: text for path, text in config.items() if text is not False}
    # `false` under either key takes a file of the briefing away.
    briefing["files"] = {
        path: text for path, text in briefing["files"].items() if text is not False and config.get(path) is not False
    }
    return merged


def _check_merged(merged: Fragment, layers: list[Fragment], where: str, problems: Problems) -> None:
    """Check what no single key shows. The last of `layers` is the agent's own."""
    own, files, network = layers[-1], merged["files"], merged["network"]
    if merged["service"] and "command" not in merged:
        problems.add(f"{where}.service", "true needs a command to run. Add one")
    if (count := sum(map(len, files.values()))) > MAX_PATHS:
        error = f"{count} paths are more than the {MAX_PATHS} allowed. List the folders above them"
        problems.add(f"{where}.files", error)
    if not files["workspaces"]:
        for pattern in filter(is_pattern, own.get("files", {}).get("hide", [])):
            error = "is not an absolute path. Start it with /, or add files.workspaces"
            problems.add_value(f"{where}.files.hide", pattern, error)
    for name in sorted(merged["secrets"].keys() & merged["environment"].keys()):
        problems.add(f"{where}.secrets.{name}", "this variable is also in environment. Keep one of the two")
    if (count := len(network["allow"]) + len(network["deny"]) + len(network["approvable"])) > MAX_RULES:
        error = f"{count} rules are more than the {MAX_RULES} allowed. Use wildcards or networks"
        problems.add(f"{where}.network", error)
    check_proxy(network["upstream_proxy"], layers, where, problems)
    check_schedule(merged, own, where, problems)
    check_image(merged, own, where, problems)
    check_install(merged, own, where, problems)
    check_intercept(merged, own, where, problems)
    check_credentials(merged, own, where, problems)
    check_budgets(merged, where, problems)
    check_key_addresses(with_source_upstreams(layers), merged["credentials"], where, problems)
