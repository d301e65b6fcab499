"""The one table of platforms.

A run's client imports this, so it imports nothing itself: a platform's code is loaded when it is first asked for.
"""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .mechanism import Commands, Mechanism


class Platform:
    def __init__(self, state: str, runtime: str, program: str, commands: Callable[[], Commands], load: Callable[[], Mechanism]) -> None:
        # A Linux or macOS machine can be the controller of either, so the two must agree on `state`.
        self.state = state
        # Emptied at boot.
        self.runtime = runtime
        self.program = program
        self.commands, self.load = commands, load


def _linux_commands() -> Commands:
    from .launch import commands

    return commands


def _linux() -> Mechanism:
    from . import linux

    return linux


def _macos_commands() -> Commands:
    from .macos import commands

    return commands


def _macos() -> Mechanism:
    from .macos import mechanism

    return mechanism


def _of_windows(name: str) -> Any:
    """By name, so that Ansible packs none of it into the modules for other hosts."""
    import importlib

    return importlib.import_module(f"{__package__}.windows.{name}")


_WINDOWS_STATE = os.environ.get("PROGRAMDATA", "C:\\ProgramData") + "\\agent-sandbox"
_WINDOWS_PROGRAM = os.environ.get("PROGRAMFILES", "C:\\Program Files") + "\\agent-sandbox\\agent-sandbox.pyz"

PLATFORMS = {
    "Linux": Platform("/var/lib/agent-sandbox", "/run/agent-sandbox", "/usr/local/bin/agent-sandbox", _linux_commands, _linux),
    "Darwin": Platform("/var/lib/agent-sandbox", "/var/run/agent-sandbox", "/var/lib/agent-sandbox/agent-sandbox", _macos_commands, _macos),
    "Windows": Platform(
        _WINDOWS_STATE, f"{_WINDOWS_STATE}\\run", _WINDOWS_PROGRAM, lambda: _of_windows("commands"), lambda: _of_windows("mechanism")
    ),
}
SYSTEM = os.uname().sysname if hasattr(os, "uname") else "Windows"
# Any other system can still be a controller, and has no agents to report on.
HOST = PLATFORMS.get(SYSTEM) or PLATFORMS["Linux"]


def mechanism() -> Mechanism:
    return HOST.load()


def gather_facts(paths_by_agent: dict[str, list[str]]) -> dict[str, object]:
    return {"platform": SYSTEM, **(mechanism().gather_facts(paths_by_agent) if SYSTEM in PLATFORMS else {})}
