"""The one table of platforms, and what the shared code asks of each.

A run's client imports this, so it imports nothing itself: a platform's code is loaded when it is first asked for.
"""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from .mechanism import Mechanism


class Platform:
    def __init__(self, state: str, runtime: str, program: str, load: Callable[[], Mechanism]) -> None:
        # A Linux or macOS machine can be the controller of either, so the two must agree on `state`.
        self.state = state
        # Emptied at boot.
        self.runtime = runtime
        self.program = program
        self.load = load


def _not_built() -> Mechanism:
    from .._engine.errors import SandboxError

    raise SandboxError(f"This release cannot confine agents on {SYSTEM}.")


PLATFORMS = {
    "Linux": Platform("/var/lib/agent-sandbox", "/run/agent-sandbox", "/usr/local/bin/agent-sandbox", _not_built),
}
SYSTEM = os.uname().sysname if hasattr(os, "uname") else "Windows"
HOST = PLATFORMS.get(SYSTEM) or Platform("/var/lib/agent-sandbox", "/var/run/agent-sandbox", "/usr/local/bin/agent-sandbox", _not_built)


def mechanism() -> Mechanism:
    return HOST.load()
