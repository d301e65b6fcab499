"""Lets the module stop reach Windows hosts too."""

from __future__ import annotations

from ..plugin_utils._fleet.forwarding import ForwardingAction


class ActionModule(ForwardingAction):
    module = "stop"
