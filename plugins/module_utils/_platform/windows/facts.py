"""What the compiler needs to know about a Windows host. Gathering it changes nothing."""

from __future__ import annotations

import ctypes
import ntpath
import os
import sys

from ..._engine.program import installed_digest
from ..._model.facts import PathFacts, WindowsFacts
from ..._model.windows import layout
from ..._state.instances import reserved_ids
from ..._state.manifest import Manifest, agent_names, stored_trees
from ..._system.windows import security
from ..._system.windows.host import FOLDERS, descriptor_of, python
from . import world_access
from .privileged import powershell
from .privileged.firewall import firewall_error
from .privileged.instances import free_ids, slots_in_use


def is_id_taken(number: int) -> bool:
    return number % layout.SLOTS in slots_in_use()


def _collision(*accounts: str) -> str | None:
    return next(filter(None, (powershell.ask("Get-AgentAccountCollision", {"name": name}) for name in accounts)), None)


def gather_facts(paths_by_agent: dict[str, list[str]]) -> WindowsFacts:
    # The condition is for mypy, which checks this file as if on Linux.
    build = 0
    if sys.platform == "win32":
        build = sys.getwindowsversion().build
    manifests = {name: Manifest(name) for name in agent_names()}
    numbers = free_ids(reserved_ids(list(manifests.values())))
    return {
        "build": build,
        "is_64_bit": ctypes.sizeof(ctypes.c_void_p) == 8,
        "processors": os.cpu_count() or 1,
        "folders": list(FOLDERS),
        "python": python(),
        "firewall_error": firewall_error(),
        "contested_rights": (powershell.ask("Get-AgentContestedRight") or "").split(),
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
                "collision": _collision(layout.account_name(name), layout.group(name)),
                "paths": {path: _describe(path) for path in paths if ntpath.splitdrive(path)[0]},
            }
            for name, paths in paths_by_agent.items()
        },
    }


def _describe(path: str) -> PathFacts:
    try:
        if not descriptor_of(path).has_list or path[:3] not in security.drives_with_acls():
            return {"type": "refused", "cause": "it has no access control list, or lies on a drive that is not fixed"}
    except FileNotFoundError:
        return {"type": "missing"}
    except OSError as error:
        return {"type": "refused", "cause": str(error)}
    return {"type": "folder" if os.path.isdir(path) else "file", "path": os.path.realpath(path)}
