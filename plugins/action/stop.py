"""Runs the emergency stop, which only a doubt about which agents are meant may hold up."""

from __future__ import annotations

from typing import Any

from ..plugin_utils._fleet.forwarding import ForwardingAction
from ..plugin_utils._policy.misspellings import COMMAND_VARIABLES, near_misses


class ActionModule(ForwardingAction):
    module = "stop"
    checked_variables = ("sandbox_only",)

    def forward(self, module: str, variables: dict[str, Any]) -> dict[str, Any]:
        result = super().forward(module, variables)
        # A failed task would have the roll call list this host as not stopped.
        for mistake in near_misses(variables, self._templar.template, COMMAND_VARIABLES):
            self._display.warning(mistake)
        return result
