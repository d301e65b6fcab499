"""Path comparisons and the normal form of a path. Nothing here touches the file system."""

from __future__ import annotations

import re
from collections.abc import Iterable


def is_windows_path(text: str) -> bool:
    return bool(re.match(r"[A-Za-z]:|\\\\", text))


def is_within(path: str, folder: str) -> bool:
    if folder[1:3] == ":\\":
        path, folder = (text.lower().replace("\\", "/") for text in (path, folder))
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def inside_any(path: str, folders: Iterable[str]) -> bool:
    return any(is_within(path, folder) for folder in folders)


def is_in_home(path: str) -> bool:
    """Return True if a policy's path lies in the home of whoever runs the agent."""
    return is_within(path, "~")


def overlaps(first: str, second: str) -> bool:
    return is_within(first, second) or is_within(second, first)


def folders_above(paths: Iterable[str]) -> list[str]:
    """Return every folder but / that holds one of these absolute POSIX paths, parents first."""
    above = set()
    for path in paths:
        while path := path.rpartition("/")[0]:
            above.add(path)
    return sorted(above)


def clean_path(text: str) -> str:
    """Return the normal form of a path that a user typed, or raise ValueError with the cause and the fix."""
    if not text.startswith("/"):
        raise ValueError("is not an absolute path. Start it with /")
    if any(character < " " or character == "\x7f" or "\ud800" <= character <= "\udfff" for character in text):
        raise ValueError("holds a control character or bytes that are not UTF-8, which cannot be bound. Rename it")
    parts = [part for part in text.split("/") if part not in ("", ".")]
    if ".." in parts:
        raise ValueError("holds '..', which means something else behind a link. Write the path out")
    return "/" + "/".join(parts)
