"""Runs the module verify, and also fails if the host's agents differ from its policy in the inventory."""

from __future__ import annotations

from typing import Any

from ..module_utils._model.selection import parse_names
from ..plugin_utils._comparing import ComparingAction
from ..plugin_utils._fleet.mismatches import verify_failures


class ActionModule(ComparingAction):
    module = "verify"

    def forward(self, module: str, variables: dict[str, Any]) -> dict[str, Any]:
        result = super().forward(module, variables)
        if result.get("unreachable"):
            return result
        if failures := verify_failures(result, parse_names(self._task.args.get("only"))):
            result.update(failed=True, msg="\n".join(filter(None, (result.get("msg"), *failures))))
            result.setdefault("error_code", "failed")
        for agent, names in result["not_compared"].items():
            note = f"{agent}: NOT compared with the policy, as the controller cannot read them: {', '.join(names)}"
            result["summary"] = [*result.get("summary", []), note]
        return result
