"""What the compiler needs to know about a Windows host. Gathering it changes nothing."""

from __future__ import annotations

import ctypes
import itertools
import ntpath
import os
import sys
from collections.abc import Iterator
from typing import Any

from ..._engine.errors import SandboxError
from ..manifest import Manifest, agent_names, stored_trees
from ..people.records import instances_of, reserved_ids
from ..program import installed_digest
from . import engine, names, survey
from .firewall import firewall_fault
from .host import FOLDERS, descriptor_of, python
from .win32 import security

Facts = dict[str, Any]


def slots_in_use() -> set[int]:
    numbers = [number for name in agent_names() for number in (Manifest(name).account_id, *(each.number for each in instances_of(name)))]
    return {number % names.SLOTS for number in numbers if number}


def free_numbers() -> Iterator[int]:
    slots, reserved = slots_in_use(), reserved_ids([Manifest(name) for name in agent_names()])
    for number in itertools.count(1):
        if len(slots) == names.SLOTS:
            raise SandboxError(f"This host has ports for {names.SLOTS} agents and people, and all are taken. Remove an agent.")
        if number not in reserved and number % names.SLOTS not in slots:
            slots.add(number % names.SLOTS)
            yield number


def _collision(*accounts: str) -> str | None:
    return next(filter(None, (engine.ask("Get-AgentAccountCollision", {"name": name}) for name in accounts)), None)


def gather(paths_by_agent: dict[str, list[str]]) -> Facts:
    manifests, numbers = {name: Manifest(name) for name in agent_names()}, free_numbers()
    return {
        "build": sys.getwindowsversion().build,  # type: ignore[attr-defined]
        "is_64_bit": ctypes.sizeof(ctypes.c_void_p) == 8,
        "processors": os.cpu_count() or 1,
        "folders": list(FOLDERS),
        "python": python(),
        "firewall_fault": firewall_fault(),
        "gateway": {"collision": _collision(names.GATEWAY_ACCOUNT)},
        "open": {
            tier: {"folders": survey.open_to_changes(is_contained), "profiles": survey.open_profiles(is_contained)}
            for tier, is_contained in (("native", False), ("appcontainer", True))
        },
        "profiles": security.profiles_folder(),
        "stored": [installed_digest(), *stored_trees(manifests.values())],
        "deployed": list(manifests),
        "agents": {
            name: {
                "id": (manifests[name].account_id if name in manifests else None) or next(numbers),
                "collision": _collision(names.account(name), names.group(name)),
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
