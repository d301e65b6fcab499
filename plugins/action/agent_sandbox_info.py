"""Adds to what a host has what its inventory says that it should have."""

from __future__ import annotations

from typing import Any

from ..plugin_utils._fleet.asking import AskingAction


class ActionModule(AskingAction):
    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        return self.ask("agent_sandbox_info", task_vars or {})
