"""Runs a module that reports on a host's agents, and adds how they differ from the inventory's policy."""

from __future__ import annotations

import os
from typing import Any

from ansible.errors import AnsibleConnectionFailure

from ..module_utils._model.errors import SandboxError
from ..module_utils._model.selection import parse_names
from ._calls import call_host
from ._compile.program import program_archive
from ._fleet.inventory import expected_agents
from ._forwarding import ForwardingAction
from ._policy.misspellings import VARIABLES
from ._policy.templating import templater
from ._wanted import wanted_digests
from ._windows_calls import is_windows


class ComparingAction(ForwardingAction):
    checked_variables = VARIABLES

    def forward(self, module: str, variables: dict[str, Any]) -> dict[str, Any]:
        named = parse_names(self._task.args.get("only"))
        expected, unreadable = expected_agents(variables, templater(self._templar))
        if expected and named:
            expected = [name for name in expected if name in named]
        found: dict[str, Any] = {"expected": expected, "unreadable": unreadable}
        found.update(differences={}, not_compared={}, policy_error=None)
        try:
            if expected is not None:
                found.update(self._compare(expected, variables))
            return {**found, **super().forward(module, variables)}
        except AnsibleConnectionFailure as error:
            return {**found, "changed": False, "unreachable": True, "msg": str(error)}

    def _compare(self, names: list[str], variables: dict[str, Any]) -> dict[str, Any]:
        salt = os.urandom(16).hex()
        try:
            wanted = wanted_digests(variables, templater(self._templar), names, salt, is_windows(self))
        except SandboxError as error:
            return {"policy_error": str(error)}
        program = program_archive(for_windows=is_windows(self)).digest
        answer = call_host(self, "compare", {"wanted": wanted, "salt": salt, "program": program}, variables)
        # A Windows host would otherwise go on using the program that was sent for this call, and not its own.
        self._remove_tmp_path(self._connection._shell.tmpdir)
        if answer.get("failed"):
            return {"policy_error": f"The host cannot be compared with its policy. {answer.get('msg')}"}
        unknown = {agent: sorted(name for name in wanted[agent] if wanted[agent][name] is None) for agent in wanted}
        return {
            "deployed": answer["deployed"],
            "differences": answer["differences"],
            "not_compared": {agent: names for agent, names in unknown.items() if names},
        }
