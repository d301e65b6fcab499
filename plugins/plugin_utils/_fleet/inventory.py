"""Reads which agents the inventory gives a host. That needs no valid policy, and decrypts no key."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ansible.errors import AnsibleError, AnsibleValueOmittedError

from .._policy.documents import Template, parse_document
from .._policy.values import boolean
from .._policy.variables import is_agents_variable


def _mapping(value: Any, template: Template) -> Mapping[str, Any]:
    value = value if isinstance(value, Mapping) else template(value)
    value = parse_document(value) if isinstance(value, str) else value
    return value if isinstance(value, Mapping) else {}


def listed_agents(variables: Mapping[str, Any], template: Template) -> tuple[dict[str, Any] | None, list[str]]:
    """Return each agent's entry as it was written, or None without a policy, and the variables that cannot be read."""
    groups: list[Mapping[str, Any]] = []
    unreadable = []
    for variable in filter(is_agents_variable, variables):
        try:
            groups.append(_mapping(variables[variable], template))
        except AnsibleValueOmittedError:
            groups.append({})
        except (AnsibleError, ValueError):
            unreadable.append(variable)
    entries = {str(name): agent for group in groups for name, agent in group.items()}
    return entries if groups else None, unreadable


def expected_agents(variables: Mapping[str, Any], template: Template) -> tuple[list[str] | None, list[str]]:
    """Like listed_agents(), but return only the names of the agents that a deploy would make."""

    def optional(value: Any) -> Any:
        try:
            return template(value)
        except AnsibleValueOmittedError:
            return None

    def may_be_present(value: Any) -> bool:
        try:
            agent = _mapping(value, template)
            inherit = optional(agent.get("inherit"))
            inherits = inherit is None or boolean(inherit)
            defaults = _mapping(variables.get("sandbox_defaults"), optional) if inherits else {}
            return str(optional(agent.get("state")) or optional(defaults.get("state"))).strip().lower() != "absent"
        except AnsibleValueOmittedError:
            return False
        except (AnsibleError, ValueError):
            return True

    entries, unreadable = listed_agents(variables, template)
    return None if entries is None else sorted(name for name in entries if may_be_present(entries[name])), unreadable
