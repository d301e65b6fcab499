"""The launch spec: all that a platform needs to start one sandbox. Its digest is the plan's generation.

Those of macOS and Windows are in their folders.
"""

from __future__ import annotations

import re
from typing import TypedDict

from .mounts import MountSpec

# Without this, a Python service's output would reach its log only when its buffer fills.
SERVICE_VARIABLES = {"PYTHONUNBUFFERED": "1"}


class Launch(TypedDict):
    """What every platform's launch spec has, and so all that shared code may read."""

    id: int  # The account's user and group id. On Windows, the number that chooses its ports.
    command: list[str]
    environment: dict[str, str]
    secrets: list[str]  # Only their names.
    placeholders: dict[str, str]  # For each variable that holds a placeholder, its credential.


class PosixLaunch(Launch):
    agent: str
    account: str
    directory: str  # The working directory inside.


class _Machine(TypedDict):
    emulate: bool
    memory: int
    processors: int
    tasks: int
    local_ports: list[int]
    published: list[int]


class Machine(_Machine, total=False):
    id: int
    view: list[MountSpec]  # The guest's mount plan.
    is_probe: bool
    filters: list[str]  # The guest's seccomp programs, in hex. Never stored: the host adds them at each start.


class LinuxOptions(TypedDict, total=False):
    """The keys that only some launches have. Plans of 0.1.0 have none."""

    disk: int  # The volume's size, with limits.disk.
    image: str  # The image's folder, where the root is an image.
    engine: str  # The container engine, where one starts the sandbox.
    machine: Machine | None  # With isolation: vm.
    instance: str  # Never stored: the host adds it for a person's run.


class LinuxLaunch(PosixLaunch, LinuxOptions):
    stub: list[str]
    needs: list[tuple[str, str]]  # The unit's dependencies. Stored pairs come back from JSON as lists.
    settings: list[tuple[str, str]]  # The unit's [Service] section.
    profile: str | None  # The AppArmor profile's name.
    limits: dict[str, int | None]  # Those of the cgroup. None stands for the default.
    view: list[MountSpec]  # The mount plan.


# In a plan's variables, this stands for what only the host knows.
PLACEHOLDER_MARK = re.compile(r"@placeholder:(\w+)@")


def placeholder_mark(credential: str) -> str:
    return f"@placeholder:{credential}@"
