"""The operating system that this code runs on, and the three paths from which all others follow there.

A run's client imports this, so it imports nothing slow.
"""

from __future__ import annotations

import os


class HostPaths:
    def __init__(self, state: str, runtime: str, program: str) -> None:
        # A Linux or macOS machine can be the controller of either, so the two must agree on `state`.
        self.state = state
        # This folder is emptied at boot.
        self.runtime = runtime
        self.program = program


_WINDOWS_STATE = os.environ.get("PROGRAMDATA", "C:\\ProgramData") + "\\agent-sandbox"
_WINDOWS_PROGRAM = os.environ.get("PROGRAMFILES", "C:\\Program Files") + "\\agent-sandbox\\agent-sandbox.pyz"

HOST_PATHS = {
    "Linux": HostPaths("/var/lib/agent-sandbox", "/run/agent-sandbox", "/usr/local/bin/agent-sandbox"),
    "Darwin": HostPaths("/var/lib/agent-sandbox", "/var/run/agent-sandbox", "/var/lib/agent-sandbox/agent-sandbox"),
    "Windows": HostPaths(_WINDOWS_STATE, f"{_WINDOWS_STATE}\\run", _WINDOWS_PROGRAM),
}
SYSTEM = os.uname().sysname if hasattr(os, "uname") else "Windows"
# Any other system can still be a controller, and has no agents to report on.
HOST = HOST_PATHS.get(SYSTEM) or HOST_PATHS["Linux"]
