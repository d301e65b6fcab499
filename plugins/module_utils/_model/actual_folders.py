"""A policy names /sandbox/home and its like on every platform, but only Linux can mount anything there."""

from __future__ import annotations

import re


def with_actual_folders(text: str, folders: dict[str, str]) -> str:
    """Replace each of these paths in an administrator's text, where it is a whole path or the start of one."""
    any_folder = "|".join(map(re.escape, folders))
    return re.sub(rf"(?<![\w./-])({any_folder})(?![\w.-])", lambda found: folders[found[1]], text)
