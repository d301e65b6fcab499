"""The launch spec: all that a platform needs to start one sandbox. Its digest is the plan's generation."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any, TypedDict

from .mounts import MountSpec
from .policy import FileRules, Limits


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


class SeatbeltProfile(TypedDict):
    path: str
    content: str
    rules: Sequence[Sequence[Any]]  # Pairs of a kind and its value, from which `content` is rendered.


class MacLaunch(PosixLaunch):
    python: str
    profile: SeatbeltProfile
    system_rules: Sequence[Sequence[Any]]
    filtered: bool  # Whether pf guards the account's network.
    fixed: list[str]  # Rights that cannot be taken from a running process.
    processes: int | None
    code: str | None
    texts: dict[str, str]  # The contents of files.config, by path.


class WindowsLaunch(Launch):
    account: str
    contained: bool  # Whether it runs in an AppContainer.
    profile: None
    code: str | None
    files: FileRules
    limits: Limits  # Those of the job object: `cpu` is in ten-thousandths of the whole machine.
    path: list[str]
    texts: dict[str, str]  # The contents of files.config, by path.
    text_variables: dict[str, str]  # The variables that name those files.
    firewall_waived: bool
    fixed: list[str]  # Rights that cannot be taken from a running process.


class WindowsSandboxLaunch(Launch):
    account: None
    profile: None
    code: None
    limits: Limits
    sandbox_file: str
    claims: dict[str, str]  # By control, what the .wsb file does for it.
    fixed: list[str]


# In a plan's variables, this stands for what only the host knows.
PLACEHOLDER_MARK = re.compile(r"@placeholder:(\w+)@")


def placeholder_mark(credential: str) -> str:
    return f"@placeholder:{credential}@"
