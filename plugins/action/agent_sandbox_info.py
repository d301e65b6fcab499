"""Runs the module agent_sandbox_info, and adds how the host differs from its policy in the inventory."""

from __future__ import annotations

from ..plugin_utils._comparing import ComparingAction


class ActionModule(ComparingAction):
    module = "agent_sandbox_info"
