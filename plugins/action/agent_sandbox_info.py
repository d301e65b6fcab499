"""Adds to what a host has what its inventory says that it should have."""

from __future__ import annotations

from ..plugin_utils._comparing import ComparingAction


class ActionModule(ComparingAction):
    module = "agent_sandbox_info"
