"""Takes the commands out of repositories that a run made or altered, before the person's prompt runs `git status` in one."""

from __future__ import annotations

import os
import re

from .._model.errors import SandboxError
from .._model.git import render_config
from .._system.checkouts import is_git_directory
from . import config, files
from .repository import common_directory, git_directories
from .sensitive_files import is_newer

ALSO_HARMLESS = re.compile(r"core\.(bare|logallrefupdates)|extensions\.refstorage|(commit|tag)\.gpgsign")
PARTS = ("config", "config.worktree", "commondir", "hooks", "HEAD", "objects", "refs")
# Not a remote helper, a local repository's hooks or an option for ssh.
PLAIN_ADDRESS = re.compile(r"(https?|ssh|git)://\w\S*|(\w[\w.-]*@)?\w[\w.-]*:(?!:|//)\S*")


def trail(entrance: str) -> list[tuple[str, str]]:
    """The git directories that git would consult behind a `.git` or a bare repository, each after the file that leads there."""
    folder, name = os.path.split(entrance)
    own = git_directories(folder)[0] if name == ".git" else entrance
    common = common_directory(own)
    return [(entrance, own)] + [(os.path.join(own, "commondir"), common)] * (common != own)


def is_altered(entrance: str, since: int) -> bool:
    """Also when old parts have just been put together.

    So each git directory is disarmed by the run that completes it, and moving it or a folder above it later gains nothing.
    """
    git_dirs = [git_dir for _pointer, git_dir in trail(entrance)]
    parts = [os.path.join(git_dir, name) for git_dir in git_dirs for name in PARTS]
    parts += [hook for git_dir in git_dirs for hook in _hooks(git_dir)] + [entrance] * (not files.is_folder(entrance))
    # Git needs no HEAD in a common directory, but we know one by nothing else.
    return any(is_newer(path, since) for path in parts) or not all(
        map(is_git_directory, filter(files.is_folder, git_dirs[1:]))
    )


def _hooks(git_dir: str) -> list[str]:
    folder = os.path.join(git_dir, "hooks")
    return (
        [folder]
        if os.path.islink(folder)
        else [os.path.join(folder, name) for name in files.names_in(folder) if "." not in name]
    )


def disarm(git_dir: str) -> list[str]:
    """Returns the files that were set aside. Nothing is deleted."""
    path = os.path.join(git_dir, "config")
    try:
        pairs = None if os.path.islink(path) else config.parse(files.read(path, 1 << 20))
    except (SandboxError, OSError):
        pairs = None
    harmless = [(key, value) for key, value in pairs or [] if _is_harmless(key, value, git_dir)]
    aside = [
        files.set_aside(each)
        for each in (*_hooks(git_dir), os.path.join(git_dir, "config.worktree"))
        if os.path.lexists(each)
    ]
    if harmless != pairs:
        aside.append(files.set_aside(path))
        files.write(path, render_config(harmless))
    return aside


def shut(entrance: str) -> str:
    """Makes it no repository at all. Returns what was set aside."""
    return files.set_aside(entrance if os.path.basename(entrance) == ".git" else os.path.join(entrance, "HEAD"))


def _is_harmless(key: str, value: str, git_dir: str) -> bool:
    if key.endswith("url"):
        is_plain = PLAIN_ADDRESS.fullmatch(value) or (os.path.isabs(value) and "::" not in value)
        return bool(config.SHAPE.fullmatch(key) and is_plain)
    if key == "core.worktree":
        return (
            os.path.exists(work_tree := os.path.join(git_dir, value))
            and git_directories(os.path.realpath(work_tree))[0] == git_dir
        )
    return not key.startswith("filter.") and any(
        pattern.fullmatch(key) for pattern in (config.SHAPE, config.HABITS, ALSO_HARMLESS)
    )
