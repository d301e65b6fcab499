"""Lets a process that stays for long move on to an upgraded program."""

from __future__ import annotations

import os
import sys
from typing import NoReturn

from ...._model import layout
from ...._model.host import HOST


def program_version() -> list[tuple[int, int] | None]:
    """Python counts too: after its update, this process would load the new library into the old interpreter.

    On a Mac, the system's python3 only starts another, which is the one that changes.
    """
    return list(map(_version_of, (HOST.program, layout.PYTHON, sys.executable)))


def _version_of(path: str) -> tuple[int, int] | None:
    try:
        found = os.stat(path)
    except FileNotFoundError:
        return None
    return found.st_ino, found.st_ctime_ns


def start_anew(command: str) -> NoReturn:
    """The children of this process stay its children."""
    os.execv(layout.PYTHON, [layout.PYTHON, "-IS", HOST.program, command])
