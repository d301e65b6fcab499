"""Finds agents among the host's processes, by their names and the paths of their programs and scripts.

It reads only /proc, and never looks at a path that it finds there.
"""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator
from typing import BinaryIO

from ...._model import layout
from ...._model.known_agents import Match, match_command, match_folder
from ...._system.files import read_text
from ...._system.linux.processes import status_of

INTERPRETER = re.compile(r"node|nodejs|bun|deno|python[0-9.]*")
# With one of these options there is no script, and what follows is code or its arguments.
INLINE_CODE = re.compile(r"-|-[A-Z]*c.*|-[ep]|-pe|--(eval|print)(=.*)?", re.DOTALL)
LONGEST_NAME = 15  # The kernel cuts a process's name to this.
MOST_BYTES = 4096


def processes() -> Iterator[tuple[int, Match | None]]:
    """Yield the uid of each process outside our sandboxes, with the agent that it runs."""
    for pid in filter(str.isdigit, os.listdir("/proc")):
        # A process may end at any time, and the kernel's own have no program.
        with contextlib.suppress(OSError):
            if not is_confined(read_text(f"/proc/{pid}/cgroup")):
                yield int(status_of(pid)["Uid"][0]), _match(f"/proc/{pid}")


def is_confined(cgroups: str) -> bool:
    """Only root can move a process into our slice. A person's own slice of that name lies further down."""
    return any(line.split(":", 2)[-1].startswith(f"/{layout.PARENT_SLICE}/") for line in cgroups.split("\n"))


def _match(process: str) -> Match | None:
    program = os.readlink(f"{process}/exe").removesuffix(" (deleted)")
    if match := _match_path(program):
        return match
    if INTERPRETER.fullmatch(os.path.basename(program)):
        with open(f"{process}/cmdline", "rb", buffering=0) as words:
            if match := _match_path(script_of(words)):
                return match
    return match_command(read_text(f"{process}/comm").rstrip("\n"), program, LONGEST_NAME)


def _match_path(path: str) -> Match | None:
    return match_folder(path) or match_command(os.path.basename(path), path)


def script_of(command_line: BinaryIO) -> str:
    """Return the script or module that an interpreter runs, or nothing. No byte after it is read."""
    words = _words(command_line)
    next(words, None)
    for word in words:
        if INLINE_CODE.fullmatch(word):
            break
        if not word.startswith("-"):
            return word
    return ""


def _words(command_line: BinaryIO) -> Iterator[str]:
    """Read byte by byte, because the arguments that come next can hold prompts and keys."""
    word = b""
    for _count in range(MOST_BYTES):
        byte = command_line.read(1)
        if not byte:
            return
        if byte == b"\0":
            yield os.fsdecode(word)
            word = b""
        else:
            word += byte
