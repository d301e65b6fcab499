"""Reads the policy's variables out of Ansible's, as plain values."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from .documents import parse_document
from .load import is_agents_variable
from .plain import LEFT_OUT, Template, plain_value
from .problems import Problems

OTHER_VARIABLES = ("sandbox_defaults", "sandbox_presets", "sandbox_presets_dir")


def _is_read(name: str) -> bool:
    return is_agents_variable(name) or name in OTHER_VARIABLES


def read_variables(variables: Mapping[str, Any], template: Template, problems: Problems) -> dict[str, Any]:
    found = {}
    for name in filter(_is_read, variables):
        value = plain_value(variables[name], name, template, problems)
        if isinstance(value, str) and name != "sandbox_presets_dir":
            value = _from_text(value, name, problems)
        if value is not LEFT_OUT:
            found[name] = value
    return found


def blank_entries(variables: Mapping[str, Any], read: Mapping[str, Any]) -> list[str]:
    """Return the agents variables, and the agents, that are set but gave nothing. `read` is from read_variables().

    A variable with no value, a template that gave `omit` and an empty survey answer all look like a policy without
    agents. Only a mapping, even an empty one, says so on purpose.
    """
    blank = []
    for name in sorted(filter(is_agents_variable, variables)):
        if not isinstance(read.get(name), dict):
            blank.append(name)
        elif isinstance(written := _as_written(name, variables), Mapping):
            blank += [f"{name}.{agent}" for agent in written if str(agent) not in read[name]]
    return blank


def _as_written(name: str, variables: Mapping[str, Any]) -> Any:
    """Follow "{{ other }}" to that variable's untemplated value, since templating drops an omitted agent without trace."""
    value = variables.get(name)
    alias = re.fullmatch(r"{{\s*(\w+)\s*}}\s*", value) if isinstance(value, str) else None
    return _as_written(alias[1], variables) if alias else value


def _from_text(text: str, name: str, problems: Problems) -> Any:
    """A survey's answer, a vaulted value and -e NAME=VALUE can only be text."""
    try:
        value = parse_document(text)
    except ValueError as error:
        problems.add(name, f"it came as text, which {error}. Mend it; with -e, put the whole argument in JSON")
        return LEFT_OUT
    if value is not None and not isinstance(value, dict):
        problems.add(
            name,
            "it came as text, which is not a mapping in YAML or JSON. Write each name as a key, with its value beneath",
        )
    elif "{{" in text:
        # Ansible has left it alone, as it does with every survey's answer, and whoever wrote it may not run templates.
        problems.add(
            name,
            "it came as text that Ansible does not template, and holds {{. Write the value out, or set it in the inventory",
        )
    else:
        return plain_value(value, name, None, problems)
    return LEFT_OUT
