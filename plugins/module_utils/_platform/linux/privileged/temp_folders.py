"""Temporary folders on an agent's volume, where they count against limits.disk. Each launch has its own."""

from __future__ import annotations

import contextlib
import os

from ...._engine.agent_folders import delete_tree
from ...._model.errors import SandboxError
from ...._model.mounts import MountSpec
from ...._system.files import read_text

START_TIME_FIELD = 19


def _process_key(pid: str) -> str | None:
    """Return the pid and start time, which no other process shares, or None if the process has ended."""
    try:
        fields = read_text(f"/proc/{pid}/stat").rpartition(")")[2].split()
    except OSError:
        return None
    return None if fields[0] in "ZX" else f"{pid}.{fields[START_TIME_FIELD]}"


def make_folder(entry: MountSpec, pid: int) -> str:
    """Make a folder that sweep() keeps for as long as the process `pid` lives."""
    path = f"{entry['source']}/{_process_key(str(pid))}/{entry['path'][1:].replace('/', '-')}"
    os.makedirs(path)
    os.chmod(path, 0o1777)
    return path


def sweep(mounts: list[MountSpec]) -> None:
    for store in {entry["source"] for entry in mounts if entry["kind"] == "temp"}:
        # Two may sweep at once, and the next sweep deletes whatever they miss.
        with contextlib.suppress(FileNotFoundError, SandboxError):
            for name in os.listdir(store):
                if _process_key(name.partition(".")[0]) != name:
                    delete_tree(f"{store}/{name}")
