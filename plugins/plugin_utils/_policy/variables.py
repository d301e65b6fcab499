"""Reads the policy's variables out of Ansible's, as plain values."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .documents import parse_document, plain_value
from .problems import Problems
from .templating import LEFT_OUT, Template, aliased_variable

OTHER_VARIABLES = ("sandbox_defaults", "sandbox_presets", "sandbox_presets_dir")


def is_agents_variable(name: str) -> bool:
    return name == "sandbox_agents" or name.startswith("sandbox_agents_")


def read_variables(variables: Mapping[str, Any], template: Template, problems: Problems) -> dict[str, Any]:
    found = {}
    for name in variables:
        if not is_agents_variable(name) and name not in OTHER_VARIABLES:
            continue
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
    """Follow "{{ other }}" to that variable's untemplated value, since templating drops an omitted agent."""
    value = variables.get(name)
    alias = aliased_variable(value)
    return _as_written(alias, variables) if alias else value


def _from_text(text: str, name: str, problems: Problems) -> Any:
    """Parse a whole variable that came as text, as a survey's answer, a vaulted value and -e NAME=VALUE do."""
    try:
        value = parse_document(text)
    except ValueError as error:
        cause = f", which {error}. Fix it; with -e, put the whole argument in JSON"
    else:
        if value is not None and not isinstance(value, dict):
            cause = ", which is not a mapping in YAML or JSON. Write each name as a key, with its value beneath"
        elif "{{" in text:
            # Whoever answers a survey may not run templates, which is why Ansible has left the text alone.
            cause = " that Ansible does not template, and holds {{. Write the value out, or set it in the inventory"
        else:
            return plain_value(value, name, None, problems)
    problems.add(name, f"it came as text{cause}")
    return LEFT_OUT
