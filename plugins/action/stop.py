"""Runs the emergency stop. The only misspelt variable that prevents it is sandbox_only, which selects the agents."""

from __future__ import annotations

from typing import Any

from ..plugin_utils._forwarding import ForwardingAction
from ..plugin_utils._policy.misspellings import COMMAND_VARIABLES, near_misses
from ..plugin_utils._policy.templating import templater


class ActionModule(ForwardingAction):
    module = "stop"
    checked_variables = ("sandbox_only",)

    def forward(self, module: str, variables: dict[str, Any]) -> dict[str, Any]:
        result = super().forward(module, variables)
        # Only warn. If the task failed, the summary would list this host as not stopped.
        for mistake in near_misses(variables, templater(self._templar), COMMAND_VARIABLES):
            self._display.warning(mistake)
        return result
