"""Finds the checkout around a folder, and follows links. It only looks at file names, and never runs git."""

from __future__ import annotations

import os
from collections.abc import Callable

from .trusted_paths import MAX_LINKS


def trace(path: str) -> tuple[str, list[str]]:
    """Return where a path leads, and the links on the way. At most MAX_LINKS links are followed."""
    drive, rest = os.path.splitdrive(path)
    here, pending = drive + os.sep, rest.replace(os.sep, "/").split("/")[::-1]
    links: list[str] = []
    while pending:
        step = os.path.normpath(os.path.join(here, pending.pop()))
        if len(links) < MAX_LINKS and os.path.islink(step):
            links.append(step)
            target = os.readlink(step)
            pending += target.split("/")[::-1]
            here = os.sep if target.startswith("/") else here
        else:
            here = step
    return here, links


def enclosing_checkout(directory: str) -> str | None:
    """Return the nearest work tree at or above `directory`."""
    while True:
        dot_git = os.path.join(directory, ".git")
        if os.path.isfile(dot_git) or os.path.lexists(os.path.join(dot_git, "HEAD")):
            return directory
        directory, name = os.path.split(directory)
        if not name:
            return None


def is_git_directory(path: str) -> bool:
    has_head = os.path.isfile(os.path.join(path, "HEAD"))
    return has_head and all(os.path.isdir(os.path.join(path, name)) for name in ("objects", "refs"))


def find_root(directory: str, is_shareable: Callable[[str], bool]) -> str:
    """Return the folder that a run started in `directory` shares: the top of its checkout, if that is allowed."""
    top = enclosing_checkout(directory)
    return top if top and is_shareable(top) else directory
