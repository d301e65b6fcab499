"""Reads which agents the inventory gives a host. That needs no valid policy, and decrypts no key."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ansible.errors import AnsibleError

from .._policy.documents import parse_document
from .._policy.templating import LEFT_OUT, Template
from .._policy.values import boolean
from .._policy.variables import is_agents_variable


class _Entry:
    """A value of the inventory, which is templated only as far as it is read.

    Nothing is templated twice: what came out of a template, or out of a survey's answer, is data.
    """

    def __init__(self, value: Any, template: Template | None) -> None:
        self._value, self._template = value, template

    def is_omitted(self) -> bool:
        return not isinstance(self._value, Mapping) and self._templated() is LEFT_OUT

    def scalar(self) -> Any:
        value = self._templated()
        return None if value is LEFT_OUT else value

    def entries(self) -> dict[str, _Entry]:
        if isinstance(self._value, Mapping):
            return {str(key): _Entry(item, self._template) for key, item in self._value.items()}
        value = self._templated()
        value = parse_document(value) if isinstance(value, str) else value
        return _Entry(value, None).entries() if isinstance(value, Mapping) else {}

    def _templated(self) -> Any:
        return self._template(self._value) if self._template else self._value


def listed_agents(variables: Mapping[str, Any], template: Template) -> tuple[dict[str, _Entry] | None, list[str]]:
    """Return each agent's entry, or None without a policy, and the variables that cannot be read."""
    groups, unreadable = [], []
    for variable in filter(is_agents_variable, variables):
        try:
            groups.append(_Entry(variables[variable], template).entries())
        except (AnsibleError, ValueError):
            unreadable.append(variable)
    entries = {name: agent for group in groups for name, agent in group.items()}
    return entries if groups else None, unreadable


def expected_agents(variables: Mapping[str, Any], template: Template) -> tuple[list[str] | None, list[str]]:
    """Like listed_agents(), but return only the names of the agents that a deploy would make."""

    def setting(keys: dict[str, _Entry], name: str) -> Any:
        return keys[name].scalar() if name in keys else None

    def may_be_present(entry: _Entry) -> bool:
        try:
            if entry.is_omitted():
                return False
            agent = entry.entries()
            inherit = setting(agent, "inherit")
            inherits = inherit is None or boolean(inherit)
            defaults = _Entry(variables.get("sandbox_defaults"), template).entries() if inherits else {}
            return str(setting(agent, "state") or setting(defaults, "state")).strip().lower() != "absent"
        except (AnsibleError, ValueError):
            return True

    entries, unreadable = listed_agents(variables, template)
    return None if entries is None else sorted(name for name in entries if may_be_present(entries[name])), unreadable
