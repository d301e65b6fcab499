"""Reads the values that concern people's runs. Each function raises ValueError with the fault and the remedy."""

from __future__ import annotations

import re

from ...module_utils._model.paths import clean_path, is_within
from ...module_utils._model.windows.paths import is_windows_path
from . import values

NEVER_PERSONAL = ("~/.ssh", "~/.gnupg")


def is_in_home(path: str) -> bool:
    return is_within(path, "~")


def person(value: object) -> str:
    name = values.text(value).strip()
    if not re.fullmatch(r"%?[^\x00-\x20\x7f%*,/:][^\x00-\x1f\x7f*,/:]*", name):
        raise ValueError('is not a login name or a "%group". List each by itself')
    return name


def place(value: object) -> str:
    """An absolute path, or one in the home of whoever runs the agent."""
    written = values.text(value)
    if written.startswith("~\\"):
        written = written.replace("\\", "/")
    if is_in_home(written):
        return "~" + clean_path("/" + written[1:]).rstrip("/")
    if written.startswith(("~", "$")):
        raise ValueError("is not expanded. Start it with ~/ for the home of whoever runs the agent, or with /")
    return values.path(written)


def personal(value: object) -> str:
    written = values.filled_text(value)
    path = place(written if written.startswith(("/", "~", "$")) or is_windows_path(written) else f"~/{written}")
    if not is_in_home(path):
        raise ValueError("is not in a person's home. Start it with ~/, or move it to files.read")
    if path == "~" or path in NEVER_PERSONAL:
        raise ValueError("would show the agent a person's keys. Name the files and folders in it that the agent needs")
    return path


def search_folder(value: object) -> str:
    path = place(value)
    if (";" if is_windows_path(path) else ":") in path:
        raise ValueError(
            f"holds a {'semi' * is_windows_path(path)}colon, which would split it in PATH. List each folder by itself"
        )
    return path
