"""Summarises a task's result on all hosts of a play, after its last batch."""

from __future__ import annotations

from typing import Any

from ansible.plugins.action import ActionBase

from ..module_utils._model.errors import SandboxError, failed_result
from ..plugin_utils._fleet.play import Play
from ..plugin_utils._fleet.results import known_agents, roll_call, unknown_names


class ActionModule(ActionBase):
    _supports_check_mode = True
    _requires_connection = False

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        spec = {"registered": {"type": "str", "required": True}, "verb": {"type": "str"}, "only": {"type": "raw"}}
        options = self.validate_argument_spec(spec)[1]
        results = Play(task_vars or {}, options["registered"]).when_complete()
        if results is None:
            return {"changed": False, "skipped": True, "msg": "More hosts are to come."}
        try:
            if not options["verb"]:
                if mistake := unknown_names(options["only"], known_agents(results)):
                    raise SandboxError(mistake, "agent-unknown")
                return {"changed": False}
            verb = f"{options['verb']} (check mode)" if self._task.check_mode else options["verb"]
            # The last key makes Ansible print the result, as it does for debug.
            return {"changed": False, **roll_call(results, options["only"], verb), "_ansible_verbose_always": True}
        except SandboxError as error:
            return {"changed": False, **failed_result(error)}
