"""Works out an agent's access to a path on a Mac, for the `why` command."""

from __future__ import annotations

import os
import re

from ..._model import layout
from ..._model.macos import layout as names
from ..._model.macos.forbidden import danger
from ..._model.macos.launch import mac_launch
from ..._model.paths import is_within
from ..._model.plan import Plan
from ..._system.macos.libsystem import spelled_as_stored


def _real(path: str) -> str:
    try:
        return spelled_as_stored(path)
    except OSError:
        return os.path.join(_real(os.path.dirname(path)), os.path.basename(path))


def path_access(plan: Plan, path: str) -> tuple[str, str, str]:
    path = _real(os.path.normpath(re.sub("^//", "/", path)))
    own = [("write", names.real(f"{layout.instance_folder(plan['name'])}/{name}")) for name in ("home", "data")]
    listed = {"read": plan["files"]["read"], "write": plan["files"]["write"], "hide": plan["files"]["hide"]}
    # As in the profile, the last rule that matches decides.
    for kind, place in reversed([*own, *mac_launch(plan)["profile"]["rules"]]):
        if kind not in listed or not is_within(path, place):
            continue
        if place in listed[kind]:
            return path, "hidden" if kind == "hide" else kind, f"files.{kind}: {place}"
        if kind == "hide":
            return path, "none", f"no agent sees {place}"
        is_own = is_within(place, names.real(names.STATE))
        return path, kind, f"its own {place}" if is_own else f"every agent sees {place}"
    if problem := danger(path, "read"):
        return path, "hidden", f"a grant {problem.partition('. ')[0]}"
    return path, "none", "not in files.read or files.write"
