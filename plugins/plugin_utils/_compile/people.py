"""The terms on which people run an agent. The same on every platform; each person's paths are settled at their run."""

from __future__ import annotations

from typing import Any

from ...module_utils._model.forbidden import danger
from ...module_utils._model.paths import is_in_home
from .._policy.load import Policy
from .._policy.path_values import is_pattern
from .._policy.problems import Problems


def compile_people(policy: Policy, system_path: list[str], problems: Problems) -> dict[str, Any] | None:
    settings, files = policy.settings, policy.settings["files"]
    for workspace in files["workspaces"]:
        if not is_in_home(workspace) and (fault := danger(workspace, "write")):
            problems.add_value(f"{policy.where}.files.workspaces", workspace, fault)
    if not settings["users"]:
        return None
    return {
        "users": settings["users"],
        "workspaces": files["workspaces"],
        "personal": files["personal"],
        "hide": [path for path in files["hide"] if not is_pattern(path)],
        "patterns": list(filter(is_pattern, files["hide"])),
        "path": settings["path"] + system_path,
        "git": settings["git"],
    }
