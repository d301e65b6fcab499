"""Disables the hooks and commands of repositories that a run made or changed.

The user's shell prompt or editor may run `git status` in such a repository at any time after the run. In this file,
`entrance` is the path by which git would find a repository: a .git, or a bare repository's folder.
"""

from __future__ import annotations

import os
import re

from .._model.errors import SandboxError
from .._model.git import render_config
from .._system.checkouts import is_git_directory
from . import config, files
from .holding.search import is_newer
from .repository import common_directory, git_directories

# Test suites set these in repositories of their own, and fail if they vanish. None names a command or a path.
ALSO_HARMLESS = re.compile(
    r"core\.(bare|logallrefupdates|sharedrepository|bigfilethreshold)|extensions\.refstorage|(commit|tag)\.gpgsign"
    r"|advice\.\w+|add\.ignore-?errors|checkout\.defaultremote|clean\.requireforce|worktree\.guessremote"
    r"|credential\.usehttppath|uploadpack\.allow(filter|anysha1inwant)|uploadarchive\.allowunreachable"
    r"|receive\.denynonfastforwards"
)
PARTS = ("config", "config.worktree", "commondir", "hooks", "HEAD", "objects", "refs")
# A URL that cannot name a remote helper or an option for ssh.
PLAIN_ADDRESS = re.compile(r"(https?|ssh|git)://\w\S*|(\w[\w.-]*@)?\w[\w.-]*:(?!:|//)\S*")


def pointer_chain(entrance: str) -> list[tuple[str, str]]:
    """Return each git directory that git would read, as (the path that points to it, the directory)."""
    folder, name = os.path.split(entrance)
    own = git_directories(folder)[0] if name == ".git" else entrance
    chain = [(entrance, own)]
    if (common := common_directory(own)) != own:
        chain.append((os.path.join(own, "commondir"), common))
    return chain


def is_altered(entrance: str, since: int) -> bool:
    """Return True if any part of the repository is new, changed or was moved into place.

    The run that completes a git directory therefore quarantines it, and moving it in a later run gains nothing.
    """
    git_dirs = [git_dir for _pointer, git_dir in pointer_chain(entrance)]
    parts = [os.path.join(git_dir, name) for git_dir in git_dirs for name in PARTS]
    parts += [hook for git_dir in git_dirs for hook in _hooks(git_dir)]
    if not files.is_folder(entrance):
        parts.append(entrance)
    if any(is_newer(path, since) for path in parts):
        return True
    # Git accepts a common directory without a HEAD, which our search would not have recognised as a git directory.
    return not all(map(is_git_directory, filter(files.is_folder, git_dirs[1:])))


def _hooks(git_dir: str) -> list[str]:
    folder = os.path.join(git_dir, "hooks")
    if os.path.islink(folder):
        return [folder]
    return [os.path.join(folder, name) for name in files.names_in(folder) if "." not in name]


def quarantine(git_dir: str) -> list[str]:
    """Rename the hooks and any unsafe config of a git directory, and return their new paths. Nothing is deleted."""
    path = os.path.join(git_dir, "config")
    try:
        pairs = None if os.path.islink(path) else config.parse(files.read(path, 1 << 20))
    except (SandboxError, OSError):
        pairs = None
    harmless = [(key, value) for key, value in pairs or [] if is_harmless(key, value, git_dir)]
    unsafe = [*_hooks(git_dir), os.path.join(git_dir, "config.worktree")]
    renamed = [files.quarantine(each) for each in unsafe if os.path.lexists(each)]
    if harmless != pairs:
        renamed.append(files.quarantine(path))
        files.write(path, render_config(harmless))
    return renamed


def disable(entrance: str) -> str:
    """Rename the part by which git recognises the repository, and return its new path."""
    return files.quarantine(entrance if os.path.basename(entrance) == ".git" else os.path.join(entrance, "HEAD"))


def is_harmless(key: str, value: str, git_dir: str) -> bool:
    if key.endswith("url"):
        is_local = os.path.isabs(value) or value.startswith(("./", "../", "file:///"))
        is_plain = PLAIN_ADDRESS.fullmatch(value) or (is_local and "::" not in value)
        return bool(config.REPOSITORY_KEYS.fullmatch(key) and is_plain)
    if key == "core.worktree":
        work_tree = os.path.join(git_dir, value)
        return os.path.exists(work_tree) and git_directories(os.path.realpath(work_tree))[0] == git_dir
    safe_keys = (config.REPOSITORY_KEYS, config.PREFERENCE_KEYS, ALSO_HARMLESS)
    return not key.startswith("filter.") and any(pattern.fullmatch(key) for pattern in safe_keys)
