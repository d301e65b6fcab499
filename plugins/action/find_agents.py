"""Finds the agents that a host has or should have, so that a role can check sandbox_only before it changes anything."""

from __future__ import annotations

from typing import Any

from ansible.errors import AnsibleConnectionFailure
from ansible.plugins.action import ActionBase

from ..module_utils._model.errors import SandboxError
from ..module_utils._model.selection import parse_names
from ..plugin_utils._calls import call_host
from ..plugin_utils._fleet.inventory import listed_agents
from ..plugin_utils._policy.templating import templater


class ActionModule(ActionBase):
    """This never fails. The role's next task runs into the same error, and reports it."""

    _supports_check_mode = True

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        spec = {"only": {"type": "raw"}, "needs_policy": {"type": "bool", "default": False}}
        options = self.validate_argument_spec(spec)[1]
        try:
            named = parse_names(options["only"]) or []
        except SandboxError:
            named = []
        return {"changed": False, "found": self._find(named, options["needs_policy"], task_vars or {})}

    def _find(self, named: list[str], needs_policy: bool, variables: dict[str, Any]) -> list[str]:
        """Return the host's agents. If its policy or records cannot be read, assume that it has all the named ones."""
        entries, unreadable = listed_agents(variables, templater(self._templar))
        if unreadable:
            return named
        listed = list(entries or ())
        if set(named) <= set(listed) or (entries is None and needs_policy):
            return listed
        try:
            answer = call_host(self, "names", {}, variables)
            self._remove_tmp_path(self._connection._shell.tmpdir)
        except AnsibleConnectionFailure:
            return listed
        return named if answer.get("failed") else [*listed, *answer["names"]]
