"""Paths as words in a unit file's BindPaths=, BindReadOnlyPaths= and InaccessiblePaths=."""

from __future__ import annotations

from .._model.paths import clean_path


def bindable_path(text: str) -> str:
    """Like clean_path, for what systemd itself must bind."""
    # systemd 257 loses quotes on the way to its executor, however the unit file escapes them.
    if "'" in text or '"' in text:
        raise ValueError("holds a quote, which systemd cannot bind. Rename it, or name the folder above it")
    return clean_path(text)


def escape_path(path: str, optional: bool = False) -> str:
    """The quotes keep spaces and colons. These settings expand % but not $."""
    escaped = bindable_path(path).replace("\\", "\\\\").replace("%", "%%")
    return f'"{"-" if optional else ""}{escaped}"'
