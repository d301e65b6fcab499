"""Finds what the patterns of `files.hide` match in a checkout."""

from __future__ import annotations

import fnmatch
import os
import re

from . import files


def matches(root: str, patterns: list[str]) -> list[str]:
    """Real paths within `root`, none beneath another. `*` also matches a leading dot."""
    found = {os.path.realpath(path) for pattern in patterns for path in _expand(root, pattern)}
    within = [path for path in found if path != root and files.is_within(path, root) and os.path.exists(path)]
    return files.outermost(path for path in within if ".git" not in files.relative(path, root).split("/"))


def _expand(root: str, pattern: str) -> list[str]:
    paths = [root]
    parts = [part for part in pattern.split("/") if part not in ("", ".")]
    for number, part in enumerate(parts):
        folders = [path for path in paths if os.path.isdir(path) and files.is_within(os.path.realpath(path), root)]
        if part == "**" and number + 1 < len(parts):
            paths = [each for folder in folders for each in _folders_from(folder)]
        elif re.search(r"[*?\[]", part):
            paths = [os.path.join(folder, name) for folder in folders for name in fnmatch.filter(_names(folder), part)]
        else:
            paths = [path for folder in folders if os.path.lexists(path := os.path.join(folder, part))]
    return paths


def _names(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def _folders_from(top: str) -> list[str]:
    folders = [top]
    for folder in folders:
        try:
            with os.scandir(folder) as entries:
                folders += [entry.path for entry in entries if entry.is_dir(follow_symlinks=False) and entry.name != ".git"]
        except OSError:
            continue
    return folders
