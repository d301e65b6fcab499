"""Opens paths as root without following a link that somebody else could have planted."""

from __future__ import annotations

import os
import stat
from typing import NamedTuple

from .._model.errors import SandboxError

MAX_LINKS = 40


class Opened(NamedTuple):
    fd: int
    path: str
    # Root's own links on the way, as (where, target).
    links: list[tuple[str, str]]
    # Whether root alone can change what the path leads to.
    is_root_only: bool


def open_trusted(path: str) -> Opened:
    """Follow only links that root alone can change. The caller closes the O_PATH descriptor in the result."""
    pending = path.split("/")[::-1]
    links: list[tuple[str, str]] = []
    here, is_root_only = "/", True
    fd = os.open("/", os.O_PATH)
    try:
        while pending:
            name = pending.pop()
            if name in ("", "."):
                continue
            child = _open_name(fd, name)
            found = os.fstat(child)
            is_root_only = is_root_only and only_root_replaces(os.fstat(fd), found)
            if stat.S_ISLNK(found.st_mode):
                target = os.readlink("", dir_fd=child)
                os.close(child)
                where = os.path.join(here, name)
                if not is_root_only or len(links) >= MAX_LINKS:
                    problem = "is a link that someone other than root can change, or a loop"
                    raise SandboxError(f"{where} {problem}. Name the real path instead.")
                links.append((where, target))
                pending.extend(target.split("/")[::-1])
                if not target.startswith("/"):
                    continue
                child, name = os.open("/", os.O_PATH), "/"
            os.close(fd)
            fd, here = child, os.path.normpath(os.path.join(here, name))
    except BaseException:
        os.close(fd)
        raise
    return Opened(fd, here, links, is_root_only)


def _open_name(folder: int, name: str) -> int:
    """O_PATH alone would stop at an idle automount's empty trigger. With O_DIRECTORY, the kernel mounts it."""
    try:
        return os.open(name, os.O_PATH | os.O_NOFOLLOW | os.O_DIRECTORY, dir_fd=folder)
    except NotADirectoryError:
        return os.open(name, os.O_PATH | os.O_NOFOLLOW, dir_fd=folder)


def only_root_replaces(folder: os.stat_result, entry: os.stat_result) -> bool:
    if folder.st_uid != 0:
        return False
    return not folder.st_mode & 0o022 or (bool(folder.st_mode & stat.S_ISVTX) and entry.st_uid == 0)
