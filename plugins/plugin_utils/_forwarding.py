"""Runs one of the modules that work from a host's own records.

Unless the task is async, the host's installed program does the work, which is much faster than sending a module.
"""

from __future__ import annotations

from typing import Any

from ansible.plugins.action import ActionBase

from ..module_utils._model.errors import SandboxError, failed_result
from ._calls import call_host
from ._policy.misspellings import COMMAND_VARIABLES, misspelling_error
from ._policy.templating import templater
from ._windows_calls import is_windows

RAW, SWITCH = {"type": "raw"}, {"type": "bool", "default": False}
# In the background the modules check their own. A test compares these with their documentation.
OPTIONS = {
    "agent_sandbox_info": {
        "only": RAW,
        "prove": SWITCH,
        "denials": SWITCH,
        "usage": SWITCH,
        "activity": SWITCH,
        "bare": SWITCH,
    },
    "remove": {"only": RAW, "purge": SWITCH},
    "resume": {"only": RAW},
    "stop": {"only": RAW, "reason": RAW},
    "verify": {"only": RAW},
}


class ForwardingAction(ActionBase):
    _supports_check_mode = True
    _supports_async = True
    module = ""
    # A near miss of one of these variables fails the task.
    checked_variables: tuple[str, ...] = COMMAND_VARIABLES

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        variables = task_vars or {}
        if mistake := misspelling_error(variables, templater(self._templar), self.checked_variables):
            return {"changed": False, **failed_result(mistake)}
        try:
            return self.forward(self.module, variables)
        except SandboxError as error:
            return {"changed": False, **failed_result(error)}

    def forward(self, module: str, variables: dict[str, Any]) -> dict[str, Any]:
        in_background = bool(self._task.async_val) and not self._connection.has_native_async
        if not self._task.async_val:
            result = call_host(self, module, self.validate_argument_spec(OPTIONS[module])[1], variables)
        elif is_windows(self):
            error = SandboxError(f"{module} cannot run in the background on Windows. Remove async.")
            result = {"changed": False, **failed_result(error)}
        else:
            result = self._execute_module(f"aiagent.sandbox.{module}", task_vars=variables, wrap_async=in_background)
        if not in_background:
            self._remove_tmp_path(self._connection._shell.tmpdir)
        return result
