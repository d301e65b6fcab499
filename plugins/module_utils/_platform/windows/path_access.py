"""Answers `agent-sandbox why` for a path on Windows."""

from __future__ import annotations

import ntpath
import os

from ..._model.paths import is_within
from ..._model.plan import Plan
from ..._model.windows.launch import windows_launch, windows_sandbox_launch
from ..._system.windows import security
from ..._system.windows.host import FOLDERS
from .privileged.instances import service_instance


def path_access(plan: Plan, path: str) -> tuple[str, str, str]:
    path, files = os.path.realpath(path), plan["files"]
    launch = None if windows_sandbox_launch(plan) else windows_launch(plan)
    # The first folder that holds the path decides.
    rules = [(folder, "hidden", f"files.hide: {folder}") for folder in files["hide"]]
    rules += [(folder, "write", f"files.write: {folder}") for folder in files["write"]]
    rules += [(folder, "read", f"files.read: {folder}") for folder in files["read"]]
    if launch:
        rules.append((service_instance(plan).folder, "write", "its own folders"))
    if launch and launch["code"]:
        rules.append((launch["code"], "read", "its own code"))
    rules += [(folder, "none", "closed to other accounts") for folder in (security.profiles_folder(), FOLDERS.state)]
    for folder in (FOLDERS.system, ntpath.dirname(FOLDERS.programs)):
        rules.append((folder, "read", f"every agent sees {folder}"))
    for folder, access, rule in rules:
        if is_within(path, folder):
            return path, access, rule
    if launch and not launch["contained"]:
        return path, "read", "files.read is waived, so it reads this if every account may"
    return path, "none", "not in files.read or files.write"
