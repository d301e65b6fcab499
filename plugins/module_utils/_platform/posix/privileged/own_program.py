"""Lets a process that stays for long move on to an upgraded program."""

from __future__ import annotations

import os
from typing import NoReturn

from ...._model import layout
from ...._model.host import HOST


def program_version() -> list[tuple[int, int]]:
    """Python counts too: after its update, this process would load the new library into the old interpreter."""
    return [(found.st_ino, found.st_ctime_ns) for found in map(os.stat, (HOST.program, layout.PYTHON))]


def start_anew(command: str) -> NoReturn:
    """The children of this process stay its children."""
    os.execv(layout.PYTHON, [layout.PYTHON, "-IS", HOST.program, command])
