"""Writes the report on the controller, from what every host of the play returned."""

from __future__ import annotations

import os
from typing import Any

from ansible.plugins.action import ActionBase

from ..module_utils._model.errors import SandboxError, failed_result
from ..module_utils._model.selection import parse_names
from ..plugin_utils._fleet.bare import bare_summary
from ..plugin_utils._fleet.formats import PAGE, write_report
from ..plugin_utils._fleet.play import Play
from ..plugin_utils._fleet.report import build_report
from ..plugin_utils._fleet.results import report_results, unknown_names
from ..plugin_utils._policy.misspellings import misspelling_error
from ..plugin_utils._policy.templating import templater

OPTIONS = {
    "registered": {"type": "str", "required": True},
    "dest": {"type": "path", "required": True},
    "only": {"type": "raw"},
}


class ActionModule(ActionBase):
    _supports_check_mode = True
    _requires_connection = False

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        try:
            return self._report(self.validate_argument_spec(OPTIONS)[1], task_vars or {})
        except SandboxError as error:
            return {"changed": False, **failed_result(error)}

    def _report(self, options: dict[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        if misspelling := misspelling_error(variables, templater(self._templar)):
            raise misspelling
        results = Play(variables, options["registered"]).when_complete()
        if results is None:
            return {"changed": False, "skipped": True, "msg": "More hosts are to come."}
        only, folder = parse_names(options["only"]), os.path.abspath(options["dest"])
        report = build_report(results, only=only, limit=variables.get("ansible_limit"))
        if mistake := unknown_names(only, {agent["name"] for host in report["hosts"] for agent in host["agents"]}):
            raise SandboxError(mistake, "agent-unknown")
        summary = [report["verdict"], *(f"{problem['title']}: {problem['extent']}" for problem in report["problems"])]
        summary += bare_summary(report["bare"])
        if not self._task.check_mode:
            try:
                write_report(report, folder)
            except OSError as error:
                message = f"sandbox_report_dir: {folder} cannot be written: {error.strerror}. Choose another."
                raise SandboxError(message) from None
            summary.append(os.path.join(folder, PAGE))
        by_host = report_results(report)
        return {"changed": True, "passed": report["passed"], "summary": summary, "results_by_host": by_host}
