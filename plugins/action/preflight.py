"""Asks a host for the facts that a deploy would ask for, and says what follows from them. It changes nothing."""

from __future__ import annotations

from typing import Any

from ansible.plugins.action import ActionBase

from ..plugin_utils._calls import call_host
from ..plugin_utils._compile.preflight import assess, assess_blocked
from ..plugin_utils._facts import finding_for_failure


class ActionModule(ActionBase):
    _supports_check_mode = True

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        self.validate_argument_spec({})
        try:
            result = call_host(self, "facts", {"paths": {}}, task_vars or {})
        finally:
            self._remove_tmp_path(self._connection._shell.tmpdir)
        if not result.get("failed"):
            return {"changed": False, **assess(result["facts"])}
        finding = finding_for_failure(result)
        return {"changed": False, **(assess_blocked(finding) if finding else result)}
