"""Builds the tree of readers for a policy from the records in _model/policy_keys.py."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from ...module_utils._model import limits, usage
from ...module_utils._model.policy_keys import POLICY_KEYS, PolicyKey
from . import image_values, install, logins, network_values, path_values, schedule, values
from .config_values import ConfigFallbacks, ConfigFiles
from .keys import Key, Limit, ListOf, Scalar, Section, Variables
from .proxy import ProxySection

# What a credential's with_key and without_key may hold.
CONDITIONAL_KEYS = ["environment", "files.config", "network.allow", "network.needless"]
# A record's `value` names one of these parsers, which reads a single value or one entry of a list...
PARSERS: dict[str, values.Parser] = {
    "boolean": values.boolean,
    "text": values.text,
    "filled_text": values.filled_text,
    "command": values.command,
    "person": values.person,
    "variable_name": values.variable_name,
    "path": path_values.path,
    "host_or_home_path": path_values.host_or_home_path,
    "personal_path": path_values.personal_path,
    "search_folder": path_values.search_folder,
    "memory_size": limits.parse_memory,
    "disk_size": limits.parse_disk,
    "file_size": limits.parse_file_size,
    "day_count": limits.parse_days,
    "cpu_percent": limits.parse_cpu,
    "task_count": limits.parse_tasks,
    "amount": usage.parse_amount,
    "rule": network_values.rule,
    "deny_rule": network_values.deny_rule,
    "allow_rule": network_values.allow_rule,
    "approvable_rule": network_values.approvable_rule,
    "request_rule": logins.request_rule,
    "token_prefix": logins.token_prefix,
    "token_files": logins.token_files,
    "port": network_values.port,
    "unprivileged_port": network_values.unprivileged_port,
    "deadline": network_values.deadline,
    "proxy_url": network_values.proxy_url,
    "upstream": network_values.upstream,
    "username": network_values.username,
    "header_name": network_values.header_name,
    "header_text": network_values.header_text,
    "api_key": network_values.api_key,
    "image_file": image_values.image_file,
    "image_reference": image_values.image_reference,
    "sha256": image_values.sha256,
    "suite": image_values.suite,
    "package": image_values.package,
    "mirror": image_values.mirror,
    "install_version": install.version,
    "npm_package": install.npm_package,
    "pip_package": install.pip_package,
    "version_bounds": install.version_bounds,
    "registry_url": install.registry_url,
    "calendar": schedule.calendar,
    "timeout": schedule.timeout,
    "minute_count": install.minutes,
}
# ...or one of these, which read and merge a whole value in a way of their own.
READERS: dict[str, Callable[[PolicyKey], Key]] = {
    "variables": lambda record: Variables(secret=record.secret),
    "hidden_paths": lambda _record: ListOf(path_values.hidden, last_counts=True),
    "checkout_patterns": lambda _record: ListOf(path_values.checkout_pattern, last_counts=True),
    "push_patterns": lambda _record: Limit(network_values.push_pattern),
    "config_files": lambda _record: ConfigFiles(),
    "config_fallbacks": lambda _record: ConfigFallbacks(),
    "conditional_keys": lambda _record: Section(_keys_in("", CONDITIONAL_KEYS)),
}
# The sections that are more than a plain mapping of their keys.
SECTIONS: dict[str, Callable[[dict[str, Key]], Key]] = {
    "network.upstream_proxy": partial(ProxySection, short="url"),
    "credentials": lambda keys: Variables(secret=True, each=keys["VAR"]),
    "credentials.VAR": partial(Section, short="value"),
    "undo": partial(Section, short="enabled"),
    "logins": lambda keys: Variables(each=keys["VAR"]),
    "logins.VAR": partial(Section, short="enabled"),
    "image": partial(image_values.ImageSection, short="reference"),
}


def _keys_in(prefix: str, names: list[str]) -> dict[str, Key]:
    children = dict.fromkeys(name[len(prefix) :].split(".")[0] for name in names if name.startswith(prefix))
    return {child: _reader(prefix + child, names) for child in children}


def _reader(name: str, names: list[str]) -> Key:
    if not (record := POLICY_KEYS.get(name)):
        return SECTIONS.get(name, Section)(_keys_in(f"{name}.", names))
    if isinstance(record.value, tuple):
        parse: values.Parser = values.Choice(record.value)
    elif record.value in READERS:
        return READERS[record.value](record)
    else:
        parse = PARSERS[record.value]
    return ListOf(parse) if record.is_list else Scalar(parse, record.default, record.secret)


AGENT = Section(_keys_in("", list(POLICY_KEYS)))
