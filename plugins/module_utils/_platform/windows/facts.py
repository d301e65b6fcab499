"""What the compiler needs to know about a Windows host. Gathering it changes nothing."""

from __future__ import annotations

import ctypes
import itertools
import ntpath
import os
import sys
from collections.abc import Iterator
from typing import Any

from ..._engine.program import installed_digest
from ..._model.errors import SandboxError
from ..._model.windows import layout
from ..._state.instances import instances_of, reserved_ids
from ..._state.manifest import Manifest, agent_names, stored_trees
from ..._system.windows import security
from ..._system.windows.host import FOLDERS, descriptor_of, python
from . import powershell, world_access
from .firewall import firewall_fault

Facts = dict[str, Any]


def slots_in_use() -> set[int]:
    numbers = [
        number
        for name in agent_names()
        for number in (Manifest(name).account_id, *(each.number for each in instances_of(name)))
    ]
    return {number % layout.SLOTS for number in numbers if number}


def free_numbers() -> Iterator[int]:
    slots, reserved = slots_in_use(), reserved_ids([Manifest(name) for name in agent_names()])
    for number in itertools.count(1):
        if len(slots) == layout.SLOTS:
            raise SandboxError(
                f"This host has ports for {layout.SLOTS} agents and people, and all are taken. Remove an agent."
            )
        if number not in reserved and number % layout.SLOTS not in slots:
            slots.add(number % layout.SLOTS)
            yield number


def _collision(*accounts: str) -> str | None:
    return next(filter(None, (powershell.ask("Get-AgentAccountCollision", {"name": name}) for name in accounts)), None)


def gather(paths_by_agent: dict[str, list[str]]) -> Facts:
    manifests, numbers = {name: Manifest(name) for name in agent_names()}, free_numbers()
    return {
        "build": sys.getwindowsversion().build,  # type: ignore[attr-defined]
        "is_64_bit": ctypes.sizeof(ctypes.c_void_p) == 8,
        "processors": os.cpu_count() or 1,
        "folders": list(FOLDERS),
        "python": python(),
        "firewall_fault": firewall_fault(),
        "gateway": {"collision": _collision(layout.GATEWAY_ACCOUNT)},
        "open": {
            tier: {
                "folders": world_access.open_to_changes(is_contained),
                "profiles": world_access.open_profiles(is_contained),
            }
            for tier, is_contained in (("native", False), ("appcontainer", True))
        },
        "profiles": security.profiles_folder(),
        "stored": [installed_digest(), *stored_trees(manifests.values())],
        "deployed": list(manifests),
        "agents": {
            name: {
                "id": (manifests[name].account_id if name in manifests else None) or next(numbers),
                "collision": _collision(layout.account(name), layout.group(name)),
                "paths": {path: _describe(path) for path in paths if ntpath.splitdrive(path)[0]},
            }
            for name, paths in paths_by_agent.items()
        },
    }


def _describe(path: str) -> Facts:
    try:
        if not descriptor_of(path).has_list or path[:3] not in security.drives_with_acls():
            return {"type": "refused", "cause": "it has no access control list, or lies on a drive that is not fixed"}
    except FileNotFoundError:
        return {"type": "missing"}
    except OSError as error:
        return {"type": "refused", "cause": str(error)}
    return {"type": "folder" if os.path.isdir(path) else "file", "path": os.path.realpath(path)}
