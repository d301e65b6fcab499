"""Checks files.read, files.write and files.hide against a Windows host."""

from __future__ import annotations

from ....module_utils._model.forbidden import danger, runs_as_owner
from ....module_utils._model.paths import inside_any, is_in_home, is_within
from ....module_utils._model.windows.paths import is_windows_path
from ..._policy.load import Policy
from ..._policy.problems import Problems
from ..backend import Facts
from ..grant_errors import PASSED_OVER

NOT_OF_WINDOWS = "is not a Windows path. Write it like C:\\work, or give Windows hosts a policy of their own"


def _fault(typed: str, mode: str, found: Facts | None, profiles: str) -> str | None:
    if not found:
        return NOT_OF_WINDOWS
    if fault := danger(typed, mode):
        return fault
    if found["type"] == "missing":
        return "does not exist on this host. Create it first, even empty, or remove it from the policy"
    if found["type"] == "refused":
        return f"cannot be used: {found['cause']}. Name the real path, on an NTFS volume"
    home = "\\".join(typed.split("\\")[: profiles.count("\\") + 2])
    if mode == "write" and is_within(typed, profiles) and runs_as_owner(typed, home):
        return f"would let the agent run commands as the owner of {home}. Grant a project's folder instead"
    return None


def compile_files(policy: Policy, facts: Facts, problems: Problems) -> tuple[dict[str, list[str]], list[str]]:
    """The paths by mode, less what a stronger rule overrides; and notices."""
    described, settings = facts["agents"][policy.name]["paths"], policy.settings
    for key, paths in (("files.workspaces", settings["files"]["workspaces"]), ("path", settings["path"])):
        for path in paths:
            if not is_in_home(path) and not is_windows_path(path):
                problems.add_value(f"{policy.where}.{key}", path, NOT_OF_WINDOWS)
    files, notices = {"hide": list[str](), "write": [], "read": []}, []
    for mode, kept in files.items():
        key = f"{policy.where}.files.{mode}"
        for typed in sorted(policy.host_paths[mode], key=str.lower):
            found = described.get(typed)
            # The agent itself can make such a path vanish or a link, and must not be able to block deploys.
            if found and found["type"] in ("missing", "refused") and inside_any(typed, files["write"]):
                notices.append(f"{key}: {typed} {PASSED_OVER}.")
            elif fault := _fault(typed, mode, found, facts["profiles"]):
                problems.add_value(key, typed, fault)
            elif mode != "hide" and inside_any(typed, files["hide"]):
                notices.append(f"{key}: {typed} has no effect, because files.hide covers it.")
            elif mode == "hide" or not inside_any(typed, kept + files["write"]):
                kept.append(described[typed]["path"])
    return files, notices
