"""Makes the preflight's table, after the last batch of a play."""

from __future__ import annotations

from typing import Any

from ansible.plugins.action import ActionBase

from ..module_utils._model.errors import failed_result
from ..plugin_utils._fleet.play import Play
from ..plugin_utils._fleet.preflight import summarise
from ..plugin_utils._policy.misspellings import misspelling_error


class ActionModule(ActionBase):
    _supports_check_mode = True
    _requires_connection = False

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        variables = task_vars or {}
        options = self.validate_argument_spec({"registered": {"type": "str", "required": True}})[1]
        if mistake := misspelling_error(variables, self._templar.template, ["sandbox_preflight_strict"]):
            return {"changed": False, **failed_result(mistake)}
        results = Play(variables, options["registered"]).when_complete()
        if results is None:
            return {"changed": False, "skipped": True, "msg": "More hosts are to come."}
        return {"changed": False, **summarise(results)}
