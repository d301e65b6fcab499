"""Runs the module resume through the host's program, which also works on Windows."""

from __future__ import annotations

from ..plugin_utils._forwarding import ForwardingAction


class ActionModule(ForwardingAction):
    module = "resume"
