"""Checks files.read, files.write and files.hide against a Windows host."""

from __future__ import annotations

from ....module_utils._model.facts import PathFacts, WindowsFacts
from ....module_utils._model.forbidden import danger, runs_as_owner
from ....module_utils._model.paths import inside_any, is_in_home, is_windows_path, is_within
from ....module_utils._model.policy import FileRules
from ..._policy.load import Policy
from ..._policy.problems import Problems
from ..grant_errors import OVERRIDDEN, SKIPPED

NOT_A_WINDOWS_PATH = "is not a Windows path. Write it like C:\\work, or give Windows hosts a policy of their own"


def profile_of(path: str, profiles: str) -> str | None:
    """Return the user's profile in which a path lies. `profiles` is the folder that holds them all."""
    return "\\".join(path.split("\\")[: profiles.count("\\") + 2]) if is_within(path, profiles) else None


def _path_error(written: str, mode: str, found: PathFacts | None, profiles: str) -> str | None:
    if not found:
        return NOT_A_WINDOWS_PATH
    if error := danger(written, mode):
        return error
    if found["type"] == "missing":
        return "does not exist on this host. Create it first, even empty, or remove it from the policy"
    if found["type"] == "refused":
        return f"cannot be used: {found['cause']}. Name the real path, on an NTFS volume"
    if mode == "write" and (home := profile_of(written, profiles)) and runs_as_owner(written, home):
        return f"would let the agent run commands as the owner of {home}. Grant a project's folder instead"
    return None


def compile_files(policy: Policy, facts: WindowsFacts, problems: Problems) -> tuple[FileRules, list[str]]:
    """Return the real paths, less what a stronger rule overrides, and notices about those that are left out."""
    described, settings = facts["agents"][policy.name]["paths"], policy.settings
    for key, paths in (("files.workspaces", settings["files"]["workspaces"]), ("path", settings["path"])):
        for path in paths:
            if not is_in_home(path) and not is_windows_path(path):
                problems.add_value(f"{policy.where}.{key}", path, NOT_A_WINDOWS_PATH)
    files: FileRules = {"hide": [], "write": [], "read": []}
    notices = []
    for mode, kept in files.items():
        key = f"{policy.where}.files.{mode}"
        for written in sorted(policy.host_paths[mode], key=str.lower):
            found = described.get(written)
            # The agent itself can make such a path vanish or a link, and must not be able to block deploys.
            if found and found["type"] in ("missing", "refused") and inside_any(written, files["write"]):
                notices.append(f"{key}: {written} {SKIPPED}.")
            elif error := _path_error(written, mode, found, facts["profiles"]):
                problems.add_value(key, written, error)
            elif mode != "hide" and inside_any(written, files["hide"]):
                notices.append(f"{key}: {written} {OVERRIDDEN}.")
            elif mode == "hide" or not inside_any(written, kept + files["write"]):
                kept.append(described[written]["path"])
    return files, notices


def policy_folders(policy: Policy, facts: WindowsFacts) -> set[str]:
    """Return the real paths of those of the policy's paths that are folders."""
    return {found["path"] for found in facts["agents"][policy.name]["paths"].values() if found["type"] == "folder"}
