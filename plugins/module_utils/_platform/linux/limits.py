"""Finds out which resource limits this kernel can enforce."""

from __future__ import annotations

import os

from ..._model.layout import CGROUP_ROOT
from ..._system.files import read_text

CONTROLLERS = {"memory": "memory", "cpu": "cpu", "tasks": "pids"}


def unenforceable() -> dict[str, str]:
    """The limits that systemd would accept here and then ignore, each with the cause."""
    try:
        available = read_text(f"{CGROUP_ROOT}/cgroup.controllers").split()
    except FileNotFoundError:
        available = []
    causes = {
        limit: f"the host has no cgroup v2 {name} controller"
        for limit, name in CONTROLLERS.items()
        if name not in available
    }
    return causes if os.path.exists("/dev/loop-control") else {**causes, "disk": "the host has no loop devices"}
