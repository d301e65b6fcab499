"""Works out where a person's run starts and which of the person's paths the policy names.

These paths go into a profile and a mount plan, so root looks them up itself, with the person's rights.
"""

from __future__ import annotations

import os
from typing import NamedTuple

from ...._broker.validation import DEEPEST_PATH, LONGEST_PATH, is_usable_path, normalized
from ...._model.errors import SandboxError
from ...._model.forbidden import danger
from ...._model.paths import inside_any
from ...._system.checkouts import find_root, trace
from ...._system.user_paths import UserPaths


class Locations(NamedTuple):
    """Every path is absolute and has no link in it, except `alias`."""

    home: str
    workspaces: list[str]
    hidden: list[str]
    # Each personal path's name in the home, and the real path behind it.
    personal: list[tuple[str, str]]
    # The current folder and the checkout around it. Both are empty for an agent without workspaces.
    directory: str
    root: str
    # The name by which the person reached `directory` through a link, or empty. Editors pass paths in that spelling.
    alias: str
    notes: list[str]


def locate(paths: UserPaths, current_folder: str, pwd: str) -> Locations:
    """Call this with the person's rights. `current_folder` and `pwd` come from the caller and may be anything."""
    directory, root = _find_checkout(paths, current_folder) if paths.has_workspaces else ("", "")
    notes: list[str] = []
    personal = list(paths.personal(notes))
    for path in (paths.home, *paths.workspaces, *paths.hidden, *(source for _name, source in personal)):
        _require_usable(path)
    alias = _alias(paths, pwd, directory) if directory else ""
    return Locations(paths.home, list(paths.workspaces), list(paths.hidden), personal, directory, root, alias, notes)


def _require_usable(path: str) -> None:
    if not is_usable_path(path):
        limits = f"{LONGEST_PATH} bytes or {DEEPEST_PATH} folders"
        raise SandboxError(f"the path {path[:200]}... is longer than {limits}. Move it to a shorter one.")


def _find_checkout(paths: UserPaths, current_folder: str) -> tuple[str, str]:
    if not current_folder.startswith("/"):
        raise SandboxError("the current folder no longer exists. Change to a checkout.")
    _require_usable(normalized(current_folder))
    directory = os.path.realpath(normalized(current_folder))
    _require_usable(directory)
    paths.require_shareable(directory)
    root = find_root(directory, paths.is_shareable)
    wanted = ((root, os.R_OK | os.W_OK | os.X_OK), (directory, os.X_OK))
    if not all(os.access(path, mode, effective_ids=True) for path, mode in wanted):
        raise SandboxError(f"you may not read and write {root} yourself, so it cannot be shared.")
    return directory, root


def _alias(paths: UserPaths, pwd: str, directory: str) -> str:
    """Root makes a link at this path in the sandbox, so it must copy one that the host has in an expected place."""
    alias = normalized(pwd)
    if not pwd.startswith("/") or not is_usable_path(alias) or danger(alias, "write"):
        return ""
    try:
        target, links = trace(alias)
        if target != directory or not links:
            return ""
        is_expected = inside_any(links[0], [paths.home, *paths.workspaces]) or os.lstat(links[0]).st_uid == 0
    except OSError:
        return ""
    return alias if is_expected else ""
