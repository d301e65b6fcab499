"""Runs a module that reports on a host's agents, and adds which agents the inventory expects there."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from ansible.errors import AnsibleConnectionFailure, AnsibleError

from ...module_utils._engine.errors import SandboxError
from ...module_utils._host.selection import parse_names
from .._policy.documents import parse_document
from .._policy.load import is_agents_variable
from .._policy.values import boolean
from .forwarding import ForwardingAction


def expected_agents(variables: Mapping[str, Any], template: Callable[[Any], Any]) -> tuple[list[str] | None, list[str]]:
    """The policy's names, or None without one, and its variables that cannot be read. It needs no valid policy and decrypts no key."""

    def mapping(value: Any) -> Mapping[str, Any]:
        value = value if isinstance(value, Mapping) else template(value)
        value = parse_document(value) if isinstance(value, str) else value
        return value if isinstance(value, Mapping) else {}

    def may_be_present(value: Any) -> bool:
        try:
            agent = mapping(value)
            inherit = template(agent.get("inherit"))
            defaults = mapping(variables.get("sandbox_defaults")) if inherit is None or boolean(inherit) else {}
            return str(template(agent.get("state") or defaults.get("state"))).strip().lower() != "absent"
        except (AnsibleError, ValueError):
            return True

    groups, unreadable = [], []
    for variable in filter(is_agents_variable, variables):
        try:
            groups.append(mapping(variables[variable]))
        except (AnsibleError, ValueError):
            unreadable.append(variable)
    names = sorted({str(name) for group in groups for name, agent in group.items() if may_be_present(agent)})
    return names if groups else None, unreadable


class AskingAction(ForwardingAction):
    # The names in the option `only`, or None for every agent.
    named: list[str] | None = None

    def forward(self, module: str, variables: dict[str, Any]) -> dict[str, Any]:
        try:
            self.named = parse_names(self._task.args.get("only"))
        except SandboxError as error:
            return {"changed": False, "failed": True, "msg": str(error), "expected": None}
        expected, unreadable = expected_agents(variables, self._templar.template)
        if expected and self.named:
            expected = [name for name in expected if name in self.named]
        try:
            result = super().forward(module, variables)
        except AnsibleConnectionFailure as error:
            return {"changed": False, "unreachable": True, "msg": str(error), "expected": expected}
        return {**result, "expected": expected, "unreadable": unreadable}
