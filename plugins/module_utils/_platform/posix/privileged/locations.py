"""Works out where a person's run starts and which of the person's paths the policy names.

These paths go into a profile and a mount plan, so root looks them up itself, with the person's rights.
"""

from __future__ import annotations

import os
from typing import NamedTuple

from ...._model.errors import SandboxError
from ...._model.forbidden import danger
from ...._model.paths import inside_any
from ...._system.checkouts import find_root, trace
from ...._system.user_paths import UserPaths

LONGEST_PATH, DEEPEST_PATH = 4095, 400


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


def locate(places: UserPaths, current_folder: str, pwd: str) -> Locations:
    """Call this with the person's rights. `current_folder` and `pwd` come from the caller and may be anything."""
    directory, root = _find_checkout(places, current_folder) if places.has_workspaces else ("", "")
    notes: list[str] = []
    personal = list(places.personal(notes))
    for path in (places.home, *places.workspaces, *places.hidden, *(source for _name, source in personal)):
        _require_usable(path)
    alias = _alias(places, pwd, directory) if directory else ""
    return Locations(places.home, list(places.workspaces), list(places.hidden), personal, directory, root, alias, notes)


def normalized(path: str) -> str:
    """Unlike os.path.normpath, this also reduces a leading // to /."""
    return os.path.normpath("/" + path.lstrip("/"))


def is_usable_path(path: str) -> bool:
    """Return True for an absolute path in normal form that is short enough to mount on."""
    return path == normalized(path) and len(os.fsencode(path)) <= LONGEST_PATH and path.count("/") <= DEEPEST_PATH


def _require_usable(path: str) -> None:
    if not is_usable_path(path):
        limits = f"{LONGEST_PATH} bytes or {DEEPEST_PATH} folders"
        raise SandboxError(f"the path {path[:200]}... is longer than {limits}. Move it to a shorter one.")


def _find_checkout(places: UserPaths, current_folder: str) -> tuple[str, str]:
    if not current_folder.startswith("/"):
        raise SandboxError("the current folder no longer exists. Change to a checkout.")
    _require_usable(normalized(current_folder))
    directory = os.path.realpath(normalized(current_folder))
    _require_usable(directory)
    places.require_shareable(directory)
    root = find_root(directory, places.is_shareable)
    wanted = ((root, os.R_OK | os.W_OK | os.X_OK), (directory, os.X_OK))
    if not all(os.access(path, mode, effective_ids=True) for path, mode in wanted):
        raise SandboxError(f"you may not read and write {root} yourself, so it cannot be shared.")
    return directory, root


def _alias(places: UserPaths, pwd: str, directory: str) -> str:
    """Root makes a link at this path in the sandbox, so it must copy one that the host has in an expected place."""
    alias = normalized(pwd)
    if not pwd.startswith("/") or not is_usable_path(alias) or danger(alias, "write"):
        return ""
    try:
        target, links = trace(alias)
        if target != directory or not links:
            return ""
        is_expected = inside_any(links[0], [places.home, *places.workspaces]) or os.lstat(links[0]).st_uid == 0
    except OSError:
        return ""
    return alias if is_expected else ""
