"""What denials and why read on Windows."""

from __future__ import annotations

import ntpath
import os
from collections.abc import Iterator
from typing import Any

from ..._model import layout
from ..._model.paths import is_within
from ..._model.plan import Plan
from ..._system.windows import security
from ..._system.windows.host import FOLDERS


def file_refusals(_instance: str, _since: str) -> Iterator[tuple[str, dict[str, str]]]:
    """Windows logs none without a host-wide audit policy."""
    return iter(())


def path_access(plan: Plan, path: str) -> tuple[str, str, str]:
    path, launch = os.path.realpath(path), plan["launch"]
    if hidden := next((place for place in plan["files"]["hide"] if is_within(path, place)), None):
        return path, "hidden", f"files.hide: {hidden}"
    places: list[Any] = [
        (place, mode, f"files.{mode}: {place}") for mode in ("write", "read") for place in plan["files"][mode]
    ]
    if launch["account"]:
        places += [(ntpath.normpath(layout.instance_folder(plan["name"])), "write", "its own folders")]
    places += [(launch["code"], "read", "its own code")] * bool(launch["code"])
    places += [(place, "none", "closed to other accounts") for place in (security.profiles_folder(), FOLDERS.state)]
    places += [
        (place, "read", f"every agent sees {place}") for place in (FOLDERS.system, ntpath.dirname(FOLDERS.programs))
    ]
    for place, access, rule in places:
        if is_within(path, place):
            return path, access, rule
    if launch["account"] and not launch["contained"]:
        return path, "read", "files.read is waived, so it reads this if every account may"
    return path, "none", "not in files.read or files.write"
